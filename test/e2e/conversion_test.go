//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"catalogsync/test/cluster"
	"catalogsync/test/corpuscrd"
	"catalogsync/test/harness"
)

var crdResource = cluster.Resource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// serveCorpus serves the 2020 packages as the catalog `community`.
func serveCorpus(t *testing.T, settings ...string) *harness.Daemon {
	registry := harness.NewRegistry(t)
	registry.PushCorpus(t, "community", "1.0.0", harness.Set2020)
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("community", settings...))
	d.Settle("community")
	return d
}

func TestCorpusEtcdInstalls(t *testing.T) {
	d, c := serveCorpus(t, "packages: etcd"), sharedCluster(t)
	namespace := c.Namespace(t, "etcd")
	c.CatalogSource(t, namespace, "community", d.GRPC)
	c.Subscribe(t, namespace, "etcd", namespace, "community")
	c.AwaitCSV(t, namespace, d.Head("community", "etcd"))

	clusters := cluster.Resource{Group: "etcd.database.coreos.com", Version: "v1beta2", Resource: "etcdclusters"}
	c.Create(t, clusters, fmt.Sprintf("{apiVersion: etcd.database.coreos.com/v1beta2, kind: EtcdCluster, metadata: {name: a, namespace: %s}, spec: {size: 3}}", namespace))
	if size := c.Get(t, clusters, namespace, "a").Field("spec", "size"); size != "3" {
		t.Errorf("spec.size came back as %q", size)
	}
}

func TestConvertedCRDsAreAcceptedAndKeepFields(t *testing.T) {
	crds := corpuscrd.Load(t)
	// A cluster of its own, since hundreds of CRDs would slow OLM down for the other tests.
	c := cluster.Start(t, cluster.Options{})
	var kept, unfit, unfitRefused atomic.Int64
	check := func(t *testing.T, i int, crd *corpuscrd.CRD) {
		object := &unstructured.Unstructured{Object: crd.Converted}
		if _, err := c.Client.Resource(crdResource).Create(t.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
			t.Fatalf("%.1500v", err)
		}
		if len(crd.Examples) == 0 {
			return
		}
		// Many are versions of one CRD, so each gets a group of its own.
		group := fmt.Sprintf("n%d.%s", i, field(object, "spec", "group"))
		harness.Check(t, unstructured.SetNestedField(object.Object, group, "spec", "group"))
		object.SetName(field(object, "spec", "names", "plural") + "." + group)
		_, err := c.Client.Resource(crdResource).Create(t.Context(), object, metav1.CreateOptions{})
		harness.Check(t, err)
		for n, example := range crd.Examples {
			sent := &unstructured.Unstructured{Object: maps.Clone(example.Object)}
			sent.Object["metadata"] = map[string]any{"name": fmt.Sprint("example-", n)}
			sent.SetAPIVersion(group + "/" + example.Version)
			fits := corpuscrd.Validator(corpuscrd.Parse(corpuscrd.Schema(crd.Original, example.Version)))(sent.Object)
			stored, err := storeExample(t, c, object, sent)
			switch {
			case !fits:
				if unfit.Add(1); apierrors.IsInvalid(err) {
					unfitRefused.Add(1)
				}
			case err != nil:
				t.Errorf("an example that fits the original is refused: %.1000v", err)
			default:
				stored.Object["metadata"] = sent.Object["metadata"]
				if lost := lostFields("", asJSON(t, sent.Object), asJSON(t, stored.Object)); len(lost) > 0 {
					t.Errorf("an example lost %s", strings.Join(lost, ", "))
				}
				kept.Add(1)
			}
		}
	}
	// The server holds back each create for two seconds after a CRD is established, so many must wait at once.
	var group errgroup.Group
	group.SetLimit(48)
	for i, crd := range crds {
		group.Go(func() error {
			t.Run(crd.Origin, func(t *testing.T) { check(t, i, crd) })
			return nil
		})
	}
	harness.Check(t, group.Wait())
	t.Logf("%d CRDs; %d examples fit their original schema and came back; %d do not fit, of which %d are still refused", len(crds), kept.Load(), unfit.Load(), unfitRefused.Load())
	if kept.Load() == 0 || unfitRefused.Load() == 0 {
		t.Error("the examples did not put the schemas to the test")
	}
}

func field(object *unstructured.Unstructured, path ...string) string {
	return (&cluster.Object{Unstructured: *object}).Field(path...)
}

// storeExample creates an object with its status, and reads it back.
func storeExample(t *testing.T, c *cluster.Cluster, crd, object *unstructured.Unstructured) (stored *unstructured.Unstructured, err error) {
	namespace := ""
	if field(crd, "spec", "scope") == "Namespaced" {
		namespace = "default"
	}
	client := c.Client.Resource(object.GroupVersionKind().GroupVersion().WithResource(field(crd, "spec", "names", "plural"))).Namespace(namespace)
	harness.Eventually(t, crd.GetName()+" is served", func() bool {
		stored, err = client.Create(t.Context(), object, metav1.CreateOptions{})
		return !apierrors.IsNotFound(err)
	})
	if status, given := object.Object["status"]; err == nil && given && stored.Object["status"] == nil {
		stored.Object["status"] = status
		_, err = client.UpdateStatus(t.Context(), stored, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, err
	}
	return client.Get(t.Context(), object.GetName(), metav1.GetOptions{})
}

// asJSON gives all numbers one type.
func asJSON(t *testing.T, value any) (plain any) {
	data, err := json.Marshal(value)
	harness.Check(t, err)
	harness.Check(t, json.Unmarshal(data, &plain))
	return plain
}

// lostFields allows the stored object more fields, which are defaults.
func lostFields(path string, sent, stored any) (lost []string) {
	switch sent := sent.(type) {
	case map[string]any:
		fields, ok := stored.(map[string]any)
		if !ok {
			return []string{path}
		}
		for _, key := range slices.Sorted(maps.Keys(sent)) {
			if value, present := fields[key]; present {
				lost = append(lost, lostFields(path+"."+key, sent[key], value)...)
			} else {
				lost = append(lost, path+"."+key)
			}
		}
	case []any:
		items, ok := stored.([]any)
		if !ok || len(items) != len(sent) {
			return []string{path}
		}
		for i := range sent {
			lost = append(lost, lostFields(path+"[]", sent[i], items[i])...)
		}
	default:
		if !reflect.DeepEqual(sent, stored) {
			return []string{path}
		}
	}
	return lost
}
