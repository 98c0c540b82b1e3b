package pages

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/maruel/natural"

	"catalogsync/internal/build"
	"catalogsync/internal/status"
)

type sourceView struct {
	frame
	Source sourceState
	Held   heldView
	Gaps   gapList
}

const heldShown = 18

// heldView is what a source's held removals would take away.
type heldView struct {
	// Packages has those that would go wholly first. Wholly and Partly count the two kinds.
	Packages       folded[heldPackage]
	Wholly, Partly int
	Reasons        []string
	Release        command
}

type heldPackage struct {
	// URL is empty for an item of which nothing is served, and Name is then the item's.
	Name, URL       string
	Wholly          bool
	Versions, Items int
}

func viewOfHeld(c *build.Catalog, held []status.HeldRemoval) (view heldView) {
	items := map[string][]string{}
	for _, removal := range held {
		for _, name := range removal.Packages {
			items[name] = append(items[name], removal.Item)
		}
		if len(removal.Packages) == 0 {
			items[removal.Item] = []string{removal.Item}
		}
		if !slices.Contains(view.Reasons, removal.Reason) {
			view.Reasons = append(view.Reasons, removal.Reason)
		}
	}
	var wholly, partly []heldPackage
	for _, name := range slices.SortedFunc(maps.Keys(items), natural.Compare) {
		pkg := heldPackage{Name: name, Wholly: true, Items: len(items[name])}
		if member, served := c.Package(name); served {
			pkg.URL, pkg.Versions = packageURL(c.Name, name), len(member.Bundles)
			// An item is a whole repository, or one bundle.
			pkg.Wholly = pkg.Items >= pkg.Versions || slices.Contains(items[name], member.Repository)
		}
		if pkg.Wholly {
			wholly = append(wholly, pkg)
		} else {
			partly = append(partly, pkg)
		}
	}
	view.Packages, view.Wholly, view.Partly = fold(heldShown, append(wholly, partly...)), len(wholly), len(partly)
	return view
}

func (s site) source(w http.ResponseWriter, request *http.Request) {
	const gapsShown = 20
	name, states := request.PathValue("source"), statesOf(s.daemon.Status(), time.Now())
	i := slices.IndexFunc(states, func(state sourceState) bool { return state.Name == name })
	c := s.daemon.Catalog(name)
	if c == nil {
		s.notFound(w, request, "source", name)
		return
	} else if i < 0 {
		http.Redirect(w, request, catalogURL(name), http.StatusFound)
		return
	}
	view := sourceView{frame: frame{Title: name}.refreshing(request, states[i].Loading()), Source: states[i]}
	view.Gaps = listGaps(s.daemon.Gaps(c, false), gapFilter{Catalog: name}, 1, gapsShown)
	view.Held = viewOfHeld(c, view.Source.Held)
	view.Held.Release = s.reachFor(request).release(name)
	s.render(w, request, http.StatusOK, "source", view)
}

// heldOf returns the items of a package whose removal is held.
func heldOf(source status.Source, pkg string) (items []string) {
	for _, removal := range source.Held {
		if slices.Contains(removal.Packages, pkg) {
			items = append(items, removal.Item)
		}
	}
	return items
}

// unsettled are the sources that may hold a package without our knowing.
type unsettled struct{ Loading, Failed []status.Source }

// unsettledAmong looks at the named sources or, with nil, at all.
func unsettledAmong(now status.Status, names []string) (found unsettled) {
	for _, source := range now.Sources {
		switch {
		case names != nil && !slices.Contains(names, source.Name):
		case source.Loading():
			found.Loading = append(found.Loading, source)
		case source.Phase == status.Failed:
			found.Failed = append(found.Failed, source)
		}
	}
	return found
}

// whileLoading has a page refresh itself for as long as what it lacks may yet arrive.
func (u unsettled) whileLoading(f frame, request *http.Request) frame {
	if len(u.Loading) > 0 {
		return f.refreshing(request, true)
	}
	return f
}
