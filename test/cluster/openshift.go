package cluster

import (
	"fmt"
	"testing"

	"catalogsync/test/harness"
)

// ClusterOperators is where OLM tells OpenShift whether it may upgrade, in the object OLMOperator.
var ClusterOperators = Resource{Group: "config.openshift.io", Version: "v1", Resource: "clusteroperators"}

// OLMOperator is the name of OLM's ClusterOperator.
const OLMOperator = "operator-lifecycle-manager"

func (c *Cluster) startOpenShiftController(t testing.TB) {
	t.Helper()
	plurals := map[string]string{"ClusterOperator": "clusteroperators", "ClusterVersion": "clusterversions", "APIServer": "apiservers", "Proxy": "proxies"}
	for kind, plural := range plurals {
		c.Create(t, Resource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}, fmt.Sprintf(
			`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.config.openshift.io},
			spec: {group: config.openshift.io, scope: Cluster, names: {plural: %[1]s, kind: %s}, versions: [{name: v1, served: true, storage: true,
			subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, plural, kind))
	}
	c.AwaitCRDs(t)
	c.Create(t, Resource{Group: "config.openshift.io", Version: "v1", Resource: "clusterversions"},
		"{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}}")
	c.Kubectl(t, "patch", "clusterversion", "version", "--subresource=status", "--type=merge",
		"-p", fmt.Sprintf(`{"status": {"desired": {"version": %q}}}`, c.options.OpenShift))
	c.run(t, []string{"KUBECONFIG=" + c.Kubeconfig, "RELEASE_VERSION=" + c.options.OpenShift}, harness.Tool(t, "olm", "run `make tools`"),
		"--namespace", GlobalNamespace, "--writeStatusName", OLMOperator, "--writePackageServerStatusName", "")
}
