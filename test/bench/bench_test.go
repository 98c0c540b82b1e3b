// Package bench measures the built binary beside `opm serve` on our own export. Run it with `make bench`.
package bench

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"

	h "catalogsync/test/harness"
)

const (
	runs     = 5
	listings = 20
	updates  = 41
	rest     = 5 * time.Second
)

// measureServing takes the figures that both servers have. launch starts on an empty store or cache the first time.
func measureServing(b *testing.B, got samples, who string, launch func() *server) {
	cold := launch()
	got.add(who+" cold", cold.startup.Seconds())
	cpu := h.CPUTime(b, cold.PID())
	for range listings {
		began := time.Now()
		_, err := list(b, cold.client)
		h.Check(b, err)
		got.add(who+" wall", time.Since(began).Seconds())
	}
	got.add(who+" cpu", (h.CPUTime(b, cold.PID())-cpu).Seconds()/listings)
	time.Sleep(rest)
	got.add(who+" peak", mebibytes(h.PeakMemory(b, cold.PID())))
	got.add(who+" rest", mebibytes(h.Memory(b, cold.PID())))
	cold.stop()

	warm := launch()
	if strings.Contains(warm.Log(), "building cache") {
		b.Fatal("opm did not use its cache, so the comparison would flatter us")
	}
	got.add(who+" restart", warm.startup.Seconds())
	warm.stop()
}

// updater returns a function that pushes one package, and returns the seconds from the trigger until gRPC has the new content.
func updater(b *testing.B, registry *h.Registry, o ours, s *server, suffix string) func(round int) float64 {
	daemon := o.api(s)
	daemon.Settle(ns)
	repository, original := typical(b)
	return func(round int) float64 {
		mark := fmt.Sprintf("update-%d-done", round)
		blob, pkgName := altered(b, original, mark, suffix)
		registry.Push(ns+"/"+repository+suffix, fmt.Sprintf("2.0.%d", round), blob)
		pkg, err := s.client.GetPackage(b.Context(), &api.GetPackageRequest{Name: pkgName})
		h.Check(b, err)
		head := &api.GetBundleRequest{PkgName: pkgName, ChannelName: pkg.Channels[0].Name, CsvName: pkg.Channels[0].CsvName}

		began := time.Now()
		daemon.Do(http.MethodPost, "/api/v1/sources/"+ns+"/sync")
		awaitMark(b, s, head, mark)
		took := time.Since(began)
		daemon.Settle(ns)
		return took.Seconds()
	}
}

// awaitMark returns once gRPC serves the bundle with the mark in its CSV.
func awaitMark(b *testing.B, s *server, head *api.GetBundleRequest, mark string) {
	for began, served := time.Now(), false; !served; time.Sleep(time.Millisecond) {
		bundle, err := s.client.GetBundle(b.Context(), head)
		if served = strings.Contains(bundle.GetCsvJson(), mark); err != nil || time.Since(began) > h.Patience {
			b.Fatal("the update is not served: ", err)
		}
	}
}

func BenchmarkAgainstOpm(b *testing.B) {
	got := samples{}
	plain, large := h.NewRegistry(b), h.NewRegistry(b)
	plain.PushCorpus(b, ns, "1.0.0", h.Set2020)
	pushTenTimes(b, large)
	fbc, exporter := b.TempDir(), newOurs(b, plain.Source(ns))
	h.Run(b, 0, "sync", "--config", exporter.config)
	h.Run(b, 0, "export", "--config", exporter.config, "--catalog", ns, "--dir", fbc)

	var last, lastLarge ours
	for range runs {
		cache := b.TempDir()
		measureServing(b, got, "opm", func() *server {
			return start(b, fbcEntries, func() (*h.Process, string) { return h.StartOpm(b, fbc, cache) })
		})
		last = newOurs(b, plain.Source(ns))
		measureServing(b, got, "ours", func() *server { return last.start(b, corpusEntries) })

		plain.SetFault(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
			time.Sleep(100 * time.Millisecond)
			next.ServeHTTP(w, request)
		})
		slow := newOurs(b, plain.Source(ns)).start(b, corpusEntries)
		got.add("slow cold", slow.startup.Seconds())
		slow.stop()
		plain.SetFault(nil)

		lastLarge = newOurs(b, large.Source(ns))
		big := lastLarge.start(b, 10*corpusEntries)
		got.add("large cold", big.startup.Seconds())
		got.add("large peak", mebibytes(h.PeakMemory(b, big.PID())))
		big.stop()
	}
	small, big := last.start(b, corpusEntries), lastLarge.start(b, 10*corpusEntries)
	defer small.stop()
	defer big.stop()
	// The two take turns, since the machine's speed drifts and one is judged against the other.
	updatePlain, updateLarge := updater(b, plain, last, small, ""), updater(b, large, lastLarge, big, "-0")
	for round := range updates {
		got.add("update", updatePlain(round))
		got.add("large update", updateLarge(round))
	}
	report(got)
}

// ratio is a row of a report. It names two figures of the samples, and the most that the first may be of the second.
type ratio struct {
	title, ours, base, unit string
	target                  float64
}

func verdict(met bool) string { return map[bool]string{true: "met", false: "MISSED"}[met] }

// tabulate leaves the table open for further rows.
func tabulate(got samples, ratios []ratio) *tabwriter.Writer {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nMEDIAN OF\tCATALOGSYNC\tAGAINST\tRATIO\tTARGET\t")
	for _, row := range ratios {
		value, base := got.median(row.ours), got.median(row.base)
		fmt.Fprintf(table, "%s\t%.3g %s\t%.3g %[3]s (%[5]s)\t%.3f\t%g\t%s\n", row.title, value, row.unit, base, row.base, value/base, row.target, verdict(value/base <= row.target))
	}
	return table
}

func report(got samples) {
	table := tabulate(got, []ratio{
		{"cold start", "ours cold", "opm cold", "s", 0.25},
		{"restart", "ours restart", "opm restart", "s", 0.25},
		{"one package updated", "update", "opm cold", "s", 0.02},
		{"one package updated, ten times the corpus", "large update", "opm cold", "s", 0.04},
		{"the same, against the plain corpus", "large update", "update", "s", 2},
		{"ListBundles, server CPU", "ours cpu", "opm cpu", "s", 0.6},
		{"ListBundles, wall time", "ours wall", "opm wall", "s", 1},
		{"peak memory", "ours peak", "opm peak", "MiB", 1},
		{"memory at rest", "ours rest", "opm rest", "MiB", 0.5},
		{"cold start, ten times the corpus", "large cold", "ours cold", "s", 11},
		{"peak memory, ten times the corpus", "large peak", "ours peak", "MiB", 2},
	})
	slow, cold := got.median("slow cold"), got.median("ours cold")
	fmt.Fprintf(table, "cold start, 100 ms on every reply\t%.3g s\t%.3g s (ours cold)\t%+.2f s\t+3 s\t%s\n", slow, cold, slow-cold, verdict(slow-cold <= 3))
	_ = table.Flush()
}
