//go:build node && long

package node

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/report/doctor"
	"catalogsync/test/cluster"
	h "catalogsync/test/harness"
)

// clientIn starts a pod, and returns a function that tells whether it can connect to a port of one of the daemon's Services.
func (in *installation) clientIn(from string) func(service string, port int) bool {
	in.Kubectl(in.t, "-n", from, "run", "client", "--image", cluster.IdleImage, "--grace-period=0")
	in.t.Cleanup(func() { in.Kubectl(in.t, "-n", from, "delete", "pod", "client", "--now") })
	in.Kubectl(in.t, "-n", from, "wait", "pod/client", "--for=condition=Ready", "--timeout", h.Patience.String())
	return func(service string, port int) bool {
		return in.Try(in.t, "-n", from, "exec", "client", "--", "busybox", "nc", "-w", "2", service+"."+namespace+".svc", fmt.Sprint(port), "-e", "busybox", "true").Code == 0
	}
}

func TestTheNetworkPolicyAdmitsOnlyWhomItNames(t *testing.T) {
	in := newInstallation(t)
	in.push("cache", "1.0.0")
	in.install(in.apps.Source("main"))
	in.awaitServed("main", "cache")
	team := in.Namespace(t, "team")
	asOLM, asTeam := in.clientIn(olm), in.clientIn(team)
	expect := func(what string, want ...bool) {
		t.Helper()
		h.Eventually(t, what, func() bool {
			return slices.Equal(want, []bool{asOLM("main", 50051), asOLM("catalogsync", 8080), asTeam("main", 50051), asTeam("catalogsync", 8080)})
		})
	}
	expect("only OLM reaches gRPC, and nobody HTTP", true, false, false, false)
	in.Kubectl(t, "label", "namespace", team, "catalogsync/http-client=true")
	expect("a labelled namespace reaches HTTP", true, false, false, true)

	// OpenShift counts its host network as a namespace with this label. kube-router has no such notion, so a real namespace stands for it.
	in.Kubectl(t, "label", "namespace", team, "policy-group.network.openshift.io/host-network=")
	in.Kubectl(t, "apply", "-f", filepath.Join(h.Root(), "deploy", "components", "hosted", "networkpolicy.yaml"))
	expect("the host network reaches gRPC", true, false, true, true)
}

func (in *installation) doctor(team string) (codes []string, text string) {
	var report doctor.Report
	output := h.Exec(in.t, h.Binary(), "doctor", "--kubeconfig", in.Kubeconfig, "-n", team, "-o", "json").Stdout
	h.Check(in.t, json.Unmarshal([]byte(output), &report))
	for _, risk := range report.Risks {
		codes = append(codes, risk.Code)
	}
	return codes, output
}

// The policy is the one that OLM's own chart had before v0.46, which made no exception for the Jobs of a CatalogSource with an address.
func TestBundlesUnpackUnderOLMsDefaultDenyOnlyWithTheComponent(t *testing.T) {
	in := newInstallation(t)
	in.Apply(t, "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny, namespace: olm}, spec: {podSelector: {}, policyTypes: [Ingress, Egress]}}")
	t.Cleanup(func() { in.Kubectl(t, "-n", olm, "delete", "networkpolicies", "--all") })
	in.install(in.pushBundles("denied", "1.0.0"))
	team := in.subscribe("images", "denied")
	var codes []string
	var report string
	h.Eventually(t, "doctor names the Job that has failed", func() bool {
		codes, report = in.doctor(team)
		return len(codes) > 1
	})
	h.Equal(t, "the risks", codes, []string{"unpack-job-failed", "unpack-failed"})
	h.Contains(t, report, cluster.RegistryHost+"/bundles/denied@", "NetworkPolicy")

	// This is doctor's advice.
	in.Kubectl(t, "apply", "-f", filepath.Join(h.Root(), "deploy", "components", "unpack-egress", "networkpolicy.yaml"))
	_, job, _ := strings.Cut(report, `"Job olm/`)
	job, _, _ = strings.Cut(job, `"`)
	in.Kubectl(t, "-n", olm, "delete", "job/"+job, "configmap/"+job)
	in.Kubectl(t, "-n", team, "annotate", "subscription", "denied", "again=yes")
	in.AwaitCSV(t, team, "denied.v1.0.0")
	h.Eventually(t, "doctor finds nothing", func() bool {
		codes, _ = in.doctor(team)
		return len(codes) == 0
	})
}
