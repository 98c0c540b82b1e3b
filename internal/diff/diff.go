// Package diff says how a catalog changed, and which of the changes could strand or surprise a cluster.
// It is pure. `plan`, `diff`, `sync` and the history all use it.
package diff

import (
	"cmp"
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
)

// Snapshots returns the packages that differ, by name. A package with the same digest in both is not looked at.
func Snapshots(before, after *catalog.Snapshot) []Package {
	var changes []Package
	for _, now := range after.Packages() {
		if old, held := before.Package(now.Name); !held {
			changes = append(changes, Compare(nil, OutlineOf(now.Package)))
		} else if old.Digest() != now.Digest() {
			changes = append(changes, Compare(OutlineOf(old.Package), OutlineOf(now.Package)))
		}
	}
	for _, old := range before.Packages() {
		if _, held := after.Package(old.Name); !held {
			changes = append(changes, Compare(OutlineOf(old.Package), nil))
		}
	}
	slices.SortFunc(changes, func(a, b Package) int { return cmp.Compare(a.Name, b.Name) })
	return changes
}

// Compare says how a package changed. One of the outlines is nil if the package came or went.
func Compare(before, after *Outline) Package {
	old, now := sideOf(before), sideOf(after)
	p := Package{
		Name: cmp.Or(now.Name, old.Name), Kind: KindOf(before != nil, after != nil),
		From: old.head(old.DefaultChannel).Version, To: now.head(now.DefaultChannel).Version,
		DefaultChannel: moveOf(old.DefaultChannel, now.DefaultChannel),
		Bundles:        compareBundles(old, now),
		Deprecations:   compareDeprecations(old.Deprecations, now.Deprecations),
	}
	for _, name := range keysOfBoth(old.channels, now.channels) {
		oldEntries, newEntries := old.channels[name].Entries, now.channels[name].Entries
		c := Channel{Name: name, Kind: KindOf(oldEntries != nil, newEntries != nil), Head: moveOf(old.head(name).Name, now.head(name).Name)}
		c.Entered, c.Left = namesOnlyIn(newEntries, oldEntries), namesOnlyIn(oldEntries, newEntries)
		if c.Head != (Move{}) || len(c.Entered)+len(c.Left) > 0 {
			p.Channels = append(p.Channels, c)
		}
		oldEdges, newEdges := edgesOf(old.channels[name]), edgesOf(now.channels[name])
		p.Edges = append(p.Edges, edgesOnlyIn(oldEdges, newEdges, Removed)...)
		p.Edges = append(p.Edges, edgesOnlyIn(newEdges, oldEdges, Added)...)
	}
	p.Risks = risksOf(p, old, now)
	return p
}

// KindOf returns the kind of change to something that differs.
func KindOf(wasThere, isThere bool) Kind {
	switch {
	case !wasThere:
		return Added
	case !isThere:
		return Removed
	}
	return Updated
}

func moveOf(from, to string) Move {
	if from == to {
		return Move{}
	}
	return Move{from, to}
}

func keysOfBoth[T any](a, b map[string]T) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// compareBundles returns the changes from the lowest version to the highest.
func compareBundles(old, now side) []Bundle {
	var changes []Bundle
	for _, name := range keysOfBoth(old.bundles, now.bundles) {
		before, wasThere := old.bundles[name]
		after, isThere := now.bundles[name]
		if before != after {
			changes = append(changes, Bundle{Name: name, Version: cmp.Or(after.Version, before.Version), Kind: KindOf(wasThere, isThere)})
		}
	}
	slices.SortStableFunc(changes, func(a, b Bundle) int {
		return graph.Compare(graph.Node{Version: a.Version}, graph.Node{Version: b.Version})
	})
	return changes
}

func namesOnlyIn(these, others []catalog.Entry) []string {
	known := byKey(others, func(e catalog.Entry) string { return e.Name })
	var names []string
	for _, entry := range these {
		if _, shared := known[entry.Name]; !shared {
			names = append(names, entry.Name)
		}
	}
	return names
}

func edgesOf(channel catalog.Channel) []Edge {
	var edges []Edge
	for _, entry := range channel.Entries {
		add := func(edgeType EdgeType, from string) {
			edge := Edge{Channel: channel.Name, Type: edgeType, From: from, To: entry.Name}
			if edgeType == SkipRange {
				edge.Bridged, edge.Inferred = entry.BridgedRange != "", entry.InferredRange != ""
				edge.Admin = len(entry.AdminEdges) > 0
			} else {
				edge.Bridged, edge.Inferred = slices.Contains(entry.Bridged, from), slices.Contains(entry.Inferred, from)
			}
			if from != "" {
				edges = append(edges, edge)
			}
		}
		add(Replaces, entry.Replaces)
		for _, name := range slices.Compact(slices.Sorted(slices.Values(entry.Skips))) {
			add(Skips, name)
		}
		add(SkipRange, entry.SkipRange)
	}
	return edges
}

// edgesOnlyIn does not count an edge's marks, since OLM does not see them.
func edgesOnlyIn(these, others []Edge, kind Kind) []Edge {
	unmarked := func(e Edge) Edge { return Edge{Type: e.Type, From: e.From, To: e.To} }
	known := byKey(others, unmarked)
	var edges []Edge
	for _, edge := range these {
		if _, shared := known[unmarked(edge)]; !shared {
			edge.Kind = kind
			edges = append(edges, edge)
		}
	}
	return edges
}

func compareDeprecations(before, after []catalog.Deprecation) []Deprecation {
	subject := func(d catalog.Deprecation) string { return d.Bundle + "\x00" + d.Channel }
	old, now := byKey(before, subject), byKey(after, subject)
	var changes []Deprecation
	for _, key := range keysOfBoth(old, now) {
		earlier, wasThere := old[key]
		current, isThere := now[key]
		if earlier != current {
			changes = append(changes, Deprecation{cmp.Or(current, earlier), KindOf(wasThere, isThere)})
		}
	}
	return changes
}
