package sources

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"catalogsync/internal/httpclient"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAPollStopsAskingOnceAQuotaIsSpent(t *testing.T) {
	t.Parallel()
	r := ocitest.New(t)
	push(t, r, "alpha", "1.0.0")
	config := harness.WriteConfig(t, "sources:\n"+r.Source("ops", "ops"))
	harness.Run(t, 0, "sync", "--config", config)
	for i := range 20 {
		push(t, r, "beta", fmt.Sprint("1.0.", i))
	}
	r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		// Docker Hub counts only these.
		if request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/manifests/") {
			registry = harness.Reply(http.StatusTooManyRequests, `{"errors": [{"code": "TOOMANYREQUESTS", "message": "You have reached your pull rate limit."}]}`)
		}
		registry.ServeHTTP(w, request)
	})
	r.TakeRequests()
	out := harness.Run(t, 1, "sync", "--config", config).Stdout
	if refused := ocitest.Matching(r.TakeRequests(), "GET", "/manifests/"); len(refused) > httpclient.Parallel {
		t.Errorf("%d requests were refused", len(refused))
	}
	harness.Contains(t, out, "quota is spent", "serving 1 package")
	r.SetFault(nil)
	harness.Contains(t, harness.Run(t, 0, "sync", "--config", config).Stdout, "serving 2 packages")
}
