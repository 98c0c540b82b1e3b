package explain

import (
	"cmp"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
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
	KeptOut  Tally
}

// sourceFindings are a source's findings, with what is needed to tell which package each is about.
type sourceFindings struct {
	Name     string
	Findings []catalog.Finding
	// Packages has those that are served from each repository.
	Packages map[string][]string
}

// Gaps returns one for each package that has a finding, or of which a bundle is kept out. The gravest come first.
// With inherit, a derived catalog has its sources' findings too, for the packages that it chooses.
func Gaps(b *build.Build, c *build.Catalog, statuses []status.Source, inherit bool) []Gap {
	var sources []sourceFindings
	for _, state := range b.SourcesOf(c) {
		source := sourceFindings{Name: state.Config.Name, Packages: state.PackagesByRepository()}
		if inherit || !c.Derived {
			source.Findings = statusOf(state, statuses).Findings
		}
		sources = append(sources, source)
	}
	return gapsOf(c.Config, c.Curation, c.Findings, sources)
}

func gapsOf(cfg config.Catalog, curation *curate.Result, own []catalog.Finding, inherited []sourceFindings) []Gap {
	byPackage := map[string]*Gap{}
	gapOf := func(pkg string) *Gap {
		if byPackage[pkg] == nil {
			member, _ := curation.Snapshot.Package(pkg)
			byPackage[pkg] = &Gap{Catalog: cfg.Name, Package: pkg, Served: member}
		}
		return byPackage[pkg]
	}
	for _, tally := range Tallies(curation) {
		gapOf(tally.Package).KeptOut = tally
	}
	for _, source := range inherited {
		for _, found := range source.Findings {
			for _, pkg := range packagesIn(found.Repository, source) {
				_, served := curation.Snapshot.Package(pkg)
				chosen := pkg == "" || served || len(cfg.Packages) == 0 || cfg.Packages.Match(pkg) || cfg.Packages.Match(found.Repository)
				if chosen && (source.Name == cfg.Name || holdsInDerived(curation, source.Name, pkg, found)) {
					gapOf(pkg).Findings = append(gapOf(pkg).Findings, found)
				}
			}
		}
	}
	for _, found := range own {
		for _, pkg := range packagesIn(found.Repository, inherited...) {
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

// holdsInDerived reports whether a source's finding is also true of a derived catalog.
// It is not if the package is taken from another source, or if it is about a graph that rules have changed.
func holdsInDerived(curation *curate.Result, source, pkg string, found catalog.Finding) bool {
	member, served := curation.Snapshot.Package(pkg)
	i, narrowed := slices.BinarySearchFunc(curation.Absences, pkg, func(a curate.Absence, pkg string) int { return strings.Compare(a.Package, pkg) })
	if (served && member.Source != source) || (narrowed && curation.Absences[i].Source != source) {
		return false
	}
	return !narrowed || !slices.Contains([]finding.Code{finding.StuckVersion, finding.DeadEndChannel, finding.Downgrade}, found.Code)
}

func packagesIn(repository string, sources ...sourceFindings) []string {
	for _, source := range sources {
		if names := source.Packages[repository]; len(names) > 0 {
			return names
		}
	}
	return []string{repository}
}

// Gravity says how much of a package is missing.
type Gravity int

// The kinds of gap, from the gravest.
const (
	NothingServed Gravity = iota
	PartRejected
	PartLeftOut
	// OnlyWarned means that all of it is served.
	OnlyWarned
)

// Gravity says how grave the gap is.
func (g Gap) Gravity() Gravity {
	switch hasError := catalog.HasError(g.Findings); {
	case hasError && g.Served.Package == nil:
		return NothingServed
	case hasError:
		return PartRejected
	case g.Served.Package == nil, len(g.KeptOut.Bundles) > 0, slices.ContainsFunc(g.Findings, LeavesOut):
		return PartLeftOut
	}
	return OnlyWarned
}

// SortGaps puts the gravest first, and the rest by name.
func SortGaps(gaps []Gap) {
	slices.SortFunc(gaps, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.Gravity(), b.Gravity()), strings.Compare(a.Package, b.Package), strings.Compare(a.Catalog, b.Catalog))
	})
}
