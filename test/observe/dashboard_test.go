package observe

import (
	"encoding/json"
	"fmt"
	"image"
	"maps"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/harness"
	"catalogsync/test/promtest"
)

const dashboardFile = "deploy/grafana/catalogsync.json"

type dashboard struct {
	Inputs     json.RawMessage `json:"__inputs"`
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []panel
}

type panel struct {
	ID                       int
	Type, Title, Description string
	Datasource               struct{ UID string }
	GridPos                  struct{ X, Y, W, H int }
	Targets                  []query
	FieldConfig              struct {
		Defaults struct {
			Unit       string
			Thresholds struct{ Steps []json.RawMessage }
		}
	}
}

type query struct{ Expr, LegendFormat string }

func readDashboard(t *testing.T) dashboard {
	var board dashboard
	harness.Check(t, json.Unmarshal(readProjectFile(t, dashboardFile), &board))
	return board
}

// show runs a panel's queries with the variables filled in as Grafana would. They come as pairs of a name and a value, and others are set to All.
func show(t *testing.T, p promtest.Server, shown panel, chosen ...string) map[string]float64 {
	t.Helper()
	variables := strings.NewReplacer(append(chosen, "$source", ".*", "$catalog", ".*", "$cluster", ".*", "$__rate_interval", "10m", "$__interval", "10m")...)
	all := map[string]float64{}
	for _, target := range shown.Targets {
		maps.Copy(all, p.Query(variables.Replace(target.Expr), target.LegendFormat))
	}
	return all
}

// isOfInstalls holds for the panels that have no data without kubernetes.reportInstalls.
func (p panel) isOfInstalls() bool {
	return len(p.Targets) > 0 && strings.Contains(p.Targets[0].Expr, "catalogsync_installs")
}

func TestDashboardIsWellFormed(t *testing.T) {
	board := readDashboard(t)
	var variables []string
	for _, variable := range board.Templating.List {
		variables = append(variables, variable.Type+" "+variable.Name)
	}
	if board.Inputs != nil || !slices.Equal(variables, []string{"datasource datasource", "query source", "query catalog", "query cluster"}) {
		t.Errorf("inputs %s, variables %q", board.Inputs, variables)
	}
	area := func(p panel) image.Rectangle {
		return image.Rect(p.GridPos.X, p.GridPos.Y, p.GridPos.X+p.GridPos.W, p.GridPos.Y+p.GridPos.H)
	}
	for i, p := range board.Panels {
		if area(p).Empty() || area(p).Max.X > 24 || slices.ContainsFunc(board.Panels[:i], func(o panel) bool { return o.ID == p.ID || area(o).Overlaps(area(p)) }) {
			t.Errorf("panel %q is off the grid, or shares its id or place", p.Title)
		}
		defaults := p.FieldConfig.Defaults
		if p.Type != "row" && (p.Description == "" || defaults.Unit == "" || len(p.Targets) == 0 || p.Datasource.UID != "${datasource}") {
			t.Errorf("panel %q lacks a description, unit, query or the data source variable", p.Title)
		}
		if p.Type == "stat" && len(defaults.Thresholds.Steps) == 0 {
			t.Errorf("panel %q has no thresholds", p.Title)
		}
	}
}

