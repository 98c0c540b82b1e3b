package observe

import (
	"encoding/json"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"catalogsync/test/harness"
)

// prometheus is a real server that scrapes every second.
type prometheus struct {
	t   *testing.T
	url string
}

func startPrometheus(t *testing.T, daemons ...*harness.Daemon) prometheus {
	program, dir := harness.Tool(t, "prometheus", "install Debian's prometheus"), t.TempDir()
	var targets []string
	for _, d := range daemons {
		targets = append(targets, strconv.Quote(strings.TrimPrefix(d.URL, "http://")))
	}
	config := harness.WriteFile(t, filepath.Join(dir, "prometheus.yaml"), fmt.Sprintf(
		"global: {scrape_interval: 1s}\nscrape_configs: [{job_name: catalogsync, static_configs: [{targets: [%s]}]}]\n", strings.Join(targets, ", ")))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	harness.Check(t, err)
	address := listener.Addr().String()
	listener.Close()
	harness.Start(t, exec.CommandContext(t.Context(), program, "--config.file", config, "--storage.tsdb.path", filepath.Join(dir, "data"),
		"--web.listen-address", address)).Await("Server is ready to receive web requests")
	return prometheus{t, "http://" + address}
}

// query returns the values that are numbers, by their series' legend, which is written as in Grafana.
func (p prometheus) query(expression, legend string) map[string]float64 {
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

// await waits until the expression gives a series.
func (p prometheus) await(expression string) {
	p.t.Helper()
	harness.Eventually(p.t, "Prometheus has "+expression, func() bool { return len(p.query("count("+expression+")", "")) > 0 })
}
