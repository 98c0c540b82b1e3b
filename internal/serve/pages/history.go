package pages

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"

	"catalogsync/internal/diff"
	"catalogsync/internal/history"
)

type change struct {
	diff.Package
	// URL is empty if the catalog no longer serves the package.
	URL string
	// Details has the bundles and edges. The lists on other pages than the history have none.
	Details capped[diff.Line]
	// HistoryURL leads to the package's own history.
	HistoryURL string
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

// revisions merges some catalogs' histories, the newest first.
func (s site) revisions(catalogs []string, limit, changesEach int) capped[revision] {
	return s.revisionsOf(catalogs, limit, changesEach, nil)
}

// revisionsOf is revisions for the packages that are wanted, or with nil for all.
func (s site) revisionsOf(catalogs []string, limit, changesEach int, wanted func(name string) bool) capped[revision] {
	found, more, err := s.daemon.History().Revisions(history.Query{Catalogs: catalogs, Wanted: wanted, Limit: limit})
	if err != nil {
		s.log.Error("cannot read the history", "error", err)
	}
	shown := capped[revision]{More: more}
	for _, stored := range found {
		changes, served := first(changesEach, stored.Packages), s.daemon.Catalog(stored.Catalog)
		r := revision{Revision: stored, Changes: capped[change]{More: changes.More}}
		for _, c := range changes.Items {
			linked := change{Package: c, HistoryURL: "/history?" + url.Values{"catalog": {r.Catalog}, "package": {c.Name}}.Encode()}
			if served != nil {
				if _, present := served.Package(c.Name); present {
					linked.URL = packageURL(r.Catalog, c.Name)
				}
			}
			r.Changes.Items = append(r.Changes.Items, linked)
		}
		shown.Items = append(shown.Items, r)
	}
	return shown
}

type historyView struct {
	frame
	Catalogs          []string
	Selected, Package string
	Revisions         capped[revision]
}

func (s site) history(w http.ResponseWriter, request *http.Request) {
	const revisions, changesEach, changesOfOneCatalog, linesEach, linesOfOnePackage = 100, 24, 1000, 12, 2000
	parameters := request.URL.Query()
	view := historyView{
		frame: frame{Title: "History", Section: "history"}, Catalogs: s.daemon.History().Catalogs(),
		Selected: cmp.Or(parameters.Get("catalog"), parameters.Get("source")), Package: parameters.Get("package"),
	}
	var wanted func(name string) bool
	lines := linesEach
	if view.Package != "" {
		wanted, lines = func(name string) bool { return name == view.Package }, linesOfOnePackage
	}
	switch {
	case view.Selected == "":
		view.Revisions = s.revisionsOf(view.Catalogs, revisions, changesEach, wanted)
	case slices.Contains(view.Catalogs, view.Selected):
		view.Revisions = s.revisionsOf([]string{view.Selected}, 0, changesOfOneCatalog, wanted)
	case parameters.Has("catalog"):
		s.notFound(w, "catalog", view.Selected, clues{})
		return
	default:
		s.notFound(w, "source", view.Selected, clues{})
		return
	}
	addDetails(view.Revisions.Items, lines)
	s.render(w, http.StatusOK, "history", view)
}

// addDetails gives each change its first lines, for as long as the page has room. The rest are a link away.
func addDetails(revisions []revision, linesEach int) {
	const linesForARisk = 4
	room := 5000
	for _, r := range revisions {
		for i := range r.Changes.Items {
			c := &r.Changes.Items[i]
			shown := min(linesEach, room)
			// A first sync would otherwise bury all that came before it.
			if c.Kind == diff.Added && len(r.Changes.Items) > linesEach {
				shown = 0
			}
			c.Details = first(shown, c.Lines())
			c.Risks = first(shown/linesForARisk, c.Risks).Items
			room -= len(c.Details.Items)
		}
	}
}
