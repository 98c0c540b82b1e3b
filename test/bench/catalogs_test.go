package bench

import (
	"fmt"
	"strings"
	"testing"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

// BenchmarkManyCatalogs derives 20 and then 200 catalogs from one source of 500 packages. Every package has a rule that cuts it.
func BenchmarkManyCatalogs(b *testing.B) {
	var packages []*fbctest.Package
	for i := range 500 {
		packages = append(packages, fbctest.New(fmt.Sprint("operator-", i), "1.0.0", "1.1.0", "1.2.0"))
	}
	dir, got := h.WriteFiles(b, b.TempDir(), fbctest.Files(packages...)), samples{}
	for _, count := range []int{20, 200} {
		var config strings.Builder
		config.WriteString("sources:\n" + fbctest.PathSource(ns, dir) + "catalogs:\n")
		for i := range count {
			fmt.Fprintf(&config, "  - {name: c%d, sources: [%s], rules: [{package: '*', latest: 2}]}\n", i, ns)
		}
		daemon := h.StartDaemon(b, config.String())
		for _, start := range []string{"first start", "restart"} {
			if start == "restart" {
				daemon = daemon.Restart()
			}
			daemon.Settle(ns)
			h.Equal(b, "the bundles of the last catalog", daemon.Catalog(fmt.Sprint("c", count-1)).Bundles, 2*len(packages))
			got.add(fmt.Sprint(start, " of ", count), h.CPUTime(b, daemon.PID()).Seconds())
			got.add(fmt.Sprint("peak of ", count), mebibytes(h.PeakMemory(b, daemon.PID())))
			daemon.Stop()
		}
	}
	reportRatios(b.Name(), got, []ratio{
		{"CPU of a first start, 200 catalogs", "first start of 200", "first start of 20", "s", 11},
		{"CPU of a restart, 200 catalogs", "restart of 200", "restart of 20", "s", 11},
		{"peak memory, 200 catalogs", "peak of 200", "peak of 20", "MiB", 11},
	})
}
