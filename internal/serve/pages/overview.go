package pages

import (
	"net/http"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/history"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/status"
)

type catalogCard struct {
	status.Catalog
	Built  *build.Catalog
	Sample capped[packageCard]
	// Errors and Warnings are a derived catalog's. Those of a source's own catalog are counted with the source.
	Errors, Warnings int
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
	view.Verdict = judge(now, view.Sources, s.daemon.Installs(request.Context()))
	view.frame = frame{Title: "Overview", Section: "overview"}.refreshing(request, len(view.Verdict.Loading) > 0)
	view.Revisions = s.briefRevisions(history.Query{Catalogs: s.daemon.History().Catalogs(), WithoutEchoes: true, Limit: recentRevisions}, changesEach)
	for _, state := range now.Catalogs {
		c := s.daemon.Catalog(state.Name)
		if c == nil {
			continue // A reload has just removed it.
		}
		view.Waiting += state.WaitingTotal()
		view.Retained += state.RetainedTotal()
		sample := firstAs(icons, c.Packages(), func(member catalog.Member) packageCard { return cardOf(c.Name, member, member.Head()) })
		card := catalogCard{Catalog: state, Built: c, Sample: sample}
		if c.Derived {
			card.Errors, card.Warnings = explain.CountFindings(now, c.Name)
		}
		view.Catalogs = append(view.Catalogs, card)
	}
	s.render(w, request, http.StatusOK, "overview", view)
}
