package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
)

// BenchmarkChangedSubscription compares the daemon's processor time for one changed Subscription, among few and among many.
func BenchmarkChangedSubscription(b *testing.B) {
	got := samples{}
	for name, count := range map[string]int{"few": 20, "many": 2000} {
		change := watchSubscriptions(b, count)
		for range 5 {
			got.add(name, float64(change().Nanoseconds())/1000)
		}
	}
	reportRatios(b.Name(), got, []ratio{{"one changed Subscription, of 2,000 and of 20", "many", "few", "µs", 1.5}})
}

// watchSubscriptions starts a daemon on a stand-in for the API server. Each call of change sends it a series of changes, and returns the cost of one.
func watchSubscriptions(b *testing.B, count int) (change func() time.Duration) {
	subscription := func(i int, channel string) string {
		return fmt.Sprintf(`{"apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription", "metadata": {"name": "cache", "namespace": "team-%d"},
			"spec": {"name": "cache", "source": "main", "sourceNamespace": "olm", "channel": %q}, "status": {"installedCSV": "cache.v1.0.0"}}`, i, channel)
	}
	events := make(chan string)
	var csvsRead atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case !strings.HasSuffix(request.URL.Path, "/subscriptions"):
			csvsRead.Add(int64(strings.Count(request.URL.Path, "/clusterserviceversions/")))
			http.NotFound(w, request)
		case request.URL.Query().Has("watch"):
			for {
				w.(http.Flusher).Flush()
				select {
				case <-request.Context().Done():
					return
				case object := <-events:
					fmt.Fprintf(w, `{"type": "MODIFIED", "object": %s}`, object)
				}
			}
		default:
			items := make([]string, count)
			for i := range items {
				items[i] = subscription(i, "")
			}
			_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "List", "items": [`+strings.Join(items, ",")+`]}`)
		}
	}))
	b.Cleanup(api.Close)
	registry := h.NewRegistry(b)
	registry.PushOperator("main", "1.0.0", sample.New("cache", "1.0.0"))
	d := h.StartDaemon(b, "kubernetes: {enabled: true, catalogNamespace: olm, reportInstalls: true}\nsources:\n"+registry.Source("main"),
		"KUBECONFIG="+h.WriteKubeconfig(b, api.URL), "KUBERNETES_SERVICE_HOST=")
	// The daemon's rate limit spreads these out.
	for read := range count {
		h.Eventually(b, "another CSV is read", func() bool { return csvsRead.Load() > int64(read) })
	}
	awaitStranded := func(want int) {
		h.Eventually(b, "the last change is judged", func() bool { return d.Status().Installs.States["stranded"] == want })
	}
	return func() time.Duration {
		const changes = 3000
		before := h.CPUTime(b, d.PID())
		for i := range changes {
			events <- subscription(1, []string{"stable", ""}[i%2])
			time.Sleep(time.Millisecond) // Changes that arrive together would be judged together.
		}
		spent := h.CPUTime(b, d.PID()) - before
		events <- subscription(0, "gone")
		awaitStranded(1)
		events <- subscription(0, "")
		awaitStranded(0)
		return spent / changes
	}
}
