package bench

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"
	"golang.org/x/sync/errgroup"

	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/limit"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// This package of the tenth has about the median number of bytes. The version is the head of the channel.
const changedPackage, changedVersion, changedChannel = "service-binding-operator", "1.4.0", "stable"

// Benchmark2026 measures the community's operators of 2026: all of them, and every tenth package.
func Benchmark2026(b *testing.B) {
	whole := h.Operators2026(b)
	tenth := everyTenthPackage(b, whole)
	// Otherwise the first flush of a store would wait for the input to be written out.
	h.Exec(b, "sync").Expect(b, 0)
	b.Run("folder", func(b *testing.B) { measureFolders(b, whole, tenth) })
	b.Run("version-pages", func(b *testing.B) {
		d := h.StartDaemon(b, folderSource(whole))
		settle(d)
		fmt.Print(measureVersionPages(b, d))
	})
	b.Run("images", func(b *testing.B) {
		measureImages(b, "a tenth", tenth)
		measureImages(b, "the whole", whole)
	})
}

func filesUnder(b *testing.B, dir string) (paths []string, size int64) {
	h.Check(b, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			paths, size = append(paths, path), size+info.Size()
		}
		return err
	}))
	return paths, size
}

// distinctBytes counts each content once, as the store and the compiler do.
func distinctBytes(b *testing.B, paths []string) (size int64) {
	seen := map[[sha256.Size]byte]bool{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		h.Check(b, err)
		if sum := sha256.Sum256(data); !seen[sum] {
			seen[sum], size = true, size+int64(len(data))
		}
	}
	return size
}

func everyTenthPackage(b *testing.B, whole string) string {
	tenth := b.TempDir()
	packages, err := os.ReadDir(whole)
	h.Check(b, err)
	for i := 0; i < len(packages); i += 10 {
		h.Check(b, os.CopyFS(filepath.Join(tenth, packages[i].Name()), os.DirFS(filepath.Join(whole, packages[i].Name()))))
	}
	return tenth
}

// bundleFolders returns those under a glob of package folders.
func bundleFolders(b *testing.B, packages string) []string {
	folders, err := filepath.Glob(filepath.Join(packages, "*", "manifests"))
	h.Check(b, err)
	for i, folder := range folders {
		folders[i] = filepath.Dir(folder)
	}
	return folders
}

func (s samples) time(name string, work func()) {
	began := time.Now()
	work()
	s.add(name, time.Since(began).Seconds())
}

// measureFloors times what no program could do without: looking at every file, and reading every file.
func measureFloors(b *testing.B, got samples, dir string) {
	paths, _ := filesUnder(b, dir)
	for range runs {
		got.time("find", func() { h.Exec(b, "find", dir, "-type", "f", "-size", "+1000G").Expect(b, 0) })
		got.time("hashing", func() {
			var hashers errgroup.Group
			for first := range runtime.GOMAXPROCS(0) {
				hashers.Go(func() error {
					buffer := make([]byte, 128<<10)
					for i := first; i < len(paths); i += runtime.GOMAXPROCS(0) {
						file, err := os.Open(paths[i])
						if err != nil {
							return err
						}
						// A bare reader makes the copy use the buffer.
						_, err = io.CopyBuffer(sha256.New(), struct{ io.Reader }{file}, buffer)
						if file.Close(); err != nil {
							return err
						}
					}
					return nil
				})
			}
			h.Check(b, hashers.Wait())
		})
	}
}

// renderWithOpm runs opm once for each package, and returns how many it refused.
func renderWithOpm(b *testing.B, dir string) (refused int) {
	packages, err := os.ReadDir(dir)
	h.Check(b, err)
	for _, pkg := range packages {
		if h.Exec(b, "sh", append([]string{"-c", `"$0" render "$@" >/dev/null`, h.Opm(b)}, bundleFolders(b, filepath.Join(dir, pkg.Name()))...)...).Code != 0 {
			refused++
		}
	}
	return refused
}

