package pages

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/explain"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// pageSize fills rows of one to four cards.
const pageSize = 60

type packageCard struct {
	Name, Title, Summary, Version, URL, IconURL string
	Channels                                    int
	// Deprecation is the message about the whole package.
	Deprecation string
}

func headOf(pkg *catalog.Package) *catalog.Bundle {
	return pkg.Channel(pkg.DefaultChannel).Head().Bundle
}

func cardOf(catalogName string, member catalog.Member) packageCard {
	head, link := headOf(member.Package), packageURL(catalogName, member.Name)
	return packageCard{
		Name: member.Name, Title: cmp.Or(head.DisplayName, member.Name), Summary: head.Summary, Version: head.Version,
		URL: link, IconURL: link + "/icon", Channels: len(member.Channels), Deprecation: deprecationOf(member.Package, "", ""),
	}
}

func cardsOf(catalogName string, members []catalog.Member) []packageCard {
	cards := make([]packageCard, len(members))
	for i, member := range members {
		cards[i] = cardOf(catalogName, member)
	}
	return cards
}

// query is the words of a search, in lower case.
type query []string

func queryOf(request *http.Request) (string, query) {
	text := shorten(strings.TrimSpace(request.URL.Query().Get("q")), 256)
	return text, strings.Fields(strings.ToLower(text))
}

func (q query) matches(texts ...string) bool {
	text := strings.ToLower(strings.Join(texts, " "))
	return !slices.ContainsFunc(q, func(word string) bool { return !strings.Contains(text, word) })
}

// find returns the packages that match by name, and then those that match by their summary or APIs.
func (q query) find(c *sync.Catalog) []catalog.Member {
	var byName, byText []catalog.Member
	for _, member := range c.Packages() {
		head := headOf(member.Package)
		texts := []string{member.Name, member.Repository, head.DisplayName}
		if q.matches(texts...) {
			byName = append(byName, member)
			continue
		}
		for _, api := range head.Provides {
			texts = append(texts, api.Kind)
		}
		if q.matches(append(texts, head.Summary)...) {
			byText = append(byText, member)
		}
	}
	return append(byName, byText...)
}

// clues are what may explain why an operator is missing, or is not at the expected version.
type clues struct {
	Findings capped[catalog.Finding]
	Changes  []revision
	// Failed sources may hold it without our knowing.
	Failed []status.Source
	// Filters leave out the one package that was asked for.
	Filters []explain.Cause
}

func (s site) cluesTo(q query, now status.Status, sources []string) clues {
	const findingsShown, revisionsShown, changesEach = 20, 5, 12
	var found clues
	if len(q) == 0 {
		return found
	}
	var findings []catalog.Finding
	for _, source := range now.Sources {
		if !slices.Contains(sources, source.Name) {
			continue
		}
		if source.Phase == status.Failed {
			found.Failed = append(found.Failed, source)
		}
		for _, finding := range source.Findings {
			if q.matches(finding.Repository) || (finding.Severity == catalog.Error && q.matches(finding.Message)) {
				findings = append(findings, finding)
			}
		}
	}
	found.Findings = first(findingsShown, errorsFirst(findings))
	found.Changes = s.revisionsOf(sources, revisionsShown, changesEach, func(name string) bool { return q.matches(name) }).Items
	return found
}

type catalogView struct {
	frame
	Catalog     status.Catalog
	DisplayName string
	Sources     []string
	Filter      string
	Matches     int
	Packages    []packageCard
	Page, Pages int
	Clues       clues
	KeptOut     capped[keptOutPackage]
}

// PageURL links to the page that lies so many steps on, or is empty if there is none.
func (v catalogView) PageURL(steps int) string {
	page := v.Page + steps
	if page < 1 || page > v.Pages {
		return ""
	}
	return catalogURL(v.Catalog.Name) + "?" + url.Values{"q": {v.Filter}, "page": {strconv.Itoa(page)}}.Encode()
}

func (s site) catalog(w http.ResponseWriter, request *http.Request) {
	name, now := request.PathValue("catalog"), s.daemon.Status()
	c := s.daemon.Catalog(name)
	index := slices.IndexFunc(now.Catalogs, func(state status.Catalog) bool { return state.Name == name })
	if c == nil || index < 0 {
		s.notFound(w, "catalog", name, clues{})
		return
	}
	text, q := queryOf(request)
	matches := q.find(c)
	view := catalogView{
		frame: frame{Title: name}, Catalog: now.Catalogs[index], DisplayName: c.Config.DisplayName, Sources: c.Config.Sources,
		Filter: text, Matches: len(matches), Pages: max(1, (len(matches)+pageSize-1)/pageSize), Clues: s.cluesTo(q, now, c.Config.Sources),
	}
	view.KeptOut = keptOutOf(c, q)
	asked, _ := strconv.Atoi(request.URL.Query().Get("page")) // What is no number means the first.
	view.Page = min(max(asked, 1), view.Pages)
	view.Packages = cardsOf(name, first(pageSize, matches[(view.Page-1)*pageSize:]).Items)
	s.render(w, http.StatusOK, "catalog", view)
}

type searchResult struct {
	Catalog  string
	Matches  int
	Packages capped[packageCard]
}

type searchView struct {
	frame
	Results []searchResult
	Clues   clues
}

func (s site) search(w http.ResponseWriter, request *http.Request) {
	const shown = 12
	text, q := queryOf(request)
	now := s.daemon.Status()
	view := searchView{frame: frame{Title: "Search", Query: text}, Clues: s.cluesTo(q, now, sourceNames(now))}
	for _, state := range now.Catalogs {
		if c := s.daemon.Catalog(state.Name); c != nil {
			if matches := q.find(c); len(matches) > 0 {
				top := first(shown, matches)
				view.Results = append(view.Results, searchResult{c.Name, len(matches), capped[packageCard]{cardsOf(c.Name, top.Items), top.More}})
			}
		}
	}
	s.render(w, http.StatusOK, "search", view)
}
