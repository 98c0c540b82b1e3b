//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/cluster"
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

func TestEveryReplicaSendsOLMToThePublishedImages(t *testing.T) {
	p := deployApart(t, "overlays/ha")
	r, operator := ocitest.New(t), sample.New("pulled", "1.0.0")
	p.registry.PushOperator("main", "1.0.0", operator)
	for _, namespace := range []string{p.namespace, p.catalogs} {
		p.Kubectl(t, "create", "secret", "docker-registry", "out", "-n", namespace, "--docker-server", r.Host, "--docker-username=robot", "--docker-password=password")
	}
	config := p.sources("main") + "catalogs:\n  - name: prod\n    sources: [main]\n    " + r.Publish("out/prod", "serveImages: true", "authorizationToken: {secretName: out}")
	imageOf := func(d *harness.Daemon) string {
		for _, bundle := range d.Dial("prod").Bundles() {
			return bundle.BundlePath
		}
		return "no bundle"
	}
	r.Break("PUT ", harness.Reply(http.StatusBadRequest, ""))
	leader := p.start(config)
	awaitLeader(t, leader)
	follower := p.start(config)
	follower.Settle("main")
	harness.Eventually(t, "the follower has looked for the image", func() bool {
		return len(ocitest.Matching(r.TakeRequests(), "HEAD ", "/pulled/manifests/sha256:")) > 0
	})
	expectEqual(t, "the images before the push", imageOf(leader)+imageOf(follower), "")

	r.SetFault(nil)
	harness.Eventually(t, "both replicas serve the image", func() bool { return imageOf(leader) != "" && imageOf(follower) != "" })
	image := r.Digest("out/prod-bundles/pulled:1.0.0")
	expectEqual(t, "the follower's image", imageOf(follower), image)
	expectEqual(t, "the follower's digest", follower.Catalog("prod").Digest, leader.Catalog("prod").Digest)
	expectEqual(t, "the pull secrets", p.awaitAnnounced(leader, p.catalogs, "prod").Field("spec", "secrets"), "[out]")
	expectEqual(t, "the pull secrets of the source", p.awaitAnnounced(leader, p.catalogs, "main").Field("spec", "secrets"), "")

	r.Break("", harness.Reply(http.StatusBadRequest, ""))
	follower = p.routed(follower.Restart())
	expectEqual(t, "the image after a restart in an outage", imageOf(follower), image)
	p.Subscribe(t, p.catalogs, "pulled", p.catalogs, "prod")
	job := p.unpack(image, operator, "1.0.0")
	expectEqual(t, "the secrets that pull the bundle", job.Field("spec", "template", "spec", "imagePullSecrets"), "[map[name:out]]")
	p.AwaitCSV(t, p.catalogs, "pulled.v1.0.0")
}

func TestANewReplicaIsReadyOnlyWithAllThatTheLeaderServes(t *testing.T) {
	p, r := deployApart(t, "overlays/ha"), ocitest.New(t)
	p.registry.PushOperator("main", "1.0.0", sample.New("early", "1.0.0"))
	p.registry.PushOperator("main", "1.0.0", sample.New("late", "1.0.0"))
	config := "sources:\n" + p.registry.Source("main", r.Publish("out/main", "serveImages: true"))
	leader := p.start(config)
	awaitLeader(t, leader)
	harness.Eventually(t, "the leader serves by image", func() bool {
		state := leader.Source("main").Publish
		return state.Image != "" && state.Inline == 0
	})
	p.awaitAnnounced(leader, p.catalogs, "main")
	harness.Eventually(t, "the leader has said that it is ready", func() bool {
		return p.Get(t, cluster.Leases, p.namespace, "catalogsync-replicas").Field("spec", "holderIdentity") != ""
	})

	p.registry.Break("/main/late/", harness.Reply(http.StatusBadRequest, ""))
	r.Break("", harness.Reply(http.StatusBadRequest, ""))
	follower := p.start(config)
	awaitReason := func(text string) {
		t.Helper()
		harness.Eventually(t, "the follower says "+text, func() bool {
			code, _, reason := follower.Do(http.MethodGet, "/readyz")
			expectEqual(t, "readiness", code, http.StatusServiceUnavailable)
			return strings.Contains(reason, text)
		})
	}
	awaitReason("has only a part of it")
	p.registry.SetFault(nil)
	awaitReason("has not yet found all its images")
	r.SetFault(nil)
	harness.Eventually(t, "the follower is ready", func() bool { return isReady(follower) })
	expectEqual(t, "its digest", follower.Catalog("main").Digest, leader.Catalog("main").Digest)
}
