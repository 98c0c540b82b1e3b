package pages

import (
	"net/http"
	"slices"
	"time"

	"catalogsync/internal/store"
)

type change struct {
	store.Change
	// URL is empty if the source no longer serves the package.
	URL string
}

type revision struct {
	Source  string
	Time    time.Time
	Changes capped[change]
	all     []store.Change
}

// Summary counts the changes by kind.
func (r revision) Summary() map[string]int {
	kinds := map[string]int{}
	for _, c := range r.all {
		kinds[c.Kind]++
	}
	return kinds
}

// revisions merges the sources' histories, the newest first.
func (s site) revisions(sources []string, limit, changesEach int) capped[revision] {
	return s.revisionsOf(sources, limit, changesEach, nil)
}

// revisionsOf is revisions for the packages that are wanted, or with nil for all.
func (s site) revisionsOf(sources []string, limit, changesEach int, wanted func(name string) bool) capped[revision] {
	var all []revision
	for _, source := range sources {
		for _, stored := range slices.Backward(s.daemon.History(source)) {
			changes := stored.Changes
			if wanted != nil {
				changes = slices.DeleteFunc(slices.Clone(changes), func(c store.Change) bool { return !wanted(c.Package) })
			}
			if len(changes) > 0 {
				all = append(all, revision{Source: source, Time: stored.Time, all: changes})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b revision) int { return b.Time.Compare(a.Time) })
	shown := first(limit, all)
	for i := range shown.Items {
		r := &shown.Items[i]
		changes, served := first(changesEach, r.all), s.daemon.Catalog(r.Source)
		r.Changes.More = changes.More
		for _, c := range changes.Items {
			linked := change{Change: c}
			if served != nil {
				if _, present := served.Package(c.Package); present {
					linked.URL = packageURL(r.Source, c.Package)
				}
			}
			r.Changes.Items = append(r.Changes.Items, linked)
		}
	}
	return shown
}

type historyView struct {
	frame
	Sources   []string
	Selected  string
	Revisions capped[revision]
}

func (s site) history(w http.ResponseWriter, request *http.Request) {
	view := historyView{frame: frame{Title: "History", Section: "history"}, Sources: sourceNames(s.daemon.Status()), Selected: request.URL.Query().Get("source")}
	const revisions, changesEach, changesOfOneSource = 100, 24, 1000
	switch {
	case view.Selected == "":
		view.Revisions = s.revisions(view.Sources, revisions, changesEach)
	case slices.Contains(view.Sources, view.Selected):
		view.Revisions = s.revisions([]string{view.Selected}, revisions, changesOfOneSource)
	default:
		s.notFound(w, "source", view.Selected, clues{})
		return
	}
	s.render(w, http.StatusOK, "history", view)
}
