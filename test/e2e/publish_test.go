//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestOnlyTheLeaderPublishes(t *testing.T) {
	p := deployApart(t, "overlays/ha")
	r := ocitest.New(t)
	p.registry.PushOperator("main", "1.0.0", sample.New("a", "1.0.0"))
	// Each has a repository of its own, which shows whose requests are whose.
	start := func(repository string) *harness.Daemon {
		return p.start("sources:\n" + p.registry.Source("main", r.Publish(repository)))
	}
	published := func(d *harness.Daemon) func() bool {
		return func() bool { return d.Source("main").Publish.Image != "" }
	}
	leader := start("first/all")
	harness.Eventually(t, "the leader has published", published(leader))
	follower := start("second/all")
	follower.Settle("main")

	p.registry.PushOperator("main", "2.0.0", sample.New("a", "2.0.0"))
	before := leader.Source("main").Publish.Image
	follower.Sync("main")
	leader.Sync("main")
	harness.Eventually(t, "the leader has published the change", func() bool { return leader.Source("main").Publish.Image != before })
	expectEqual(t, "the follower's requests", len(ocitest.Matching(r.TakeRequests(), "/second/")), 0)

	leader.Stop()
	harness.Eventually(t, "the next leader has published", published(follower))
}

func TestAPullSecretLogsInAndReachesTheCatalogSource(t *testing.T) {
	p := deployApart(t, "overlays/ha")
	r := ocitest.New(t)
	r.Push("ops/a:1.0.0", ocitest.Bundle(t, sample.Operator{Name: "a"}.Bundle(sample.Version{Version: "1.0.0"}, "stable")))
	r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if _, password, _ := request.BasicAuth(); password != "a-secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
			registry = harness.Reply(http.StatusUnauthorized, "")
		}
		registry.ServeHTTP(w, request)
	})
	p.Kubectl(t, "create", "secret", "docker-registry", "pull", "-n", p.namespace, "--docker-server", r.Host, "--docker-username", "robot", "--docker-password", "a-secret")
	const token = "authorizationToken: {secretName: pull}"
	d := p.start("sources:\n" + r.Source("main", "ops", token, r.Publish("out/all", token)))
	expectEqual(t, "phase", d.Settle("main").Phase, status.Succeeded)
	expectEqual(t, "head", d.Head("main", "a"), "a.v1.0.0")
	expectEqual(t, "pull secrets", p.awaitAnnounced(d, p.catalogs, "main").Field("spec", "secrets"), fmt.Sprint([]string{"pull"}))
	harness.Eventually(t, "the catalog is published", func() bool { return strings.Contains(d.Source("main").Publish.Image, "@sha256:") })
}
