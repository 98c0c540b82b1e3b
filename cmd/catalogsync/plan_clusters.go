package main

import (
	"fmt"
	"slices"
	"strings"

	"catalogsync/internal/cluster"
	"catalogsync/internal/diff"
	"catalogsync/internal/lists"
	"catalogsync/internal/report/plan"
	"catalogsync/internal/words"
)

// An item names no more places than this, so that a comment which lacks the room for all still has the first.
const placesInAnItem = 20

// printImpact writes what a change does to the clusters that a plan was given.
func printImpact(o *outline, impact *plan.Impact) {
	o.list("Clusters that cannot be read", lists.Map(impact.Unreadable, func(f cluster.Failure) string { return o.quote(f.Cluster) + ": " + o.quote(f.Error) }))
	var items []string
	for _, alike := range impact.Groups() {
		first := alike[0]
		codes := strings.Join(lists.Map(first.Codes, func(code diff.RiskCode) string { return string(code) }), ", ")
		for some := range slices.Chunk(alike, placesInAnItem) {
			places := strings.Join(lists.Map(some, func(h plan.Harm) string { return o.quote(h.Place()) }), ", ")
			items = append(items, fmt.Sprintf("! %s: %s in %s. %s [%s]",
				o.quote(first.Catalog), o.quote(first.Subject()), places, o.quote(strings.TrimSpace(first.Reason+" "+first.Next)), o.quote(codes)))
		}
	}
	o.list("Installs that it harms, by cluster and namespace", items)
}

func describeImpact(impact *plan.Impact) string {
	text := fmt.Sprintf("Clusters: %d read; it harms %d of their %s from these catalogs.",
		len(impact.Clusters), len(impact.Installs), words.Count(impact.Judged, "install"))
	if impact.Already > 0 {
		text += fmt.Sprintf(" Blocked, removed or stranded already: %d; `catalogsync installs` lists them.", impact.Already)
	}
	return text
}
