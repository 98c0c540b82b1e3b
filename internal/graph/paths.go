package graph

import (
	"math/big"
	"slices"

	"catalogsync/internal/lists"
)

// paths answers questions about all the ways through a channel, and not only the one that an OLM takes.
type paths struct {
	*Channel
	// later and earlier have, for each entry, those that it has an edge to and from.
	later, earlier edges
}

func newPaths(c *Channel) paths {
	later := edges(lists.Map(c.entries, func(entry Entry) []int { return c.offers(entry.Node) }))
	return paths{Channel: c, later: later, earlier: later.reversed()}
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

// towards has a bit for a target, and for each passable entry that leads to it by way of passable entries alone.
func (p paths) towards(target int, passable func(int) bool) *big.Int {
	found := asBits([]int{target})
	for queue := []int{target}; len(queue) > 0; queue = queue[1:] {
		p.budget.spend(1 + len(p.earlier[queue[0]]))
		for _, i := range p.earlier[queue[0]] {
			if found.Bit(i) == 0 && passable(i) {
				found.SetBit(found, i, 1)
				queue = append(queue, i)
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
			set.SetBit(set, i, 1)
			if passed[i] == nil || set.Cmp(passed[i]) != 0 {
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
