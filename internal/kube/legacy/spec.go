package legacy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/internal/kube"
)

// Specs holds the last good spec of each OperatorSource and CatalogSourceConfig, the oldest first.
// The daemon stores it as JSON, so that it can serve them after a restart with no API server.
type Specs []Spec

// Spec is what we keep of one object. Its JSON names are part of the store's format.
type Spec struct {
	Kind    string            `json:"kind"`
	Name    string            `json:"name"`
	UID     types.UID         `json:"uid"`
	Created int64             `json:"created"`
	Labels  map[string]string `json:"labels,omitempty"`
	// One of these is set.
	OperatorSource      *operatorSourceSpec      `json:"source,omitempty"`
	CatalogSourceConfig *catalogSourceConfigSpec `json:"subset,omitempty"`
}

type operatorSourceSpec struct {
	Endpoint           string `json:"endpoint"`
	RegistryNamespace  string `json:"registryNamespace"`
	AuthorizationToken struct {
		SecretName string `json:"secretName"`
	} `json:"authorizationToken"`
	DisplayName string `json:"displayName"`
	Publisher   string `json:"publisher"`
}

type catalogSourceConfigSpec struct {
	TargetNamespace string `json:"targetNamespace"`
	Packages        string `json:"packages"`
	Source          string `json:"source"`
	DisplayName     string `json:"csDisplayName"`
	Publisher       string `json:"csPublisher"`
}

// parse reads and checks an object. Our CRDs check the same things, but marketplace's looser ones may have let a bad object in.
func parse(k kube.Kind, o *kube.Object) (Spec, error) {
	parsed := Spec{Kind: k.Name, Name: o.GetName(), UID: o.GetUID(), Created: o.GetCreationTimestamp().Unix(), Labels: o.GetLabels()}
	if len(parsed.Name) > validation.LabelValueMaxLength {
		return parsed, errors.New("metadata.name: must have at most 63 characters, since it goes into labels")
	}
	if k == kube.OperatorSource {
		spec, err := kube.Decode[operatorSourceSpec](o, "spec")
		if err != nil {
			return parsed, wrongType(err)
		}
		parsed.OperatorSource = &spec
		if name := spec.AuthorizationToken.SecretName; name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
			return parsed, errors.New("authorizationToken.secretName: must be the name of a Secret")
		}
		return parsed, parsed.source(0).Check()
	}
	spec, err := kube.Decode[catalogSourceConfigSpec](o, "spec")
	if err != nil {
		return parsed, wrongType(err)
	}
	parsed.CatalogSourceConfig = &spec
	if len(validation.IsDNS1123Label(spec.TargetNamespace)) > 0 {
		return parsed, fmt.Errorf("targetNamespace: %q is not the name of a namespace", spec.TargetNamespace)
	}
	return parsed, nil
}

func wrongType(err error) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: has the wrong type (%s)", cmp.Or(mismatch.Field, "spec"), mismatch.Value)
	}
	return err
}

func (specs Specs) contains(s Spec) bool { return slices.ContainsFunc(specs, s.equal) }

func (s Spec) equal(other Spec) bool {
	return s.UID == other.UID && slices.Equal(kube.Encode(s), kube.Encode(other))
}
