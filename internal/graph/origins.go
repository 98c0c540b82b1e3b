package graph

import (
	"math/big"
	"slices"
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
		if all = append(all, origin{Node: entry.Node, floor: sequence.standing(entry.Node)}); c.ranges[i] != nil {
			ranges = append(ranges, entry.SkipRange)
		}
	}
	all = append(all, c.onlyNamed(sequence)...)
	var versions []semver.Version
	for _, o := range all {
		if version, known := c.versionOf(o.Node); known {
			versions = append(versions, version)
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
		if version, known := c.versionOf(o.Node); known {
			all[i].span = line.of(version)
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

// offers returns the positions of the entries that have an edge from a node.
func (c *Channel) offers(from Node) []int {
	return c.offersWhere(from, func(i int) bool { return c.entries[i].Supersedes(from.Name) })
}

// offersWhere takes a test of whether the entry at a position replaces or skips the node.
func (c *Channel) offersWhere(from Node, supersedes func(i int) bool) []int {
	version, hasVersion := c.versionOf(from)
	var positions []int
	for i := range c.entries {
		c.budget.spend(c.cost(i))
		if c.entries[i].Name != from.Name && (supersedes(i) || (hasVersion && c.ranges[i] != nil && c.ranges[i](version))) {
			positions = append(positions, i)
		}
	}
	return positions
}

// paths answers questions about all the ways through a channel, and not only the one that an OLM takes.
type paths struct {
	*Channel
	// later and earlier have, for each entry, those that it has an edge to and from.
	later, earlier [][]int
	// namedBy has the entries that replace or skip each name. A long channel may have as many skips as the square of its length.
	namedBy map[string][]int
}

func newPaths(c *Channel) paths {
	p := paths{Channel: c, later: make([][]int, len(c.entries)), earlier: make([][]int, len(c.entries)), namedBy: map[string][]int{}}
	for i, entry := range c.entries {
		for _, name := range entry.Predecessors() {
			p.namedBy[name] = append(p.namedBy[name], i)
		}
	}
	for i, entry := range c.entries {
		p.later[i] = p.offers(entry.Node)
		for _, k := range p.later[i] {
			p.earlier[k] = append(p.earlier[k], i)
		}
	}
	return p
}

// declaredPaths returns the paths without the inferred edges, or nil if the channel has none of those.
func (c *Channel) declaredPaths() *paths {
	if !slices.ContainsFunc(c.entries, func(e Entry) bool { return len(e.Inferred) > 0 }) {
		return nil
	}
	entries := make([]Entry, len(c.entries))
	for i, entry := range c.entries {
		names := slices.DeleteFunc(entry.Predecessors(), func(name string) bool { return slices.Contains(entry.Inferred, name) })
		entries[i] = Entry{Node: entry.Node, Skips: names, SkipRange: entry.SkipRange}
	}
	declared := New(entries)
	declared.budget = c.budget
	return new(newPaths(declared))
}

// offers is that of Channel, from the index of names.
func (p paths) offers(from Node) []int {
	namers := p.namedBy[from.Name]
	return p.offersWhere(from, func(i int) bool {
		_, named := slices.BinarySearch(namers, i)
		return named
	})
}

// towards marks a target, and the passable entries that lead to it by way of passable entries alone.
func (p paths) towards(target int, passable func(int) bool) []bool {
	found := make([]bool, len(p.entries))
	found[target] = true
	for queue := []int{target}; len(queue) > 0; queue = queue[1:] {
		p.budget.spend(1 + len(p.earlier[queue[0]]))
		for _, i := range p.earlier[queue[0]] {
			if !found[i] && passable(i) {
				found[i], queue = true, append(queue, i)
			}
		}
	}
	return found
}

// asBits returns a set of positions as a number, in which two sets are compared at once.
func asBits(positions []int) *big.Int {
	set := new(big.Int)
	for _, i := range positions {
		set.SetBit(set, i, 1)
	}
	return set
}

func marksAsBits(marks []bool) *big.Int {
	set := new(big.Int)
	for i, isMarked := range marks {
		if isMarked {
			set.SetBit(set, i, 1)
		}
	}
	return set
}

// requiredUnderV0 returns a function that gives the entries which every path of OLM v0 from a node to the head passes,
// as a bit for each position. It gives none if there is no path.
func (p paths) requiredUnderV0() func(from Node) *big.Int {
	choices := p.choices[V0]()
	// An entry has a set once it is known to lead to the head. The sets only shrink from then on.
	passed := make([]*big.Int, len(p.entries))
	common := func(next []int) *big.Int {
		// The sets are compared many bits at a time.
		p.budget.spend(len(next) * (1 + len(p.entries)/256))
		var all *big.Int
		for _, i := range next {
			if passed[i] != nil && all == nil {
				all = new(big.Int).Set(passed[i])
			} else if passed[i] != nil {
				all.And(all, passed[i])
			}
		}
		return all
	}
	passed[choices[0]] = new(big.Int).SetBit(new(big.Int), choices[0], 1)
	for changed := true; changed; {
		changed = false
		for _, i := range choices[1:] {
			set := common(p.later[i])
			if set == nil {
				continue
			}
			if set.SetBit(set, i, 1); passed[i] == nil || set.Cmp(passed[i]) != 0 {
				passed[i], changed = set, true
			}
		}
	}
	return func(from Node) *big.Int {
		if set := common(p.offers(from)); set != nil {
			return set
		}
		return new(big.Int)
	}
}
