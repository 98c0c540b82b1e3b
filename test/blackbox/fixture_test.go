package blackbox

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"catalogsync/catalog"
	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
)

var newFixture = flag.String("new-fixture", "", "write a store to testdata/stores/NAME; never do so over a released one")

// recordedStores names the stores in one folder of testdata. If newName is set, it first has that one recorded.
func recordedStores(t *testing.T, folder, newName string, record func(t *testing.T, dir string)) []string {
	t.Helper()
	if newName != "" {
		record(t, filepath.Join("testdata", folder, newName))
	}
	names := fileNames(t, "testdata", folder, "*")
	if len(names) == 0 {
		t.Fatalf("testdata/%s has no recorded store", folder)
	}
	return names
}

// readServed returns what the release that wrote a recorded store served.
func readServed[T any](t *testing.T, recorded string) (want T) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(recorded, "served.json"))
	h.Check(t, err)
	h.Check(t, json.Unmarshal(data, &want))
	return want
}

// Every store under testdata/stores was written by a release, and must open in all later ones.
func TestReleasedStoresOpenWhole(t *testing.T) {
	t.Parallel()
	for _, name := range recordedStores(t, "stores", *newFixture, writeFixture) {
		for variant, without := range map[string]string{"as it is": "", "without its archives": "archives", "without its compiled files": "compiled"} {
			t.Run(name+" "+variant, func(t *testing.T) {
				config := h.WriteConfig(t, "retention: 876000h\nsources:\n  - {name: ops, endpoint: 'http://127.0.0.1:1/cnr', registryNamespace: ops, paused: true}\n")
				data := filepath.Join(filepath.Dir(config), "data")
				h.Check(t, os.CopyFS(data, os.DirFS(filepath.Join("testdata", "stores", name))))
				if without != "" {
					h.Check(t, os.RemoveAll(filepath.Join(data, without)))
				}
				daemon := h.StartDaemonAt(t, config)
				var served []string
				for _, b := range daemon.Dial(ns).Bundles() {
					h.Contains(t, b.CsvJson, b.CsvName)
					equal(t, "objects", len(b.Object), 2)
					served = append(served, b.CsvName+">"+b.Replaces)
				}
				equal(t, "the bundles", served, []string{"a.v1.1.0>a.v1.0.0", "a.v1.0.0>", "b.v1.0.0>"})
				wantFinding(t, daemon.Source(ns).Findings, catalog.Error, "bad-archive", "b:2.0.0")
				equal(t, "the last success is known", daemon.Source(ns).LastSuccess.IsZero(), false)
				if without != "archives" {
					_, archives := exportArchives(t, daemon, "--removed")
					equal(t, "the archives", archives, []string{"a@1.1.0.tar.gz", "b@1.0.0.tar.gz", "gone@1.0.0.tar.gz"})
				}
			})
		}
	}
}

func writeFixture(t *testing.T, dir string) {
	registry := registryWithAB(t)
	registry.PushOperator(ns, "1.0.0", sample.New("gone", "1.0.0"))
	daemon := start(t, registry)
	registry.Delete(ns + "/gone")
	registry.PushOperator(ns, "1.1.0", sample.New("a", "1.0.0", "1.1.0"))
	registry.Push(ns+"/b", "2.0.0", []byte("no gzip"))
	daemon.Sync(ns)
	daemon.Stop()
	h.Check(t, os.CopyFS(dir, os.DirFS(daemon.DataDir())))
}
