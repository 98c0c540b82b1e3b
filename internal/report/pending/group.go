package pending

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"catalogsync/internal/curate"
	"catalogsync/internal/graph"
	"catalogsync/internal/words"
)

// Cause is what the items of a group have in common.
type Cause struct {
	Catalog, Reason, Message, RetainedBy string
	Until                                time.Time
	Rebuilt, NeedsApproval               bool
}

// Group has the items with one cause. An index that was rebuilt is one group, however many bundles it has.
type Group struct {
	Cause
	// Packages are sorted by name.
	Packages []Package
	bundles  int
}

// Package is one package of a group.
type Package struct {
	Name string
	// Versions are the newest first. Where the items are no bundles, it has the source's items, or nothing.
	Versions []string
	// Bundles has the names of the Versions, if they are bundles.
	Bundles []string
}

// Groups folds items by their cause. Within each catalog held removals come first, then what needs a person, and then the waits that end soonest.
func Groups(items []Item) []Group {
	var groups []Group
	byCause, catalogOrder := map[Cause][]Item{}, map[string]int{}
	for _, item := range items {
		cause := Cause{item.Catalog, item.Reason, item.Message, item.RetainedBy, item.Until.UTC(), item.Rebuilt, item.NeedsApproval}
		if byCause[cause] == nil {
			groups = append(groups, Group{Cause: cause})
			catalogOrder[item.Catalog] = len(groups)
		}
		byCause[cause] = append(byCause[cause], item)
	}
	for i := range groups {
		groups[i].fill(byCause[groups[i].Cause])
	}
	urgency := func(g Group) int {
		switch {
		case g.IsHeld():
			return 0
		case g.NeedsApproval:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(groups, func(a, b Group) int {
		return cmp.Or(catalogOrder[a.Catalog]-catalogOrder[b.Catalog], urgency(a)-urgency(b), compareUntil(a.Until, b.Until))
	})
	return groups
}

func (g *Group) fill(items []Item) {
	slices.SortStableFunc(items, func(a, b Item) int {
		if a.Package != b.Package {
			return strings.Compare(a.Package, b.Package)
		}
		return graph.Compare(graph.Node{Name: b.Bundle, Version: b.Version}, graph.Node{Name: a.Bundle, Version: a.Version})
	})
	for _, item := range items {
		name := cmp.Or(item.Package, item.SourceItem)
		if len(g.Packages) == 0 || g.Packages[len(g.Packages)-1].Name != name {
			g.Packages = append(g.Packages, Package{Name: name})
		}
		last := &g.Packages[len(g.Packages)-1]
		if item.Bundle != "" {
			g.bundles++
			last.Versions = append(last.Versions, cmp.Or(item.Version, item.Bundle))
			last.Bundles = append(last.Bundles, item.Bundle)
		} else if item.SourceItem != "" && item.SourceItem != name {
			last.Versions = append(last.Versions, item.SourceItem)
		}
	}
}

// IsHeld reports whether the cause is a removal that waits for an admin.
func (c Cause) IsHeld() bool { return c.Reason == string(curate.RemovalHeld) }

// Size says how much the group has, in words.
func (g Group) Size() string {
	packages := words.Count(len(g.Packages), "package")
	switch {
	case g.bundles == 0:
		return packages
	case g.Rebuilt:
		return words.Count(g.bundles, "rebuilt bundle") + " of " + packages
	}
	return words.Count(g.bundles, "bundle") + " of " + packages
}

// compareUntil puts a wait with no known end after all others.
func compareUntil(a, b time.Time) int {
	if a.IsZero() || b.IsZero() {
		return b.Compare(a)
	}
	return a.Compare(b)
}
