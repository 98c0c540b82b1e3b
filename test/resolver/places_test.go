package resolver

import (
	"slices"

	"catalogsync/catalog"
)

// This file says again which of two bundles is the newer, in the plainest way and with none of internal/graph.

// edgeTest reports whether an edge leads from one bundle to another.
type edgeTest func(from, to installed) bool

// reorder returns the bundles so that each edge leads forward, but for one that leads back in a circle.
func reorder(bundles []installed, hasEdge edgeTest) []installed {
	reaches := make([][]bool, len(bundles))
	for i, from := range bundles {
		for _, to := range bundles {
			reaches[i] = append(reaches[i], from.name != to.name && hasEdge(from, to))
		}
	}
	direct := make([][]bool, len(bundles))
	for i := range reaches {
		direct[i] = slices.Clone(reaches[i])
	}
	for via := range bundles {
		for i := range bundles {
			for k := range bundles {
				reaches[i][k] = reaches[i][k] || (reaches[i][via] && reaches[via][k])
			}
		}
	}
	var left []int
	for i := range bundles {
		left = append(left, i)
	}
	var newestFirst []installed
	for len(left) > 0 {
		for at, i := range slices.Backward(left) {
			if !slices.ContainsFunc(left, func(k int) bool { return direct[i][k] && (i < k || !reaches[k][i]) }) {
				newestFirst, left = append(newestFirst, bundles[i]), slices.Delete(left, at, at+1)
				break
			}
		}
	}
	slices.Reverse(newestFirst)
	return newestFirst
}

// putsBefore is false for a higher version in a range that was left open, and so has its own entry's version.
func (e *oracleEntry) putsBefore(from installed) bool {
	if from.version == nil || e.covers == nil || !e.covers(*from.version) {
		return false
	}
	return compareVersions(*from.version, *e.version) < 0 || !e.covers(*e.version)
}

func reorderBy(bundles []installed, channels ...*oracle) []installed {
	inSome := func(test func(*oracleEntry, installed) bool) edgeTest {
		return func(from, to installed) bool {
			return slices.ContainsFunc(channels, func(o *oracle) bool { return o.byName[to.name] != nil && test(o.byName[to.name], from) })
		}
	}
	named := inSome(func(e *oracleEntry, from installed) bool { return e.names(from.name) })
	ranged := inSome((*oracleEntry).putsBefore)
	byNames := reorder(bundles, named)
	return reorder(byNames, func(from, to installed) bool {
		return ranged(from, to) || (named(from, to) && slices.Index(byNames, from) < slices.Index(byNames, to))
	})
}

// oldestFirst returns a package's bundles by its edges, and else by version. The edges of the channel, which may be nil, count most.
func oldestFirst(pkg *catalog.Package, channel *catalog.Channel) []installed {
	var bundles []installed
	for _, bundle := range pkg.Bundles {
		bundles = append(bundles, installedFrom(bundle))
	}
	slices.SortStableFunc(bundles, func(a, b installed) int { return compareVersions(*a.version, *b.version) })
	var channels []*oracle
	for i := range pkg.Channels {
		channels = append(channels, newOracle(&pkg.Channels[i]))
	}
	if bundles = reorderBy(bundles, channels...); channel != nil {
		return reorderBy(bundles, newOracle(channel))
	}
	return bundles
}

func indexOf(bundles []installed, name string) int {
	return slices.IndexFunc(bundles, func(b installed) bool { return b.name == name })
}

// place returns the index of a bundle. What is no bundle lies half a step before the first that an edge or its version puts it before.
func (o *oracle) place(from installed) float64 {
	if _, known := o.places[from]; !known {
		o.places[from] = o.findPlace(from)
	}
	return o.places[from]
}

func (o *oracle) findPlace(from installed) float64 {
	for i, bundle := range slices.Backward(o.oldestFirst) {
		if bundle.name == from.name || (from.name == "" && bundle.version.EQ(*from.version) && o.speaksOf(bundle.name)) {
			return float64(i)
		}
	}
	for i, bundle := range o.oldestFirst {
		isLower := func(later installed) bool { return from.version == nil || later.version.LT(*from.version) }
		entry := o.byName[bundle.name]
		if !slices.ContainsFunc(o.oldestFirst[i:], isLower) || (entry != nil && (entry.names(from.name) || (from.name == "" && entry.putsBefore(from)))) {
			return float64(i) - 0.5
		}
	}
	return float64(len(o.oldestFirst))
}

func (o *oracle) speaksOf(name string) bool {
	return slices.ContainsFunc(o.entries, func(e *oracleEntry) bool { return e.name == name || e.names(name) })
}
