package kube

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	appName  = "catalogsync"
	grpcPort = 50051

	// instanceLabel holds the namespace of the daemon that an object belongs to.
	instanceLabel = "catalogsync/instance"
	catalogLabel  = "catalogsync/catalog"

	digestAnnotation = "catalogsync/digest"
	// namespaceAnnotation, on a Service, lets its CatalogSource be found after the config has forgotten it.
	namespaceAnnotation = "catalogsync/catalog-namespace"
	// appliedAnnotation sums up what was applied, which shows when a field that we once set has to go.
	appliedAnnotation = "catalogsync/applied"
)

type serviceSpec struct {
	Type     string            `json:"type,omitempty"`
	Selector map[string]string `json:"selector,omitempty"`
	Ports    []servicePort     `json:"ports"`
}

type servicePort struct {
	Name       string             `json:"name"`
	Protocol   string             `json:"protocol"`
	Port       int                `json:"port"`
	TargetPort intstr.IntOrString `json:"targetPort"`
}

type catalogSourceSpec struct {
	SourceType  string   `json:"sourceType"`
	Address     string   `json:"address"`
	DisplayName string   `json:"displayName"`
	Publisher   string   `json:"publisher"`
	Secrets     []string `json:"secrets,omitempty"`
	// Image is never set by us. OLM would prefer it to the address.
	Image string `json:"image,omitempty"`
}

// desired is an object as it should be.
type desired struct {
	ref
	metadata    metav1.ObjectMeta
	body        []byte
	specMatches func(live *object) bool
	// undo returns a merge patch for an edit that applying cannot reverse, or nil.
	undo func(live *object) []byte
}

func newDesired[Spec any](r ref, labels, annotations map[string]string, spec Spec) desired {
	m := manifest[Spec]{r.kind.typeMeta(), metav1.ObjectMeta{Name: r.name, Namespace: r.namespace, Labels: labels, Annotations: annotations}, spec}
	sum := sha256.Sum256(encode(m))
	annotations[appliedAnnotation] = fmt.Sprintf("%x", sum[:8])
	return desired{ref: r, metadata: m.Metadata, body: encode(m)}
}

func (d desired) matches(live *object) bool {
	return live != nil && holds(live.GetLabels(), d.metadata.Labels) && holds(live.GetAnnotations(), d.metadata.Annotations) && d.specMatches(live)
}

func holds(have, want map[string]string) bool {
	for key, value := range want {
		if got, found := have[key]; !found || got != value {
			return false
		}
	}
	return true
}

func (c *client) labels(catalog string) map[string]string {
	return map[string]string{"app.kubernetes.io/managed-by": appName, instanceLabel: c.namespace, catalogLabel: catalog}
}

// owns also knows an object of ours whose labels were taken off.
func (c *client) owns(o *object) bool {
	return o != nil && (o.GetLabels()[instanceLabel] == c.namespace ||
		slices.ContainsFunc(o.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == c.manager() }))
}

func (c *client) desiredService(t *target) desired {
	spec := serviceSpec{
		Type:     "ClusterIP",
		Selector: map[string]string{"app.kubernetes.io/name": appName},
		Ports:    []servicePort{{"grpc", "TCP", grpcPort, intstr.FromString("grpc")}},
	}
	d := newDesired(c.own(serviceKind, t.service), c.labels(t.Name), map[string]string{namespaceAnnotation: t.catalogSource.namespace}, spec)
	d.specMatches = func(live *object) bool {
		got, _ := decode[serviceSpec](live, "spec")
		return got.Type == spec.Type && maps.Equal(got.Selector, spec.Selector) && slices.Equal(got.Ports, spec.Ports)
	}
	// Apply merges ports by number, so an edited one would stay, and clash with ours by name.
	d.undo = func(live *object) []byte {
		if got, _ := decode[serviceSpec](live, "spec"); !slices.Equal(got.Ports, spec.Ports) {
			return encode(manifest[serviceSpec]{Spec: serviceSpec{Ports: spec.Ports}})
		}
		return nil
	}
	return d
}

func (c *client) desiredCatalogSource(t *target, digest string) desired {
	spec := catalogSourceSpec{
		SourceType: "grpc", Address: fmt.Sprintf("%s.%s.svc:%d", t.service, c.namespace, grpcPort),
		DisplayName: t.Config.DisplayName, Publisher: t.Config.Publisher, Secrets: t.pullSecrets,
	}
	labels := map[string]string{}
	if t.legacy != nil {
		labels = t.legacy.catalogSourceLabels(c.namespace)
	}
	maps.Copy(labels, c.labels(t.Name))
	d := newDesired(t.catalogSource, labels, map[string]string{digestAnnotation: digest}, spec)
	d.specMatches = func(live *object) bool {
		got, _ := decode[catalogSourceSpec](live, "spec")
		if len(spec.Secrets) == 0 {
			got.Secrets = nil // An admin may add some.
		}
		return slices.Equal(encode(got), encode(spec))
	}
	d.undo = func(live *object) []byte {
		if got, _ := decode[catalogSourceSpec](live, "spec"); got.Image != "" {
			return []byte(`{"spec": {"image": null}}`)
		}
		return nil
	}
	return d
}
