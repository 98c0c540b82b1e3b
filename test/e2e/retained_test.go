//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

func TestReplicasAgreeOnWhatIsRetained(t *testing.T) {
	p := deployApart(t, "overlays/ha")
	config := func(minAge string) string {
		return p.sources("main") + "catalogs: [{name: prod, sources: [main], rules: [{package: '*', minAge: " + minAge + "}]}]\n"
	}
	replaceWith := func(version string) { p.registry.PushOperator("main", version, sample.New("cool", version)) }
	expectSame := func(a, b *harness.Daemon) {
		t.Helper()
		expectEqual(t, "the digest", b.Catalog("prod").Digest, a.Catalog("prod").Digest)
		expectEqual(t, "the content", b.Get("/catalogs/prod/api/v1/all"), a.Get("/catalogs/prod/api/v1/all"))
	}
	replaceWith("1.0.0")
	a := p.start(config("1h"))
	awaitLeader(t, a)
	p.Await(t, cluster.Leases, p.namespace, "catalogsync-replicas", "is held", (*cluster.Object).Exists)

	// The first replica has not even seen the replacement when the second starts.
	replaceWith("2.0.0")
	b := p.start(config("1h"))
	harness.Eventually(t, "the new replica is ready", func() bool { return isReady(b) })
	expectEqual(t, "the head", b.Head("prod", "cool"), "cool.v1.0.0")
	expectSame(a, b)

	// One replica is away while a version comes, is served and is replaced.
	b.Stop()
	replaceWith("3.0.0")
	a.Sync("main")
	a.Reload(p.config + config("1ms"))
	harness.Eventually(t, "the wait has ended", func() bool { return a.Head("prod", "cool") == "cool.v3.0.0" })
	a.Reload(p.config + config("1h"))
	replaceWith("4.0.0")
	a.Sync("main")
	b = b.Restart()
	harness.Eventually(t, "the replica has caught up", func() bool { return b.Head("prod", "cool") == "cool.v3.0.0" })
	expectSame(a, b)

	// What it has fetched is in its own store.
	want := a.Get("/catalogs/prod/api/v1/all")
	a.Stop()
	expectEqual(t, "the content", b.Restart().Get("/catalogs/prod/api/v1/all"), want)
}

func TestANewReplicaGoesOnWithoutOneThatItCannotReach(t *testing.T) {
	harness.Long(t)
	p := deployApart(t, "overlays/ha")
	config := p.sources("main") + "catalogs: [{name: prod, sources: [main], rules: [{package: '*', minAge: 1h}]}]\n"
	p.registry.PushOperator("main", "1.0.0", sample.New("cool", "1.0.0"))
	a := p.start(config)
	awaitLeader(t, a)
	p.registry.PushOperator("main", "1.1.0", sample.New("cool", "1.0.0", "1.1.0"))
	a.Sync("main")
	p.Await(t, cluster.Leases, p.namespace, "catalogsync-replicas", "has the young bundle", func(o *cluster.Object) bool {
		return o.Exists() && strings.Contains(o.GetAnnotations()["catalogsync/ages"], "seen")
	})
	a.Stop()

	// The test answers in the first replica's place, with the port that has just closed.
	b := p.start(config)
	asked := p.Await(t, cluster.Leases, p.namespace, "catalogsync-replicas", "has a question", func(o *cluster.Object) bool {
		return o.GetAnnotations()["catalogsync/ages-asked"] != ""
	}).GetAnnotations()["catalogsync/ages-asked"]
	p.Kubectl(t, "-n", p.namespace, "annotate", "lease", "catalogsync-replicas",
		"catalogsync/ages-answered="+asked, "catalogsync/ages-answered-at="+asked+" "+strings.TrimPrefix(a.URL, "http://"))
	b.Await("cannot learn from another replica")
	harness.Eventually(t, "the new replica is ready", func() bool { return isReady(b) })
	expectEqual(t, "the head", b.Head("prod", "cool"), "cool.v1.0.0")
}
