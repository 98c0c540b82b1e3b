package mirror

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// TestNoCatalogIsEverAheadOfItsMirror adds versions while both registries fail at random, the store's disk fills, and the daemon is killed.
func TestNoCatalogIsEverAheadOfItsMirror(t *testing.T) {
	t.Parallel()
	seeds, steps := uint64(1), 6
	if os.Getenv("CATALOGSYNC_SOAK") == "full" {
		seeds, steps = 8, 18
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			neverAhead(t, seed, steps)
		})
	}
}

// weather is the faults of both registries.
type weather struct {
	mu     sync.Mutex
	random *rand.Rand
	// requests counts all, and faults those that failed.
	requests, faults int
}

func (w *weather) counts() (requests, faults int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.requests, w.faults
}

func (w *weather) fault(reply http.ResponseWriter, request *http.Request, registry http.Handler) {
	const kinds = 4
	w.mu.Lock()
	kind := w.random.IntN(25 * kinds)
	w.requests++
	if kind < kinds {
		w.faults++
	}
	w.mu.Unlock()
	switch kind {
	case 0:
		h.Reply(http.StatusForbidden, `{"errors":[{"code":"DENIED"}]}`)(reply, request)
	case 1:
		h.Reply(http.StatusInsufficientStorage, `{"errors":[{"code":"UNKNOWN","message":"no space left on device"}]}`)(reply, request)
	case 2:
		_, _ = io.CopyN(io.Discard, request.Body, 100)
		panic(http.ErrAbortHandler)
	case 3:
		registry.ServeHTTP(cutWriter{reply}, request)
		panic(http.ErrAbortHandler)
	default:
		registry.ServeHTTP(reply, request)
	}
}

// cutWriter sends half of the first thing that is written.
type cutWriter struct{ http.ResponseWriter }

func (w cutWriter) Write(data []byte) (int, error) {
	_, _ = w.ResponseWriter.Write(data[:len(data)/2])
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	panic(http.ErrAbortHandler)
}

// smallDisk mounts a tmpfs on a folder, in a namespace that lasts as long as the test. It returns the process that holds that.
func smallDisk(t *testing.T, dir string) *h.Process {
	if h.Exec(t, "sh", "-c", `unshare --mount mount -t tmpfs none "$0"`, t.TempDir()).Code != 0 {
		h.Missing(t, "mounting a tmpfs needs root on Linux")
	}
	holder := h.Start(t, exec.CommandContext(t.Context(), "unshare", "--mount", "sh", "-ec",
		`mkdir "$0"; mount -t tmpfs -o size=8m none "$0"; echo mounted; exec sleep 3600`, dir))
	holder.Await("mounted")
	return holder
}

func neverAhead(t *testing.T, seed uint64, steps int) {
	m, catalogs := newMirrored(t), ocitest.New(t)
	random, faults := rand.New(rand.NewPCG(seed, 0)), &weather{random: rand.New(rand.NewPCG(seed, 1))}
	shared := m.upstream.Push("operands/shared:1", m.randomImage())
	versions := map[string][]string{}
	addVersions := func() {
		for _, pkg := range []string{"a", "b", "c"} {
			versions[pkg] = append(versions[pkg], fmt.Sprintf("%d.0.0", len(versions[pkg])+1))
			m.offer(pkg, versions[pkg], shared)
		}
	}
	config := h.WriteConfig(t, m.config(m.to(), catalogs.Publish("catalog")))
	data := filepath.Join(filepath.Dir(config), "data")
	disk := fmt.Sprint(smallDisk(t, data).PID())
	filler := filepath.Join("/proc", disk, "root", data, "filler")
	start := func() *h.Daemon {
		return h.StartDaemonWith(t, exec.CommandContext(t.Context(), "nsenter", "--mount", "--target", disk, h.Binary(), "run", "--config", config), config)
	}

	// The mirror loses nothing here, so what was whole once need not be pulled again.
	checked := map[string]bool{}
	check := func(what string, bundles map[string]string) {
		for bundle, image := range bundles {
			if !checked[image] {
				m.expectWhole(what, map[string]string{bundle: image})
			}
			checked[image] = true
		}
	}
	look := func(d *h.Daemon) (served, published map[string]string) {
		served = bundlesServed(d)
		check("the served catalog", served)
		// A new store answers 503 until it has looked for what was published before.
		if code, _, body := d.Do(http.MethodGet, "/catalogs/prod/api/v1/all"); code != http.StatusServiceUnavailable {
			h.Equal(t, "the status of the catalog over HTTP", code, http.StatusOK)
			check("the catalog over HTTP", bundlesOfFBC(t, map[string]string{"all.json": body}))
		}
		if catalogs.Has("catalog:latest") {
			files, _ := catalogs.Pull("catalog:latest")
			published = bundlesOfFBC(t, files)
			check("the published catalog", published)
		}
		return served, published
	}

	m.upstream.SetFault(faults.fault)
	m.front.SetFault(faults.fault)
	addVersions()
	d := start()
	for step := range steps {
		addVersions()
		d.Sync("up")
		if step%3 == 1 {
			if err := os.WriteFile(filler, make([]byte, 8<<20), 0o644); err == nil || !strings.Contains(err.Error(), "no space") {
				t.Fatalf("the disk did not fill: %v", err)
			}
		}
		before, _ := faults.counts()
		until := before + 20 + random.IntN(250)
		h.Eventually(t, "the daemon has worked for a while", func() bool {
			served, _ := look(d)
			requests, _ := faults.counts()
			return requests >= until || len(served) == len(m.needs) || d.Catalog("prod").Mirror.Failing > 0 && step%2 == 0
		})
		d.Kill()
		h.Check(t, os.RemoveAll(filler))
		d = start()
		look(d)
	}

	m.upstream.SetFault(nil)
	m.front.SetFault(nil)
	d.Sync("up")
	h.Eventually(t, "every bundle is served and published", func() bool {
		served, published := look(d)
		return len(served) == len(m.needs) && len(published) == len(m.needs)
	})
	if requests, failed := faults.counts(); failed == 0 {
		t.Errorf("none of %d requests failed", requests)
	}
}