func folderSource(dir string) string {
	return "sources:\n  - {name: " + ns + ", type: directory, path: " + dir + "}\n"
}

// settle is Daemon.Settle for a poll that may take minutes. It asks seldom, so that asking is no load.
func settle(d *h.Daemon) {
	for state := d.Source(ns); state.Polling || state.Phase == status.Pending; state = d.Source(ns) {
		time.Sleep(100 * time.Millisecond)
	}
}

// firstSync starts a daemon on an empty store, and takes the figures that follow from its first poll.
func firstSync(b *testing.B, got samples, name, config, dir string) (d *h.Daemon) {
	got.time(name+" sync", func() {
		d = h.StartDaemon(b, config)
		settle(d)
	})
	// A few bundles of the set are rejected.
	expected := len(bundleFolders(b, filepath.Join(dir, "*"))) * 99 / 100
	if state := d.Source(ns); state.Phase == status.Failed || state.Incomplete || d.Catalog(ns).Bundles < expected {
		b.Fatalf("%d bundles are served: %s", d.Catalog(ns).Bundles, state.Message)
	}
	time.Sleep(rest)
	got.add(name+" peak", mebibytes(h.PeakMemory(b, d.PID())))
	got.add(name+" rest", mebibytes(h.Memory(b, d.PID())))
	got.add(name+" anonymous", mebibytes(h.AnonymousMemory(b, d.PID())))
	_, size := filesUnder(b, d.DataDir())
	got.add(name+" store", mebibytes(size))
	return d
}

func measureFolders(b *testing.B, whole, tenth string) {
	got, configs := samples{"210 MiB": {210}, "75 MiB": {75}, "50 MiB": {50}}, map[string]string{}
	measureFloors(b, got, whole)
	for name, dir := range map[string]string{"whole": whole, "tenth": tenth} {
		paths, size := filesUnder(b, dir)
		got.add(name+" input", mebibytes(size))
		fmt.Printf("%s: %d files, %.0f MiB, of which %.0f MiB are distinct\n", name, len(paths), mebibytes(size), mebibytes(distinctBytes(b, paths)))
	}
	refused := 0
	var d *h.Daemon
	// The runs take turns, since a machine's speed drifts by more than the margins of these ratios.
	for range 3 {
		if d != nil {
			d.Stop()
		}
		got.time("opm render", func() { refused = renderWithOpm(b, tenth) })
		d = firstSync(b, got, "tenth", folderSource(tenth), tenth)
		d.Stop()
		configs["tenth"] = d.Config
		d = firstSync(b, got, "whole", folderSource(whole), whole)
		configs["whole"] = d.Config
	}
	slowest := measurePages(b, d)
	for i := range runs {
		d.Stop()
		got.time("restart", func() {
			d = d.Restart()
			d.Get("/readyz")
		})
		settle(d)
		time.Sleep(rest)
		got.add("restart anonymous", mebibytes(h.AnonymousMemory(b, d.PID())))
		got.add("re-check", timeTrigger(d))
		head := &api.GetBundleRequest{PkgName: changedPackage, ChannelName: changedChannel, CsvName: changedPackage + ".v" + changedVersion}
		mark, client := fmt.Sprintf("update-%d-done", i), d.Dial(ns)
		markBundle(b, filepath.Join(whole, changedPackage, changedVersion), mark)
		got.time("change", func() {
			d.Do(http.MethodPost, "/api/v1/sources/"+ns+"/sync")
			awaitMark(b, &server{client: client}, head, mark)
		})
		settle(d)
	}
	d.Stop()
	var costs strings.Builder
	for _, size := range []struct{ name, dir string }{{"tenth", tenth}, {"whole", whole}} {
		w := watch(b, configs[size.name], size.dir)
		var idle cost
		for range runs {
			var took time.Duration
			idle, took = w.idlePoll()
			got.add(size.name+" idle", took.Seconds())
		}
		fmt.Fprintf(&costs, "%s: an idle poll %+v; one change %+v\n", size.name, idle, w.oneChange(filepath.Join(size.dir, changedPackage, changedVersion), "counted"))
		w.Stop()
	}
	growth := math.Floor(10*got.median("whole input")/got.median("tenth input")) / 10
	reportRatios(b.Name(), got, []ratio{
		{"first sync of a tenth", "tenth sync", "opm render", "s", 0.2},
		{"first sync of the whole", "whole sync", "tenth sync", "s", growth},
		{"store of a tenth", "tenth store", "tenth input", "MiB", 0.22},
		{"store of the whole", "whole store", "whole input", "MiB", 0.22},
		{"peak memory", "whole peak", "210 MiB", "MiB", 1},
		{"the same, against a tenth", "whole peak", "tenth peak", "MiB", growth},
		{"memory at rest", "whole rest", "75 MiB", "MiB", 1},
		{"anonymous memory at rest", "whole anonymous", "50 MiB", "MiB", 1},
		{"the same, after a restart", "restart anonymous", "50 MiB", "MiB", 1},
		{"restart", "restart", "find", "s", 3},
		{"idle poll", "whole idle", "find", "s", 2},
		{"one bundle changed", "change", "find", "s", 3},
		{"re-check of everything", "re-check", "hashing", "s", 2},
	})
	fmt.Printf("opm refused %d packages of the tenth\n%s%s", refused, &costs, slowest)
}

