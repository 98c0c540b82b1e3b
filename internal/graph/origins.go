package graph

import (
	"strings"

	"github.com/blang/semver/v4"
)

// origin is something that a cluster may run, and that a channel holds, names or covers by a skipRange.
type origin struct {
	Node
	// floor is the earliest place that an edge from it may lead to without going back.
	floor standing
	// span is where its version lies, or noSpan if that is unknown.
	span int
	// byRange is set if an edge from it must be a skipRange, since its name or its version is not certain.
	byRange bool
}

const noSpan = -1

// origins returns them with the channel's entries first. The sequence may have bundles whose versions are known from other channels.
func (c *Channel) origins(sequence *Sequence) ([]origin, spans) {
	var all []origin
	var ranges []string
	for i, entry := range c.entries {
		all = append(all, origin{Node: entry.Node, floor: sequence.standing(entry.Node)})
		if c.ranges[i] != nil {
			ranges = append(ranges, entry.SkipRange)
		}
	}
	all = append(all, c.onlyNamed(sequence)...)
	var versions []semver.Version
	for _, o := range all {
		if version := c.versionOf(o.Node); version != nil {
			versions = append(versions, *version)
		}
	}
	// All of a span must lie on one side of each entry, and a bundle of another channel may decide where that side ends.
	for _, entry := range c.entries {
		if i := sequence.position[entry.Name]; i < len(sequence.lowestFrom) {
			versions = append(versions, sequence.lowestFrom[i].version)
		}
	}
	line := newSpans(versions, ranges)
	// A range cannot tell the bundles of one version apart, so an edge by range must suit the newest of them.
	newestIn := map[int]standing{}
	for i, o := range all {
		all[i].span = noSpan
		if version := c.versionOf(o.Node); version != nil {
			all[i].span = line.of(*version)
			newestIn[all[i].span] = max(newestIn[all[i].span], o.floor)
		}
	}
	skipRanges := c.placedRanges(sequence)
	for span := range line.count() {
		version := line.sample(span)
		floor, isCovered := floorOf(version, sequence, skipRanges)
		if newest, isBundle := newestIn[span]; isBundle {
			floor = newest
		}
		if isCovered {
			all = append(all, origin{Node: Node{Version: version.String()}, floor: floor, span: span, byRange: true})
		}
	}
	return all, line
}

// placedRange is a skipRange with the standing of its entry.
type placedRange struct {
	skipRange
	standing standing
}

// placedRanges returns the channel's skipRanges, that of the oldest entry first.
func (c *Channel) placedRanges(sequence *Sequence) []placedRange {
	var placed []placedRange
	for _, node := range sequence.nodes {
		if i, held := c.position[node.Name]; held && c.ranges[i] != nil {
			placed = append(placed, placedRange{newSkipRange(c.ranks()[i], c.ranges[i]), sequence.standing(node)})
		}
	}
	return placed
}

// floorOf places a version that is no bundle's: by its number, unless a skipRange puts it before an older entry.
func floorOf(version semver.Version, sequence *Sequence, oldestFirst []placedRange) (floor standing, isCovered bool) {
	own := rank{known: true, version: version}
	floor = sequence.standingOfVersion(own)
	for _, r := range oldestFirst {
		if isCovered && r.standing > floor {
			break
		}
		if r.covers(version) {
			isCovered = true
			if r.speaksFor(own) {
				return min(floor, r.standing-1), true
			}
		}
	}
	return floor, isCovered
}

// onlyNamed returns what entries replace or skip, and the channel does not hold.
func (c *Channel) onlyNamed(sequence *Sequence) []origin {
	var names []string
	oldestNamer := map[string]standing{}
	for _, entry := range c.entries {
		for _, name := range entry.Predecessors() {
			if _, held := c.position[name]; held {
				continue
			}
			oldest, seen := oldestNamer[name]
			if !seen {
				names = append(names, name)
			}
			if namer := sequence.standing(entry.Node); !seen || namer < oldest {
				oldestNamer[name] = namer
			}
		}
	}
	var named []origin
	for _, name := range names {
		if i, known := sequence.position[name]; known {
			named = append(named, origin{Node: sequence.nodes[i], floor: sequence.standing(sequence.nodes[i])})
			continue
		}
		unknown := origin{Node: Node{Name: name}, floor: oldestNamer[name] - 1}
		named = append(named, unknown)
		// Most names spell their version. Should that be wrong, a skipRange for it still takes nobody back.
		spelled := NodeFromName(name)
		if _, err := semver.Parse(strings.TrimPrefix(spelled.Version, "v")); err == nil {
			named = append(named, origin{Node: spelled, floor: min(unknown.floor, sequence.standing(spelled)), byRange: true})
		}
	}
	return named
}
