package bench

import (
	"encoding/json"
	"fmt"
	"net/url"
	"testing"

	"catalogsync/internal/status"
	h "catalogsync/test/harness"
)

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
