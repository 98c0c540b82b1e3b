package cluster

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"catalogsync/test/harness"
)

// GlobalNamespace holds the catalogs that every namespace sees. One there that does not answer stops all installs.
const GlobalNamespace = "olm"

func (c *Cluster) installCRDs(t testing.TB) {
	t.Helper()
	module := harness.Exec(t, "go", "list", "-C", harness.Root(), "-m", "-f", "{{.Dir}}", "github.com/operator-framework/api").Expect(t, 0)
	crds := filepath.Join(strings.TrimSpace(module.Stdout), "crds")
	c.Kubectl(t, "create", "--validate=false", "-f", crds)
	c.Kubectl(t, "create", "namespace", GlobalNamespace)
	c.AwaitCRDs(t)
}

// AwaitCRDs waits until every CRD is served.
func (c *Cluster) AwaitCRDs(t testing.TB) {
	t.Helper()
	crds := Resource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	c.await(t, "the CRDs are established", func() bool {
		return !slices.ContainsFunc(c.List(t, crds, ""), func(crd *Object) bool {
			return !strings.Contains(crd.Field("status", "conditions"), "status:True type:Established")
		})
	})
}

func (c *Cluster) startOLM(t testing.TB) {
	t.Helper()
	const hint = "run `make tools`"
	env, catalogFlags := []string{"KUBECONFIG=" + c.Kubeconfig}, []string{"--kubeconfig", c.Kubeconfig, "--namespace", GlobalNamespace, "--writeStatusName", ""}
	if c.options.Node {
		c.pushUnpackImages(t)
		catalogFlags = append(catalogFlags, "--opmImage", OpmImage, "--util-image", utilImage, "--set-workload-user-id")
	} else {
		env = append(env, "GRPC_PROXY=socks5://"+c.startProxy(t), "NO_PROXY=", "no_proxy=")
		go c.standInForKubelet()
	}
	// Both want port 8080 for their metrics. The one that loses logs that, and goes on.
	c.run(t, env, harness.Tool(t, "catalog", hint), catalogFlags...)
	c.run(t, env, harness.Tool(t, "olm", hint), "--namespace", GlobalNamespace, "--writeStatusName", "", "--writePackageServerStatusName", "")
	c.Namespace(t, "first")
}

// standInForKubelet marks OLM's Deployments available, which is all that a CSV needs to succeed.
func (c *Cluster) standInForKubelet() {
	const available = `{"status": {"observedGeneration": %d, "replicas": %[2]d, "updatedReplicas": %[2]d, "readyReplicas": %[2]d, "availableReplicas": %[2]d,
		"conditions": [{"type": "Available", "status": "True"}]}}`
	deployments := c.Client.Resource(Deployments)
	for ; c.ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		watch, err := deployments.Watch(c.ctx, metav1.ListOptions{LabelSelector: "olm.owner"})
		if err != nil {
			continue
		}
		for event := range watch.ResultChan() {
			d, ok := event.Object.(*unstructured.Unstructured)
			if !ok {
				break
			}
			if observed, _, _ := unstructured.NestedInt64(d.Object, "status", "observedGeneration"); observed != d.GetGeneration() {
				replicas, _, _ := unstructured.NestedInt64(d.Object, "spec", "replicas")
				// This fails for one that was deleted meanwhile.
				_, _ = deployments.Namespace(d.GetNamespace()).Patch(c.ctx, d.GetName(), types.MergePatchType,
					fmt.Appendf(nil, available, d.GetGeneration(), replicas), metav1.PatchOptions{}, "status")
			}
		}
		watch.Stop()
	}
}

