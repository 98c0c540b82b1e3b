package pages

import (
	"cmp"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/history"
	"catalogsync/internal/lists"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/search"
)

const cluesShown = 20

// clues are what a search finds beside the packages that are served.
type clues struct {
	Removals capped[removal]
	KeptOut  capped[keptOutPackage]
	Rejected gapList
}

// Any reports whether there is a clue.
func (c clues) Any() bool { return len(c.Removals.Items)+len(c.KeptOut.Items)+len(c.Rejected.Rows) > 0 }

// cluesIn looks in one catalog. With no text, it lists only what is kept out.
func (s site) cluesIn(c *build.Catalog, text string) clues {
	q := search.Parse(text)
	if q.Empty() {
		return clues{KeptOut: first(talliesShown, s.keptOutOf(c, q))}
	}
	return clues{
		Removals: first(cluesShown, s.removalsFrom([]string{c.Name}, q)),
		KeptOut:  first(talliesShown, append(s.keptOutOf(c, q), s.unchosenBy(c, q)...)),
		Rejected: s.rejectedIn([]*build.Catalog{c}, gapFilter{Catalog: c.Name, Text: text}),
	}
}

func (s site) cluesInAll(catalogs []*build.Catalog, text string) clues {
	q := search.Parse(text)
	if q.Empty() {
		return clues{}
	}
	var keptOut []keptOutPackage
	for _, c := range catalogs {
		keptOut = append(keptOut, s.keptOutOf(c, q)...)
	}
	return clues{
		Removals: first(cluesShown, s.removalsFrom(s.daemon.History().Catalogs(), q)),
		KeptOut:  first(cluesShown, keptOut), Rejected: s.rejectedIn(catalogs, gapFilter{Text: text}),
	}
}

// rejectedIn lists the packages that match, and of which a finding or a source's filter leaves something out.
func (s site) rejectedIn(catalogs []*build.Catalog, filter gapFilter) gapList {
	gaps := s.allGaps(catalogs)
	for i := range gaps {
		gaps[i].Findings = slices.DeleteFunc(slices.Clone(gaps[i].Findings), func(f catalog.Finding) bool { return !f.LeavesOut() })
		gaps[i].KeptOut = catalog.Tally{}
		// What a source offers is found by all its terms, and not by its name alone.
		gaps[i].Causes = lists.Filter(gaps[i].Causes, func(cause explain.Cause) bool { return !cause.Offered })
	}
	return listGaps(gaps, filter, 1, cluesShown)
}

// removal names only the bundles that have not come back.
type removal struct {
	history.Removal
	search.Match
	Catalog string
}

// removalsFrom returns the removals that match and still hold, the best first, and among equals the newest.
func (s site) removalsFrom(catalogs []string, q search.Query) []removal {
	var found []removal
	state := s.daemon.History()
	for _, name := range catalogs {
		c, told := s.daemon.Catalog(name), map[string]bool{}
		for _, made := range slices.Backward(state.Removals(name)) {
			var served catalog.Member
			if c != nil {
				served, _ = c.Package(made.Terms.Name)
			}
			// Once a package is back, only the versions that it now lacks count as removed.
			if served.Package != nil {
				made.Whole, made.Terms = false, search.Terms{Name: made.Terms.Name, Bundles: made.Terms.Bundles}
			}
			made.Terms.Bundles = slices.DeleteFunc(slices.Clone(made.Terms.Bundles), func(bundle string) bool {
				isBack := served.Package != nil && served.Bundle(bundle) != nil
				return isBack || told[made.Terms.Name+"/"+bundle]
			})
			if match, matches := q.Match(made.Terms); matches && (len(made.Terms.Bundles) > 0 || (made.Whole && !told[made.Terms.Name])) {
				found = append(found, removal{made, match, name})
				for _, bundle := range made.Terms.Bundles {
					told[made.Terms.Name+"/"+bundle] = true
				}
				told[made.Terms.Name] = true
			}
		}
	}
	slices.SortStableFunc(found, func(a, b removal) int { return cmp.Or(cmp.Compare(a.Rank, b.Rank), b.Time.Compare(a.Time)) })
	return found
}
