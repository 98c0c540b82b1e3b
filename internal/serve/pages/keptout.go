package pages

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"catalogsync/internal/curate"
	"catalogsync/internal/explain"
	"catalogsync/sync"
)

const causesShown, talliesShown = 200, 200

// keptOutPackage is a row of the catalog's page.
type keptOutPackage struct {
	Name, URL string
	// Wholly is set if nothing of the package is served.
	Wholly  bool
	Reasons []reasonCount
	Until   time.Time
}

type reasonCount struct {
	Reason  curate.Reason
	Bundles int
}

// keptOutOf returns the packages that match a search and of which a bundle is kept out. Those that are kept out wholly come first.
func keptOutOf(c *sync.Catalog, q query) capped[keptOutPackage] {
	var wholly, partly []keptOutPackage
	for _, tally := range explain.Tallies(c.Curation()) {
		if !q.matches(tally.Package) {
			continue
		}
		_, served := c.Package(tally.Package)
		row := keptOutPackage{Name: tally.Package, URL: packageURL(c.Name, tally.Package), Wholly: !served, Until: tally.Until}
		for _, reason := range curate.Reasons() {
			if bundles := tally.Bundles[reason]; bundles > 0 {
				row.Reasons = append(row.Reasons, reasonCount{reason, bundles})
			}
		}
		if served {
			partly = append(partly, row)
		} else {
			wholly = append(wholly, row)
		}
	}
	return first(talliesShown, append(wholly, partly...))
}

// explanation is the part of a package's page that says what is kept out, and why the package is there.
type explanation struct {
	explain.Answer
	Causes capped[explain.Cause]
}

func (s site) explanationOf(catalogName, pkg string) explanation {
	answer, _ := s.daemon.Explain(explain.Question{Catalog: catalogName, Package: pkg}) // A reload may just have removed the catalog.
	return explanation{answer, first(causesShown, answer.KeptOut)}
}

type keptOutView struct {
	frame
	explanation
}

// absentPackage says why a package is not served. One whose bundles are known has a page of its own, and any other is not found.
func (s site) absentPackage(w http.ResponseWriter, c *sync.Catalog, name string) {
	why := s.explanationOf(c.Name, name)
	if slices.ContainsFunc(why.KeptOut, func(cause explain.Cause) bool { return cause.Bundle != "" }) {
		s.render(w, http.StatusOK, "keptout", keptOutView{frame{Title: name}, why})
		return
	}
	found := s.cluesTo(query{strings.ToLower(name)}, s.daemon.Status(), c.Config.Sources)
	found.Filters = slices.DeleteFunc(why.KeptOut, func(cause explain.Cause) bool { return cause.Reason != explain.Filtered })
	s.notFound(w, "package", name, found)
}

// markKeptOut says of each version that a channel's edges name and the channel lacks which setting keeps it out.
func (g drawing) markKeptOut(channel string, causes []explain.Cause) drawing {
	for i, n := range g.Nodes {
		at := slices.IndexFunc(causes, func(cause explain.Cause) bool {
			return cause.Bundle == n.Name && slices.Contains(cause.Channels, channel)
		})
		if n.Kind == "absent" && at >= 0 {
			g.Nodes[i].Detail = "kept out: " + string(causes[at].Reason)
		}
	}
	return g
}

// KeptOutBundles counts the bundles that no channel of the catalog has.
func (v catalogView) KeptOutBundles() (total int) {
	for _, bundles := range v.Catalog.KeptOut {
		total += bundles
	}
	return total
}
