package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
)

// This file has what is known of a cluster beyond its operators, and how far the lack of an object can be trusted.

const (
	upstreamCatalogs  = "olm"
	openShiftCatalogs = "openshift-marketplace"
)

// groupedByOLM are the namespaces that come with an OperatorGroup. Manifests may name one only to label it.
var groupedByOLM = []string{"operators", "olm", "openshift-operators", "openshift-monitoring", "openshift-operator-lifecycle-manager"}

type surroundings struct {
	// kubernetes is empty, and platform nil, if the version is not known. platform is the release of OpenShift.
	kubernetes string
	platform   *semver.Version
	// globals has the namespace of the global catalogs. It has none if that is not known, and two if it may be either.
	globals []string
	others  map[cluster.Identity]cluster.Object
	// crds has those that are in the cluster, by the kind that they define.
	crds map[metav1.GroupKind]cluster.Object
	// askedFor has the ServiceAccounts of which the API server has said whether they exist.
	askedFor map[cluster.Identity]bool
	// groupsAreDumped is set if the files have OperatorGroups from a cluster.
	groupsAreDumped bool
}

// readSurroundings asks an API server for what only some checks need. Those say so if it is lacking.
func (x *examination) readSurroundings(ctx context.Context) {
	if len(x.Subscriptions)+len(x.Extensions)+len(x.CSVs) == 0 {
		return
	}
	x.kubernetes = x.ReadPlatform(ctx)
	x.ReadMore(ctx, cluster.OperatorGroupKind, "")
	x.ReadMore(ctx, cluster.CatalogSourceKind, "")
	if len(x.Extensions) > 0 {
		x.ReadMore(ctx, cluster.ClusterCatalogKind, "")
		x.ReadCRDs(ctx)
	}
	x.askedFor = map[cluster.Identity]bool{}
	subscribed := lists.Set(x.Subscriptions, func(s *cluster.Subscription) string { return s.Namespace })
	for _, o := range x.OperatorGroups {
		if name := manifest.Field[string](o.Manifest, "spec", "serviceAccountName"); name != "" && subscribed[o.Namespace] {
			x.askedFor[serviceAccount(o.Namespace, name)] = x.ReadServiceAccount(ctx, o.Namespace, name)
		}
	}
}

func serviceAccount(namespace, name string) cluster.Identity {
	return cluster.Identity{Kind: cluster.ServiceAccountKind, Namespace: namespace, Name: name}
}

func (x *examination) indexSurroundings() {
	x.others = map[cluster.Identity]cluster.Object{}
	x.crds = map[metav1.GroupKind]cluster.Object{}
	for _, o := range x.Others {
		// A manifest of what the cluster has already adds nothing.
		if _, isKnown := x.others[o.Identity()]; !isKnown {
			x.others[o.Identity()] = o
		}
		if o.Kind == cluster.CRDKind && o.IsFromCluster() {
			group, kind := manifest.Field[string](o.Manifest, "spec", "group"), manifest.Field[string](o.Manifest, "spec", "names", "kind")
			x.crds[metav1.GroupKind{Group: group, Kind: kind}] = o
		}
		if o.Kind == cluster.ClusterVersionKind && strings.HasPrefix(o.APIVersion, "config.openshift.io/") {
			if release, err := ParseOpenShift(manifest.Field[string](o.Manifest, "status", "desired", "version")); err == nil {
				x.platform = release
			}
		}
	}
	x.groupsAreDumped = slices.ContainsFunc(x.OperatorGroups, cluster.Object.IsFromCluster)
	x.globals = x.findGlobals()
}

func (x *examination) namespace(name string) (o cluster.Object, found bool) {
	o, found = x.others[cluster.Identity{Kind: cluster.NamespaceKind, Name: name}]
	return o, found
}

// findGlobals takes the best evidence that there is. Only OLM's command line says it for certain.
func (x *examination) findGlobals() []string {
	if x.GlobalNamespace != "" {
		return []string{x.GlobalNamespace}
	}
	for _, s := range x.Subscriptions {
		// OLM lists here each catalog that the Subscription sees.
		for _, health := range manifest.Objects(s.Manifest, "status", "catalogHealth") {
			if namespace := manifest.Field[string](health, "catalogSourceRef", "namespace"); namespace != "" && namespace != s.Namespace {
				return []string{namespace}
			}
		}
	}
	if x.platform != nil {
		return []string{openShiftCatalogs}
	}
	return lists.Filter([]string{upstreamCatalogs, openShiftCatalogs}, func(name string) bool {
		if _, exists := x.namespace(name); exists || x.Listed(cluster.NamespaceKind, "") {
			return exists
		}
		isNamed := func(s *cluster.Subscription) bool { return s.Spec.SourceNamespace == name }
		return len(x.sourcesIn[name]) > 0 || slices.ContainsFunc(x.Subscriptions, isNamed)
	})
}

// isMadeByFiles reports whether the manifests create a namespace, so that it has only what they put into it.
func (x *examination) isMadeByFiles(name string) bool {
	o, found := x.namespace(name)
	return x.isAllThereIs && found && !o.IsFromCluster() && !slices.Contains(groupedByOLM, name)
}

func (x *examination) hasAllGroupsOf(namespace string) bool {
	isDumped := x.groupsAreDumped && slices.ContainsFunc(x.subscriptionsIn[namespace], func(s *cluster.Subscription) bool { return s.IsFromCluster() })
	return x.Listed(cluster.OperatorGroupKind, namespace) || isDumped || x.isMadeByFiles(namespace)
}

// lacksAccount returns false if it cannot tell.
func (x *examination) lacksAccount(namespace, name string) (lacks, isKnown bool) {
	_, exists := x.others[serviceAccount(namespace, name)]
	_, existsAnywhere := x.others[serviceAccount("", name)]
	if exists || existsAnywhere || name == "default" {
		return false, true
	}
	isKnown = x.askedFor[serviceAccount(namespace, name)] || x.isMadeByFiles(namespace)
	return isKnown, isKnown
}

// kindsNotInFiles returns what a dump of a cluster lacks. Manifests that were never applied are no dump.
func (x *examination) kindsNotInFiles() []string {
	if x.Client != nil || !slices.ContainsFunc(x.Subscriptions, (*cluster.Subscription).IsFromCluster) {
		return nil
	}
	return slices.DeleteFunc([]string{cluster.PlanKind, cluster.CSVKind, cluster.CatalogSourceKind, cluster.JobKind}, x.Has)
}

func describeNamespace(name string) string { return "Namespace " + cmp.Or(name, "(none)") }
