package cluster

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"catalogsync/test/harness"
)

// Resource names a kind of object.
type Resource = schema.GroupVersionResource

// The resources that tests read.
var (
	CatalogSources       = Resource{Group: "operators.coreos.com", Version: "v1alpha1", Resource: "catalogsources"}
	Subscriptions        = Resource{Group: "operators.coreos.com", Version: "v1alpha1", Resource: "subscriptions"}
	InstallPlans         = Resource{Group: "operators.coreos.com", Version: "v1alpha1", Resource: "installplans"}
	CSVs                 = Resource{Group: "operators.coreos.com", Version: "v1alpha1", Resource: "clusterserviceversions"}
	OperatorGroups       = Resource{Group: "operators.coreos.com", Version: "v1", Resource: "operatorgroups"}
	OperatorSources      = Resource{Group: "operators.coreos.com", Version: "v1", Resource: "operatorsources"}
	CatalogSourceConfigs = Resource{Group: "operators.coreos.com", Version: "v2", Resource: "catalogsourceconfigs"}
	Deployments          = Resource{Group: "apps", Version: "v1", Resource: "deployments"}
	Leases               = Resource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}
	Services             = Resource{Version: "v1", Resource: "services"}
	Pods                 = Resource{Version: "v1", Resource: "pods"}
	Claims               = Resource{Version: "v1", Resource: "persistentvolumeclaims"}
	Events               = Resource{Version: "v1", Resource: "events"}
)

// Object is any object. The zero value stands for one that does not exist, and its fields are all empty.
type Object struct{ unstructured.Unstructured }

// Exists reports whether the object was found.
func (o *Object) Exists() bool { return o.Object != nil }

// Field returns the value at a path as text, or "" if there is none.
func (o *Object) Field(path ...string) string {
	if value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...); value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

// Try runs kubectl as the admin, whatever its exit status.
func (c *Cluster) Try(t testing.TB, args ...string) harness.Output {
	t.Helper()
	return harness.Exec(t, c.kubectl, slices.Concat([]string{"--kubeconfig", c.Kubeconfig, "--cache-dir", c.path("kubectl-cache")}, args)...)
}

// Kubectl runs kubectl as the admin, and fails the test if it fails.
func (c *Cluster) Kubectl(t testing.TB, args ...string) harness.Output {
	t.Helper()
	return c.Try(t, args...).Expect(t, 0)
}

// Apply is `kubectl apply` on YAML documents, with any further flags.
func (c *Cluster) Apply(t testing.TB, manifests string, flags ...string) harness.Output {
	t.Helper()
	file := harness.WriteFile(t, filepath.Join(t.TempDir(), "manifests.yaml"), manifests)
	return c.Kubectl(t, append([]string{"apply", "-f", file}, flags...)...)
}

// Create creates one object from YAML, which is much quicker than Apply.
func (c *Cluster) Create(t testing.TB, resource Resource, manifest string) {
	t.Helper()
	var object unstructured.Unstructured
	harness.Check(t, yaml.Unmarshal([]byte(strings.ReplaceAll(manifest, "\t", " ")), &object))
	_, err := c.Client.Resource(resource).Namespace(object.GetNamespace()).Create(c.ctx, &object, metav1.CreateOptions{})
	harness.Check(t, err)
}

// Get returns an object, which may not exist.
func (c *Cluster) Get(t testing.TB, resource Resource, namespace, name string) *Object {
	t.Helper()
	object, err := c.Client.Resource(resource).Namespace(namespace).Get(c.ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &Object{}
	}
	harness.Check(t, err)
	return &Object{*object}
}

// List returns the objects of a namespace, or with "" of all.
func (c *Cluster) List(t testing.TB, resource Resource, namespace string) []*Object {
	t.Helper()
	list, err := c.Client.Resource(resource).Namespace(namespace).List(c.ctx, metav1.ListOptions{})
	harness.Check(t, err)
	var objects []*Object
	for _, item := range list.Items {
		objects = append(objects, &Object{item})
	}
	return objects
}

// Patch applies a JSON merge patch.
func (c *Cluster) Patch(t testing.TB, resource Resource, namespace, name, patch string) {
	t.Helper()
	_, err := c.Client.Resource(resource).Namespace(namespace).Patch(c.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	harness.Check(t, err)
}

// Delete deletes an object if it exists. It may be called from a test's clean-up.
func (c *Cluster) Delete(t testing.TB, resource Resource, namespace, name string) {
	t.Helper()
	if err := c.Client.Resource(resource).Namespace(namespace).Delete(c.ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		harness.Check(t, err)
	}
}

// Await waits until an object, which may not exist, meets the condition, and returns it.
func (c *Cluster) Await(t testing.TB, resource Resource, namespace, name, what string, condition func(*Object) bool) *Object {
	t.Helper()
	object, met := &Object{}, false
	defer func() {
		if !met {
			t.Logf("last seen: spec %s, status %.3000s", object.Field("spec"), object.Field("status"))
		}
	}()
	harness.Eventually(t, fmt.Sprintf("%s %s/%s %s", resource.Resource, namespace, name, what), func() bool {
		object = c.Get(t, resource, namespace, name)
		return condition(object)
	})
	met = true
	return object
}

// UniqueName returns the prefix with a random ending, since tests share a cluster.
func UniqueName(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:6]) }
