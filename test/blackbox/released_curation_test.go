package blackbox

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"catalogsync/internal/history"
	"catalogsync/internal/report/explain"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var recordCurated = flag.String("record-curated", "", "have the binary write a store with a curated catalog to testdata/curated/NAME; never do so over a released one")

// curatedConfig derives a catalog from a signed index image and a folder. No bundle that is young comes of age for a century.
func curatedConfig(image, folder, setting string) string {
	return "retention: 876000h\nsources:\n" +
		fbctest.ImageSource("index", image, ocitest.Verify("cosign.pub"), setting) + fbctest.PathSource("files", folder, setting) +
		"catalogs:\n  - {name: prod, sources: [index, files], rules: [{package: db, block: [1.1.0]}, {package: '*', minAge: 876000h}]}\n"
}

// curatedView is what a user sees of such a store.
type curatedView struct {
	// Catalogs has a line for each catalog, with its digest and a hash of its FBC.
	Catalogs []string
	// Entries are those that gRPC lists for the derived catalog.
	Entries []string
	// History has a line for each package of each revision.
	History []string
	// FirstSeen is that of the bundle which minAge holds back.
	FirstSeen time.Time
}

func observeCurated(t *testing.T, daemon *h.Daemon) (view curatedView) {
	t.Helper()
	for _, name := range []string{"index", "files", "prod"} {
		view.Catalogs = append(view.Catalogs, fmt.Sprintf("%s %s %.8x", name, daemon.Catalog(name).Digest, sha256.Sum256([]byte(daemon.Get("/catalogs/"+name+"/api/v1/all")))))
		var reply struct{ Revisions []history.Revision }
		h.Check(t, json.Unmarshal([]byte(daemon.Get("/api/v1/history?catalog="+name)), &reply))
		for _, revision := range reply.Revisions {
			for _, change := range revision.Packages {
				view.History = append(view.History, fmt.Sprintf("%s %d at %s by %s: %s %s, bundles: %d",
					name, revision.ID, revision.Time.Format(time.RFC3339Nano), revision.Cause.Kind, change.Name, change.Kind, len(change.Bundles)))
			}
		}
	}
	for _, b := range daemon.Dial("prod").Bundles() {
		view.Entries = append(view.Entries, fmt.Sprintf("%s replaces %q skips %q", b.CsvName, b.Replaces, b.Skips))
	}
	var young explain.Answer
	h.Check(t, json.Unmarshal([]byte(daemon.Get("/api/v1/explain?catalog=prod&package=db&version=1.3.0")), &young))
	if view.FirstSeen = young.FirstSeen; young.Served || young.FirstSeen.IsZero() {
		t.Errorf("the young bundle has lost its age: %+v", young)
	}
	h.Contains(t, daemon.Get("/search?q=departed"), "no longer offered it")
	return view
}

// startCurated starts a daemon with nowhere to poll, on a copy of a recorded store and its key.
func startCurated(t *testing.T, recorded string) *h.Daemon {
	t.Helper()
	config := h.WriteConfig(t, curatedConfig("127.0.0.1:1/index:latest", "absent", "paused: true"))
	h.Check(t, os.CopyFS(filepath.Dir(config), os.DirFS(recorded)))
	return h.StartDaemonAt(t, config)
}

func TestAReleasedStoreKeepsItsIndexesSignaturesAgesAndHistory(t *testing.T) {
	t.Parallel()
	for _, name := range recordedStores(t, "curated", *recordCurated, writeCurated) {
		recorded := filepath.Join("testdata", "curated", name)
		want := readServed[curatedView](t, recorded)

		// On a machine whose clock is behind the recording, the age rightly starts anew.
		clockIsBehind := time.Now().Before(want.FirstSeen)
		expect := func(when string, daemon *h.Daemon) {
			got := observeCurated(t, daemon)
			if clockIsBehind {
				got.FirstSeen = want.FirstSeen
			}
			equal(t, name+" "+when, got, want)
		}

		daemon := startCurated(t, recorded)
		expect("at the first start", daemon)
		daemon.Stop()
		h.Check(t, os.RemoveAll(filepath.Join(daemon.DataDir(), "compiled")))
		expect("when compiled again", daemon.Restart())
	}
}

// writeCurated has a second sync bring a young bundle and remove a package. What it records is seen while the sources still answer.
func writeCurated(t *testing.T, dir string) {
	registry, key, folder := ocitest.New(t), ocitest.NewKey(t), t.TempDir()
	push := func(packages ...*fbctest.Package) {
		registry.Sign(key, ocitest.SigTag, registry.Push("index:latest", fbctest.ImageOf(t, packages...)))
	}
	push(fbctest.New("db", "1.0.0", "1.1.0", "1.2.0"), fbctest.New("queue", "1.0.0"), fbctest.New("departed", "1.0.0"))
	h.WriteFiles(t, folder, fbctest.Files(fbctest.Inline("mailer", "1.0.0", "2.0.0")))
	config := h.WriteConfig(t, curatedConfig(registry.Host+"/index:latest", folder, ""))
	h.WriteFile(t, filepath.Join(filepath.Dir(config), "cosign.pub"), key.PEM)
	h.Run(t, 0, "sync", "--config", config)

	push(fbctest.New("db", "1.0.0", "1.1.0", "1.2.0", "1.3.0"), fbctest.New("queue", "1.0.0"))
	h.Run(t, 0, "sync", "--config", config)

	daemon := h.StartDaemonAt(t, config)
	data, err := json.MarshalIndent(observeCurated(t, daemon), "", "  ")
	h.Check(t, err)
	daemon.Stop()
	h.WriteFile(t, filepath.Join(dir, "served.json"), string(data)+"\n")
	h.WriteFile(t, filepath.Join(dir, "cosign.pub"), key.PEM)
	h.Check(t, os.CopyFS(filepath.Join(dir, "data"), os.DirFS(daemon.DataDir())))
}
