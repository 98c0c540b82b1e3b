package pages

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"catalogsync/config"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/search"
	"catalogsync/internal/status"
)

// pageSize fills rows of one to four cards.
const pageSize = 60

func searchText(request *http.Request) string {
	return shorten(strings.TrimSpace(request.URL.Query().Get("q")), 256)
}

// answerQuestion sends a search for CATALOG/PACKAGE[@VERSION] to the page that has the answer of `explain`. It reports whether it did.
func (s site) answerQuestion(w http.ResponseWriter, request *http.Request) bool {
	question, err := explain.ParseQuestion(searchText(request))
	if err != nil || s.daemon.Catalog(question.Catalog) == nil {
		return false
	}
	address := packageURL(question.Catalog, question.Package)
	if question.Version != "" {
		address += "?" + url.Values{"version": {question.Version}}.Encode()
	}
	http.Redirect(w, request, address, http.StatusFound)
	return true
}

type catalogView struct {
	frame
	pager
	Catalog   status.Catalog
	Config    config.Catalog
	Filter    string
	Packages  []packageCard
	Unsettled unsettled
	Clues     clues
	Findings  []alike
	// Held has the packages whose removal the catalog holds, and Release lets them go.
	Held    folded[string]
	Release command
}

func (s site) catalog(w http.ResponseWriter, request *http.Request) {
	name, now := request.PathValue("catalog"), s.daemon.Status()
	c, index := s.daemon.Catalog(name), slices.IndexFunc(now.Catalogs, func(c status.Catalog) bool { return c.Name == name })
	if c == nil || index < 0 {
		s.notFound(w, request, "catalog", name)
		return
	}
	if s.answerQuestion(w, request) {
		return
	}
	view := catalogView{
		Catalog: now.Catalogs[index], Config: c.Config,
		Filter: searchText(request), Unsettled: unsettledAmong(now, c.Roots), Findings: foldFindings(now.Catalogs[index].Findings),
	}
	view.frame = view.Unsettled.whileLoading(frame{Title: name}, request)
	if len(view.Catalog.Held) > 0 {
		view.frame = view.refreshing(request, false)
		view.Held, view.Release = fold(heldShown, view.Catalog.Held), s.reachFor(request).release(name)
	}
	var hits []hit
	hits, view.pager = paginate(s.find(search.Parse(view.Filter), c), pageNumber(request), pageSize, func(page int) string {
		return catalogURL(name) + "?" + url.Values{"q": {view.Filter}, "page": {strconv.Itoa(page)}}.Encode()
	})
	view.Packages, view.Clues = s.cardsOf(name, pageSize, hits).Items, s.cluesIn(c, view.Filter)
	s.render(w, request, http.StatusOK, "catalog", view)
}

type searchResult struct {
	Catalog  string
	Matches  int
	Packages capped[packageCard]
	best     search.Rank
}

type searchView struct {
	frame
	Results   []searchResult
	Unsettled unsettled
	Clues     clues
}

func (s site) search(w http.ResponseWriter, request *http.Request) {
	const shown = 12
	if s.answerQuestion(w, request) {
		return
	}
	text, catalogs := searchText(request), s.daemon.Catalogs()
	view := searchView{Unsettled: unsettledAmong(s.daemon.Status(), nil), Clues: s.cluesInAll(catalogs, text)}
	view.frame = view.Unsettled.whileLoading(frame{Title: "Search", Query: text}, request)
	for _, c := range catalogs {
		if hits := s.find(search.Parse(text), c); len(hits) > 0 {
			view.Results = append(view.Results, searchResult{c.Name, len(hits), s.cardsOf(c.Name, shown, hits), hits[0].Rank})
		}
	}
	slices.SortStableFunc(view.Results, func(a, b searchResult) int { return cmp.Compare(a.best, b.best) })
	s.render(w, request, http.StatusOK, "search", view)
}
