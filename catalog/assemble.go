package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
)

// Part is an artifact with the place that it came from.
type Part struct {
	Repository string
	Release    string
	// MaxVersion leaves out the single bundles that come after it.
	MaxVersion string
	Artifact   *Artifact
	// Inference says what to do where the declared edges of single bundles leave a channel with several heads.
	Inference graph.Inference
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
	return new(Assembler).Assemble(source, parts)
}

// Assembler assembles one source again and again, and joins single bundles only for the packages whose parts have changed.
// The zero value is ready to use. Its calls must not overlap.
type Assembler struct {
	// previous has the last call's results, by package.
	previous map[string]joinResult
}

// Assemble gives the same result as the function of that name.
func (a *Assembler) Assemble(source string, parts []Part) ([]Member, []Finding) {
	members := make([]Member, 0, len(parts))
	var findings []Finding
	candidates := map[string][]candidate{}
	for _, part := range parts {
		for _, found := range slices.Concat(part.Artifact.findings, part.Artifact.graphFindings) {
			findings = append(findings, found.In(part.Repository, part.Release))
		}
		for _, pkg := range part.Artifact.packages {
			members = append(members, Member{pkg, source, part.Repository, part.Release})
		}
		for _, bundle := range part.Artifact.singles {
			name := bundle.placement.Package
			candidates[name] = append(candidates[name], candidate{bundle, part.Repository, part.Release, part.Inference, part.MaxVersion})
		}
	}
	results := make(map[string]joinResult, len(candidates))
	for _, name := range slices.Sorted(maps.Keys(candidates)) {
		result := a.previous[name]
		if !slices.Equal(result.candidates, candidates[name]) {
			result = join(name, candidates[name])
		}
		results[name], findings = result, append(findings, result.findings...)
		if result.member.Source = source; result.member.Package != nil {
			members = append(members, result.member)
		}
	}
	a.previous = results
	members, clashes := settleClashes(members)
	return members, append(findings, clashes...)
}

// settleClashes keeps one package of each name: that of the repository with this name, or else of the first in the alphabet.
func settleClashes(members []Member) (winners []Member, findings []Finding) {
	rank := func(m Member) string {
		if m.Repository == m.Name {
			return ""
		}
		return m.Repository
	}
	slices.SortFunc(members, func(a, b Member) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(rank(a), rank(b)), strings.Compare(a.digest, b.digest))
	})
	winners = make([]Member, 0, len(members))
	for _, member := range members {
		if len(winners) == 0 || winners[len(winners)-1].Name != member.Name {
			winners = append(winners, member)
			continue
		}
		findings = append(findings, Findingf(finding.PackageClash, "package %s is served from repository %s, which also holds it; remove or exclude one",
			member.Name, winners[len(winners)-1].Repository).In(member.Repository, member.Release))
	}
	return winners, findings
}
