package compile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-registry/alpha/property"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/bundleformat"
	"catalogsync/internal/graph"
	"catalogsync/internal/manifest"
)

const propertiesAnnotation = "olm.properties"

// csv is what the catalog needs to know of a ClusterServiceVersion.
type csv struct {
	version, release     string
	edges                bundleformat.Edges
	skipRange            string
	minKubeVersion       string
	displayName, summary string
	annotations          map[string]string
	ownedCRDs            []v1alpha1.CRDDescription
	ownedServices        []v1alpha1.APIServiceDescription
	requires             []property.GVK
	nativeAPIs           []metav1.GroupVersionKind
	serviceAccounts      []string
	installModes         []v1alpha1.InstallMode
	flaws                csvFlaws
	invalidImages        []manifest.Image
	// permissionsSize is what the objects that OLM makes from the permissions add to an InstallPlan.
	permissionsSize int
}

// readCSV decodes as OLM will, so that what OLM could not install is reported here, with its file.
func readCSV(name string, data []byte) (*csv, error) {
	var decoded manifest.CSV
	if err := manifest.Decode(data, &decoded); err != nil {
		return nil, err
	}
	spec, annotations := decoded.Spec, decoded.Metadata.Annotations
	found := &csv{
		version:        spec.Version,
		minKubeVersion: spec.MinKubeVersion,
		installModes:   spec.InstallModes,
		release:        spec.Release.String(),
		edges:          bundleformat.Edges{Replaces: spec.Replaces, Skips: slices.DeleteFunc(spec.Skips, func(name string) bool { return name == "" })},
		skipRange:      annotations["olm.skipRange"],
		annotations:    annotations,
		displayName:    spec.DisplayName,
		summary:        annotations["description"],
		ownedCRDs:      spec.CustomResourceDefinitions.Owned,
		ownedServices:  spec.APIServiceDefinitions.Owned,
		nativeAPIs:     spec.NativeAPIs,
		flaws:          findFlaws(name, &spec.ClusterServiceVersionSpec),
	}
	images := manifest.Images(&spec.ClusterServiceVersionSpec)
	found.invalidImages = slices.DeleteFunc(images, func(each manifest.Image) bool { return manifest.IsImage(each.Image) })
	for _, required := range spec.CustomResourceDefinitions.Required {
		_, group, _ := strings.Cut(required.Name, ".")
		found.requires = append(found.requires, property.GVK{Group: group, Kind: required.Kind, Version: required.Version})
	}
	for _, required := range spec.APIServiceDefinitions.Required {
		found.requires = append(found.requires, property.GVK{Group: required.Group, Kind: required.Kind, Version: required.Version})
	}
	strategy := spec.InstallStrategy.StrategySpec
	for _, permission := range slices.Concat(strategy.Permissions, strategy.ClusterPermissions) {
		found.serviceAccounts = append(found.serviceAccounts, permission.ServiceAccountName)
		rules, err := manifest.Encode(permission.Rules)
		if err != nil {
			return nil, err
		}
		found.permissionsSize += permissionOverhead + escapedSize(rules)
	}
	return found, nil
}

func sortedAPIs(apis []property.GVK) []property.GVK {
	return slices.Compact(slices.SortedFunc(slices.Values(apis), func(a, b property.GVK) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Version, b.Version))
	}))
}

// entry returns the CSV with the edges that it has in some channel.
func (f *csv) entry(edges bundleformat.Edges) graph.Entry {
	return graph.Entry{Node: graph.Node{Version: f.version}, Replaces: edges.Replaces, Skips: edges.Skips, SkipRange: f.skipRange}
}
