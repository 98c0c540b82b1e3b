//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

func awaitLeader(t *testing.T, d *harness.Daemon) {
	t.Helper()
	harness.Eventually(t, "the replica leads and is ready", func() bool { return d.Status().Kubernetes.Leader && isReady(d) })
}

func TestReplicasAgreeAndHandOverTheLease(t *testing.T) {
	p := deployApart(t, "overlays/ha")
	var versions []string
	push := func(version string) string {
		versions = append(versions, version)
		p.registry.PushOperator("main", version, sample.New("twin", versions...))
		return "twin.v" + version
	}
	awaitHead := func(head string, replicas ...*harness.Daemon) {
		t.Helper()
		for _, d := range replicas {
			harness.Eventually(t, "the replica serves "+head, func() bool { return d.Head("main", "twin") == head })
			expectEqual(t, "digest", d.Catalog("main").Digest, replicas[0].Catalog("main").Digest)
		}
		p.awaitAnnounced(replicas[0], p.catalogs, "main")
	}
	holder := func() string {
		return p.Get(t, cluster.Leases, p.namespace, "catalogsync").Field("spec", "holderIdentity")
	}
	head := push("1.0.0")
	a := p.start(p.sources("main"))
	awaitLeader(t, a)
	b := p.start(p.sources("main"))
	harness.Eventually(t, "the second replica is ready", func() bool { return isReady(b) })
	awaitHead(head, a, b)
	expectEqual(t, "the second replica leads", b.Status().Kubernetes.Leader, false)

	// Only the trigger can make the leader poll.
	head = push("1.1.0")
	b.Sync("main")
	awaitHead(head, a, b)

	// The leader polls because its source is reconfigured. Only the new digest can make the follower poll.
	head = push("1.2.0")
	a.Reload(p.config + "sources:\n" + p.registry.Source("main", "registryPoll: {interval: 2h}"))
	awaitHead(head, a, b)
	p.awaitEvent(p.catalogs, "PackagesUpdated", "1.2.0")
	p.Subscribe(t, p.catalogs, "twin", p.catalogs, "main")
	p.AwaitCSV(t, p.catalogs, head)

	first := holder()
	a.Kill()
	killed := time.Now()
	awaitLeader(t, b)
	t.Logf("from kill -9 to the next leader: %s", time.Since(killed).Round(100*time.Millisecond))
	if second := holder(); second == first || second == "" {
		t.Fatalf("the Lease went from %q to %q", first, second)
	}
	expectEqual(t, "Events, which only the leader sends", len(p.events(p.catalogs, "PackagesAdded")), 1)
	head = push("1.3.0")
	b.Sync("main")
	p.AwaitCSV(t, p.catalogs, head)
	a = a.Restart()
	awaitHead(head, a, b)

	// A leader that is cut off steps down by itself, and serves on.
	p.account.Cut()
	harness.Eventually(t, "the leader steps down", func() bool { return !b.Status().Kubernetes.Leader })
	p.awaitProblem(b, "cannot read Lease "+p.namespace+"/catalogsync:")
	expectEqual(t, "head in the outage", b.Head("main", "twin"), head)
	p.account.Restore()
	harness.Eventually(t, "one replica leads", func() bool { return a.Status().Kubernetes.Leader != b.Status().Kubernetes.Leader })
	a.Stop()
	b.Stop()
	expectEqual(t, "the holder after clean stops", holder(), "")
}

