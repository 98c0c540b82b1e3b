package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "sigs.k8s.io/json"

	"catalogsync/internal/manifest"
)

// The kinds that are read.
const (
	SubscriptionKind   = v1alpha1.SubscriptionKind
	CSVKind            = v1alpha1.ClusterServiceVersionKind
	PlanKind           = v1alpha1.InstallPlanKind
	CatalogSourceKind  = v1alpha1.CatalogSourceKind
	OperatorGroupKind  = "OperatorGroup"
	JobKind            = "Job"
	ExtensionKind      = "ClusterExtension"
	ClusterCatalogKind = "ClusterCatalog"
)

const groupOfV1 = "olm.operatorframework.io"

// Resource returns where the API server has one of the kinds that are read. For any other kind it is empty.
func Resource(kind string) schema.GroupVersionResource {
	var in schema.GroupVersion
	switch kind {
	case SubscriptionKind, CSVKind, PlanKind, CatalogSourceKind:
		in = v1alpha1.SchemeGroupVersion
	case OperatorGroupKind:
		in = schema.GroupVersion{Group: v1alpha1.GroupName, Version: "v1"}
	case JobKind:
		in = schema.GroupVersion{Group: "batch", Version: "v1"}
	case ExtensionKind, ClusterCatalogKind:
		in = schema.GroupVersion{Group: groupOfV1, Version: "v1"}
	default:
		return schema.GroupVersionResource{}
	}
	return in.WithResource(strings.ToLower(kind) + "s")
}

// Object is a Kubernetes object of any kind.
type Object struct {
	APIVersion, Kind, Namespace, Name string
	// File is empty if it came from an API server.
	File string
	// Manifest is all of it, as it was written.
	Manifest manifest.Object
}

// ObjectOf takes a document, or the content of an Unstructured.
func ObjectOf(document manifest.Object) Object {
	return Object{
		APIVersion: manifest.Field[string](document, "apiVersion"),
		Kind:       manifest.Field[string](document, "kind"),
		Namespace:  manifest.Field[string](document, "metadata", "namespace"),
		Name:       manifest.Field[string](document, "metadata", "name"),
		Manifest:   document,
	}
}

func (o Object) String() string {
	text := o.Kind + " " + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
	if o.File != "" {
		text += " (" + o.File + ")"
	}
	return text
}

// HasStatus is false for a manifest that was never applied.
func (o Object) HasStatus() bool { return o.Manifest["status"] != nil }

// isOfOLM reports whether it is of a kind that is read. Other projects have a kind named Subscription too.
func (o Object) isOfOLM() bool {
	resource := Resource(o.Kind)
	return !resource.Empty() && (o.APIVersion == "" || strings.HasPrefix(o.APIVersion, resource.Group+"/"))
}

// Decode fills a struct whose fields are all exported. It minds case, as the API server does, and fills all that it can.
func (o Object) Decode(into any) error {
	if runtime.DefaultUnstructuredConverter.FromUnstructured(o.Manifest, into) == nil {
		return nil
	}
	// The converter looks only at the fields that are wanted, but it stops at the first fault, and does not name it.
	data, err := json.Marshal(o.Manifest)
	if err != nil {
		return err
	}
	return InYAMLTerms(kubejson.UnmarshalCaseSensitivePreserveInts(data, into))
}

// InYAMLTerms words a type error for someone who is looking at YAML.
func InYAMLTerms(err error) error {
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	words := map[string]string{
		"slice": "a list", "array": "a list", "struct": "a mapping", "map": "a mapping", "object": "a mapping", "string": "text", "bool": "true or false",
	}
	return fmt.Errorf("%s is %s, and must be %s", wrong.Field, cmp.Or(words[wrong.Value], "a number"), cmp.Or(words[wrong.Type.Kind().String()], "a number"))
}
