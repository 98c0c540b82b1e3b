package bench

import (
	"flag"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/archive"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var fbcRuns = flag.Int("fbc-runs", runs, "how many times BenchmarkFBC starts each server")

// The corpus's catalogs are as opm writes them, so this line is enough to count their entries.
var entryLine = regexp.MustCompile(`(?m)^- name: `)

// measureStarts launches a server on an empty store or cache, and then again on what that left.
func measureStarts(b *testing.B, got samples, who string, launch func() *server) {
	cold := launch()
	got.add(who+" cold", cold.startup.Seconds())
	got.add(who+" peak", mebibytes(h.PeakMemory(b, cold.PID())))
	cold.stop()
	warm := launch()
	if strings.Contains(warm.Log(), "building cache") {
		b.Fatal("opm did not use its cache, so the comparison would flatter us")
	}
	got.add(who+" restart", warm.startup.Seconds())
	warm.stop()
}

// indexImage is a tag that a build moves. Each build has the same base, and the whole catalog in one new layer, as opm's Dockerfile makes it.
type indexImage struct{ registry *ocitest.Registry }

func (i indexImage) source() string { return fbctest.ImageSource(ns, i.registry.Host+"/index:latest") }

func (i indexImage) build(b *testing.B, files []archive.File) {
	i.registry.Push("index:latest", fbctest.Image(b, fbctest.BaseLayer(b, 1<<20), fbctest.ConfigsLayer(b, files...)))
}

// measureNewImages changes the package of median size, and times from the trigger until gRPC returns the new content.
func measureNewImages(b *testing.B, got samples, image indexImage, o ours, files []archive.File, entries int) {
	s := o.start(b, entries)
	defer s.stop()
	daemon := o.api(s)
	bySize := slices.SortedStableFunc(slices.Values(files), func(x, y archive.File) int { return len(x.Data) - len(y.Data) })
	original := bySize[len(bySize)/2]
	changed := slices.IndexFunc(files, func(file archive.File) bool { return file.Path == original.Path })
	pkg, err := s.client.GetPackage(b.Context(), &api.GetPackageRequest{Name: fbctest.PackageIn(original)})
	h.Check(b, err)
	head := &api.GetBundleRequest{PkgName: pkg.Name, ChannelName: pkg.Channels[0].Name, CsvName: pkg.Channels[0].CsvName}
	for i := range *fbcRuns {
		mark, next := fmt.Sprintf("update-%d-done", i), slices.Clone(files)
		next[changed] = fbctest.Marked(b, original, mark)
		image.build(b, next)
		daemon.Settle(ns)

		began := time.Now()
		daemon.Do(http.MethodPost, "/api/v1/sources/"+ns+"/sync")
		awaitMark(b, s, head, mark)
		got.add("image update", time.Since(began).Seconds())
	}
}

// BenchmarkFBC serves the corpus's catalog for OpenShift 4.21. opm reads it from a folder, and we from that folder and from an image.
func BenchmarkFBC(b *testing.B) {
	b.Run("plain", func(b *testing.B) {
		files := fbctest.Corpus(b, fbctest.Catalog421)
		got, image, last, entries := measureFBC(b, files)
		measureNewImages(b, got, image, last, files, entries)
		reportRatios(b.Name(), got, append(startRatios(0.6), ratio{"one package changed in a new image", "image update", "opm cold", "s", 0.1}))
	})
	b.Run("ten-times", func(b *testing.B) {
		got, _, _, _ := measureFBC(b, fbctest.TenTimes(b, fbctest.Corpus(b, fbctest.Catalog421)))
		reportRatios(b.Name(), got, startRatios(0.25))
	})
}

// measureFBC also returns the image, the last daemon that followed it, and the size of a whole listing.
func measureFBC(b *testing.B, files []archive.File) (got samples, image indexImage, last ours, entries int) {
	got, image = samples{}, indexImage{ocitest.New(b)}
	for _, file := range files {
		entries += len(entryLine.FindAllIndex(file.Data, -1))
	}
	dir := h.WriteFiles(b, b.TempDir(), files)
	image.build(b, files)
	for range *fbcRuns {
		cache, fromFolder := b.TempDir(), newOurs(b, fbctest.PathSource(ns, dir))
		measureStarts(b, got, "folder", func() *server { return fromFolder.start(b, entries) })
		last = newOurs(b, image.source())
		measureStarts(b, got, "image", func() *server { return last.start(b, entries) })
		measureStarts(b, got, "opm", func() *server {
			return start(b, entries, func() (*h.Process, string) { return h.StartOpm(b, dir, cache) })
		})
	}
	return got, image, last, entries
}

func startRatios(memoryTarget float64) (ratios []ratio) {
	for _, from := range []string{"folder", "image"} {
		ratios = append(ratios,
			ratio{"cold start, " + from, from + " cold", "opm cold", "s", 0.25},
			ratio{"restart, " + from, from + " restart", "opm restart", "s", 0.1},
			ratio{"peak memory, " + from, from + " peak", "opm peak", "MiB", memoryTarget})
	}
	return ratios
}

func reportRatios(title string, got samples, ratios []ratio) {
	fmt.Printf("\n%s", title)
	_ = tabulate(got, ratios).Flush()
}
