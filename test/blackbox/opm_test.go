package blackbox

import (
	"fmt"
	"slices"
	"testing"

	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
)

func exportValidFBC(t *testing.T, daemon *h.Daemon) string {
	t.Helper()
	dir := t.TempDir()
	h.Run(t, 0, "export", "--config", daemon.Config, "--server", daemon.URL, "--catalog", ns, "--dir", dir)
	h.Exec(t, h.Opm(t), "validate", dir).Expect(t, 0)
	return dir
}

// wantAgreementWithOpm holds all ten calls against `opm serve` on our export, but for the CSVs that FBC cannot express.
func wantAgreementWithOpm(t *testing.T, daemon *h.Daemon, notInFBC ...string) {
	t.Helper()
	h.AgreeWithOpm(t, daemon.Dial(ns), h.ServeWithOpm(t, exportValidFBC(t, daemon)), notInFBC...)
}

func TestWhatFBCCannotExpressIsLeftOutOfItAlone(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	registry.Push(ns+"/upper", "1.0.0", edited(sample.New("upper", "1.0.0"), `packageName: "upper"`, `packageName: "Upper_Case"`))
	registry.Push(ns+"/loose", "1.0.0", edited(sample.New("loose", "1.0.0", "2.0.0"), `version: "1.0.0"`, `version: "v1.0"`))
	registry.Push(ns+"/twin", "1.0.0", edited(sample.New("twin", "1.0.0", "2.0.0"), `version: "1.0.0"`, `version: "2.0.0"`))
	registry.Push(ns+"/image", "1.0.0", edited(sample.New("image", "1.0.0"), "registry.example.com/samples/image", "REPLACE IMAGE"))
	registry.Push(ns+"/icon", "1.0.0", edited(sample.New("icon", "1.0.0"), "base64data: ", "base64data: not-base64-"))
	odd := sample.New("odd", "1.0.0", "2.0.0", "3.0.0")
	odd.Versions[2].Skips, odd.Versions[2].SkipRange = []string{"2.0.0"}, "newer than some"
	registry.PushOperator(ns, "1.0.0", odd)
	daemon := start(t, registry)

	names := func(client *h.Client) (all []string) {
		for _, b := range client.Bundles() {
			all = append(all, b.CsvName)
		}
		return all
	}
	inFBC := names(h.ServeWithOpm(t, exportValidFBC(t, daemon)))
	onlyGRPC := slices.DeleteFunc(names(daemon.Dial(ns)), func(name string) bool { return slices.Contains(inFBC, name) })
	equal(t, "what only gRPC serves", onlyGRPC, []string{"upper.v1.0.0", "loose.v1.0.0", "odd.v1.0.0", "twin.v1.0.0"})
	h.Contains(t, fmt.Sprint(daemon.Source(ns).Findings), "Upper_Case", "loose.v1.0.0", "odd.v1.0.0", "twin.v1.0.0", "newer than some")
}
