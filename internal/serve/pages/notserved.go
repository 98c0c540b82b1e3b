package pages

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/search"
)

// gapFilter narrows the list of what is not served. Its fields are the page's parameters.
type gapFilter struct {
	Catalog, Text string
	// Cause is a finding's code, a reason that `explain` gives, or `error` or `warning`.
	Cause string
}

// URL returns the address of a page of the list.
func (f gapFilter) URL(page int) string {
	parameters := url.Values{}
	for name, value := range map[string]string{"catalog": f.Catalog, "q": f.Text, "cause": f.Cause} {
		if value != "" {
			parameters.Set(name, value)
		}
	}
	if page > 1 {
		parameters.Set("page", strconv.Itoa(page))
	}
	return "/not-served?" + parameters.Encode()
}

// With returns the address of the same list for another cause.
func (f gapFilter) With(cause string) string {
	f.Cause = cause
	return f.URL(1)
}

// causeCount counts the findings with one code, or the bundles and whole packages that are kept out for one reason.
type causeCount struct {
	Cause string
	Tone  tone
	Count int
}

type gapList struct {
	Filter gapFilter
	Rows   []gapRow
	// Inherits is set if the list is a derived catalog's, and has its sources' findings too.
	Inherits bool
	// Results counts the packages that pass the filter, on all pages.
	Results int
	pager
	// Missing counts the causes that leave something out, and Warnings all warnings, by code. Filter.Cause does not narrow them.
	Missing, Warnings []causeCount
	// countedUnder has the package that each repository's findings are counted under, since one may hold several.
	countedUnder map[[2]string]string
}

// AsksForWarnings reports whether the filter has chosen warnings that leave nothing out.
func (l gapList) AsksForWarnings() bool {
	isAsked := func(c causeCount) bool { return c.Cause == l.Filter.Cause }
	return l.Filter.Cause == string(catalog.Warning) || (slices.ContainsFunc(l.Warnings, isAsked) && !slices.ContainsFunc(l.Missing, isAsked))
}

// WarningsTotal counts all warnings.
func (l gapList) WarningsTotal() int {
	return lists.Sum(l.Warnings, func(c causeCount) int { return c.Count })
}

type gapRow struct {
	explain.Gap
	URL string
	// Listed are shown with their messages, and Counted by their codes alone.
	Listed  []alike
	Counted []causeCount
	Reasons []causeCount
	// Settings are those of the gap's causes that pass the filter.
	Settings []explain.Cause
	// Together is set if the row stands for many packages, which one filter leaves out.
	Together []string
}

// IsFaulty reports whether something went wrong with the package. Otherwise only settings keep it out.
func (r gapRow) IsFaulty() bool { return slices.ContainsFunc(r.Findings, leavesOut) }

func leavesOut(found catalog.Finding) bool {
	return found.LeavesOut() || explain.IsAboutConfig(found) || found.Code == finding.ListCapped
}

// alike is a finding, with those that are like it.
type alike struct {
	catalog.Finding
	Others capped[catalog.Finding]
}

func alikeOf(group []catalog.Finding) alike {
	const othersShown = 100
	return alike{group[0], first(othersShown, group[1:])}
}

func foldFindings(findings []catalog.Finding) []alike {
	var folded []alike
	for _, group := range explain.GroupAlike(findings) {
		folded = append(folded, alikeOf(group))
	}
	return folded
}

// listGaps returns a page of the gaps that pass the filter. Those that are only warned of pass only if the filter asks for them.
func listGaps(gaps []explain.Gap, filter gapFilter, page, perPage int) gapList {
	list, q := gapList{Filter: filter, countedUnder: map[[2]string]string{}}, search.Parse(filter.Text)
	var chosen []gapRow
	for _, gap := range gaps {
		byName := q.In(gap.Package) || (gap.Served.Package != nil && q.In(gap.Served.Head().DisplayName))
		if !byName {
			gap.Findings = slices.DeleteFunc(slices.Clone(gap.Findings), func(f catalog.Finding) bool {
				// Nobody knows the CSV's name in what is rejected, but most follow this pattern.
				return !q.In(f.Message, gap.Package+".v"+strings.TrimPrefix(f.Release, "v"))
			})
			// Nobody has read the versions of what a filter leaves out, so any may be meant.
			gap.Causes = lists.Filter(gap.Causes, func(cause explain.Cause) bool { return q.In(cause.Message) || q.VersionOf(gap.Package) != "" })
			if !slices.ContainsFunc(gap.KeptOut.Names, func(name string) bool { return q.In(gap.Package, name) }) {
				gap.KeptOut = catalog.Tally{}
			}
		}
		if row := list.rowOf(gap, !q.Empty()); len(row.Listed)+len(row.Reasons)+len(row.Settings) > 0 {
			chosen = append(chosen, row)
		}
	}
	for _, counts := range [][]causeCount{list.Missing, list.Warnings} {
		slices.SortStableFunc(counts, compareCounts)
	}
	list.Results = len(chosen)
	list.Rows, list.pager = paginate(joinFiltered(chosen), page, perPage, filter.URL)
	return list
}

