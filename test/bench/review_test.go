package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"catalogsync/test/corpusbundle"
	h "catalogsync/test/harness"
)

// BenchmarkReview approves the last version but one of every package of the 2026 set, so that the daemon reviews each newest upgrade.
func BenchmarkReview(b *testing.B) {
	whole := h.Operators2026(b)
	catalog, upgrades := catalogWithApprovals(b, whole)
	// Otherwise the first flush of a store would wait for the input to be written out.
	h.Exec(b, "sync").Expect(b, 0)

	got := samples{}
	d := firstSync(b, got, "first", folderSource(whole), whole)
	syncCPU := h.CPUTime(b, d.PID())
	began := time.Now()
	d.Reload(folderSource(whole) + catalog)
	ended, pending := awaitReviews(b, d)
	got.add("review", ended.Sub(began).Seconds())
	got.add("review peak", mebibytes(h.PeakMemory(b, d.PID())))
	got.add("first sync CPU", syncCPU.Seconds())
	got.add("review CPU", (h.CPUTime(b, d.PID()) - syncCPU).Seconds())

	risky := strings.Count(pending, "and against ")
	if risky == 0 || d.Catalog("reviewed").Bundles < upgrades*3/2 {
		b.Fatalf("of %d upgrades %d are risky, and %d bundles are served", upgrades, risky, d.Catalog("reviewed").Bundles)
	}
	reportRatios(b.Name(), got, []ratio{
		{"reviewing the newest upgrades", "review", "first sync", "s", 1},
		{"the same, in CPU time", "review CPU", "first sync CPU", "s", 1},
		{"peak memory", "review peak", "first peak", "MiB", 1.5},
	})
	fmt.Printf("%d packages have an upgrade, and %d bundles wait for their risks\n", upgrades, risky)
}

func catalogWithApprovals(b *testing.B, dir string) (config string, approved int) {
	packages, err := os.ReadDir(dir)
	h.Check(b, err)
	config = "catalogs:\n  - name: reviewed\n    sources: [" + ns + "]\n    rules: [{package: '*', approval: risky}]\n    approved:\n"
	seen := map[string]bool{}
	for _, pkg := range packages {
		folders := corpusbundle.Folders(b, filepath.Join(dir, pkg.Name()))
		if len(folders) < 2 {
			continue
		}
		if bundle := corpusbundle.Compile(b, folders[len(folders)-2]); bundle != nil && !seen[bundle.ContentDigest()] {
			seen[bundle.ContentDigest()] = true
			config += fmt.Sprintf("      - {bundle: %q, content: %q}\n", bundle.Name, bundle.ContentDigest())
		}
	}
	return config, len(seen)
}

// awaitReviews asks what is pending only once the daemon has come to rest, since the reply is large enough to change the figures.
func awaitReviews(b *testing.B, d *h.Daemon) (ended time.Time, pending string) {
	const step, idleCPU = 250 * time.Millisecond, 20 * time.Millisecond
	ended = time.Now()
	for used := h.CPUTime(b, d.PID()); ; {
		time.Sleep(step)
		before := used
		used = h.CPUTime(b, d.PID())
		if used-before > idleCPU {
			ended = time.Now()
		} else if time.Since(ended) > rest {
			pending = d.Get("/api/v1/pending")
			if !strings.Contains(pending, "it is being reviewed") {
				return ended, pending
			}
		}
	}
}
