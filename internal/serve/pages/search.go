package pages

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"catalogsync/internal/search"
	"catalogsync/internal/status"
)

// pageSize fills rows of one to four cards.
const pageSize = 60

func searchText(request *http.Request) string {
	return shorten(strings.TrimSpace(request.URL.Query().Get("q")), 256)
}

func catalogNames(now status.Status) []string {
	var names []string
	for _, c := range now.Catalogs {
		names = append(names, c.Name)
	}
	return names
}

type catalogView struct {
	frame
	pager
	Catalog     status.Catalog
	DisplayName string
	Sources     []string
	Filter      string
	Packages    []packageCard
	Unsettled   unsettled
	Clues       clues
	Findings    []alike
}

func (s site) catalog(w http.ResponseWriter, request *http.Request) {
	name, now := request.PathValue("catalog"), s.daemon.Status()
	c, index := s.daemon.Catalog(name), slices.Index(catalogNames(now), name)
	if c == nil || index < 0 {
		s.notFound(w, "catalog", name)
		return
	}
	view := catalogView{
		Catalog: now.Catalogs[index], DisplayName: c.Config.DisplayName, Sources: c.Config.Sources,
		Filter: searchText(request), Unsettled: unsettledAmong(now, c.Roots), Findings: foldFindings(now.Catalogs[index].Findings),
	}
	view.frame = view.Unsettled.whileLoading(frame{Title: name}, request)
	var hits []hit
	hits, view.pager = paginate(s.find(search.Parse(view.Filter), c), pageNumber(request), pageSize, func(page int) string {
		return catalogURL(name) + "?" + url.Values{"q": {view.Filter}, "page": {strconv.Itoa(page)}}.Encode()
	})
	view.Packages, view.Clues = s.cardsOf(name, hits), s.cluesIn(c, view.Filter)
	s.render(w, http.StatusOK, "catalog", view)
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
	text, now := searchText(request), s.daemon.Status()
	view := searchView{Unsettled: unsettledAmong(now, nil), Clues: s.cluesInAll(catalogNames(now), text)}
	view.frame = view.Unsettled.whileLoading(frame{Title: "Search", Query: text}, request)
	for _, name := range catalogNames(now) {
		if c := s.daemon.Catalog(name); c != nil {
			if hits := s.find(search.Parse(text), c); len(hits) > 0 {
				top := first(shown, hits)
				view.Results = append(view.Results, searchResult{name, len(hits), capped[packageCard]{s.cardsOf(name, top.Items), top.More}, hits[0].Rank})
			}
		}
	}
	slices.SortStableFunc(view.Results, func(a, b searchResult) int { return cmp.Compare(a.best, b.best) })
	s.render(w, http.StatusOK, "search", view)
}
