package cluster

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
)

// Install is one operator in a cluster, under either OLM. It shares no memory with the objects that it is made from.
type Install struct {
	Cluster string `json:"cluster"`
	// Namespace is where the operator runs.
	Namespace string `json:"namespace"`
	// Kind and Name are those of its Subscription or ClusterExtension, or of a CSV that has neither.
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Package string `json:"package"`
	// Bundle is the name of its CSV. It is empty while nothing is installed. Version is empty if the CSV was not read.
	Bundle  string `json:"bundle"`
	Version string `json:"version"`
	Release string `json:"release,omitempty"`
	// Channels are those that it follows. There are none if it takes any.
	Channels []string `json:"channels,omitempty"`

	// Source and SourceNamespace name a Subscription's CatalogSource. SourceImage is that one's image, if it has one and was read.
	Source, SourceNamespace, SourceImage string `json:"-"`
	// SourceIsMissing is set if the cluster's CatalogSources were read, and that one is not among them.
	SourceIsMissing bool `json:"-"`
	// Planned is the CSV that a Subscription's InstallPlan is about to install. OLM does not revise a plan when the catalog changes.
	Planned string `json:"-"`
	// Manual is set if a Subscription's upgrades wait for approval.
	Manual bool `json:"-"`
	// Leaving is the CSV that still runs while an upgrade from it is unfinished. A Subscription names the new one as soon as that exists.
	Leaving graph.Node `json:"-"`

	// Range has the versions that an extension allows. SelfCertified is set if it needs no upgrade edge to get to one.
	Range         string `json:"-"`
	SelfCertified bool   `json:"-"`
	// Resolves is set if OLM has looked for the extension's package in the cluster's catalogs, and has not said that it found nothing.
	Resolves bool `json:"-"`
	// Selection has the ClusterCatalogs that an extension may use.
	Selection Selection `json:"-"`
}

// OLM returns the generation whose rules it upgrades by.
func (i Install) OLM() graph.OLM {
	if i.Kind == ExtensionKind {
		return graph.V1
	}
	return graph.V0
}

// The strings of a parsed file are parts of its text, and one that is kept would keep all of that.
var own = strings.Clone

// Install returns what the Subscription has installed. csv is the one that Status.InstalledCSV names, or nil.
func (s *Subscription) Install(csv *CSV) Install {
	install := Install{
		Namespace: own(s.Namespace), Kind: SubscriptionKind, Name: own(s.Name), Package: own(s.Spec.Package), Bundle: own(s.Status.InstalledCSV),
		Source: own(s.Spec.Source), SourceNamespace: own(s.Spec.SourceNamespace), Manual: s.Spec.Approval == v1alpha1.ApprovalManual,
	}
	if s.Spec.Channel != "" {
		install.Channels = []string{own(s.Spec.Channel)}
	}
	if s.Status.CurrentCSV != s.Status.InstalledCSV {
		install.Planned = own(s.Status.CurrentCSV)
	}
	if csv != nil {
		install.Version, install.Release = own(csv.Spec.Version), own(csv.Spec.Release)
	}
	return install
}

// Leaving returns what Install.Leaving is for a CSV that replaces another, which may be nil.
func (c *CSV) Leaving(replaced *CSV) graph.Node {
	if replaced == nil || c.Status.Phase == v1alpha1.CSVPhaseSucceeded {
		return graph.Node{}
	}
	return graph.Node{Name: own(replaced.Name), Version: own(replaced.Spec.Version), Release: own(replaced.Spec.Release)}
}

// Install returns what the extension has installed. catalogs are all that its cluster has, or none if they are not known.
func (e *Extension) Install(catalogs []*ClusterCatalog) Install {
	wanted, bundle := e.Spec.Source.Catalog, e.Status.Install.Bundle
	return Install{
		Namespace: own(e.Spec.Namespace), Kind: ExtensionKind, Name: own(e.Name), Package: own(wanted.Package),
		Bundle: own(bundle.Name), Version: own(bundle.Version), Release: own(bundle.Release), Channels: lists.Map(wanted.Channels, own),
		Range: own(wanted.Version), SelfCertified: wanted.Policy == "SelfCertified", Selection: selectionOf(wanted.Selector, catalogs),
		Resolves: e.resolves(),
	}
}

// resolves goes by the message, since OLM v1 gives every failure the same reason.
func (e *Extension) resolves() bool {
	return slices.ContainsFunc(e.Status.Conditions, func(c Condition) bool {
		return c.Type == "Progressing" && !strings.Contains(c.Message, "no bundles found for package")
	})
}

// Install is for a CSV that no Subscription names.
func (c *CSV) Install() Install {
	return Install{
		Namespace: own(c.Namespace), Kind: CSVKind, Name: own(c.Name), Package: own(c.Package()),
		Bundle: own(c.Name), Version: own(c.Spec.Version), Release: own(c.Spec.Release),
	}
}

