package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
)

// Part is an artifact with the place that it came from.
type Part struct {
	Repository string
	Release    string
	// MaxVersion leaves out bundle-format versions above it.
	MaxVersion string
	Artifact   *Artifact
}

// Member is a package with the place that it came from.
type Member struct {
	*Package
	Source     string
	Repository string
	Release    string
}

// Assemble returns the packages that a source's parts make up, sorted by name.
// The result does not depend on the order of the parts, so replicas agree.
func Assemble(source string, parts []Part) ([]Member, []Finding) {
	members := make([]Member, 0, len(parts))
	var findings []Finding
	loose := map[string][]candidate{}
	for _, part := range parts {
		for _, finding := range part.Artifact.findings {
			findings = append(findings, finding.In(part.Repository, part.Release))
		}
		for _, pkg := range part.Artifact.packages {
			members = append(members, Member{pkg, source, part.Repository, part.Release})
		}
		for _, bundle := range part.Artifact.loose {
			ceiling, unpinned := semver.ParseTolerant(part.MaxVersion)
			version, _ := semver.ParseTolerant(bundle.Version) // Compile refuses one that does not parse.
			if unpinned != nil || version.LTE(ceiling) {
				loose[bundle.Package] = append(loose[bundle.Package], candidate{bundle, version, part.Repository, part.Release})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(loose)) {
		member, found := joinBundles(name, loose[name])
		findings = append(findings, found...)
		if member.Source = source; member.Package != nil {
			members = append(members, member)
		}
	}

	// Of two claims to a name, the repository of that name wins, and then the first in the alphabet.
	rank := func(m Member) string {
		if m.Repository == m.Name {
			return ""
		}
		return m.Repository
	}
	slices.SortFunc(members, func(a, b Member) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(rank(a), rank(b)), strings.Compare(a.digest, b.digest))
	})
	winners := make([]Member, 0, len(members))
	for _, member := range members {
		if len(winners) == 0 || winners[len(winners)-1].Name != member.Name {
			winners = append(winners, member)
			continue
		}
		findings = append(findings, NewFinding(Warning, "package-clash", "package %s is served from repository %s, which also holds it; remove or exclude one",
			member.Name, winners[len(winners)-1].Repository).In(member.Repository, member.Release))
	}
	return winners, findings
}
