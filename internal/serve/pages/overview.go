package pages

import (
	"net/http"
	"time"

	"catalogsync/internal/history"
	"catalogsync/internal/status"
)

type catalogCard struct {
	status.Catalog
	DisplayName string
	// From is empty for a source's own catalog.
	From   []string
	Sample capped[packageCard]
}

type overviewView struct {
	frame
	Verdict   verdict
	Sources   []sourceState
	Catalogs  []catalogCard
	Revisions []revision
	// Waiting and Retained are the sums over the catalogs.
	Waiting, Retained int
}

func (s site) overview(w http.ResponseWriter, request *http.Request) {
	const recentRevisions, changesEach, icons = 5, 6, 6
	now := s.daemon.Status()
	view := overviewView{Sources: statesOf(now, time.Now())}
	view.Verdict = judge(now, view.Sources)
	view.frame = frame{Title: "Overview", Section: "overview"}.refreshing(request, len(view.Verdict.Loading) > 0)
	view.Revisions = s.briefRevisions(history.Query{Catalogs: s.daemon.History().Catalogs(), WithoutEchoes: true, Limit: recentRevisions}, changesEach)
	for _, state := range now.Catalogs {
		c := s.daemon.Catalog(state.Name)
		if c == nil {
			continue // A reload has just removed it.
		}
		view.Waiting += state.WaitingTotal()
		view.Retained += state.RetainedTotal()
		sample := first(icons, c.Packages())
		card := catalogCard{Catalog: state, DisplayName: c.Config.DisplayName, Sample: capped[packageCard]{More: sample.More}}
		for _, member := range sample.Items {
			card.Sample.Items = append(card.Sample.Items, cardOf(c.Name, member))
		}
		if c.Derived {
			card.From = c.Config.Sources
		}
		view.Catalogs = append(view.Catalogs, card)
	}
	s.render(w, http.StatusOK, "overview", view)
}
