package sources

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"catalogsync/internal/archive"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// noisyManifest is a ConfigMap with that many bytes of text that hardly compresses.
func noisyManifest(seed, size int) archive.File {
	data := make([]byte, size*3/4)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return file("manifests/noise.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: noise}, data: {a: '"+base64.StdEncoding.EncodeToString(data)+"'}}")
}

func TestAFileIsStoredOnceForAllBundlesAndSources(t *testing.T) {
	const size = 400 << 10
	dir, r := t.TempDir(), ocitest.New(t)
	for i := range 10 {
		version := fmt.Sprint("1.0.", i)
		harness.WriteFiles(t, filepath.Join(dir, "alpha", version), bundle("alpha", version, noisyManifest(1, size)))
		push(t, r, "beta", version, noisyManifest(1, size))
	}
	d := start(t, folderSource(dir), r.Source("images", "ops"))
	d.Settle("images")
	// It is there twice: as it came, and as it is served.
	if stored := d.Metric("catalogsync_store_bytes"); d.Catalog("ops").Bundles+d.Catalog("images").Bundles != 20 || stored > 3*size {
		t.Errorf("20 bundles that share %d bytes take %v", size, stored)
	}
}

func TestMoreBundlesAndPacksThanFileHandles(t *testing.T) {
	const bundles, handles = 300, 128
	dir := t.TempDir()
	for i := range bundles {
		name := fmt.Sprint("p", i)
		harness.WriteFiles(t, filepath.Join(dir, name, "1.0.0"), bundle(name, "1.0.0", noisyManifest(i, 300<<10)))
	}
	config := harness.WriteConfig(t, "sources:\n"+folderSource(dir))
	for _, name := range []string{"first", "second"} {
		d := harness.StartDaemonWith(t, exec.CommandContext(t.Context(), "sh", "-c", fmt.Sprintf(`ulimit -n %d; exec "$0" run --config "$1"`, handles), harness.Binary(), config), config)
		d.Settle("ops")
		d.Reload("sources:\n" + folderSource(dir, "displayName: "+name))
		packs, err := filepath.Glob(filepath.Join(d.DataDir(), "*", "*.pack"))
		if source := d.Sync("ops"); err != nil || len(packs) <= handles || source.Phase != status.Succeeded || len(d.Dial("ops").Bundles()) != bundles {
			t.Fatalf("the %s start has %d packs and serves %d bundles: %s", name, len(packs), d.Catalog("ops").Bundles, source.Message)
		}
		d.Stop()
	}
}

func TestDamagedPacksAreMadeAgain(t *testing.T) {
	r := ocitest.New(t)
	push(t, r, "alpha", "1.0.0")
	d := start(t, r.Source("ops", "ops"))
	for _, c := range []struct {
		folders   []string
		downloads int
	}{{[]string{"compiled"}, 0}, {[]string{"archives"}, 2}, {[]string{"compiled", "archives"}, 2}, {nil, 0}} {
		d.Stop()
		for _, folder := range c.folders {
			packs, _ := filepath.Glob(filepath.Join(d.DataDir(), folder, "*.pack"))
			for _, pack := range packs {
				harness.Check(t, os.Truncate(pack, 100))
			}
		}
		r.TakeRequests()
		d = d.Restart()
		d.Settle("ops")
		expect(t, d, status.Succeeded, "alpha.v1.0.0")
		if blobs := ocitest.Matching(r.TakeRequests(), "/blobs/"); len(blobs) != c.downloads {
			t.Errorf("damage to %v took the downloads %v", c.folders, blobs)
		}
	}
}

func TestWhatWasSetAsideWithADamagedIndexCanBeServed(t *testing.T) {
	r := ocitest.New(t)
	push(t, r, "alpha", "1.0.0")
	push(t, r, "alpha", "2.0.0")
	d := start(t, r.Source("ops", "ops"))
	graph := ocitest.ServedGraph(t, d, "ops")
	d.Stop()
	r.Server.Close()
	harness.WriteFile(t, filepath.Join(d.DataDir(), "index.db"), strings.Repeat("x", 1<<16))
	aside := d.Restart().Await(`set aside .* folder=(\S+)`)[1]
	ocitest.SameGraph(t, graph, ocitest.ServedGraph(t, start(t, folderSource(filepath.Join(aside, "archives"))), "ops"))
}

func TestDoubtsSayWhatIsNotWholeAndOutliveTheProcess(t *testing.T) {
	r := ocitest.New(t)
	for _, name := range []string{"alpha", "beta", "gamma"} {
		push(t, r, name, "1.0.0")
	}
	fail := harness.Reply(http.StatusBadRequest, "")
	r.Break("/", fail)
	d := start(t, r.Source("ops", "ops"))
	want := func(incomplete bool, doubts ...status.Doubt) {
		t.Helper()
		d.Sync("ops")
		// A paused source is not polled, so this daemon has only the store to go by.
		d.Reload("sources:\n" + r.Source("ops", "ops", "paused: true"))
		d = d.Restart()
		if source := d.Source("ops"); source.Incomplete != incomplete || !cmp.Equal(source.Doubts, status.Doubts(doubts)) {
			t.Fatalf("incomplete is %t, and the doubts differ: %s", source.Incomplete, cmp.Diff(status.Doubts(doubts), source.Doubts))
		}
		r.Break("/", fail)
		d.Reload("sources:\n" + r.Source("ops", "ops"))
		d.Settle("ops")
	}
	want(true, status.Doubt{Reason: status.NeverSynced, Missing: true})

	r.SetFault(routes(map[string]http.HandlerFunc{"/beta/tags/": fail, "/gamma/blobs/": fail}))
	want(true, status.Doubt{Reason: status.ListingFailed, Repository: "beta", Missing: true}, status.Doubt{Reason: status.DownloadFailed, Repository: "gamma", Missing: true})
	r.SetFault(nil)
	want(false)

	r.SetFault(routes(map[string]http.HandlerFunc{"/beta/tags/": fail, "/gamma/manifests/": fail}))
	want(false, status.Doubt{Reason: status.ListingFailed, Repository: "beta", Packages: []string{"beta"}},
		status.Doubt{Reason: status.DownloadFailed, Repository: "gamma", Packages: []string{"gamma"}})
}