// timeTrigger returns the seconds that the daemon itself counts for a triggered poll.
func timeTrigger(d *h.Daemon) float64 {
	const series = `catalogsync_sync_duration_seconds_sum{source="` + ns + `"}`
	before := d.Metric(series)
	d.Do(http.MethodPost, "/api/v1/sources/"+ns+"/sync")
	settle(d)
	return d.Metric(series) - before
}

// measureImages pushes each bundle as an image, and counts the requests that following them takes.
func measureImages(b *testing.B, name, dir string) {
	got, registry := samples{}, ocitest.New(b)
	folders := bundleFolders(b, filepath.Join(dir, "*"))
	for _, folder := range folders {
		pushFolder(b, registry, folder, strings.ReplaceAll(filepath.Base(folder), "+", "_"))
	}
	registry.TakeRequests()
	d := firstSync(b, got, "images", "sources:\n"+registry.Source(ns, ns), dir)
	first := registry.TakeRequests()
	// Each start polls once, and not as a re-check.
	poll := func() []string {
		d = d.Restart()
		settle(d)
		return registry.TakeRequests()
	}
	idle := poll()
	changed := filepath.Join(dir, changedPackage, changedVersion)
	markBundle(b, changed, "pushed")
	registry.Delete(ns + "/" + changedPackage + ":" + changedVersion)
	pushFolder(b, registry, changed, "rebuilt")
	push := poll()
	d.Stop()
	fmt.Printf("\n%s, as %d images: first sync %.1f s, store %.0f MiB, memory %.0f MiB at the peak and %.0f at rest\nrequests: first sync %s; idle poll %s; one push %s\n",
		name, len(folders), got.median("images sync"), got.median("images store"), got.median("images peak"), got.median("images rest"), tally(first), tally(idle), tally(push))
}

func pushFolder(b *testing.B, registry *ocitest.Registry, folder, tag string) {
	files, err := archive.ReadFolder(os.DirFS(folder), limit.Default())
	h.Check(b, err)
	files = slices.DeleteFunc(files, func(file archive.File) bool { return !bundleformat.Holds(file.Path) })
	// The labels are left out, since some annotations.yaml of the set have values that are no text.
	image := ocitest.Image(b, map[string]string{bundleformat.MediaType: "registry+v1"}, ocitest.Layer(b, files))
	registry.Push(ns+"/"+filepath.Base(filepath.Dir(folder))+":"+tag, image)
}

func tally(requests []string) string {
	count := func(part string) int { return len(ocitest.Matching(requests, part)) }
	return fmt.Sprintf("%d (%d lists, %d manifests, %d blobs)", len(requests), count("/tags/list"), count("/manifests/"), count("/blobs/"))
}
