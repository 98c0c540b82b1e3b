// Package promtest runs a real Prometheus, with the alerts that deploy/ ships.
package promtest

import (
	"encoding/json"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"catalogsync/test/harness"
)

// Alert is one of the shipped rules.
type Alert struct {
	Alert, Expr string
	Annotations struct {
		Runbook string `json:"runbook_url"`
	}
}

// ShippedRules writes the PrometheusRule's spec as a rule file, and returns its path and its alerts.
func ShippedRules(t *testing.T) (string, []Alert) {
	manifest, err := os.ReadFile(filepath.Join(harness.Root(), "deploy/overlays/monitoring/prometheusrule.yaml"))
	harness.Check(t, err)
	var object struct{ Spec json.RawMessage }
	harness.Check(t, yaml.Unmarshal(manifest, &object))
	var spec struct{ Groups []struct{ Rules []Alert } }
	harness.Check(t, json.Unmarshal(object.Spec, &spec))
	return harness.WriteFile(t, filepath.Join(t.TempDir(), "rules.yaml"), string(object.Spec)), spec.Groups[0].Rules
}

// Target is a daemon's URL. Unless Cluster is empty, its series get that label, as in a fleet's Prometheus.
type Target struct{ URL, Cluster string }

// Server scrapes its targets, and evaluates the shipped rules, every second.
type Server struct {
	t   *testing.T
	url string
}

// Start returns once the server answers. It stops when the test ends.
func Start(t *testing.T, targets ...Target) Server {
	program, dir := harness.Tool(t, "prometheus", "install Debian's prometheus"), t.TempDir()
	var groups []string
	for _, target := range targets {
		groups = append(groups, fmt.Sprintf("{targets: [%q], labels: {cluster: %q}}", strings.TrimPrefix(target.URL, "http://"), target.Cluster))
	}
	rules, _ := ShippedRules(t)
	config := harness.WriteFile(t, filepath.Join(dir, "prometheus.yaml"), fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: catalogsync, static_configs: [%s]}]
`, rules, strings.Join(groups, ", ")))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	harness.Check(t, err)
	address := listener.Addr().String()
	listener.Close()
	harness.Start(t, exec.CommandContext(t.Context(), program, "--config.file", config, "--storage.tsdb.path", filepath.Join(dir, "data"),
		"--web.listen-address", address)).Await("Server is ready to receive web requests")
	return Server{t, "http://" + address}
}

// Query returns the values that are numbers, by their series' legend, which is written as in Grafana.
func (p Server) Query(expression, legend string) map[string]float64 {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, p.url+"/api/v1/query?query="+url.QueryEscape(expression), nil)
	harness.Check(p.t, err)
	response, err := http.DefaultClient.Do(request)
	harness.Check(p.t, err)
	defer response.Body.Close()
	var reply struct {
		Error string
		Data  struct {
			Result []struct {
				Metric map[string]string
				Value  [2]json.RawMessage
			}
		}
	}
	if harness.Check(p.t, json.NewDecoder(response.Body).Decode(&reply)); reply.Error != "" {
		p.t.Fatalf("%s: %s", expression, reply.Error)
	}
	values := map[string]float64{}
	for _, series := range reply.Data.Result {
		name := legend
		for label, value := range series.Metric {
			name = strings.ReplaceAll(name, "{{"+label+"}}", value)
		}
		if _, repeated := values[name]; repeated || strings.Contains(name, "{{") {
			p.t.Fatalf("the legend %q does not name the series %v of %s", legend, series.Metric, expression)
		}
		value, err := strconv.ParseFloat(strings.Trim(string(series.Value[1]), `"`), 64)
		if harness.Check(p.t, err); !math.IsNaN(value) {
			values[name] = value
		}
	}
	return values
}

// Await waits until the expression gives a series.
func (p Server) Await(expression string) {
	p.t.Helper()
	harness.Eventually(p.t, "Prometheus has "+expression, func() bool { return len(p.Query("count("+expression+")", "")) > 0 })
}
