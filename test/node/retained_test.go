//go:build node && long

package node

import (
	"strings"
	"testing"

	"catalogsync/test/cluster"
	h "catalogsync/test/harness"
)

// This runs under the enforcer of NetworkPolicies, since one replica must reach the other.
func TestReplicasAgreeOnWhatIsRetainedAfterOneLosesItsVolume(t *testing.T) {
	in := newInstallation(t)
	in.push("cache", "1.0.0")
	const prod = "catalogs: [{name: prod, sources: [main], rules: [{package: '*', minAge: 1h}]}]\n"
	in.apply(h.Root(), todaysTag, "overlays/ha", in.apps.Source("main", pollOften)+prod)
	in.awaitReplicas()
	in.awaitServed("prod", "cache")
	served := in.get("/catalogs/prod/api/v1/all")
	h.Contains(t, served, "cache.v1.0.0")
	expectRetained := func() {
		t.Helper()
		pods := in.pods()
		h.Equal(t, "the number of pods", len(pods), 2)
		for _, pod := range pods {
			get := func(path string) string { return in.Fetch(t, "http://"+pod.Status.PodIP+":8080"+path) }
			h.Eventually(t, pod.Name+" retains the old version", func() bool { return strings.Contains(get("/api/v1/pending"), `"replaced"`) })
			h.Equal(t, "the catalog of "+pod.Name, get("/catalogs/prod/api/v1/all"), served)
		}
	}
	in.push("cache", "2.0.0")
	expectRetained()

	// Each loses its volume in turn, so that in the end neither store has ever seen the old version in the source.
	for _, pod := range in.pods() {
		expectNoGap(t, "deleting "+pod.Name+" and its volume", in.watch("prod", []string{"cache"}, func() {
			in.Kubectl(t, "-n", namespace, "delete", "--wait=false", "persistentvolumeclaim", "data-"+pod.Name)
			in.Kubectl(t, "-n", namespace, "delete", "pod", pod.Name)
			in.Await(t, cluster.Pods, namespace, pod.Name, "is made again", func(o *cluster.Object) bool { return o.Exists() && o.GetUID() != pod.UID })
			in.awaitReplicas()
		}))
		expectRetained()
	}
	in.AwaitCSV(t, in.subscribe("prod", "cache"), "cache.v1.0.0")
}
