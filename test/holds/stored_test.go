package holds

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/catalog"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

// startRetaining returns a daemon whose catalog retains a.v1.0.0, with the bundles that it served before that was replaced.
func startRetaining(t *testing.T, settings string) (indexFolder, *h.Daemon, []*api.Bundle) {
	up := newIndexFolder(t, fbctest.Inline("a", "1.0.0"), fbctest.Inline("b", "1.0.0"), fbctest.Inline("c", "1.0.0"))
	d := up.serve(prodAfterAWeek + settings)
	before := d.Dial("prod").Bundles()
	up.put(fbctest.Inline("a", "2.0.0"))
	d.Sync("up")
	h.Equal(t, "the bundles", d.Dial("prod").Bundles(), before)
	return up, d, before
}

func TestWhatIsRetainedOutlivesRestartsAndTheCollector(t *testing.T) {
	t.Parallel()
	up, d, before := startRetaining(t, "retention: 1s\n")
	d = d.Restart()
	d.Settle("up")
	// The collector has passed the replaced bundle once it has forgotten a package that went later.
	up.remove("c")
	d.Sync("up")
	h.Eventually(t, "the removed package is forgotten", func() bool { return d.Explain("up/c").KeptOut[0].Reason == catalog.NotInSource })
	d = d.Restart()
	d.Settle("up")
	h.Equal(t, "the bundles", d.Dial("prod").Bundles(), before[:2])
	h.Equal(t, "what is retained", briefly(askPending(t, "--server", d.URL).Retained), []string{"prod a 1.0.0 replaced"})
}

func flipBitsIn(t *testing.T, d *h.Daemon, folders ...string) {
	t.Helper()
	for _, folder := range folders {
		paths, err := filepath.Glob(filepath.Join(d.DataDir(), folder, "*"))
		h.Check(t, err)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			h.Check(t, err)
			for i := 100; i < len(data); i += 100 {
				data[i] ^= 1
			}
			h.WriteFile(t, path, string(data))
		}
	}
}

func TestADamagedRetainedBundleHarmsOnlyItself(t *testing.T) {
	t.Parallel()
	for name, isStopped := range map[string]bool{"under a running daemon": false, "between two runs": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, d, before := startRetaining(t, "")
			if isStopped {
				d.Stop()
			}
			flipBitsIn(t, d, "compiled", "archives")
			if isStopped {
				d = d.Restart()
				d.Settle("up")
			}
			client := d.Dial("prod")
			h.Eventually(t, "the catalog can be listed", func() bool {
				_, err := h.Drain(client.ListBundles(t.Context(), &api.ListBundlesRequest{}))
				return err == nil
			})
			// A poll brings back what the source still has.
			d.Sync("up")
			h.Equal(t, "the bundles", client.Bundles(), before[1:])
			report := askPending(t, "--server", d.URL)
			h.Equal(t, "what is retained", briefly(report.Retained), nil)
			h.Equal(t, "what waits", briefly(report.Waiting), []string{"prod a 2.0.0 minAge"})
		})
	}
}
