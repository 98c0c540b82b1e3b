package pages

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/lists"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/search"
)

const causesShown, talliesShown = 200, 200

// keptOutPackage is a package that a catalog's settings keep out, in whole or in part.
type keptOutPackage struct {
	Catalog, Name string
	// Wholly is set if nothing of the package is served.
	Wholly  bool
	Reasons []causeCount
	Until   time.Time
	// Why is the one setting at work, if a search has found a version or a package that it keeps out.
	Why string
	search.Match
}

func reasonsOf(tally catalog.Tally) []causeCount {
	var reasons []causeCount
	for _, reason := range curate.Reasons() {
		if bundles := tally.Bundles[reason]; bundles > 0 {
			reasons = append(reasons, causeCount{string(reason), neutral, bundles})
		}
	}
	return reasons
}

// keptOutOf returns the packages that match a search and of which a bundle is kept out. Those that are kept out wholly come first.
func (s site) keptOutOf(c *build.Catalog, q search.Query) []keptOutPackage {
	var wholly, partly []keptOutPackage
	for _, tally := range c.Curation.Absences.Tallies() {
		_, served := c.Package(tally.Package)
		row := keptOutPackage{Catalog: c.Name, Name: tally.Package, Wholly: !served, Reasons: reasonsOf(tally), Until: tally.Until}
		if !q.Empty() {
			absences := slices.DeleteFunc(slices.Clone(c.Curation.Absences.Of(tally.Package)), func(a catalog.Absence) bool { return a.ServedElsewhere })
			var matches bool
			if row.Match, matches = q.Match(s.termsOfAbsent(absences)); !matches {
				continue
			}
			if i := slices.IndexFunc(absences, func(a catalog.Absence) bool { return a.Bundle == row.Bundle }); i >= 0 {
				row.Why, row.Until = absences[i].Message, absences[i].Until
			}
		}
		if served {
			partly = append(partly, row)
		} else {
			wholly = append(wholly, row)
		}
	}
	rows := slices.Concat(wholly, partly)
	slices.SortStableFunc(rows, func(a, b keptOutPackage) int { return cmp.Compare(a.Rank, b.Rank) })
	return rows
}

// termsOfAbsent returns the terms that a package has in its source, with only those bundles that are kept out.
func (s site) termsOfAbsent(absences []catalog.Absence) search.Terms {
	terms := search.Terms{Name: absences[0].Package}
	if source := s.daemon.Catalog(absences[0].Source); source != nil {
		if member, offered := source.Package(terms.Name); offered {
			terms = s.terms.of(member)
		}
	}
	terms.Bundles = nil
	for _, absence := range absences {
		terms.Bundles = append(terms.Bundles, absence.Bundle)
	}
	return terms
}

// unchosenBy returns the packages that match in a derived catalog's sources, and that its `packages`, or an earlier stage's, does not choose.
func (s site) unchosenBy(c *build.Catalog, q search.Query) []keptOutPackage {
	var rows []keptOutPackage
	for _, name := range c.Roots {
		source := s.daemon.Catalog(name)
		if source == nil || !c.Derived {
			continue
		}
		for _, found := range first(cluesShown, s.find(q, source)).Items {
			_, served := c.Package(found.Name)
			refusing := explain.RefusedBy(s.daemon.Catalog, c, name, found.Name, found.Repository)
			if served || refusing == nil {
				continue
			}
			setting := "`packages`"
			if refusing != c {
				setting += " of catalog " + refusing.Name
			}
			rows = append(rows, keptOutPackage{
				Catalog: c.Name, Name: found.Name, Wholly: true, Match: found.Match,
				Why: "source " + name + " has it, and " + setting + " does not choose it",
			})
		}
	}
	return rows
}

// explanation is the part of a package's page that says what is kept out, and why the package is there.
type explanation struct {
	explain.Answer
	Causes causeList
	Folded []alike
}

// causeList has groups of absences with one cause.
type causeList struct {
	folded[causeGroup]
	// More counts the groups that are left out, and WholeURL has them too.
	More     int
	WholeURL string
}

