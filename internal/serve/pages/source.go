package pages

import (
	"net/http"
	"slices"
	"time"

	"catalogsync/internal/report/explain"
	"catalogsync/internal/status"
)

type sourceView struct {
	frame
	Source sourceState
	// Held has a group for each reason.
	Held [][]status.HeldRemoval
	Gaps gapList
}

func (s site) source(w http.ResponseWriter, request *http.Request) {
	const gapsShown = 20
	name, states := request.PathValue("source"), statesOf(s.daemon.Status(), time.Now())
	i := slices.IndexFunc(states, func(state sourceState) bool { return state.Name == name })
	c := s.daemon.Catalog(name)
	if c == nil {
		s.notFound(w, "source", name)
		return
	} else if i < 0 {
		http.Redirect(w, request, catalogURL(name), http.StatusFound)
		return
	}
	view := sourceView{frame: frame{Title: name}.refreshing(request, states[i].Loading()), Source: states[i]}
	view.Gaps = listGaps(s.daemon.Gaps(c, false), gapFilter{Catalog: name}, 1, gapsShown)
	view.Held = explain.GroupBy(view.Source.Held, func(a, b status.HeldRemoval) bool { return a.Reason == b.Reason })
	s.render(w, http.StatusOK, "source", view)
}

// heldOf returns the held removals that would take away some of a package.
func heldOf(now status.Status, source, pkg string) []status.HeldRemoval {
	i := slices.IndexFunc(now.Sources, func(s status.Source) bool { return s.Name == source })
	if i < 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(now.Sources[i].Held), func(h status.HeldRemoval) bool { return !slices.Contains(h.Packages, pkg) })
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
