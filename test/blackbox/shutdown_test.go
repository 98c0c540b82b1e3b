package blackbox

import (
	"net/http"
	"syscall"
	"testing"

	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
)

func TestAShutdownDelayKeepsServingAndASecondSignalEndsIt(t *testing.T) {
	t.Parallel()
	registry := h.NewRegistry(t)
	registry.PushOperator("ops", "1.0.0", sample.New("cache", "1.0.0"))
	d := h.StartDaemon(t, "listen: {shutdownDelay: 1h}\nsources:\n"+registry.Source("ops"))
	d.Settle("ops")
	d.Get("/readyz")
	d.Signal(syscall.SIGTERM)
	d.Await("serving on")
	code, _, _ := d.Do(http.MethodGet, "/readyz")
	h.Equal(t, "readiness", code, http.StatusServiceUnavailable)
	h.Equal(t, "what a new connection gets", d.Packages("ops"), []string{"cache"})
	d.Signal(syscall.SIGTERM)
	h.Eventually(t, "the second signal ends it", d.Exited)

	h.StartDaemon(t, "listen: {shutdownDelay: 100ms}\nsources:\n"+registry.Source("ops")).Stop()
}

func TestAFirstPollThatHasServedAPartIsNotReady(t *testing.T) {
	t.Parallel()
	registry, answer := h.NewRegistry(t), make(chan struct{})
	registry.PushOperator("ops", "1.0.0", sample.New("cache", "1.0.0"))
	registry.PushOperator("ops", "1.0.0", sample.New("slow", "1.0.0"))
	registry.Break("/ops/slow/", func(w http.ResponseWriter, request *http.Request) {
		select {
		case <-answer:
			registry.Handler().ServeHTTP(w, request)
		case <-request.Context().Done():
		}
	})
	d := h.StartDaemon(t, "sources:\n"+registry.Source("ops", "requestTimeout: 1h"))
	h.Eventually(t, "the quick package is served", func() bool { return d.Head("ops", "cache") != "" })
	code, _, reason := d.Do(http.MethodGet, "/readyz")
	h.Equal(t, "readiness", code, http.StatusServiceUnavailable)
	h.Contains(t, reason, "only a part")
	close(answer)
	d.Settle("ops")
	d.Get("/readyz")
}
