package kube

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/config"
)

// Marketplace's labels. An owner's are a prefix with -name and -namespace.
const (
	operatorSourceOwner = "opsrc-owner"
	configOwner         = "csc-owner"
	datastoreLabel      = "opsrc-datastore"
)

var legacyKinds = []kind{operatorSourceKind, catalogSourceConfigKind}

// Legacy is the last good spec of each OperatorSource and CatalogSourceConfig, the oldest first.
// The daemon stores it as JSON, to serve them after a restart with no API server.
type Legacy []legacyObject

type legacyObject struct {
	Kind    string            `json:"kind"`
	Name    string            `json:"name"`
	UID     types.UID         `json:"uid"`
	Created int64             `json:"created"`
	Labels  map[string]string `json:"labels,omitempty"`
	// One of these is set.
	Source *operatorSourceSpec      `json:"source,omitempty"`
	Subset *catalogSourceConfigSpec `json:"subset,omitempty"`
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

// parseLegacy says what is wrong with an object that older, looser CRDs may have let in.
func parseLegacy(k kind, o *object) (legacyObject, error) {
	parsed := legacyObject{Kind: k.name, Name: o.GetName(), UID: o.GetUID(), Created: o.GetCreationTimestamp().Unix(), Labels: o.GetLabels()}
	if len(parsed.Name) > validation.LabelValueMaxLength {
		return parsed, errors.New("metadata.name: must have at most 63 characters, since it goes into labels")
	}
	if k == operatorSourceKind {
		spec, err := decode[operatorSourceSpec](o, "spec")
		if parsed.Source = &spec; err != nil {
			return parsed, wrongType(err)
		}
		if name := spec.AuthorizationToken.SecretName; name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
			return parsed, errors.New("authorizationToken.secretName: must be the name of a Secret")
		}
		return parsed, parsed.source(0).Check()
	}
	spec, err := decode[catalogSourceConfigSpec](o, "spec")
	if parsed.Subset = &spec; err != nil {
		return parsed, wrongType(err)
	}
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

// source ignores spec.type, as marketplace did.
func (o legacyObject) source(interval time.Duration) config.Source {
	s := config.DefaultSource()
	s.Name, s.Endpoint, s.RegistryNamespace = o.Name, o.Source.Endpoint, o.Source.RegistryNamespace
	s.DisplayName, s.Publisher, s.AuthorizationToken.SecretName = o.Source.DisplayName, o.Source.Publisher, o.Source.AuthorizationToken.SecretName
	if interval != 0 {
		s.RegistryPoll.Interval = &interval
	}
	return s
}

func (o legacyObject) catalog(sources config.Names) config.Catalog {
	spec := o.Subset
	c := config.Catalog{
		Name: o.Name, Packages: config.ParseNames(spec.Packages), TargetNamespace: spec.TargetNamespace,
		DisplayName: cmp.Or(spec.DisplayName, "Custom"), Publisher: cmp.Or(spec.Publisher, "Custom"),
	}
	switch {
	case len(c.Packages) == 0: // In the config that means all, and here none.
	case spec.Source != "":
		c.Sources = config.Names{spec.Source}
	default:
		c.Sources = sources
	}
	return c
}

// parent returns the OperatorSource for which marketplace 4.0 or 4.1 made this CatalogSourceConfig, or "".
func (l Legacy) parent(o legacyObject) string {
	if o.Subset == nil {
		return ""
	}
	sibling := slices.ContainsFunc(l, func(other legacyObject) bool { return other.Source != nil && other.Name == o.Name })
	if o.Labels[operatorSourceOwner+"-name"] == o.Name || (sibling && o.isDatastore()) {
		return o.Name
	}
	return ""
}

func (o legacyObject) isDatastore() bool { return strings.EqualFold(o.Labels[datastoreLabel], "true") }

// served returns the objects that get a catalog. A name goes to the config file, and else to the oldest object.
func (l Legacy) served(cfg *config.Config) Legacy {
	taken := map[string]bool{}
	for _, s := range cfg.Sources {
		taken[s.Name] = true
	}
	for _, c := range cfg.Catalogs {
		taken[c.Name] = true
	}
	var served Legacy
	for _, o := range l {
		if !taken[o.Name] && l.parent(o) == "" {
			taken[o.Name], served = true, append(served, o)
		}
	}
	return served
}

// Extend returns a copy of the config with the objects as further sources and catalogs.
func (l Legacy) Extend(cfg *config.Config) *config.Config {
	extended, served := *cfg, l.served(cfg)
	extended.Sources, extended.Catalogs = slices.Clone(cfg.Sources), slices.Clone(cfg.Catalogs)
	for _, o := range served {
		if o.Source != nil {
			extended.Sources = append(extended.Sources, o.source(cfg.Kubernetes.LegacyPollInterval))
		}
	}
	var sources config.Names
	for _, s := range extended.Sources {
		sources = append(sources, s.Name)
	}
	for _, o := range served {
		if o.Subset != nil {
			extended.Catalogs = append(extended.Catalogs, o.catalog(sources))
		}
	}
	return &extended
}

func (l Legacy) find(uid types.UID) (legacyObject, bool) {
	if i := slices.IndexFunc(l, func(o legacyObject) bool { return o.UID == uid }); i >= 0 {
		return l[i], true
	}
	return legacyObject{}, false
}

func (l Legacy) has(o legacyObject) bool { return slices.ContainsFunc(l, o.equal) }

func (o legacyObject) equal(other legacyObject) bool {
	return o.UID == other.UID && slices.Equal(encode(o), encode(other))
}

// update returns the specs after a look at the cluster. A kind that was never listed keeps
// what it had, and so does an object that an edit has broken: neither is a removal.
func (l Legacy) update(views []*view) Legacy {
	var next Legacy
	for _, v := range views {
		if !v.listed() {
			next = append(next, slices.DeleteFunc(slices.Clone(l), func(o legacyObject) bool { return o.Kind != v.of.kind.name })...)
			continue
		}
		for _, o := range v.all() {
			parsed, err := parseLegacy(v.of.kind, o)
			good := err == nil
			if !good {
				parsed, good = l.find(o.GetUID())
			}
			if good && o.GetDeletionTimestamp() == nil {
				next = append(next, parsed)
			}
		}
	}
	slices.SortStableFunc(next, func(a, b legacyObject) int { return cmp.Compare(a.Created, b.Created) })
	return next
}

// catalogSourceLabels returns the labels that marketplace gave the object's CatalogSource.
func (o legacyObject) catalogSourceLabels(namespace string) map[string]string {
	labels, owner := map[string]string{}, configOwner
	if o.Source != nil || o.isDatastore() {
		maps.Copy(labels, o.Labels)
		labels["olm-visibility"], labels["openshift-marketplace"] = "hidden", "true"
	}
	if o.Source != nil {
		labels[datastoreLabel], owner = "true", operatorSourceOwner
	}
	labels[owner+"-name"], labels[owner+"-namespace"] = o.Name, namespace
	return labels
}

// marketplaceMade reports whether marketplace made a Service or CatalogSource for the object of that name.
// Either owner will do, since 4.0 and 4.1 served an OperatorSource through a CatalogSourceConfig.
func marketplaceMade(o *object, namespace, name string) bool {
	labels := o.GetLabels()
	return slices.ContainsFunc([]string{operatorSourceOwner, configOwner}, func(owner string) bool {
		return labels[owner+"-name"] == name && labels[owner+"-namespace"] == namespace
	})
}
