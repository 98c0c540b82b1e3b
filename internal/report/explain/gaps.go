package explain

import (
	"cmp"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/finding"
	"catalogsync/internal/status"
)

// Gap is what stands between one package of a catalog and what its authors have pushed.
type Gap struct {
	// Package is the repository's name if nothing of it has ever been read, and is empty for a whole source or catalog.
	Catalog, Package string
	// Served has no package if nothing of it is served.
	Served   catalog.Member
	Findings []catalog.Finding
	KeptOut  catalog.Tally
}

// Gaps returns one for each package that has a finding, or of which a bundle is kept out. The gravest come first.
// With inherit, a derived catalog has its sources' findings too, for the packages that it chooses.
func Gaps(b *build.Build, c *build.Catalog, statuses []status.Source, inherit bool) []Gap {
	byPackage := map[string]*Gap{}
	gapOf := func(pkg string) *Gap {
		if byPackage[pkg] == nil {
			member, _ := c.Curation.Snapshot.Package(pkg)
			byPackage[pkg] = &Gap{Catalog: c.Name, Package: pkg, Served: member}
		}
		return byPackage[pkg]
	}
	for _, tally := range c.Curation.Absences.Tallies() {
		gapOf(tally.Package).KeptOut = tally
	}
	var ofAllSources []map[string][]string
	for _, state := range b.RootsOf(c) {
		packages := state.PackagesByRepository()
		ofAllSources = append(ofAllSources, packages)
		if c.Derived && !inherit {
			continue
		}
		for _, found := range statusOf(state, statuses).Findings {
			for _, pkg := range packagesIn(found.Repository, packages) {
				_, served := c.Curation.Snapshot.Package(pkg)
				chosen := pkg == "" || served || RefusedBy(b.Catalog, c, state.Config.Name, pkg, found.Repository) == nil
				if chosen && holdsIn(c, state.Config.Name, pkg, found) {
					gapOf(pkg).Findings = append(gapOf(pkg).Findings, found)
				}
			}
		}
	}
	for _, found := range c.Findings {
		for _, pkg := range packagesIn(found.Repository, ofAllSources...) {
			gapOf(pkg).Findings = append(gapOf(pkg).Findings, found)
		}
	}
	var gaps []Gap
	for _, gap := range byPackage {
		gaps = append(gaps, *gap)
	}
	SortGaps(gaps)
	return gaps
}

// holdsIn reports whether a source's finding is true of a catalog. In a derived one, it is not
// if the package is taken from another source, or if the finding is about a graph that rules have changed.
func holdsIn(c *build.Catalog, source, pkg string, found catalog.Finding) bool {
	if !c.Derived {
		return true
	}
	if chosen := c.Curation.SourceOf(pkg); chosen != "" && chosen != source {
		return false
	}
	isAboutGraph := found.Code == finding.StuckVersion || found.Code == finding.DeadEndChannel || found.Code == finding.Downgrade
	return !isAboutGraph || len(c.Curation.Absences.Of(pkg)) == 0
}

// packagesIn returns what the first source that serves from a repository has there. If none does, the repository's name stands in.
func packagesIn(repository string, sources ...map[string][]string) []string {
	for _, packages := range sources {
		if names := packages[repository]; len(names) > 0 {
			return names
		}
	}
	return []string{repository}
}

// gravity ranks a gap by how much of the package is missing. The gravest is 0.
func (g Gap) gravity() int {
	switch hasError := catalog.HasError(g.Findings); {
	case hasError && g.Served.Package == nil:
		return 0
	case hasError:
		return 1
	case g.Served.Package == nil, len(g.KeptOut.Bundles) > 0, slices.ContainsFunc(g.Findings, catalog.Finding.LeavesOut):
		return 2
	}
	return 3 // All of it is served.
}

// SortGaps puts the gravest first, and the rest by name.
func SortGaps(gaps []Gap) {
	slices.SortFunc(gaps, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.gravity(), b.gravity()), strings.Compare(a.Package, b.Package), strings.Compare(a.Catalog, b.Catalog))
	})
}
