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
	// floor is the lowest that an edge from it may lead to without going down.
	floor rank
	// span is where its version lies, or noSpan if that is unknown.
	span int
	// byRange is set if an edge from it must be a skipRange, since its name or its version is not certain.
	byRange bool
}

const noSpan = -1

func (o origin) mayLeadTo(target rank) bool {
	if o.byRange {
		return target.known && o.floor.version.LT(target.version)
	}
	return !target.known || o.floor.compare(target) <= 0
}

// origins returns them with the channel's entries first. elsewhere has bundles whose versions are known from other channels.
func (c *Channel) origins(elsewhere []Node) ([]origin, spans) {
	var all []origin
	var ranges []string
	for i, entry := range c.entries {
		if all = append(all, origin{Node: entry.Node, floor: c.ranks()[i]}); c.ranges[i] != nil {
			ranges = append(ranges, entry.SkipRange)
		}
	}
	all = append(all, c.onlyNamed(elsewhere)...)
	var versions []semver.Version
	for _, o := range all {
		if version, known := c.versionOf(o.Node); known {
			versions = append(versions, version)
		}
	}
	line := newSpans(versions, ranges)
	for i, o := range all {
		all[i].span = noSpan
		if version, known := c.versionOf(o.Node); known {
			all[i].span = line.of(version)
		}
	}
	for span := range line.count() {
		if version := line.sample(span); slices.ContainsFunc(c.ranges, func(has semver.Range) bool { return has != nil && has(version) }) {
			all = append(all, origin{Node: Node{Version: version.String()}, floor: rank{known: true, version: version}, span: span, byRange: true})
		}
	}
	return all, line
}

// onlyNamed returns what entries replace or skip, and the channel does not hold.
func (c *Channel) onlyNamed(elsewhere []Node) []origin {
	var names []string
	lowestNamer := map[string]rank{}
	for i, entry := range c.entries {
		for _, name := range entry.Predecessors() {
			if _, held := c.position[name]; held {
				continue
			}
			lowest, seen := lowestNamer[name]
			if !seen {
				names = append(names, name)
			}
			if !seen || c.ranks()[i].compare(lowest) < 0 {
				lowestNamer[name] = c.ranks()[i]
			}
		}
	}
	var named []origin
	for _, name := range names {
		if i := slices.IndexFunc(elsewhere, func(n Node) bool { return n.Name == name }); i >= 0 {
			named = append(named, origin{Node: elsewhere[i], floor: rankOf(elsewhere[i])})
			continue
		}
		unknown := origin{Node: Node{Name: name}, floor: lowestNamer[name]}
		// Most names spell their version. Should that be wrong, a skipRange for it still takes nobody down.
		spelled := NodeFromName(name)
		if _, err := semver.Parse(strings.TrimPrefix(spelled.Version, "v")); err != nil {
			named = append(named, unknown)
			continue
		}
		if rankOf(spelled).compare(unknown.floor) > 0 {
			unknown.floor = rankOf(spelled)
		}
		named = append(named, unknown, origin{Node: spelled, floor: rankOf(spelled), byRange: true})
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
	for i, entry := range c.entries {
		if entry.Name != from.Name && (supersedes(i) || (hasVersion && c.ranges[i] != nil && c.ranges[i](version))) {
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

// requiredUnderV0 returns a function that gives the entries which every path of OLM v0 from a node to the head passes,
// as a bit for each position. It gives none if there is no path.
func (p paths) requiredUnderV0() func(from Node) *big.Int {
	choices := p.choices[V0]()
	// An entry has a set once it is known to lead to the head. The sets only shrink from then on.
	passed := make([]*big.Int, len(p.entries))
	common := func(next []int) *big.Int {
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
