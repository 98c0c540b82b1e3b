package review

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/artifact"
)

// Dependency is something that must be there before OLM installs the bundle.
type Dependency struct {
	// Kind is package, API, label or constraint.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Versions is the range of a package.
	Versions string `json:"versions,omitempty"`
}

func (d Dependency) String() string {
	if d.Versions == "" {
		return d.Kind + " " + d.Name
	}
	return d.Kind + " " + d.Name + " " + d.Versions
}

// ClusterVersions are the clusters that a bundle says it supports.
type ClusterVersions struct {
	MinKubernetes string `json:"minKubernetes,omitempty"`
	MaxOpenShift  string `json:"maxOpenShift,omitempty"`
	OpenShift     string `json:"openshift,omitempty"`
}

func (p *Profile) readNeeds(spec *csvSpec, needs artifact.Needs) {
	p.Clusters = ClusterVersions{cmp.Or(needs.MinKubeVersion, spec.MinKubeVersion), needs.MaxOpenShiftVersion, needs.OpenShiftVersions}
	for _, mode := range spec.InstallModes {
		if mode.Supported {
			p.InstallModes = append(p.InstallModes, string(mode.Type))
		}
	}
	p.InstallModes = sorted(p.InstallModes)

	for _, requirement := range needs.Requirements {
		p.Dependencies = append(p.Dependencies, dependencyOf(requirement))
	}
	for _, crd := range spec.CustomResourceDefinitions.Required {
		p.Dependencies = append(p.Dependencies, apiDependency(groupOf(crd.Name), crd.Version, crd.Kind))
	}
	for _, api := range spec.APIServiceDefinitions.Required {
		p.Dependencies = append(p.Dependencies, apiDependency(api.Group, api.Version, api.Kind))
	}
	for _, api := range spec.NativeAPIs {
		if strings.Contains(api.Group, ".") && !slices.Contains(builtInGroups, api.Group) {
			p.Dependencies = append(p.Dependencies, apiDependency(api.Group, api.Version, api.Kind))
		}
	}
	slices.SortFunc(p.Dependencies, func(a, b Dependency) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Versions, b.Versions))
	})
	p.Dependencies = slices.Compact(p.Dependencies)
}

// builtInGroups are on every cluster, as are the groups with no dot. Other groups under k8s.io come from CRDs.
var builtInGroups = []string{
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "authentication.k8s.io", "authorization.k8s.io",
	"certificates.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io", "networking.k8s.io", "node.k8s.io",
	"rbac.authorization.k8s.io", "scheduling.k8s.io", "storage.k8s.io",
}

func apiDependency(group, version, kind string) Dependency {
	return Dependency{Kind: "API", Name: fmt.Sprintf("%s (%s/%s)", kind, cmp.Or(group, "core"), version)}
}

// dependencyOf keeps what it cannot read as a constraint, so that any change to it is seen.
func dependencyOf(requirement property.Property) Dependency {
	var value struct{ Group, Version, Kind, PackageName, VersionRange, Label string }
	if json.Unmarshal(requirement.Value, &value) == nil {
		switch requirement.Type {
		case property.TypeGVKRequired:
			return apiDependency(value.Group, value.Version, value.Kind)
		case property.TypePackageRequired:
			return Dependency{Kind: "package", Name: value.PackageName, Versions: value.VersionRange}
		case "olm.label.required":
			return Dependency{Kind: "label", Name: value.Label}
		}
	}
	text := requirement.Value
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) == nil {
		delete(fields, "failureMessage")
		text = canonical(fields)
	}
	return Dependency{Kind: "constraint", Name: string(text)}
}

func (c *comparison) compareInstallModes() {
	c.risk(InstallModeRemoved, false, "An operator that was installed in one of these modes fails on upgrade", without(c.from.InstallModes, c.to.InstallModes))
}

func (c *comparison) compareDependencies() {
	ranges := map[string]string{}
	for _, dependency := range c.from.Dependencies {
		if dependency.Versions != "" {
			ranges[dependency.Name] = clip(dependency.Versions)
		}
	}
	var added []string
	for _, dependency := range without(c.to.Dependencies, c.from.Dependencies) {
		before, wasNeeded := ranges[dependency.Name]
		switch {
		case !wasNeeded:
			added = append(added, dependency.String())
		case !includes(clip(dependency.Versions), before):
			added = append(added, fmt.Sprintf("%s, where %s was enough", dependency, before))
		}
	}
	c.risk(NewDependency, false, c.wording("Needs what the earlier version did not", "Needs"), added)
}

var versionInRange = regexp.MustCompile(`\d+(\.(\d+|x)){1,2}(-[0-9A-Za-z.-]+)?`)

// includes reports whether a range has every version of another. Ranges can differ only at and around the versions that they name.
func includes(wide, narrow string) bool {
	inWide, wideErr := semver.ParseRange(wide)
	inNarrow, narrowErr := semver.ParseRange(narrow)
	if wideErr != nil || narrowErr != nil {
		return false
	}
	probes := []semver.Version{{}}
	for _, text := range versionInRange.FindAllString(wide+" "+narrow, -1) {
		v, err := semver.ParseTolerant(wildcardPart.ReplaceAllString(text, ".0"))
		if err != nil {
			return false
		}
		release := semver.Version{Major: v.Major, Minor: v.Minor, Patch: v.Patch}
		nextPatch := semver.Version{Major: v.Major, Minor: v.Minor, Patch: v.Patch + 1}
		probes = append(probes, v, release, nextPatch, semver.Version{Major: v.Major, Minor: v.Minor + 1}, semver.Version{Major: v.Major + 1})
	}
	return !slices.ContainsFunc(probes, func(v semver.Version) bool { return inNarrow(v) && !inWide(v) })
}

var wildcardPart = regexp.MustCompile(`\.x\b`)

func (c *comparison) compareClusterVersions() {
	var changes []string
	note := func(what, before, after string) {
		if before != after {
			changes = append(changes, what+" "+cmp.Or(after, "not set")+c.wording(" (was "+cmp.Or(before, "not set")+")", ""))
		}
	}
	note("oldest Kubernetes", c.from.Clusters.MinKubernetes, c.to.Clusters.MinKubernetes)
	note("newest OpenShift", c.from.Clusters.MaxOpenShift, c.to.Clusters.MaxOpenShift)
	note("OpenShift versions", c.from.Clusters.OpenShift, c.to.Clusters.OpenShift)
	c.change(TopicClusterVersions, "Supported clusters", changes)
}
