//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

// deployment is a kustomization of deploy/ in the shared cluster, with processes in place of its pods.
type deployment struct {
	*cluster.Cluster
	t        *testing.T
	registry *harness.Registry
	account  *cluster.Account
	// namespace is the daemon's, and catalogs is the one that gets CatalogSources.
	namespace, catalogs string
	// config is the ConfigMap's without its sources, and env is the pod's.
	config string
	env    []string
	// forbidden is a namespace in which the test means the daemon to be refused.
	forbidden string
}

func deployPath(elements ...string) string {
	return filepath.Join(append([]string{harness.Root(), "deploy"}, elements...)...)
}

func parseManifests(t *testing.T, manifests string) (objects []*cluster.Object) {
	t.Helper()
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		var object cluster.Object
		harness.Check(t, yaml.Unmarshal([]byte(document), &object.Unstructured))
		objects = append(objects, &object)
	}
	return objects
}

// deployApart applies a kustomization in namespaces of the test's own, so that tests can run side by side.
func deployApart(t *testing.T, kustomization string) *deployment {
	t.Parallel()
	c := sharedCluster(t)
	own := c.Namespace(t, "daemon")
	catalogs := own
	if kustomization != "overlays/legacy" {
		catalogs = c.Namespace(t, "catalogs")
	}
	manifests := strings.NewReplacer(
		"namespace: catalogsync\n", "namespace: "+own+"\n",
		"namespace: openshift-marketplace\n", "namespace: "+own+"\n",
		"amespace: olm\n", "amespace: "+catalogs+"\n",
		"kind: ClusterRoleBinding\nmetadata:\n  name: ", "kind: ClusterRoleBinding\nmetadata:\n  name: "+own+"-",
	).Replace(c.Kubectl(t, "kustomize", deployPath(kustomization)).Stdout)
	c.Apply(t, manifests, "--server-side", "--force-conflicts")
	if own == catalogs {
		c.AwaitCRDs(t)
	}
	return newDeployment(t, manifests, own, catalogs)
}

func newDeployment(t *testing.T, manifests, namespace, catalogs string) *deployment {
	c := sharedCluster(t)
	p := &deployment{Cluster: c, t: t, registry: harness.NewRegistry(t), namespace: namespace, catalogs: catalogs}
	for _, object := range parseManifests(t, manifests) {
		if text := object.Field("data", "config.yaml"); text != "" {
			text, _, _ = strings.Cut(text, "sources:\n")
			p.config = regexp.MustCompile(`(?m)^dataDir: .*\n`).ReplaceAllString(text, "")
		}
		if containers, _, _ := unstructured.NestedSlice(object.Object, "spec", "template", "spec", "containers"); len(containers) > 0 {
			p.account = c.Account(t, namespace, object.Field("spec", "template", "spec", "serviceAccountName"))
			variables, _, _ := unstructured.NestedSlice(containers[0].(map[string]any), "env")
			for _, variable := range variables {
				p.env = append(p.env, fmt.Sprint(variable.(map[string]any)["name"], "=", variable.(map[string]any)["value"]))
			}
		}
	}
	p.env = append(p.env, "KUBECONFIG="+p.account.Kubeconfig, "KUBERNETES_SERVICE_HOST=", "CATALOGSYNC_KUBERNETES_LEGACYPOLLINTERVAL=1h")
	t.Cleanup(func() {
		for _, o := range c.List(t, cluster.CatalogSources, "") {
			if o.GetLabels()["catalogsync/instance"] == namespace {
				c.Delete(t, cluster.CatalogSources, o.GetNamespace(), o.GetName())
			}
		}
		for _, request := range p.account.Requests(t) {
			if request.ResponseStatus.Code == http.StatusForbidden && !strings.Contains(request.RequestURI, "/"+p.forbidden+"/") {
				t.Errorf("the RBAC in deploy/ forbids %s %s", request.Verb, request.RequestURI)
			}
		}
	})
	return p
}

// start starts a replica with an empty store. The text follows the ConfigMap's.
func (p *deployment) start(text string) *harness.Daemon {
	p.t.Helper()
	return p.routed(harness.StartDaemon(p.t, p.config+text, p.env...))
}

func (p *deployment) routed(d *harness.Daemon) *harness.Daemon {
	p.RouteServices(p.t, p.namespace, d.GRPC)
	return d
}

func (p *deployment) sources(names ...string) string {
	text := "sources:\n"
	for _, name := range names {
		text += p.registry.Source(name)
	}
	return text
}

// awaitAnnounced waits until a CatalogSource has the digest that the daemon serves now.
func (p *deployment) awaitAnnounced(d *harness.Daemon, namespace, name string) *cluster.Object {
	p.t.Helper()
	return p.Await(p.t, cluster.CatalogSources, namespace, name, "has the digest", func(o *cluster.Object) bool {
		return o.Exists() && o.GetAnnotations()["catalogsync/digest"] == d.Catalog(name).Digest
	})
}

func (p *deployment) awaitGone(resource cluster.Resource, namespace, name string) {
	p.t.Helper()
	p.Await(p.t, resource, namespace, name, "is gone", func(o *cluster.Object) bool { return !o.Exists() })
}

func (p *deployment) awaitProblem(d *harness.Daemon, text string) {
	p.t.Helper()
	harness.Eventually(p.t, "the status reports "+text, func() bool { return strings.Contains(strings.Join(d.Status().Kubernetes.Problems, "\n"), text) })
}

func (p *deployment) events(namespace, reason string) (messages []string) {
	for _, event := range p.List(p.t, cluster.Events, namespace) {
		if event.Field("source", "component") == "catalogsync" && event.Field("reason") == reason {
			messages = append(messages, event.Field("message"))
		}
	}
	return messages
}

func (p *deployment) awaitEvent(namespace, reason, text string) {
	p.t.Helper()
	harness.Eventually(p.t, "an Event "+reason+" says "+text, func() bool { return strings.Contains(strings.Join(p.events(namespace, reason), "\n"), text) })
}

// writes returns the daemon's writes so far, from the API server's audit log.
func (p *deployment) writes() []cluster.Request {
	return slices.DeleteFunc(p.account.Requests(p.t), func(r cluster.Request) bool { return slices.Contains([]string{"get", "list", "watch"}, r.Verb) })
}

func isReady(d *harness.Daemon) bool {
	code, _, _ := d.Do(http.MethodGet, "/readyz")
	return code == http.StatusOK
}

func expectEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
