package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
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

// Assembly is what the parts of a source make up.
type Assembly struct {
	// Members are sorted by name.
	Members  []Member
	Findings []Finding
	// Absences say why, for each bundle that the parts hold and the members lack.
	Absences Absences
}

// Assemble returns the packages that a source's parts make up, for a caller that assembles them only once.
func Assemble(source string, parts []Part) ([]Member, []Finding) {
	assembly := new(Assembler).Assemble(source, parts)
	return assembly.Members, assembly.Findings
}

// Assembler assembles one source again and again, and joins single bundles only for the packages whose parts have changed.
// The zero value is ready to use. Its calls must not overlap.
type Assembler struct {
	// previous has the last call's results, by package.
	previous map[string]joinResult
}

// Assemble gives the same packages whatever the order of the parts, so replicas agree.
func (a *Assembler) Assemble(source string, parts []Part) Assembly {
	all := Assembly{Members: make([]Member, 0, len(parts))}
	candidates := map[string][]candidate{}
	for _, part := range parts {
		for _, found := range slices.Concat(part.Artifact.findings, part.Artifact.graphFindings) {
			all.Findings = append(all.Findings, found.In(part.Repository, part.Release))
		}
		for _, pkg := range part.Artifact.packages {
			all.Members = append(all.Members, Member{pkg, source, part.Repository, part.Release})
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
			result = join(source, name, candidates[name])
		}
		results[name] = result
		all.Findings = append(all.Findings, result.findings...)
		all.Absences = append(all.Absences, result.absences...)
		if result.member.Package != nil {
			all.Members = append(all.Members, result.member)
		}
	}
	a.previous = results
	all.settleClashes()
	all.Absences.Sort()
	return all
}

// settleClashes keeps one package of each name: that of the repository with this name, or else of the first in the alphabet.
func (a *Assembly) settleClashes() {
	slices.SortFunc(a.Members, func(a, b Member) int {
		if a.Name != b.Name {
			return strings.Compare(a.Name, b.Name)
		}
		return cmp.Or(lists.TrueFirst(a.Repository == a.Name, b.Repository == b.Name),
			strings.Compare(a.Repository, b.Repository), strings.Compare(a.digest, b.digest))
	})
	winners := a.Members[:0]
	for _, member := range a.Members {
		if len(winners) == 0 || winners[len(winners)-1].Name != member.Name {
			winners = append(winners, member)
			continue
		}
		winner := winners[len(winners)-1]
		clash := Findingf(finding.PackageClash, "package %s is served from repository %s, which also holds it; remove or exclude one",
			member.Name, winner.Repository)
		clash = clash.About(finding.Subject{Package: member.Name}).In(member.Repository, member.Release)
		a.Findings = append(a.Findings, clash)
		for _, bundle := range member.Bundles {
			if winner.Bundle(bundle.Name) == nil {
				a.Absences = append(a.Absences, clash.Absence(member.Source).Of(member.Name, bundle))
			}
		}
	}
	a.Members = winners
}
