package sources

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAStrayPackageFileTakesNothingAway(t *testing.T) {
	names := func(name, head string) string {
		return fmt.Sprintf("packageName: %s\nchannels: [{name: stable, currentCSV: %s}]\n", name, head)
	}
	for name, stray := range map[string][]archive.File{
		"a broken bundle that a package file names": {file("alpha/3.0.0/manifests/csv.yaml", "{"), file("alpha/3.0.0/metadata/annotations.yaml", "{"), file("alpha/package.yaml", names("alpha", "alpha.v3.0.0"))},
		"an empty one at the top":                   {file("package.yaml", "")},
		"a sound one at the top":                    {file("package.yaml", names("alpha", "alpha.v2.0.0"))},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			alpha := sample.New("alpha", "1.0.0", "2.0.0")
			for _, version := range alpha.Versions {
				harness.WriteFiles(t, filepath.Join(dir, "alpha", version.Version), alpha.Bundle(version, "stable"))
			}
			writeArchive(t, dir, "beta@1.0.0.tar.gz", sample.New("beta", "1.0.0").Blob())
			d := start(t, folderSource(dir))
			all := []string{"alpha.v1.0.0", "alpha.v2.0.0", "beta.v1.0.0"}
			harness.WriteFiles(t, dir, stray)
			d.Sync("ops")
			expect(t, d, status.Degraded, all...)
			d = d.Restart()
			d.Sync("ops")
			expect(t, d, status.Degraded, all...)
			harness.Contains(t, findings(d), "the last good content stays")

			harness.Check(t, os.RemoveAll(filepath.Join(dir, "alpha", "3.0.0")))
			harness.Check(t, os.Remove(filepath.Join(dir, stray[len(stray)-1].Path)))
			d.Sync("ops")
			expect(t, d, status.Succeeded, all...)
		})
	}
}

func TestAnEmptyPackageFileDefeatsNoPinOrFilter(t *testing.T) {
	dir := writeVersions(t, t.TempDir(), version{Version: "1.0.0"}, version{Version: "2.0.0"})
	harness.WriteFiles(t, filepath.Join(dir, "q", "1.0.0"), bundle("q", "1.0.0"))
	d := start(t, folderSource(dir, `pins: "p:1.0.0"`, "exclude: q"))
	harness.WriteFile(t, filepath.Join(dir, "package.yaml"), "")
	d.Sync("ops")
	expect(t, d, status.Degraded, "p.v1.0.0")
	harness.Contains(t, findings(d), "package.yaml is named like a package file")
}

func TestAPollServesOneCheckout(t *testing.T) {
	const packages = 24
	for _, link := range []string{"current", "..data"} {
		t.Run(link, func(t *testing.T) {
			top := t.TempDir()
			path := map[string]string{"current": filepath.Join(top, link), "..data": top}[link]
			checkout := func(i int) string { return filepath.Join(top, fmt.Sprint("..", i)) }
			swap := func(i int) {
				harness.Check(t, os.Symlink(filepath.Base(checkout(i)), filepath.Join(top, ".new")))
				harness.Check(t, os.Rename(filepath.Join(top, ".new"), filepath.Join(top, link)))
			}
			write := func(i int) {
				for p := range packages {
					name := fmt.Sprint("p", p)
					harness.WriteFiles(t, filepath.Join(checkout(i), name), sample.New(name, fmt.Sprintf("%d.0.0", i)).Files())
					if link == "..data" && i == 1 {
						harness.Check(t, os.Symlink("..data/"+name, filepath.Join(top, name)))
					}
				}
			}
			write(1)
			swap(1)
			d := start(t, folderSource(path))
			whole := func() string {
				versions := map[string]int{}
				for _, b := range d.Dial("ops").Bundles() {
					versions[b.Version]++
				}
				for version, count := range versions {
					if len(versions) == 1 && count == packages {
						return version
					}
				}
				t.Fatalf("the catalog is of no one checkout: %v", versions)
				return ""
			}
			for i := 2; i < 18; i += 2 {
				write(i)
				write(i + 1)
				swap(i)
				d.Do("POST", "/api/v1/sources/ops/sync")
				// Each round swaps at another point of the poll, and deletes the old checkout as git-sync does.
				time.Sleep(time.Duration(i*i) * 300 * time.Microsecond)
				swap(i + 1)
				harness.Check(t, os.RemoveAll(checkout(i)))
				d.Settle("ops")
				whole()
			}
			if d.Sync("ops"); whole() != "17.0.0" {
				t.Error("the last checkout is not served")
			}
		})
	}
}

// CATALOGSYNC_SOAK=full runs this with bundles of 120 MiB, which the default limits just allow.
func TestMemoryFollowsTheBytesInFlight(t *testing.T) {
	const bundles, filesEach = 16, 8
	fileSize := 2 << 20
	if os.Getenv("CATALOGSYNC_SOAK") == "full" {
		fileSize = 15 << 20
	} else if harness.Race {
		// The race detector's own memory hides the daemon's, so a small run that looks for races is enough.
		fileSize = 64 << 10
	}
	var padding []archive.File
	for i := range filesEach {
		// Blank files take the least time to parse.
		padding = append(padding, file(fmt.Sprintf("metadata/%d.bin", i), strings.Repeat(" ", fileSize+i)))
	}
	for kind, fill := range map[string]func(t *testing.T) string{
		"images": func(t *testing.T) string {
			r, layer := ocitest.New(t), ocitest.Layer(t, padding)
			for i := range bundles {
				r.Push(fmt.Sprintf("ops/p%d:1", i), ocitest.Bundle(t, bundle(fmt.Sprint("p", i), "1.0.0"), layer))
			}
			return r.Source("ops", "ops")
		},
		"folders": func(t *testing.T) string {
			dir, shared := t.TempDir(), harness.WriteFiles(t, t.TempDir(), padding)
			for i := range bundles {
				folder := harness.WriteFiles(t, filepath.Join(dir, fmt.Sprint("p", i)), bundle(fmt.Sprint("p", i), "1.0.0"))
				for _, f := range padding {
					harness.Check(t, os.Link(filepath.Join(shared, f.Path), filepath.Join(folder, f.Path)))
				}
			}
			return folderSource(dir)
		},
		"archives": func(t *testing.T) string {
			dir := t.TempDir()
			for i := range bundles {
				blob, _, err := archive.Pack(bundle(fmt.Sprint("p", i), "1.0.0", padding...))
				harness.Check(t, err)
				writeArchive(t, dir, fmt.Sprintf("p%d.tar.gz", i), blob)
			}
			return folderSource(dir)
		},
	} {
		t.Run(kind, func(t *testing.T) {
			d := harness.StartDaemon(t, fmt.Sprintf("limits: {unpackedSize: %d}\nsources:\n%s", filesEach*fileSize+1<<20, fill(t)), "GOMAXPROCS=2")
			d.Settle("ops")
			peak, all := harness.PeakMemory(t, d.PID()), int64(bundles*filesEach*fileSize)
			t.Logf("%d MiB resident at most, for %d MiB of bundles", peak>>20, all>>20)
			if d.Catalog("ops").Bundles != bundles {
				t.Errorf("%d bundles are served: %s", d.Catalog("ops").Bundles, findings(d))
			}
			if peak > all && !harness.Race {
				t.Error("the daemon held more than all the bundles together")
			}
		})
	}
}
