package compat

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
)

var (
	flagInHelp = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--\S+)(?: (\S+))?  .*?(?: \(default (.*)\))?$`)
)

func TestCommandsAndFlags(t *testing.T) { hold(t, "commands.txt", commandFacts(t)) }

func commandFacts(t *testing.T, path ...string) []string {
	name := strings.Join(slices.Insert(slices.Clone(path), 0, "catalogsync"), " ")
	facts := []string{name + ": command"}
	_, help, _ := strings.Cut(h.Run(t, 0, append(slices.Clone(path), "--help")...).Stdout, "\nUsage:")
	for _, match := range flagInHelp.FindAllStringSubmatch(help, -1) {
		shorthand, subject, value, fallback := match[1], name+" "+match[2]+": ", match[3], match[4]
		facts = append(facts, subject+"default "+cmp.Or(fallback, "unset"))
		if shorthand != "" {
			facts = append(facts, subject+"shorthand "+shorthand)
		}
		if value == "" {
			facts = append(facts, subject+"takes no value")
		} else {
			facts = append(facts, subject+"takes a value")
		}
		if strings.Contains(value, "|") {
			for choice := range strings.SplitSeq(value, "|") {
				facts = append(facts, subject+"accepts "+choice)
			}
		}
	}
	_, commands, _ := strings.Cut(help, "\nAvailable Commands:\n")
	commands, _, _ = strings.Cut(commands, "\n\n")
	for line := range strings.Lines(commands) {
		facts = append(facts, commandFacts(t, append(slices.Clone(path), strings.Fields(line)[0])...)...)
	}
	return facts
}

// requests has one request for each route. A new route is added here before its release is recorded.
var requests = []string{
	"GET /", "GET /history", "GET /search?q=db", "GET /sources/main", "GET /catalogs/main", "GET /catalogs/main/packages/db",
	"GET /catalogs/main/packages/db/icon", "GET /static/style.css", "GET /static/logo.svg",
	"GET /healthz", "GET /readyz", "GET /metrics", "GET /api/v1/status", "GET /api/v1/graphs",
	"GET /catalogs/main/api/v1/all", "GET /api/v1/catalogs/main/archives", "GET /api/v1/catalogs/main/archives?removed=true",
	"POST /api/v1/sources/main/sync", "POST /api/v1/sources/main/sync?allowRemovals=true",
	"GET /not-served", "GET /sources", "GET /catalogs", "GET /catalogs/main/packages",
	"GET /api/v1/explain?catalog=main&package=db", "GET /api/v1/explain?catalog=main&package=db&version=1.0.0",
	"GET /api/v1/history?catalog=main", "GET /api/v1/history?catalog=main&package=db&limit=1", "GET /api/v1/images?catalog=main",
	"GET /api/v1/catalogs/main/export/fbc", "GET /api/v1/catalogs/main/export/archives", "POST /api/v1/plan",
	"GET /pending", "GET /catalogs/main/packages/db/versions/db.v1.0.0", "GET /api/v1/pending", "GET /api/v1/pending?catalog=main", "GET /api/v1/graphs?past=true",
	"GET /api/v1/review?catalog=main&package=db&version=1.0.0", "POST /api/v1/review?catalog=main&package=db&version=1.0.0",
	"GET /api/v1/declared?catalog=main&package=db&bundle=db.v1.0.0", "GET /api/v1/catalogs/main/prune", "POST /api/v1/catalogs/main/prune",
	// These show that the parameters are still read, and that an unknown name is no success.
	"GET /api/v1/catalogs/main/archives?removed=perhaps", "POST /api/v1/sources/main/sync?allowRemovals=perhaps",
	"GET /api/v1/history?catalog=main&limit=none", "GET /api/v1/history?catalog=none", "GET /api/v1/explain?catalog=none&package=db", "GET /api/v1/images?catalog=none",
	"GET /catalogs/none/api/v1/all", "POST /api/v1/sources/none/sync",
}

func startDaemon(t *testing.T, head, sourceSetting string, env ...string) *h.Daemon {
	registry := h.NewRegistry(t)
	registry.PushOperator("main", "1.0.0", sample.New("db", "1.0.0"))
	d := h.StartDaemon(t, head+"sources:\n"+registry.Source("main", sourceSetting), env...)
	d.Settle("main")
	return d
}

func TestRoutes(t *testing.T) {
	d := startDaemon(t, "", "")
	var facts []string
	for _, request := range requests {
		method, path, _ := strings.Cut(request, " ")
		code, header, _ := d.Do(method, path)
		mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
		facts = append(facts, strings.TrimSpace(fmt.Sprintf("%s: %d %s", request, code, mediaType)))
	}
	hold(t, "routes.txt", facts)
}

var (
	metricType  = regexp.MustCompile(`(?m)^# TYPE (\S+) (\S+)$`)
	metricLabel = regexp.MustCompile(`(\w+)="(?:[^"\\]|\\.)*"`)
	// The Prometheus library names these, and they differ between platforms.
	libraryMetric = regexp.MustCompile(`^(go|process|promhttp)_`)
)

func TestMetrics(t *testing.T) {
	// Some series exist only with a cluster, or with a place to publish to. Neither has to work.
	refusing := httptest.NewServer(h.Reply(http.StatusForbidden, ""))
	t.Cleanup(refusing.Close)
	kubeconfig := h.WriteKubeconfig(t, refusing.URL)
	d := startDaemon(t, "kubernetes: {enabled: true, namespace: olm}\n",
		fmt.Sprintf("publish: {repository: %s/main, insecure: true}", refusing.Listener.Addr()),
		"KUBECONFIG="+kubeconfig, "KUBERNETES_SERVICE_HOST=")
	d.Packages("main")
	// A call is counted after its reply.
	h.Eventually(t, "the gRPC call is counted", func() bool { return strings.Contains(d.Get("/metrics"), `method="ListPackages"`) })

	scrape := d.Get("/metrics")
	var facts []string
	for _, family := range metricType.FindAllStringSubmatch(scrape, -1) {
		name, kind := family[1], family[2]
		if libraryMetric.MatchString(name) {
			continue
		}
		for _, series := range regexp.MustCompile(`(?m)^`+name+`(?:_count)?[{ ].*`).FindAllString(scrape, -1) {
			var labels []string
			for _, label := range metricLabel.FindAllStringSubmatch(series, -1) {
				labels = append(labels, label[1])
			}
			facts = append(facts, fmt.Sprintf("%s: %s {%s}", name, kind, strings.Join(labels, ", ")))
		}
	}
	hold(t, "metrics.txt", facts)
}
