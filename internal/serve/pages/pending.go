package pages

import (
	"net/http"
	"net/url"

	"catalogsync/internal/build"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/search"
)

// pendingGroup shows its first packages, and folds the others away.
type pendingGroup struct {
	pending.Group
	Shown  []pending.Package
	Folded capped[pending.Package]
}

func pendingGroups(items []pending.Item) capped[pendingGroup] {
	const groupsShown, packagesShown, packagesFolded = 100, 8, 500
	return firstAs(groupsShown, pending.Groups(items), func(group pending.Group) pendingGroup {
		shown := first(packagesShown, group.Packages).Items
		return pendingGroup{group, shown, first(packagesFolded, group.Packages[len(shown):])}
	})
}

func pendingURL(catalog string) string { return "/pending?catalog=" + url.QueryEscape(catalog) }

type pendingView struct {
	frame
	// Catalog and Text are the page's parameters.
	Catalog, Text     string
	Catalogs          []*build.Catalog
	Findings          []pending.Finding
	ForAPerson        []pending.Approval
	Waiting, Retained capped[pendingGroup]
}

func (s site) pending(w http.ResponseWriter, request *http.Request) {
	view := pendingView{
		frame:   frame{Title: "Pending", Section: "pending"},
		Catalog: request.URL.Query().Get("catalog"), Text: searchText(request), Catalogs: s.daemon.Catalogs(),
	}
	report, err := s.daemon.Pending(view.Catalog)
	if err != nil {
		s.notFound(w, request, "catalog", view.Catalog)
		return
	}
	if q := search.Parse(view.Text); !q.Empty() {
		report = report.Only(func(item pending.Item) bool { return q.In(item.Package, item.Bundle, item.SourceItem) })
	}
	view.Findings, view.Waiting, view.Retained = report.Findings, pendingGroups(report.Waiting), pendingGroups(report.Retained)
	view.ForAPerson = report.WaitingForAPerson()
	s.render(w, request, http.StatusOK, "pending", view)
}
