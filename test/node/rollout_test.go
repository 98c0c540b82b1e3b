//go:build node

package node

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"catalogsync/test/cluster"
	h "catalogsync/test/harness"
)

func expectNoGap(t *testing.T, what string, seen outcome) {
	t.Helper()
	t.Logf("%s: %d listings, %d faults, %d failures of OLM's connection", what, seen.listings, len(seen.faults), seen.olmFailures)
	if len(seen.faults)+seen.olmFailures > 0 || seen.listings == 0 {
		t.Errorf("%s cut clients off; the first faults are %q", what, seen.faults[:min(5, len(seen.faults))])
	}
}

func (in *installation) restart(kind string) {
	in.Kubectl(in.t, "-n", namespace, "rollout", "restart", kind+"/catalogsync")
	in.awaitRollout(kind)
}

// awaitReplicas waits until both replicas have been ready for as long as a rollout would wait.
func (in *installation) awaitReplicas() {
	in.Await(in.t, cluster.Resource{Group: "apps", Version: "v1", Resource: "statefulsets"}, namespace, "catalogsync", "has two available replicas",
		func(o *cluster.Object) bool { return o.Field("status", "availableReplicas") == "2" })
}

func (in *installation) leader() string {
	return in.Get(in.t, cluster.Leases, namespace, "catalogsync").Field("spec", "holderIdentity")
}

func TestReplicasNeverCutOLMOff(t *testing.T) {
	in, want := newInstallation(t), []string{"cache", "mailer"}
	in.push("cache", "1.0.0")
	in.push("mailer", "1.0.0")
	in.apply(h.Root(), todaysTag, "overlays/ha", in.apps.Source("main", pollOften))
	in.awaitReplicas()
	in.awaitServed("main", want...)

	rollouts := 2
	if long {
		rollouts = 10
	}
	expectNoGap(t, "rolling restarts", in.watch("main", want, func() {
		for range rollouts {
			before := in.pods()
			in.restart("statefulset")
			in.awaitReplicas()
			for i, pod := range in.pods() {
				if pod.UID == before[i].UID {
					t.Fatalf("%s was not restarted", pod.Name)
				}
			}
		}
	}))

	expectNoGap(t, "deleting the leader's pod and its volume", in.watch("main", want, func() {
		leader := in.leader()
		pod, _, _ := strings.Cut(leader, "_")
		in.Kubectl(t, "-n", namespace, "delete", "--wait=false", "persistentvolumeclaim", "data-"+pod)
		in.Kubectl(t, "-n", namespace, "delete", "pod", pod)
		h.Eventually(t, "another replica leads", func() bool { return in.leader() != leader && in.leader() != "" })
		in.awaitReplicas()
	}))
	in.push("queue", "1.0.0")
	in.AwaitCSV(t, in.subscribe("main", "queue"), "queue.v1.0.0")
}

// The log has the figures in docs/guides/install.md. That the clients see this gap also shows that they would see one among replicas.
func TestTheSinglePodComesBackFromItsVolume(t *testing.T) {
	in, want := newInstallation(t), []string{"cache"}
	in.push("cache", "1.0.0")
	in.install(in.apps.Source("main"))
	in.awaitServed("main", want...)
	in.apps.Break("", h.Reply(http.StatusBadRequest, ""))
	var untilOLMIsBack time.Duration
	seen := in.watch("main", want, func() {
		started := time.Now()
		in.restart("deployment")
		in.awaitServed("main", want...)
		untilOLMIsBack = time.Since(started)
		time.Sleep(200 * time.Millisecond) // The gap is measured by the first listing after it.
	})
	t.Logf("the gap is %.1f s, and OLM is connected again %.1f s after the command", seen.gap.Seconds(), untilOLMIsBack.Seconds())
	if len(seen.faults) == 0 || seen.olmFailures == 0 {
		t.Errorf("the gap went unnoticed: %+v", seen)
	}
	for _, fault := range seen.faults {
		if strings.HasSuffix(fault, "<nil>") {
			t.Fatalf("a client was given a wrong catalog: %s", fault)
		}
	}
}
