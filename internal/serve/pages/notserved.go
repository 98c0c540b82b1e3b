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
	"catalogsync/internal/report/explain"
	"catalogsync/internal/search"
)

// gapFilter narrows the list of what is not served. Its fields are the page's parameters.
type gapFilter struct {
	Catalog, Text string
	// Cause is a finding's code, a reason for keeping a bundle out, or `error` or `warning`.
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

// causeCount counts the findings with one code, or the bundles that are kept out for one reason.
type causeCount struct {
	Cause string
	Tone  tone
	Count int
}

type gapList struct {
	Filter gapFilter
	Rows   []gapRow
	pager
	// Missing counts the causes that leave something out, and Harmless the warnings about what is served. Filter.Cause does not narrow them.
	Missing, Harmless []causeCount
}

// AsksForHarmless reports whether the filter has chosen warnings about what is served.
func (l gapList) AsksForHarmless() bool {
	return l.Filter.Cause == string(catalog.Warning) || slices.ContainsFunc(l.Harmless, func(c causeCount) bool { return c.Cause == l.Filter.Cause })
}

// HarmlessTotal counts those warnings.
func (l gapList) HarmlessTotal() (total int) {
	for _, count := range l.Harmless {
		total += count.Count
	}
	return total
}

type gapRow struct {
	explain.Gap
	URL string
	// Listed are shown with their messages, and Counted by their codes alone.
	Listed  []alike
	Counted []causeCount
	Reasons []causeCount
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
	list, q := gapList{Filter: filter}, search.Parse(filter.Text)
	var chosen []gapRow
	for _, gap := range gaps {
		byName := q.In(gap.Package) || (gap.Served.Package != nil && q.In(gap.Served.Head().DisplayName))
		if !byName {
			gap.Findings = slices.DeleteFunc(slices.Clone(gap.Findings), func(f catalog.Finding) bool {
				// Nobody knows the CSV's name in what is rejected, but most follow this pattern.
				return !q.In(f.Message, gap.Package+".v"+strings.TrimPrefix(f.Release, "v"))
			})
			if !slices.ContainsFunc(gap.KeptOut.Names, func(name string) bool { return q.In(name) }) {
				gap.KeptOut = catalog.Tally{}
			}
		}
		if row := list.rowOf(gap, !q.Empty()); len(row.Listed)+len(row.Reasons) > 0 {
			chosen = append(chosen, row)
		}
	}
	for _, counts := range [][]causeCount{list.Missing, list.Harmless} {
		slices.SortStableFunc(counts, compareCounts)
	}
	list.Rows, list.pager = paginate(chosen, page, perPage, filter.URL)
	return list
}

// rowOf also counts the gap's causes. With listAll, it lists the warnings that leave nothing out too.
func (l *gapList) rowOf(gap explain.Gap, listAll bool) gapRow {
	row, cause := gapRow{Gap: gap, URL: catalogURL(gap.Catalog)}, l.Filter.Cause
	if gap.Package != "" {
		row.URL = packageURL(gap.Catalog, gap.Package)
	}
	for _, group := range explain.GroupAlike(gap.Findings) {
		found, counts := group[0], &l.Harmless
		leavesOut := found.LeavesOut() || explain.IsAboutConfig(found) || found.Code == finding.ListCapped
		if leavesOut {
			counts = &l.Missing
		}
		count := causeCount{string(found.Code), tone(found.Severity), len(group)}
		addCount(counts, count)
		if cause == string(found.Code) || cause == string(found.Severity) || (cause == "" && (leavesOut || listAll)) {
			row.Listed = append(row.Listed, alikeOf(group))
		} else {
			row.Counted = append(row.Counted, count)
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
			s.notFound(w, "catalog", filter.Catalog)
			return
		}
		chosen, view.Unsettled = []*build.Catalog{c}, unsettledAmong(now, c.Roots)
	}
	view.frame = view.Unsettled.whileLoading(frame{Title: "Not served", Section: "not-served"}, request)
	view.Gaps = listGaps(s.allGaps(chosen), filter, pageNumber(request), perPage)
	s.render(w, http.StatusOK, "notserved", view)
}
