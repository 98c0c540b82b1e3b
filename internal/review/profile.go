package review

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"catalogsync/internal/artifact"
	"catalogsync/internal/manifest"
	"catalogsync/internal/redact"
)

// Profile is what a bundle is, and what it asks of a cluster. Its texts are as the author wrote them.
// It never changes, and it keeps the bundle's manifests in memory.
type Profile struct {
	Name         string          `json:"name"`
	Version      string          `json:"version"`
	Maker        Maker           `json:"maker"`
	Rights       []Grant         `json:"rights,omitempty"`
	Privileges   []Privilege     `json:"privileges,omitempty"`
	Webhooks     []Webhook       `json:"webhooks,omitempty"`
	Images       []string        `json:"images,omitempty"`
	InstallModes []string        `json:"installModes,omitempty"`
	Dependencies []Dependency    `json:"dependencies,omitempty"`
	CRDs         []CRD           `json:"crds,omitempty"`
	APIServices  []string        `json:"apiServices,omitempty"`
	Clusters     ClusterVersions `json:"clusterVersions"`
	// ServiceAccounts are those that OLM creates for the bundle.
	ServiceAccounts []string `json:"serviceAccounts,omitempty"`

	deployments []deployment
	ownedGroups map[string]bool
	// aggregatedAPIs has the group and the version of each APIService.
	aggregatedAPIs []string
	// accounts is ServiceAccounts as a set.
	accounts map[string]bool
	// tokens are the ServiceAccounts whose tokens the cluster writes into shipped Secrets.
	tokens []string
	// objects has the CSV first.
	objects []object
}

// Maker is who the CSV says makes the operator. Nothing proves it.
type Maker struct {
	Provider    string                `json:"provider,omitempty"`
	URL         string                `json:"url,omitempty"`
	Repository  string                `json:"repository,omitempty"`
	Maintainers []v1alpha1.Maintainer `json:"maintainers,omitempty"`
}

type object struct {
	kind, name string
	json       []byte
}

func (o object) String() string { return o.kind + " " + o.name }

type csvSpec = v1alpha1.ClusterServiceVersionSpec

const (
	csvKind = "ClusterServiceVersion"
	crdKind = "CustomResourceDefinition"
	// maxValues bounds what is decoded of one manifest, since a few bytes of JSON can stand for a large struct.
	maxValues = 150_000
)

// Read returns the profile of a bundle. Its manifests are JSON, the CSV first, and must not be changed afterwards.
func Read(manifests [][]byte, needs artifact.Needs) (*Profile, error) {
	if len(manifests) == 0 {
		return nil, errors.New("the bundle has no manifests")
	}
	p := &Profile{accounts: map[string]bool{}}
	var shipped shippedRBAC
	for i, data := range manifests {
		if err := p.readObject(data, &shipped); err != nil {
			return nil, redact.Error(fmt.Errorf("manifest %d of the bundle cannot be reviewed: %w", i+1, err))
		}
	}
	if p.objects[0].kind != csvKind {
		return nil, errors.New("the bundle's first manifest is not a ClusterServiceVersion")
	}
	var csv manifest.CSV
	if err := decodeBounded(manifests[0], &csv); err != nil {
		return nil, redact.Error(fmt.Errorf("the ClusterServiceVersion cannot be reviewed: %w", err))
	}

	spec := &csv.Spec.ClusterServiceVersionSpec
	p.Name = p.objects[0].name
	p.Version = csv.Spec.Version
	p.Maker = Maker{Provider: spec.Provider.Name, URL: spec.Provider.URL, Repository: csv.Metadata.Annotations["repository"], Maintainers: spec.Maintainers}
	p.readDeployments(spec)
	p.readImages(spec)
	p.readAPIs(spec)
	p.readWebhooks(spec)
	p.readNeeds(spec, needs)
	if err := p.readRights(spec, &shipped); err != nil {
		return nil, err
	}
	p.ServiceAccounts = slices.Sorted(maps.Keys(p.accounts))
	return p, nil
}

func (p *Profile) readObject(data []byte, shipped *shippedRBAC) error {
	kind, err := kindOf(data)
	if err != nil {
		return err
	}
	var name string
	switch kind {
	case crdKind:
		name, err = p.readCRD(data)
	case roleKind, clusterRoleKind, roleBindingKind, clusterRoleBindingKind:
		name, err = shipped.read(data)
	case "Secret":
		name, err = p.readSecret(data)
	default:
		var head header
		err = decode(data, &head)
		name = head.Metadata.Name
	}
	if kind == accountKind {
		p.accounts[name] = true
	}
	p.objects = append(p.objects, object{kind, name, data})
	return err
}

func (p *Profile) readSecret(data []byte) (name string, err error) {
	var secret struct {
		Kind     string
		Type     corev1.SecretType
		Metadata struct {
			Name        string
			Annotations map[string]string
		}
	}
	err = decode(data, &secret)
	if secret.Type == corev1.SecretTypeServiceAccountToken {
		p.tokens = append(p.tokens, secret.Metadata.Annotations[corev1.ServiceAccountNameKey])
	}
	return secret.Metadata.Name, err
}

type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
}

// kindOf stops at the kind, which saves a pass over the CRDs that make up most of a bundle.
func kindOf(data []byte) (string, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), asOLM)
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return "", errors.New("it is not a JSON object")
	}
	for decoder.PeekKind() == '"' {
		key, err := decoder.ReadToken()
		if err != nil {
			return "", err
		}
		if key.String() == "kind" {
			var kind string
			err := jsonv2.UnmarshalDecode(decoder, &kind)
			return kind, err
		}
		if err := decoder.SkipValue(); err != nil {
			return "", err
		}
	}
	return "", errors.New("it has no kind")
}

// asOLM matches keys in any case, as OLM does. It refuses a key that is given twice, where OLM might take the other value than we.
var asOLM = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.AllowDuplicateNames(false), jsonv1.ReportErrorsWithLegacySemantics(false))

func decode[T any](data []byte, into *T) error {
	return jsonv2.Unmarshal(data, into, asOLM)
}

func decodeBounded[T any](data []byte, into *T, options ...jsonv2.Options) error {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("null")) > maxValues {
		return fmt.Errorf("it holds more than %d objects", maxValues)
	}
	return jsonv2.Unmarshal(data, into, append(options, asOLM)...)
}
