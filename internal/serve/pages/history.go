package pages

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"

	"catalogsync/internal/build"
	"catalogsync/internal/diff"
	"catalogsync/internal/history"
	"catalogsync/internal/lists"
)

type change struct {
	diff.Package
	// Served is set if the catalog still serves the package.
	Served bool
	// Details has the bundles and edges.
	Details capped[diff.Line]
	// Warnings has the risks.
	Warnings capped[diff.Risk]
}

type revision struct {
	history.Revision
	Changes capped[change]
}

// Summary counts the packages by their kind of change.
func (r revision) Summary() diff.Tally {
	packages, _, _ := diff.Count(r.Packages)
	return packages
}

func historyURL(catalog, pkg string) string {
	return "/history?" + url.Values{"catalog": {catalog}, "package": {pkg}}.Encode()
}

// briefRevisions is for the lists on other pages than the history.
func (s site) briefRevisions(query history.Query, changesEach int) []revision {
	revisions := s.revisions(query, changesEach).Items
	addBriefDetails(revisions)
	return revisions
}

// addBriefDetails gives each update its first risk, and the first few bundles that came or went.
func addBriefDetails(revisions []revision) {
	const bundlesEach = 3
	for _, r := range revisions {
		for i := range r.Changes.Items {
			if c := &r.Changes.Items[i]; c.Kind == diff.Updated {
				c.Details, c.Warnings = first(bundlesEach, c.BundleLines()), first(1, c.Risks)
			}
		}
	}
}

// packageChanges are the last few changes to one package.
type packageChanges struct {
	Revisions []revision
	Dropped   history.Dropped
	URL       string
}

func (s site) changesTo(catalog, pkg string) packageChanges {
	revisions := s.briefRevisions(history.Query{Catalogs: []string{catalog}, Package: pkg, Limit: 5}, 1)
	return packageChanges{revisions, s.daemon.History().Dropped(catalog), historyURL(catalog, pkg)}
}

// revisions merges some catalogs' histories, the newest first.
func (s site) revisions(query history.Query, changesEach int) capped[revision] {
	found, more, err := s.daemon.History().Revisions(query)
	if err != nil {
		s.log.Error("cannot read the history", "error", err)
	}
	shown := capped[revision]{More: more}
	for _, stored := range found {
		shown.Items = append(shown.Items, revisionOf(stored, s.daemon.Catalog(stored.Catalog), changesEach))
	}
	return shown
}

// revisionOf puts the changes with a risk first, so that they are among those shown. c is nil if the catalog has left the config.
func revisionOf(stored history.Revision, c *build.Catalog, changesShown int) revision {
	packages := slices.SortedStableFunc(slices.Values(stored.Packages), func(a, b diff.Package) int {
		return lists.TrueFirst(len(a.Risks) > 0, len(b.Risks) > 0)
	})
	return revision{stored, firstAs(changesShown, packages, func(p diff.Package) change {
		linked := change{Package: p}
		if c != nil {
			_, linked.Served = c.Package(p.Name)
		}
		return linked
	})}
}

type historyView struct {
	frame
	Catalogs          []string
	Selected, Package string
	Revisions         capped[revision]
	Dropped           []history.Dropped
	// Removals outlive their revisions. These are the package's whose revisions have been dropped.
	Removals capped[removal]
}

func (s site) history(w http.ResponseWriter, request *http.Request) {
	const revisions, changesEach, changesOfOneCatalog = 100, 24, 1000
	parameters := request.URL.Query()
	view := historyView{
		frame: frame{Title: "History", Section: "history"}, Catalogs: s.daemon.History().Catalogs(),
		Selected: cmp.Or(parameters.Get("catalog"), parameters.Get("source")), Package: parameters.Get("package"),
	}
	switch {
	case view.Selected == "":
		view.Revisions = s.revisions(history.Query{Catalogs: view.Catalogs, Package: view.Package, Limit: revisions}, changesEach)
	case slices.Contains(view.Catalogs, view.Selected):
		view.Revisions = s.revisions(history.Query{Catalogs: []string{view.Selected}, Package: view.Package}, changesOfOneCatalog)
	case parameters.Has("catalog"):
		s.notFound(w, request, "catalog", view.Selected)
		return
	default:
		s.notFound(w, request, "source", view.Selected)
		return
	}
	for _, name := range view.Catalogs {
		dropped := s.daemon.History().Dropped(name)
		if dropped.Revisions == 0 || (view.Selected != "" && view.Selected != name) {
			continue
		}
		view.Dropped = append(view.Dropped, dropped)
		for _, made := range slices.Backward(s.daemon.History().Removals(name)) {
			if made.Terms.Name == view.Package && made.Revision <= dropped.Revisions {
				view.Removals.Items = append(view.Removals.Items, removal{Removal: made, Catalog: name})
			}
		}
	}
	addDetails(view.Revisions.Items, view.Package != "")
	s.render(w, request, http.StatusOK, "history", view)
}

// addDetails gives each change its first lines, for as long as the page has room. The rest are a link away, in the history of its package.
func addDetails(revisions []revision, ofOnePackage bool) {
	const linesForARisk = 4
	room, linesEach := 5000, 12
	if ofOnePackage {
		linesEach = 2000
	}
	for _, r := range revisions {
		for i := range r.Changes.Items {
			c := &r.Changes.Items[i]
			lines, shown := c.Lines(), min(linesEach, room)
			c.Warnings = first(shown/linesForARisk, c.Risks)
			switch {
			// Packages that come or go whole would otherwise bury all else under their oldest bundles.
			case c.Kind != diff.Updated && max(len(r.Changes.Items), len(lines)) > linesEach:
				c.Details = first(0, lines)
			// Edges mostly follow from the other lines, and would push out the deprecations after them.
			case !ofOnePackage && len(lines) > len(c.Edges):
				withoutEdges := c.Package
				withoutEdges.Edges = nil
				c.Details = first(shown, withoutEdges.Lines())
				c.Details.More += len(c.Edges)
			default:
				c.Details = first(shown, lines)
			}
			room -= len(c.Details.Items) + linesForARisk*len(c.Warnings.Items)
		}
	}
}