// Package goes by what OLM notes on a CSV that it installs, or else by the custom of naming a CSV after its package.
func (c *CSV) Package() string {
	var noted struct {
		Properties []struct {
			Type  string
			Value struct{ PackageName string }
		}
	}
	_ = json.Unmarshal([]byte(c.Metadata.Annotations["operatorframework.io/properties"]), &noted) // Other types of property have other values.
	for _, property := range noted.Properties {
		if property.Type == "olm.package" && property.Value.PackageName != "" {
			return property.Value.PackageName
		}
	}
	name, _, _ := strings.Cut(c.Name, ".")
	return name
}

// Installs returns each operator once, sorted by namespace and package. See Incomplete for whether there may be more.
func (c *Cluster) Installs() []Install {
	installs := make([]Install, 0, len(c.Subscriptions)+len(c.Extensions))
	isNamed, images := map[place]bool{}, map[place]string{}
	for _, source := range c.CatalogSources {
		images[place{source.Namespace, source.Name}] = own(source.Spec.Image)
	}
	for _, s := range c.Subscriptions {
		isNamed[place{s.Namespace, s.Status.InstalledCSV}], isNamed[place{s.Namespace, s.Status.CurrentCSV}] = true, true
		if s.Malformed == nil {
			csv := c.CSV(s.Namespace, s.Status.InstalledCSV)
			install := s.Install(csv)
			if csv != nil {
				install.Leaving = csv.Leaving(c.CSV(s.Namespace, csv.Spec.Replaces))
			}
			image, exists := images[place{install.SourceNamespace, install.Source}]
			install.SourceImage = image
			install.SourceIsMissing = !exists && (c.Has(CatalogSourceKind) || c.Listed(CatalogSourceKind, install.SourceNamespace))
			installs = append(installs, install)
		}
	}
	for _, e := range c.Extensions {
		if e.Malformed == nil {
			installs = append(installs, e.Install(c.ClusterCatalogs))
		}
	}
	for _, csv := range c.CSVs {
		if !isNamed[place{csv.Namespace, csv.Name}] && csv.HasStatus() && !csv.IsLeaving() && csv.Name != OLMsOwnCSV {
			installs = append(installs, csv.Install())
		}
	}
	for i := range installs {
		installs[i].Cluster = c.Name
	}
	order := func(a, b Install) int {
		return slices.Compare([]string{a.Namespace, a.Package, a.Kind, a.Name, a.Bundle}, []string{b.Namespace, b.Package, b.Kind, b.Name, b.Bundle})
	}
	slices.SortFunc(installs, order)
	// A must-gather has some objects twice.
	return slices.CompactFunc(installs, func(a, b Install) bool { return order(a, b) == 0 })
}

// NameLabel is the label in which OLM v1 repeats a ClusterCatalog's name.
const NameLabel = groupOfV1 + "/metadata.name"

// Selection is what an extension's selector chooses.
type Selection struct {
	// Known is set if the cluster's ClusterCatalogs were read. Catalogs then has those that are chosen, the highest priority first.
	Known    bool
	Catalogs []Selected
	// Otherwise only the selector's terms on NameLabel can be judged. Names has the names that they allow, if they give a list, and Not those that they forbid.
	Names, Not []string
}

// Selected is a ClusterCatalog that an extension may use.
type Selected struct{ Name, Image string }

func selectionOf(written *metav1.LabelSelector, catalogs []*ClusterCatalog) Selection {
	// OLM v1 takes no selector for one that chooses all, and one that is malformed chooses nothing.
	written = cmp.Or(written, &metav1.LabelSelector{})
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return Selection{Known: true}
	}
	if len(catalogs) == 0 {
		return selectionByName(written)
	}
	chosen := lists.Filter(catalogs, func(c *ClusterCatalog) bool {
		set := labels.Set{NameLabel: c.Name}
		maps.Copy(set, c.Metadata.Labels)
		return c.Spec.Availability != "Unavailable" && selector.Matches(set)
	})
	slices.SortStableFunc(chosen, func(a, b *ClusterCatalog) int { return cmp.Compare(b.Spec.Priority, a.Spec.Priority) })
	return Selection{Known: true, Catalogs: lists.Map(chosen, func(c *ClusterCatalog) Selected { return Selected{own(c.Name), own(c.Spec.Source.Image.Ref)} })}
}

func selectionByName(selector *metav1.LabelSelector) (selection Selection) {
	for _, term := range selector.MatchExpressions {
		if term.Key == NameLabel && term.Operator == metav1.LabelSelectorOpIn {
			selection.Names = lists.Map(term.Values, own)
		} else if term.Key == NameLabel && term.Operator == metav1.LabelSelectorOpNotIn {
			selection.Not = append(selection.Not, lists.Map(term.Values, own)...)
		}
	}
	if name := selector.MatchLabels[NameLabel]; name != "" {
		selection.Names = []string{own(name)}
	}
	return selection
}
