package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// Gap is what stands between one package of a catalog and what its authors have pushed.
type Gap struct {
	// Package is the repository's name if nothing of it has ever been read, and is empty for a whole source or catalog.
	Catalog, Package string
	// Served has no package if nothing of it is served.
	Served   catalog.Member
	Findings []catalog.Finding
	KeptOut  catalog.Tally
	// Causes are the settings that keep out a whole package of a source, or what nobody has read of it.
	Causes []Cause
}

// Cause is an absence that is about no one bundle.
type Cause struct {
	catalog.Absence
	// Filter names the setting in words, if a filter is the cause. Offered is set if the source serves the package in its own catalog.
	Filter  string
	Offered bool
}

// Gaps returns one for each package that has a finding, or of which something is kept out. The gravest come first.
// With inherit, a derived catalog has what its sources leave out too, and their findings for the packages that it chooses.
func Gaps(b *build.Build, c *build.Catalog, statuses []status.Source, inherit bool) []Gap {
	byPackage := map[string]*Gap{}
	gapOf := func(pkg string) *Gap {
		if byPackage[pkg] == nil {
			member, _ := c.Curation.Snapshot.Package(pkg)
			byPackage[pkg] = &Gap{Catalog: c.Name, Package: pkg, Served: member}
		}
		return byPackage[pkg]
	}
	absences := slices.Clone(c.Curation.Absences)
	var ofAllSources []map[string][]string
	for _, state := range b.RootsOf(c) {
		packages := state.PackagesByRepository()
		ofAllSources = append(ofAllSources, packages)
		causes := refusalsOf(b, c, state)
		if !c.Derived || inherit {
			causes = append(causes, unreadOf(state, packages)...)
			absences = append(absences, droppedBy(state, c)...)
		}
		for _, cause := range causes {
			gapOf(cause.Package).Causes = append(gapOf(cause.Package).Causes, cause)
		}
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
	absences.Sort()
	for _, tally := range absences.Tallies() {
		gapOf(tally.Package).KeptOut = tally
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

// refusalsOf returns why a derived catalog does not take whole packages that a source offers.
func refusalsOf(b *build.Build, c *build.Catalog, state *sync.State) (causes []Cause) {
	for _, member := range state.Snapshot.Packages() {
		if !c.Derived || c.Curation.SourceOf(member.Name) == state.Config.Name {
			continue
		}
		in := inquiry{Catalog: c, build: b, pkg: member.Name}
		if refused := in.notChosen(state.Config.Name, member.Repository); refused != nil {
			causes = append(causes, Cause{refused[0], "`packages` of catalog " + cmp.Or(refused[0].Catalog, c.Name), true})
			continue
		}
		for _, clash := range in.notTaken(state.Config.Name) {
			// A clash in the catalog itself is among its findings.
			if clash.Catalog != "" {
				causes = append(causes, Cause{Absence: clash, Offered: true})
			}
		}
	}
	return causes
}

// unreadOf returns the filters and pins that keep a source from reading something. packages has what it serves, by repository.
func unreadOf(state *sync.State, packages map[string][]string) (causes []Cause) {
	byRepository := lists.Group(itemsOf(state), func(it item) string { return it.repository })
	for _, repository := range slices.Sorted(maps.Keys(byRepository)) {
		s := sourceView{State: state, items: byRepository[repository]}
		found := lists.Map(inquiry{pkg: repository}.filters(s), func(filtered catalog.Absence) Cause {
			return Cause{Absence: filtered, Filter: "`" + filtered.Rule + "` of source " + filtered.Source}
		})
		if pinned := s.pinOfWholePackage(); pinned != nil {
			pinned.Message += ", and reads no other"
			found = append(found, Cause{Absence: *pinned})
		}
		for _, cause := range found {
			for _, pkg := range packagesIn(repository, packages) {
				cause.Package = pkg
				causes = append(causes, cause)
			}
		}
	}
	return causes
}

// droppedBy returns the bundles that a setting of a source keeps from a catalog. Those that it drops for a fault have a finding.
func droppedBy(state *sync.State, c *build.Catalog) []catalog.Absence {
	return lists.Filter(state.Absences, func(absence catalog.Absence) bool {
		member, offered := state.Snapshot.Package(absence.Package)
		isOffered := offered && member.Bundle(absence.Bundle) != nil
		isTaken := !c.Derived || c.Curation.SourceOf(absence.Package) == state.Config.Name || (!offered && curate.Chooses(c.Config, absence.Package, absence.Package))
		return absence.Code == "" && !isOffered && isTaken
	})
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
	case len(g.KeptOut.Bundles) > 0, slices.ContainsFunc(g.Findings, catalog.Finding.LeavesOut), g.Served.Package == nil && len(g.Causes) == 0:
		return 2
	case len(g.Causes) > 0:
		return 3 // A small catalog leaves out most packages, and means to.
	}
	return 4 // All of it is served.
}

// SortGaps puts the gravest first, and the rest by name.
func SortGaps(gaps []Gap) {
	slices.SortFunc(gaps, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.gravity(), b.gravity()), strings.Compare(a.Package, b.Package), strings.Compare(a.Catalog, b.Catalog))
	})
}