// joinFiltered makes one row of the many packages that one filter leaves out, since they would bury all else.
func joinFiltered(rows []gapRow) (joined []gapRow) {
	const few = 3
	filterOf := func(row gapRow) string {
		if row.Served.Package != nil || len(row.Listed)+len(row.Reasons) > 0 || len(row.Settings) != 1 || row.Settings[0].Filter == "" {
			return ""
		}
		return row.Catalog + "/" + row.Settings[0].Filter
	}
	byFilter := lists.Group(rows, filterOf)
	for _, row := range rows {
		switch alike := byFilter[filterOf(row)]; {
		case filterOf(row) == "" || len(alike) <= few:
			joined = append(joined, row)
		case alike[0].Package == row.Package:
			row.Together = lists.Map(alike, func(each gapRow) string { return each.Package })
			joined = append(joined, row)
		}
	}
	return joined
}

// Names returns the first of the packages that the row stands for.
func (r gapRow) Names() capped[string] { return first(itemsShown, r.Together) }

// rowOf also counts the gap's causes. With listAll, it lists the warnings that leave nothing out too.
func (l *gapList) rowOf(gap explain.Gap, listAll bool) gapRow {
	row, cause := gapRow{Gap: gap, URL: catalogURL(gap.Catalog)}, l.Filter.Cause
	if gap.Package != "" {
		row.URL = packageURL(gap.Catalog, gap.Package)
	}
	isListed := func(found catalog.Finding) bool {
		hasReason := found.LeavesOut() && cause == string(found.Absence("").Reason)
		return hasReason || cause == string(found.Code) || cause == string(found.Severity) || (cause == "" && (listAll || leavesOut(found)))
	}
	row.Listed = foldFindings(lists.Filter(gap.Findings, isListed))
	for _, found := range gap.Findings {
		l.count(gap, found)
		if !isListed(found) {
			addCount(&row.Counted, causeCount{string(found.Code), tone(found.Severity), 1})
		}
	}
	for _, setting := range gap.Causes {
		addCount(&l.Missing, causeCount{string(setting.Reason), neutral, 1})
		if cause == "" || cause == string(setting.Reason) {
			row.Settings = append(row.Settings, setting)
		}
	}
	for _, reason := range reasonsOf(gap.KeptOut) {
		addCount(&l.Missing, reason)
		if cause == "" || cause == reason.Cause {
			row.Reasons = append(row.Reasons, reason)
		}
	}
	return row
}

func (l *gapList) count(gap explain.Gap, found catalog.Finding) {
	repository := [2]string{gap.Catalog, found.Repository}
	if pkg, isCounted := l.countedUnder[repository]; isCounted && pkg != gap.Package {
		return
	}
	l.countedUnder[repository] = gap.Package
	one := causeCount{string(found.Code), tone(found.Severity), 1}
	if leavesOut(found) {
		addCount(&l.Missing, one)
	}
	if found.Severity == catalog.Warning {
		addCount(&l.Warnings, one)
	}
}

func addCount(counts *[]causeCount, more causeCount) {
	if i := slices.IndexFunc(*counts, func(c causeCount) bool { return c.Cause == more.Cause && c.Tone == more.Tone }); i >= 0 {
		(*counts)[i].Count += more.Count
	} else {
		*counts = append(*counts, more)
	}
}

// compareCounts puts errors first, and then the most frequent.
func compareCounts(a, b causeCount) int {
	if a.Tone == bad || b.Tone == bad {
		return cmp.Or(cmp.Compare(a.Tone, b.Tone), b.Count-a.Count) // "error" comes before the other tones.
	}
	return b.Count - a.Count
}

// allGaps names each finding once, under the source or the catalog that has it.
func (s site) allGaps(catalogs []*build.Catalog) []explain.Gap {
	var gaps []explain.Gap
	for _, c := range catalogs {
		gaps = append(gaps, s.daemon.Gaps(c, len(catalogs) == 1)...)
	}
	explain.SortGaps(gaps)
	return gaps
}

type notServedView struct {
	frame
	Catalogs  []*build.Catalog
	Gaps      gapList
	Unsettled unsettled
}

func (s site) notServed(w http.ResponseWriter, request *http.Request) {
	const perPage = 50
	now, parameters := s.daemon.Status(), request.URL.Query()
	filter := gapFilter{Catalog: parameters.Get("catalog"), Text: searchText(request), Cause: parameters.Get("cause")}
	view := notServedView{Catalogs: s.daemon.Catalogs(), Unsettled: unsettledAmong(now, nil)}
	chosen := view.Catalogs
	if filter.Catalog != "" {
		c := s.daemon.Catalog(filter.Catalog)
		if c == nil {
			s.notFound(w, request, "catalog", filter.Catalog)
			return
		}
		chosen, view.Unsettled = []*build.Catalog{c}, unsettledAmong(now, c.Roots)
	}
	view.frame = view.Unsettled.whileLoading(frame{Title: "Not served", Section: "not-served"}, request)
	view.Gaps = listGaps(s.allGaps(chosen), filter, pageNumber(request), perPage)
	view.Gaps.Inherits = len(chosen) == 1 && chosen[0].Derived
	s.render(w, request, http.StatusOK, "notserved", view)
}
