package blackbox

import (
	"testing"

	h "catalogsync/test/harness"
)

func TestWhatAMigratedStoreHoldsIsOld(t *testing.T) {
	t.Parallel()
	config, want := copyStore(t, "format-1")
	text := everySource + "catalogs:\n"
	for _, name := range sourceNames {
		text += "  - {name: cool-" + name + ", sources: [" + name + "], rules: [{package: '*', minAge: 168h}]}\n"
	}
	daemon := h.StartDaemonAt(t, h.WriteFile(t, config, text))
	for _, when := range []string{"first", "next"} {
		for _, name := range sourceNames {
			equal(t, name+" at the "+when+" start", daemon.Catalog("cool-"+name).Digest, want[name].Digest)
		}
		daemon = daemon.Restart()
	}
}
