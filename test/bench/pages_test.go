package bench

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"catalogsync/internal/status"
	h "catalogsync/test/harness"
)

var versionStep = flag.Int("version-step", 1, "load the page of only every so many versions")

// measurePages loads every page of the daemon's one catalog, and some searches. It says which was the slowest of each.
func measurePages(b *testing.B, d *h.Daemon) string {
	var graphs []status.Graphs
	h.Check(b, json.Unmarshal([]byte(d.Get("/api/v1/graphs")), &graphs))
	pages := []string{"/", "/history", "/history?catalog=" + ns, "/not-served", "/not-served?cause=warning", "/sources/" + ns, "/catalogs/" + ns}
	for _, pkg := range graphs[0].Packages {
		for _, channel := range pkg.Channels {
			pages = append(pages, "/catalogs/"+ns+"/packages/"+pkg.Name+"?channel="+url.QueryEscape(channel.Name))
		}
	}
	var searches []string
	for _, words := range []string{"Cluster", "prometheus", "kafkas.kafka.strimzi.io", "grafana-operator.v5.24.0", "e", "no such thing anywhere"} {
		searches = append(searches, "/search?q="+url.QueryEscape(words), "/catalogs/"+ns+"?q="+url.QueryEscape(words))
	}
	got := samples{}
	got.time("first", func() { d.Get(searches[0]) })
	slowest := func(paths []string) string {
		worst := paths[0]
		for _, path := range paths {
			for range 3 {
				got.time(path, func() { d.Get(path) })
			}
			if got.median(path) > got.median(worst) {
				worst = path
			}
		}
		return fmt.Sprintf("%.0f ms of %d, %s: %s", 1000*got.median(worst), len(paths), worst, verdict(got.median(worst) < 0.1))
	}
	return fmt.Sprintf("slowest page: %s\nslowest search: %s\nthe first search after a start: %.0f ms\n", slowest(pages), slowest(searches), 1000*got.median("first"))
}

// measureVersionPages loads the page of every version once. The daemon keeps no review, so a first load is as slow as any.
func measureVersionPages(b *testing.B, d *h.Daemon) string {
	var graphs []status.Graphs
	h.Check(b, json.Unmarshal([]byte(d.Get("/api/v1/graphs")), &graphs))
	type load struct {
		path string
		took time.Duration
	}
	var loads []load
	passed := 0
	for _, pkg := range graphs[0].Packages {
		for _, bundle := range pkg.Bundles {
			if passed++; passed%*versionStep != 0 {
				continue
			}
			path, start := "/catalogs/"+ns+"/packages/"+pkg.Name+"/versions/"+url.PathEscape(bundle.Name), time.Now()
			page := d.Get(path)
			loads = append(loads, load{path, time.Since(start)})
			if strings.Contains(page, `id="not-reviewed"`) {
				b.Errorf("%s has no review", path)
			}
		}
	}
	slices.SortFunc(loads, func(x, y load) int { return cmp.Compare(x.took, y.took) })
	median, nearlyAll, slowest := loads[len(loads)/2].took, loads[len(loads)*99/100].took, loads[len(loads)-1]
	return fmt.Sprintf("a version's page, of %d: median %d ms, 99%% within %d ms: %s; slowest %d ms, %s\n", len(loads), median.Milliseconds(),
		nearlyAll.Milliseconds(), verdict(nearlyAll < 300*time.Millisecond), slowest.took.Milliseconds(), slowest.path)
}