func TestAnEmptyReplicaIsUnreadyOnlyWhileAnotherIsReady(t *testing.T) {
	p := deployApart(t, "overlays/ha")
	p.registry.PushOperator("main", "1.0.0", sample.New("a", "1.0.0"))
	full := p.start(p.sources("main"))
	awaitLeader(t, full)
	digest := p.awaitAnnounced(full, p.catalogs, "main").GetAnnotations()["catalogsync/digest"]
	p.Await(t, cluster.Leases, p.namespace, "catalogsync-replicas", "is held", (*cluster.Object).Exists)

	p.registry.Break("packages", harness.Reply(http.StatusOK, "<html>"))
	empty := p.start(p.sources("main"))
	empty.Settle("main")
	harness.Eventually(t, "the replica has read the cluster", func() bool {
		code, _, body := empty.Do(http.MethodGet, "/readyz")
		expectEqual(t, "/readyz", code, http.StatusServiceUnavailable)
		return body == "catalog main is published, and this replica has none of it yet; another replica is ready\n"
	})

	full.Stop()
	awaitLeader(t, empty)
	expectEqual(t, "the digest under an empty leader", p.Get(t, cluster.CatalogSources, p.catalogs, "main").GetAnnotations()["catalogsync/digest"], digest)
}

func TestAllowRemovalsReachesEveryReplica(t *testing.T) {
	p := deployApart(t, "overlays/ha")
	for i := range 12 {
		p.registry.PushOperator("main", "1.0.0", sample.New(fmt.Sprint("p", i), "1.0.0"))
	}
	replicas := []*harness.Daemon{p.start(p.sources("main")), p.start(p.sources("main"))}
	awaitAll := func(what string, condition func(*harness.Daemon) bool) {
		harness.Eventually(t, what, func() bool { return condition(replicas[0]) && condition(replicas[1]) })
	}
	awaitAll("both are ready", isReady)
	for i := range 11 {
		p.registry.Delete(fmt.Sprint("main/p", i))
	}
	replicas[0].Sync("main")
	awaitAll("both hold the removals", func(d *harness.Daemon) bool { return d.Source("main").RemovalsHeld == 11 })
	harness.Run(t, 0, "trigger", "main", "--allow-removals", "--server", replicas[1].URL)
	awaitAll("both have removed them", func(d *harness.Daemon) bool { return d.Catalog("main").Packages == 1 })
}

// In a rolling upgrade, replicas of two releases share the Lease. This pins its name and the fields that they rely on.
func TestTheLeaseIsSharedWithOtherReleases(t *testing.T) {
	p := deployApart(t, "overlays/ha")
	p.registry.PushOperator("main", "1.0.0", sample.New("a", "1.0.0"))
	p.Create(t, cluster.Leases, fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: catalogsync, namespace: %s}}`, p.namespace))
	// The other replica's clock is years behind, which must not make its Lease look expired.
	clock := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	renew := func() {
		clock = clock.Add(time.Second)
		p.Patch(t, cluster.Leases, p.namespace, "catalogsync", fmt.Sprintf(
			`{"spec": {"holderIdentity": "other", "leaseDurationSeconds": 15, "leaseTransitions": 1, "renewTime": %q}}`, clock.Format(metav1.RFC3339Micro)))
	}
	renew()
	d := p.start(p.sources("main"))
	for range 20 {
		renew()
		time.Sleep(time.Second)
		expectEqual(t, "leads beside another holder", d.Status().Kubernetes.Leader, false)
	}
	expectEqual(t, "a follower has announced", p.Get(t, cluster.CatalogSources, p.catalogs, "main").Exists(), false)

	p.Patch(t, cluster.Leases, p.namespace, "catalogsync", `{"spec": {"holderIdentity": ""}}`)
	awaitLeader(t, d)
	p.awaitAnnounced(d, p.catalogs, "main")
	won := p.Get(t, cluster.Leases, p.namespace, "catalogsync")
	expectEqual(t, "duration", won.Field("spec", "leaseDurationSeconds"), "15")
	expectEqual(t, "transitions", won.Field("spec", "leaseTransitions"), "2")
	p.Await(t, cluster.Leases, p.namespace, "catalogsync", "is renewed", func(o *cluster.Object) bool {
		return o.Field("spec", "renewTime") != won.Field("spec", "renewTime")
	})

	p.Delete(t, cluster.Leases, p.namespace, "catalogsync")
	again := p.Await(t, cluster.Leases, p.namespace, "catalogsync", "is created again", (*cluster.Object).Exists)
	expectEqual(t, "holder", again.Field("spec", "holderIdentity"), won.Field("spec", "holderIdentity"))
}