func TestPrometheusFeedsEveryPanelFromTwoReplicas(t *testing.T) {
	registry, partners := harness.NewRegistry(t), harness.NewRegistry(t)
	for i := range 12 {
		registry.PushOperator("bulk", "1.0.0", sample.New(fmt.Sprint("bulk-", i), "1.0.0"))
	}
	for _, name := range []string{"a", "b"} {
		registry.PushOperator("main", "1.0.0", sample.New(name, "1.0.0"))
	}
	partners.PushOperator("partners", "1.0.0", sample.New("p", "1.0.0"))
	config := "sources:\n" + registry.Source("main") + registry.Source("bulk") + partners.Source("partners") +
		registry.Source("nightly", `registryPoll: {schedule: "0 2 * * *"}`) + registry.Source("idle", "paused: true")
	replicas := []*harness.Daemon{harness.StartDaemon(t, config), harness.StartDaemon(t, config)}
	activity := func() {
		for _, d := range replicas {
			for _, source := range []string{"main", "bulk", "partners", "nightly"} {
				d.Sync(source)
			}
			connection, err := grpc.NewClient(d.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
			harness.Check(t, err)
			_, err = api.NewRegistryClient(connection).GetPackage(t.Context(), &api.GetPackageRequest{Name: "a"})
			harness.Check(t, err)
			connection.Close()
		}
	}
	activity()
	p := promtest.Start(t, promtest.Target{URL: replicas[0].URL}, promtest.Target{URL: replicas[1].URL})
	p.Await("count(count_over_time(catalogsync_build_info[10m]) >= 3) == 2")
	_, alerts := promtest.ShippedRules(t)
	expectAlerts := func(want ...string) {
		t.Helper()
		var met []string
		harness.Eventually(t, fmt.Sprint("the conditions of just these alerts hold: ", want), func() bool {
			met = nil
			for _, a := range alerts {
				if len(p.Query("count("+a.Expr+")", "")) > 0 {
					met = append(met, strings.TrimPrefix(a.Alert, "Catalogsync"))
				}
			}
			return slices.Equal(met, want)
		})
	}
	expectAlerts()

	registry.PushOperator("main", "1.0.0", sample.New("c", "1.0.0"))
	registry.PushOperator("main", "1.1.0", sample.New("a", "1.0.0", "1.1.0"))
	registry.Delete("main/b")
	replicas[0].Sync("main")
	expectAlerts("ReplicasDisagree")

	registry.Push("main/broken", "1.0.0", []byte("not a gzip"))
	for i := range 11 {
		registry.Delete(fmt.Sprint("bulk/bulk-", i))
	}
	partners.Break("", harness.Reply(http.StatusServiceUnavailable, "down"))
	activity()
	replicas[1].Reload(config + "nonsense: true\n")
	expectAlerts("SourceFailing", "RemovalsHeld", "ReleaseRejected", "ReloadFailed")
	p.Await("count(rate(catalogsync_grpc_requests_total[10m]) > 0) == 2")
	p.Await(`count(rate(app_registry_request_total{code="503"}[10m]) > 0) == 2`)

	board, shown := readDashboard(t), map[string]map[string]float64{}
	for _, each := range board.Panels {
		shown[each.Title] = show(t, p, each)
		for _, target := range each.Targets {
			alone := panel{Targets: []query{target}}
			for _, chosen := range [][]string{nil, {"$source", "(main|bulk)", "$catalog", "main"}} {
				// These daemons do not watch a cluster, which must not look like one with nothing wrong.
				if values := show(t, p, alone, chosen...); (len(values) == 0) != each.isOfInstalls() {
					t.Errorf("panel %q shows %v for %q: %s", each.Title, values, chosen, target.Expr)
				}
			}
		}
	}
	for title, want := range map[string]map[string]float64{
		"Failing sources": {"Failing sources": 1}, "Held removals": {"Held removals": 11}, "Rejected releases": {"Rejected releases": 1},
		"Replicas": {"Replicas": 2}, "Catalogs that differ": {"Catalogs that differ": 0}, "Config": {"Config": 0},
		"Package changes": {"added": 1, "updated": 1, "removed": 1},
		"Packages":        {"main": 2, "bulk": 12, "partners": 1, "nightly": 0, "idle": 0},
	} {
		if !maps.Equal(shown[title], want) {
			t.Errorf("panel %q shows %v, want %v", title, shown[title], want)
		}
	}
	if got := slices.Sorted(maps.Keys(shown["Freshness"])); !slices.Equal(got, []string{"bulk", "main", "nightly", "partners"}) || shown["Freshness"]["main"] != 0 {
		t.Errorf("Freshness shows %v", shown["Freshness"])
	}
	if errs := shown["Registry errors"]; errs["partners"] == 0 || errs["main"] != 0 {
		t.Errorf("Registry errors shows %v", errs)
	}
	for _, variable := range board.Templating.List[1:3] {
		parts := regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`).FindStringSubmatch(variable.Query)
		if choices := p.Query(fmt.Sprintf("count by (%s) (%s)", parts[2], parts[1]), "{{"+parts[2]+"}}"); len(choices) != 5 {
			t.Errorf("variable %s offers %v", variable.Name, choices)
		}
	}

	exposed := replicas[0].Get("/metrics")
	check := exec.CommandContext(t.Context(), promtool(t), "check", "metrics")
	check.Stdin = strings.NewReader(exposed)
	if output, err := check.CombinedOutput(); err != nil {
		t.Errorf("promtool check metrics: %v\n%s", err, output)
	}
	manual := string(readProjectFile(t, "docs/reference/metrics.md"))
	for _, name := range regexp.MustCompile(`# TYPE ((?:catalogsync|app_registry)_\w+)`).FindAllStringSubmatch(exposed, -1) {
		harness.Contains(t, manual, "`"+name[1]+"`")
	}

	for _, d := range replicas {
		d.Stop()
	}
	expectAlerts("Absent")
}
