//go:build e2e

package e2e

import (
	"testing"
	"time"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

func TestReplicasAgreeOnAges(t *testing.T) {
	p := deployApart(t, "overlays/ha")
	config := func(minAge string) string {
		return p.sources("main") + "catalogs: [{name: prod, sources: [main], rules: [{package: '*', minAge: " + minAge + "}]}]\n"
	}
	var versions []string
	push := func(version string) {
		versions = append(versions, version)
		p.registry.PushOperator("main", version, sample.New("cool", versions...))
	}
	// A replica is watched from its first answer on, ready or not.
	join := func() *harness.Daemon {
		d := p.start(config("1h"))
		harness.Eventually(t, "the new replica is ready", func() bool {
			ready, head := isReady(d), d.Head("prod", "cool")
			if head != "cool.v1.0.0" && (ready || head != "") {
				t.Fatalf("a new replica serves %q, and its readiness is %t", head, ready)
			}
			return ready
		})
		return d
	}
	agreeOn := func(version string, replicas ...*harness.Daemon) (seen time.Time) {
		t.Helper()
		harness.Eventually(t, "the replicas agree on the age of "+version, func() bool {
			seen = replicas[0].FirstSeen("prod/cool@" + version)
			for _, d := range replicas {
				if seen.IsZero() || !d.FirstSeen("prod/cool@"+version).Equal(seen) {
					return false
				}
			}
			return true
		})
		return seen
	}
	push("1.0.0")
	a := p.start(config("1h"))
	awaitLeader(t, a)
	p.Await(t, cluster.Leases, p.namespace, "catalogsync-replicas", "is held", (*cluster.Object).Exists)
	push("1.1.0")
	a.Sync("main")
	first := a.FirstSeen("prod/cool@1.1.0")

	// The new replica finds one bundle that the other holds back, and one that the other has not seen yet.
	push("1.2.0")
	b := join()
	expectEqual(t, "first seen", agreeOn("1.1.0", a, b).Equal(first), true)
	agreeOn("1.2.0", a, b)

	// One replica is away while a bundle appears, and sees it later.
	b.Stop()
	push("1.3.0")
	a.Sync("main")
	third := a.FirstSeen("prod/cool@1.3.0")
	b = b.Restart()
	expectEqual(t, "first seen", agreeOn("1.3.0", a, b).Equal(third), true)

	// The shared ages are written again from the stores, and then outlive every store.
	a.Stop()
	p.Delete(t, cluster.Leases, p.namespace, "catalogsync-replicas")
	p.Await(t, cluster.Leases, p.namespace, "catalogsync-replicas", "has the ages", func(o *cluster.Object) bool {
		return o.Exists() && o.GetAnnotations()["catalogsync/ages"] != ""
	})
	b.Stop()
	c := join()
	expectEqual(t, "first seen", agreeOn("1.1.0", c).Equal(first), true)

	// The CatalogSource and OLM follow when the bundles come of age.
	awaitLeader(t, c)
	p.awaitAnnounced(c, p.catalogs, "prod")
	p.Subscribe(t, p.catalogs, "cool", p.catalogs, "prod")
	p.AwaitCSV(t, p.catalogs, "cool.v1.0.0")
	c.Reload(p.config + config((time.Since(third).Round(time.Second) + 3*time.Second).String()))
	p.AwaitCSV(t, p.catalogs, "cool.v1.3.0")
	p.awaitAnnounced(c, p.catalogs, "prod")
}