// causeGroup is a cause with the versions that it keeps out.
type causeGroup struct {
	catalog.Absence
	Versions folded[versionLink]
}

func listCauses(answer explain.Answer, causes []catalog.Absence) causeList {
	const groupsUnfolded, versionsUnfolded = 6, 12
	linkTo := func(cause catalog.Absence) versionLink {
		link := versionLink{Label: cmp.Or(cause.Version, cause.Bundle)}
		// For any other reason, no source need have the version.
		if slices.Contains(curate.Reasons(), cause.Reason) {
			link.URL = versionURL(answer.Catalog, answer.Package, cause.Bundle)
		}
		return link
	}
	groups := firstAs(causesShown, explain.GroupCauses(causes), func(group []catalog.Absence) causeGroup {
		ofBundles := lists.Filter(group, func(cause catalog.Absence) bool { return cause.Bundle != "" })
		return causeGroup{group[0], fold(versionsUnfolded, lists.Map(ofBundles, linkTo))}
	})
	return causeList{fold(groupsUnfolded, groups.Items), groups.More, explainURL(answer.Catalog, answer.Package)}
}

// DeprecationOf returns the message about a channel, or "".
func (e explanation) DeprecationOf(channel string) string {
	return lists.First(e.Deprecations, func(d catalog.Deprecation) bool { return d.Channel == channel }).Message
}

// ForAPerson has the versions that wait for an approval, the newest first.
func (e explanation) ForAPerson() capped[versionLink] {
	return firstAs(linksShown, e.WaitingForAPerson(), func(item pending.Item) versionLink {
		return versionLink{cmp.Or(item.Version, item.Bundle), versionURL(item.Catalog, item.Package, item.Bundle)}
	})
}

func (s site) explanationOf(question explain.Question) explanation {
	answer, _ := s.daemon.Explain(question) // A reload may just have removed the catalog.
	return explanationFrom(answer)
}

func explanationFrom(answer explain.Answer) explanation {
	// A cause that is a finding would be told twice.
	causes := slices.DeleteFunc(slices.Clone(answer.KeptOut), func(cause catalog.Absence) bool {
		return answer.Version == "" && cause.Bundle == "" && cause.Code != "" && len(answer.Findings) > 0
	})
	return explanation{answer, listCauses(answer, causes), foldFindings(answer.Findings)}
}

// Rejected reports whether something that was pushed for the package has an error.
func (e explanation) Rejected() bool { return catalog.HasError(e.Findings) }

type absentView struct {
	frame
	explanation
	Unsettled unsettled
	Removals  capped[removal]
	Changes   packageChanges
	Installs  installList
	// OfVersion is about the version in the address, if any.
	OfVersion *explanation
}

// absentPackage says why a package is not served. It is "not found" unless a source has bundles of it, or the cluster runs it.
func (s site) absentPackage(w http.ResponseWriter, request *http.Request, c *build.Catalog, name string) {
	view := absentView{
		explanation: s.explanationOf(explain.Question{Catalog: c.Name, Package: name}),
		Unsettled:   unsettledAmong(s.daemon.Status(), c.Roots), Changes: s.changesTo(c.Name, name), OfVersion: s.versionAskedFor(request, c.Name, name),
		Installs: installsOf(s.daemon.Installs(request.Context()), c.Name, name, ""),
	}
	view.frame = view.Unsettled.whileLoading(frame{Title: name}, request)
	removals := s.removalsFrom([]string{c.Name}, search.Parse(name))
	view.Removals.Items = slices.DeleteFunc(removals, func(r removal) bool { return r.Terms.Name != name || !r.Whole })
	code := http.StatusNotFound
	if view.Installs.Total > 0 || slices.ContainsFunc(view.KeptOut, func(cause catalog.Absence) bool { return cause.Bundle != "" }) {
		code = http.StatusOK
	}
	s.render(w, request, code, "absent", view)
}