// Namespace makes a namespace with a unique name, and an OperatorGroup that targets only it.
// Operators in two such namespaces do not clash, even if they own the same API.
func (c *Cluster) Namespace(t testing.TB, prefix string) string {
	t.Helper()
	name := UniqueName(prefix)
	c.Create(t, Resource{Version: "v1", Resource: "namespaces"}, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", name))
	c.Create(t, OperatorGroups, fmt.Sprintf(
		"{apiVersion: operators.coreos.com/v1, kind: OperatorGroup, metadata: {name: own, namespace: %s}, spec: {targetNamespaces: [%[1]s]}}", name))
	if c.options.OLM {
		c.await(t, "OLM has seen the OperatorGroup", func() bool { return c.Get(t, OperatorGroups, name, "own").Field("status", "namespaces") != "" })
	}
	return name
}

// CatalogSource points OLM at the catalog of that name on a daemon's gRPC address, until the test ends.
// It is for a daemon that does not itself write to the cluster.
func (c *Cluster) CatalogSource(t testing.TB, namespace, name, address string) {
	t.Helper()
	host := name + "." + namespace + ".svc"
	c.route(t, host, address)
	c.Create(t, CatalogSources, fmt.Sprintf(`{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource,
		metadata: {name: %q, namespace: %s}, spec: {sourceType: grpc, address: "%s:50051"}}`, name, namespace, host))
	t.Cleanup(func() { c.Delete(t, CatalogSources, namespace, name) })
	c.AwaitConnected(t, namespace, name)
}

// AwaitConnected waits until OLM has a connection to a CatalogSource, and returns it.
func (c *Cluster) AwaitConnected(t testing.TB, namespace, name string) *Object {
	t.Helper()
	return c.Await(t, CatalogSources, namespace, name, "is READY", func(o *Object) bool {
		// A CatalogSource with an image has no address of its own.
		address := o.Field("spec", "address")
		return o.Field("status", "connectionState", "lastObservedState") == "READY" && (address == "" || o.Field("status", "connectionState", "address") == address)
	})
}

// Subscribe makes a Subscription named after the package, until the test ends.
// The settings are further entries of its spec, such as "installPlanApproval: Manual".
func (c *Cluster) Subscribe(t testing.TB, namespace, pkg, sourceNamespace, source string, settings ...string) {
	t.Helper()
	c.Create(t, Subscriptions, fmt.Sprintf(`{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription,
		metadata: {name: %q, namespace: %s}, spec: {name: %[1]q, sourceNamespace: %[3]s, source: %q, %s}}`,
		pkg, namespace, sourceNamespace, source, strings.Join(settings, ", ")))
	// Left behind, it would keep OLM busy with a catalog that is gone.
	t.Cleanup(func() { c.Delete(t, Subscriptions, namespace, pkg) })
}

// PlannedCSVs returns the CSVs that an InstallPlan names.
func PlannedCSVs(plan *Object) []string {
	names, _, _ := unstructured.NestedStringSlice(plan.Object, "spec", "clusterServiceVersionNames")
	return names
}

// AwaitInstallPlan waits for an InstallPlan that names the CSV and has a phase.
func (c *Cluster) AwaitInstallPlan(t testing.TB, namespace, csv string) (plan *Object) {
	t.Helper()
	c.await(t, "an InstallPlan names "+csv, func() bool {
		return slices.ContainsFunc(c.List(t, InstallPlans, namespace), func(o *Object) bool {
			plan = o
			return slices.Contains(PlannedCSVs(o), csv) && o.Field("status", "phase") != ""
		})
	})
	return plan
}

// Approve approves an InstallPlan.
func (c *Cluster) Approve(t testing.TB, plan *Object) {
	t.Helper()
	c.Patch(t, InstallPlans, plan.GetNamespace(), plan.GetName(), `{"spec": {"approved": true}}`)
}

// AwaitCSV waits until a CSV has succeeded.
func (c *Cluster) AwaitCSV(t testing.TB, namespace, name string) *Object {
	t.Helper()
	c.AwaitInstallPlan(t, namespace, name)
	return c.Await(t, CSVs, namespace, name, "has succeeded", func(o *Object) bool { return o.Field("status", "phase") == "Succeeded" })
}

// AwaitUnresolved waits until a Subscription's conditions hold the text, such as "no operators found".
func (c *Cluster) AwaitUnresolved(t testing.TB, namespace, name, text string) {
	t.Helper()
	c.Await(t, Subscriptions, namespace, name, "says "+text, func(o *Object) bool { return strings.Contains(o.Field("status", "conditions"), text) })
}
