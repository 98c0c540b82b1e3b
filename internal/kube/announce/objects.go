package announce

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"catalogsync/internal/kube"
)

const (
	appName  = "catalogsync"
	grpcPort = 50051

	// instanceLabel holds the namespace of the daemon that an object belongs to.
	instanceLabel = "catalogsync/instance"
	catalogLabel  = "catalogsync/catalog"

	digestAnnotation = "catalogsync/digest"
	// namespaceAnnotation, on a Service, says where its CatalogSource is, so that we can delete that once the catalog has left the config.
	namespaceAnnotation = "catalogsync/catalog-namespace"
	// appliedAnnotation is a hash of what we applied. Without it we would not notice that a field which we once set has to be removed.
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
	// We never set Image, and we remove it, because OLM would use it instead of the address.
	Image string `json:"image,omitempty"`
}

// desired is an object as it should be.
type desired struct {
	ref         kube.Ref
	metadata    metav1.ObjectMeta
	body        []byte
	specMatches func(live *kube.Object) bool
	// undo returns a merge patch for an edit that a server-side apply cannot reverse, or nil.
	undo func(live *kube.Object) []byte
}

func newDesired[Spec any](r kube.Ref, labels, annotations map[string]string, spec Spec) desired {
	m := kube.Manifest[Spec]{
		TypeMeta: r.Kind.TypeMeta(),
		Metadata: metav1.ObjectMeta{Name: r.Name, Namespace: r.Namespace, Labels: labels, Annotations: annotations},
		Spec:     spec,
	}
	sum := sha256.Sum256(kube.Encode(m))
	annotations[appliedAnnotation] = fmt.Sprintf("%x", sum[:8])
	return desired{ref: r, metadata: m.Metadata, body: kube.Encode(m)}
}

func (d desired) matches(live *kube.Object) bool {
	containsAll := func(have, want k8slabels.Set) bool { return want.AsSelectorPreValidated().Matches(have) }
	return live != nil && containsAll(live.GetLabels(), d.metadata.Labels) && containsAll(live.GetAnnotations(), d.metadata.Annotations) && d.specMatches(live)
}

func (a *Announcer) labels(catalog string) map[string]string {
	return map[string]string{"app.kubernetes.io/managed-by": appName, instanceLabel: a.client.Namespace(), catalogLabel: catalog}
}

// owns reports whether this installation wrote the object. The field manager shows that even if someone has removed our labels.
func (a *Announcer) owns(o *kube.Object) bool {
	return o != nil && (o.GetLabels()[instanceLabel] == a.client.Namespace() ||
		slices.ContainsFunc(o.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == a.client.FieldManager() }))
}

func (a *Announcer) desiredService(c *Catalog) desired {
	spec := serviceSpec{
		Type:     "ClusterIP",
		Selector: map[string]string{"app.kubernetes.io/name": appName},
		Ports:    []servicePort{{"grpc", "TCP", grpcPort, intstr.FromString("grpc")}},
	}
	d := newDesired(a.client.Local(kube.Service, c.service), a.labels(c.Name), map[string]string{namespaceAnnotation: c.CatalogSource.Namespace}, spec)
	d.specMatches = func(live *kube.Object) bool {
		got, _ := kube.Decode[serviceSpec](live, "spec")
		return got.Type == spec.Type && maps.Equal(got.Selector, spec.Selector) && slices.Equal(got.Ports, spec.Ports)
	}
	// A server-side apply merges ports by number, so a port with an edited number would stay, and its name would clash with ours.
	d.undo = func(live *kube.Object) []byte {
		if got, _ := kube.Decode[serviceSpec](live, "spec"); !slices.Equal(got.Ports, spec.Ports) {
			return kube.Encode(kube.Manifest[serviceSpec]{Spec: serviceSpec{Ports: spec.Ports}})
		}
		return nil
	}
	return d
}

func (a *Announcer) desiredCatalogSource(c *Catalog, digest string) desired {
	spec := catalogSourceSpec{
		SourceType: "grpc", Address: fmt.Sprintf("%s.%s.svc:%d", c.service, a.client.Namespace(), grpcPort),
		DisplayName: c.Config.DisplayName, Publisher: c.Config.Publisher, Secrets: c.PullSecrets,
	}
	labels := map[string]string{}
	if c.Owner != nil {
		maps.Copy(labels, c.Owner.CatalogSourceLabels)
	}
	maps.Copy(labels, a.labels(c.Name))
	d := newDesired(c.CatalogSource, labels, map[string]string{digestAnnotation: digest}, spec)
	d.specMatches = func(live *kube.Object) bool {
		got, _ := kube.Decode[catalogSourceSpec](live, "spec")
		if len(spec.Secrets) == 0 {
			got.Secrets = nil // We set none, so an admin may add their own.
		}
		return slices.Equal(kube.Encode(got), kube.Encode(spec))
	}
	d.undo = func(live *kube.Object) []byte {
		if got, _ := kube.Decode[catalogSourceSpec](live, "spec"); got.Image != "" {
			return []byte(`{"spec": {"image": null}}`)
		}
		return nil
	}
	return d
}
