//go:build node

package node

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/report/installs"
	h "catalogsync/test/harness"
	"catalogsync/test/promtest"
)

// The shipped alerts wait a minute before they fire. Only the long run sits that out, and the short one is content to see them pending.
func TestEverybodyIsToldOfABlockedVersionAndOfARemovedPackage(t *testing.T) {
	const daemon = "http://catalogsync." + namespace + ".svc:8080"
	in := newInstallation(t)
	in.push("cache", "1.0.0")
	in.push("queue", "1.0.0")
	withRules := func(rules string) string {
		return in.apps.Source("main", pollOften) + "catalogs: [{name: prod, sources: [main], rules: [" + rules + "]}]\n"
	}
	in.install(withRules(""))
	prometheus := promtest.Start(t, promtest.Target{URL: daemon})
	in.awaitServed("prod", "cache", "queue")
	teams := map[string]string{"cache": in.subscribe("prod", "cache", "installPlanApproval: Manual"), "queue": in.subscribe("prod", "queue")}
	in.Approve(t, in.AwaitInstallPlan(t, teams["cache"], "cache.v1.0.0"))

	// Each of want is a package, its version and its state.
	expectStates := func(want ...string) {
		t.Helper()
		wanted := map[string]float64{}
		for _, each := range want {
			wanted[teams[strings.Fields(each)[0]]+" "+each] = 1
		}
		h.Eventually(t, fmt.Sprint("the metric has just ", wanted), func() bool {
			return maps.Equal(prometheus.Query("catalogsync_installs", "{{install_namespace}} {{package}} {{version}} {{state}}"), wanted)
		})
		var report installs.Report
		printed := h.Exec(t, h.Binary(), "installs", "--server", daemon, "--kubeconfig", in.Kubeconfig, "-o", "json")
		if err := json.Unmarshal([]byte(printed.Stdout), &report); err != nil {
			t.Fatalf("%v\n%s", err, printed.Stderr)
		}
		listed := map[string]float64{}
		for _, v := range report.Installs {
			listed[fmt.Sprint(v.Namespace, " ", v.Package, " ", v.Version, " ", v.State)]++
			h.Contains(t, in.get("/catalogs/prod/packages/"+v.Package), "Installed in this cluster", v.Version,
				fmt.Sprintf(`>%s</span> <span class="where">in <bdi>%s`, v.State, v.Namespace))
			h.Equal(t, "the front page names "+v.Namespace, strings.Contains(in.get("/"), v.Namespace), v.State.NeedsAttention())
		}
		isWell := !slices.ContainsFunc(report.Installs, func(v installs.Verdict) bool { return v.State.NeedsAttention() })
		h.Equal(t, "the front page is green", strings.Contains(in.get("/"), `class="verdict good"`), isWell)
		h.Equal(t, "what `installs` lists", listed, wanted)
	}
	expectAlerts := func(selector string, want map[string]float64) {
		t.Helper()
		h.Eventually(t, fmt.Sprint("the alerts are ", want), func() bool {
			return maps.Equal(prometheus.Query(`ALERTS{alertname=~"CatalogsyncInstall.*"`+selector+"}", "{{alertname}} {{install_namespace}}"), want)
		})
	}
	expectStates("cache 1.0.0 current", "queue 1.0.0 current")
	expectAlerts("", nil)

	in.push("cache", "1.0.0", "1.1.0")
	in.apply(h.Root(), todaysTag, ".", withRules("{package: cache, block: [1.0.0]}"))
	in.apps.Delete("main/queue")
	expectStates("cache 1.0.0 blocked", "queue 1.0.0 removed")
	alerts := map[string]float64{"CatalogsyncInstallBlocked " + teams["cache"]: 1, "CatalogsyncInstallRemoved " + teams["queue"]: 1}
	expectAlerts("", alerts)
	if long {
		expectAlerts(`, alertstate="firing"`, alerts)
	}

	in.Approve(t, in.AwaitInstallPlan(t, teams["cache"], "cache.v1.1.0"))
	in.push("queue", "1.0.0")
	expectStates("cache 1.1.0 current", "queue 1.0.0 current")
	expectAlerts("", nil)
	in.onlyPod()
}
