package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

// BenchmarkRuleChange blocks another head of one package at each reload, in a catalog whose every package has a rule.
// It times from the SIGHUP until gRPC no longer has that head.
func BenchmarkRuleChange(b *testing.B) {
	const changed = "sailoperator-0"
	files, got, entries := fbctest.TenTimes(b, fbctest.Corpus(b, fbctest.Catalog421)), samples{}, 0
	for _, file := range files {
		entries += len(entryLine.FindAllIndex(file.Data, -1))
	}
	dir := h.WriteFiles(b, b.TempDir(), files)
	for range *fbcRuns {
		opm := start(b, entries, func() (*h.Process, string) { return h.StartOpm(b, dir, b.TempDir()) })
		got.add("opm cold", opm.startup.Seconds())
		opm.stop()
	}

	o := newOurs(b, fbctest.PathSource(ns, dir)+"catalogs:\n  - name: prod\n    sources: ["+ns+"]\n    rules:\n      - {package: '*', latest: 20}\n")
	unblocked, err := os.ReadFile(o.config)
	h.Check(b, err)
	s := o.start(b, entries)
	defer s.stop()
	daemon := o.api(s)
	daemon.Settle(ns)
	prod := daemon.Dial("prod")
	head := func() string {
		pkg, err := prod.GetPackage(b.Context(), &api.GetPackageRequest{Name: changed})
		h.Check(b, err)
		return pkg.Channels[slices.IndexFunc(pkg.Channels, func(c *api.Channel) bool { return c.Name == "stable" })].CsvName
	}
	for range 11 {
		blocked := head()
		rule := fmt.Appendf(nil, "      - {package: %s, block: ['>=%s']}\n", changed, strings.TrimPrefix(blocked, "sailoperator.v"))
		h.Check(b, os.Rename(h.WriteFile(b, o.config+".new", string(slices.Concat(unblocked, rule))), o.config))
		began := time.Now()
		for daemon.Signal(syscall.SIGHUP); head() == blocked; time.Sleep(time.Millisecond) {
			if time.Since(began) > h.Patience {
				b.Fatal("the rule is not served")
			}
		}
		got.add("rule change", time.Since(began).Seconds())
		time.Sleep(200 * time.Millisecond) // The history is written after the swap.
	}
	reportRatios(b.Name(), got, []ratio{{"one rule changed, ten times the catalog", "rule change", "opm cold", "s", 0.02}})
}
