package observe

import (
	"context"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"catalogsync/internal/cluster"
	"catalogsync/internal/report/installs"
	"catalogsync/metrics"
	"catalogsync/test/harness"
	"catalogsync/test/promtest"
)

func TestTheRowOfInstallsCountsEachOnceInAFleetAndAlone(t *testing.T) {
	t.Parallel()
	replica := func(of, problem string, verdicts ...installs.Verdict) promtest.Target {
		server := httptest.NewServer(metrics.Handler(prometheus.NewRegistry(), func(context.Context) installs.Live {
			return installs.Live{Watched: true, Problem: problem, Verdicts: verdicts}
		}))
		t.Cleanup(server.Close)
		return promtest.Target{URL: server.URL, Cluster: of}
	}
	verdict := func(pkg string, state installs.State) installs.Verdict {
		return installs.Verdict{Install: cluster.Install{Namespace: "team", Package: pkg, Version: "1.0.0"}, Catalog: "prod", State: state}
	}
	blocked, removed, current := verdict("cache", installs.Blocked), verdict("queue", installs.Removed), verdict("db", installs.Current)
	p := promtest.Start(t,
		replica("east", "", blocked, current), replica("east", "", blocked, current), replica("west", "", blocked), replica("empty", ""),
		replica("cut-off", "no rights"), replica("", "", removed, current), replica("", "", removed, current))
	p.Await("count(catalogsync_installs_known) == 7")
	p.Await(`count(ALERTS{alertname="CatalogsyncInstallBlocked"}) == 2`)

	panels := map[string]panel{}
	for _, each := range readDashboard(t).Panels {
		panels[each.Title] = each
	}
	type values = map[string]float64
	const byState, table, unknown = "Installs by state", "Installs that are not current", "Clusters that cannot report"
	for _, c := range []struct {
		cluster, title string
		want           values
	}{
		{".*", "Blocked installs", values{"Blocked installs": 2}},
		{".*", "Removed installs", values{"Removed installs": 1}},
		{".*", "Stranded installs", values{"Stranded installs": 0}},
		{".*", unknown, values{unknown: 1}},
		{".*", byState, values{"blocked": 2, "removed": 1, "current": 2}},
		{"east", "Blocked installs", values{"Blocked installs": 1}},
		{"east", unknown, values{unknown: 0}},
		{"east", table, values{"team/cache 1.0.0 blocked": 1}},
		{"empty", byState, values{"current": 0}},
		{"cut-off", "Blocked installs", values{}},
		{"cut-off", byState, values{}},
		{"", byState, values{"removed": 1, "current": 1}},
		{"", table, values{"team/queue 1.0.0 removed": 1}},
	} {
		harness.Equal(t, c.title+" of cluster "+c.cluster, show(t, p, panels[c.title], "$cluster", c.cluster), c.want)
	}
	harness.Contains(t, string(readProjectFile(t, "docs/reference/metrics.md")), "`catalogsync_installs`", "`catalogsync_installs_known`")
}
