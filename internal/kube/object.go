package kube

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "sigs.k8s.io/json"
)

// Object is an object as the API server returned it. Decode gives its parts a type.
type Object = unstructured.Unstructured

// Kind is a type of object. Plural is its name in URLs.
type Kind struct{ APIVersion, Name, Plural string }

// The kinds that the daemon reads or writes.
var (
	Service             = Kind{"v1", "Service", "services"}
	Secret              = Kind{"v1", "Secret", "secrets"}
	Event               = Kind{"v1", "Event", "events"}
	Lease               = Kind{"coordination.k8s.io/v1", "Lease", "leases"}
	CatalogSource       = Kind{"operators.coreos.com/v1alpha1", "CatalogSource", "catalogsources"}
	OperatorSource      = Kind{"operators.coreos.com/v1", "OperatorSource", "operatorsources"}
	CatalogSourceConfig = Kind{"operators.coreos.com/v2", "CatalogSourceConfig", "catalogsourceconfigs"}
)

// TypeMeta returns the kind as a manifest states it.
func (k Kind) TypeMeta() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: k.APIVersion, Kind: k.Name}
}

// Ref names an object of this kind.
func (k Kind) Ref(namespace, name string) Ref { return Ref{k, namespace, name} }

// Ref names an object.
type Ref struct {
	Kind            Kind
	Namespace, Name string
}

func (r Ref) String() string { return r.Kind.Name + " " + r.Namespace + "/" + r.Name }

// Manifest is an object, or a patch, as we send it.
type Manifest[Spec any] struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec     Spec              `json:"spec,omitzero"`
}

// Encode returns JSON. It is only for our own structs and for values that came from JSON, which always encode.
func Encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// Decode reads a top-level field of an object, such as its spec. A nil object gives the zero value.
// Keys are case-sensitive, as they are to the API server. Another spelling would otherwise get past its admission policies.
func Decode[T any](o *Object, field string) (value T, err error) {
	if o != nil {
		err = kubejson.UnmarshalCaseSensitivePreserveInts(Encode(o.Object[field]), &value)
	}
	return value, err
}

// Annotation returns "" if the object is nil or lacks the annotation.
func Annotation(o *Object, key string) string {
	if o == nil {
		return ""
	}
	return o.GetAnnotations()[key]
}
