package soak

import (
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/proto"

	"catalogsync/catalog"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestThe2026SetWithFewFileHandles(t *testing.T) {
	if !full {
		t.Skip("`make soak` runs this; its short form is TestMoreBundlesAndPacksThanFileHandles in test/sources")
	}
	dir := t.TempDir()
	h.Exec(t, h.Tool(t, "tar", "it needs zstd too"), "--zstd", "-xf", h.Corpus(t, "operators-2026-08.tar.zst"), "-C", dir).Expect(t, 0)
	config := h.WriteConfig(t, "sources:\n  - {name: ops, type: directory, path: "+filepath.Join(dir, "operators")+"}\n")
	var digests []string
	for range 2 {
		daemon := h.StartDaemonWith(t, exec.CommandContext(t.Context(), "sh", "-c", `ulimit -n 512; exec "$0" run --config "$1"`, h.Binary(), config), config)
		// On a busy machine this poll takes longer than the harness waits for anything.
		for state := daemon.Source(ns); state.Polling || state.Phase == status.Pending; state = daemon.Source(ns) {
			time.Sleep(time.Second)
		}
		source, served := daemon.Settle(ns), daemon.Catalog(ns)
		listed := map[string]bool{}
		stream, err := daemon.Dial(ns).ListBundles(t.Context(), &api.ListBundlesRequest{})
		for err == nil {
			var bundle *api.Bundle
			if bundle, err = stream.Recv(); err == nil {
				listed[bundle.PackageName+"/"+bundle.CsvName] = true
			}
		}
		if !errors.Is(err, io.EOF) || source.Phase == status.Failed || source.Incomplete || served.Packages != 332 || len(listed) != served.Bundles || len(listed) < 7000 {
			t.Fatalf("%d of %d bundles in %d packages are listed (%v): %s", len(listed), served.Bundles, served.Packages, err, source.Message)
		}
		// The set's 333rd package has no bundle whose dependencies.yaml parses, and two others give a CSV's name to a second folder.
		heldBack := map[string]string{"eventing-kogito": "invalid-dependency", "kubernaut-operator": "duplicate-csv", "slurm-operator": "duplicate-csv"}
		for _, found := range source.Findings {
			if found.Severity == catalog.Error && string(found.Code) != heldBack[found.Repository] {
				t.Errorf("something else is held back: %s", found.Message)
			}
		}
		t.Logf("%d bundles; %v open files; a store of %d MiB; %d MiB of memory at the peak", len(listed), daemon.Metric("process_open_fds"),
			diskUse(t, daemon.DataDir())>>20, h.PeakMemory(t, daemon.PID())>>20)
		digests = append(digests, served.Digest)
		daemon.Stop()
	}
	if digests[0] != digests[1] {
		t.Error("the restart serves another catalog")
	}
}

func TestThe2026SetIsSmallWhenItIsServedByImage(t *testing.T) {
	if !full {
		t.Skip("`make soak` runs this; its short form is TestABundleSwitchesOnlyOnceItsImageIsThere in test/promotion")
	}
	registry, _ := ocitest.StartDistribution(t)
	daemon := h.StartDaemon(t, "sources:\n"+ocitest.Entry(ns, "type: directory", "path: "+h.Operators2026(t), registry.Publish("catalogs/all", "serveImages: true")))
	started := time.Now()
	state := daemon.Source(ns)
	for ; state.Publish.Image+state.Publish.Error == ""; state = daemon.Source(ns) {
		time.Sleep(time.Second)
	}
	h.Equal(t, "the error", state.Publish.Error, "")
	h.Eventually(t, "no bundle is inline", func() bool { return daemon.Source(ns).Publish.Inline == 0 })
	size, listed := 0, map[string]bool{}
	for _, bundle := range daemon.Dial(ns).Bundles() {
		size, listed[bundle.BundlePath] = size+proto.Size(bundle), true
	}
	if size >= 32<<20 || len(listed) < 7000 || len(listed) != daemon.Catalog(ns).Bundles {
		t.Errorf("ListBundles has %d bytes and %d images, for %d bundles", size, len(listed), daemon.Catalog(ns).Bundles)
	}
	t.Logf("%d bundles are read and published in %s, with %d MiB of memory at the peak; ListBundles is %.1f MiB",
		len(listed), time.Since(started).Round(time.Second), h.PeakMemory(t, daemon.PID())>>20, float64(size)/(1<<20))

	daemon, started = daemon.Restart(), time.Now()
	h.Equal(t, "bundles that are inline after a restart", daemon.Source(ns).Publish.Inline, 0)
	h.Eventually(t, "the images are checked", func() bool { return daemon.Source(ns).Publish.Image == state.Publish.Image })
	t.Logf("after a restart, the images are checked in %s", time.Since(started).Round(time.Second))
}
