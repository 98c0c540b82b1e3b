// Package graph answers every question about a channel's upgrade graph: which entry is the head,
// where OLM takes an installed version next, and how loose bundles are joined. It is pure.
//
// The author's edges decide which of two bundles is the newer. `replaces` and `skips` count before a `skipRange`, and a channel's own edges
// before those of other channels. Where no path leads between two bundles, or paths lead both ways, the version decides, and then the release.
//
// A repair keeps the rules of docs/concepts/upgrade-graphs.md. These are its corner cases:
//
//   - An edge may name a bundle that the catalog no longer has. That bundle is taken to be the version just before.
//     If an edge for it would let a known version pass a required step by, only the version that its name spells gets one.
//   - An entry that only an edge to an older bundle could join is left out too.
//   - A new head that OLM v0 used to skip loses those of its edges that would pass a required step by.
//   - An entry loses an edge from a newer bundle if OLM would take it, now that a better one is gone.
package graph

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/blang/semver/v4"
)

// Node is a bundle as the graph knows it. One that a cluster has installed need not be in the channel,
// and then an empty version means that it is unknown.
type Node struct {
	Name, Version, Release string
}

// NodeFromName is the last resort for a bundle of which only the name is known. Most are named NAME.vVERSION.
func NodeFromName(name string) Node {
	_, version, _ := strings.Cut(name, ".")
	return Node{Name: name, Version: version}
}

// Entry is a node with the edges that lead to it in one channel.
type Entry struct {
	Node
	Replaces  string
	Skips     []string
	SkipRange string
	// Inferred has the names in Replaces and Skips that no author declared.
	Inferred []string
	// Bridged has the names in Replaces and Skips that a repair added, and from which the source had a path to this entry.
	Bridged []string
	// BridgedRange and InferredRange are the parts of SkipRange that a repair added, with and without such a path.
	BridgedRange, InferredRange string
	// AdminRange is the part of SkipRange that rules added.
	AdminRange string
}

// Predecessors returns the names that the entry skips, and then the one that it replaces.
func (e Entry) Predecessors() []string {
	return slices.DeleteFunc(append(slices.Clone(e.Skips), e.Replaces), func(name string) bool { return name == "" })
}

// Supersedes reports whether the entry replaces or skips the named bundle.
func (e Entry) Supersedes(name string) bool {
	return name != "" && (e.Replaces == name || slices.Contains(e.Skips, name))
}

// skip adds a name to the entry's skips, and leaves alone any entry that shares the list.
func (e *Entry) skip(name string) {
	if !slices.Contains(e.Skips, name) {
		e.Skips = append(slices.Clip(e.Skips), name)
	}
}

// Channel is a set of entries with distinct names. It never changes.
type Channel struct {
	entries  []Entry
	position map[string]int
	// replaced and skipped hold every name that some entry replaces or skips, whether or not the channel has it.
	replaced, skipped map[string]bool
	// ranges has each entry's skipRange. It is nil where there is none, or where it does not parse, since OLM ignores such a range.
	ranges []semver.Range
	// choices gives, for each OLM, the positions of the entries that it may upgrade to, from the one that it prefers most.
	choices [2]func() []int
	// ranks gives each entry's parsed version.
	ranks func() []rank
	// steps remembers, for each OLM, where each entry upgrades to. The draft of a repair has none, since its edges change.
	steps [2][]atomic.Int32
	// rangeSizes has what it costs to hold a version against each entry, and budget is what pays for that during a repair.
	rangeSizes []int
	budget     *Budget
}

// New returns the channel of these entries, which the caller must not change afterwards.
func New(entries []Entry) *Channel {
	c := &Channel{
		entries: entries, position: make(map[string]int, len(entries)),
		replaced: map[string]bool{}, skipped: map[string]bool{}, ranges: make([]semver.Range, len(entries)),
	}
	for i, entry := range entries {
		c.position[entry.Name] = i
		c.replaced[entry.Replaces] = true
		for _, name := range entry.Skips {
			c.skipped[name] = true
		}
		c.rangeSizes = append(c.rangeSizes, entry.Size()-len(entry.Skips))
		if entry.SkipRange != "" {
			c.ranges[i], _ = semver.ParseRange(entry.SkipRange)
		}
	}
	c.choices[V0], c.choices[V1] = sync.OnceValue(c.choicesOfV0), sync.OnceValue(c.choicesOfV1)
	c.steps = newSteps(len(entries))
	c.ranks = sync.OnceValue(c.rankEntries)
	return c
}

func newSteps(entries int) [2][]atomic.Int32 {
	return [2][]atomic.Int32{make([]atomic.Int32, entries), make([]atomic.Int32, entries)}
}

// Entry returns the entry of that name, if the channel has it.
func (c *Channel) Entry(name string) (Entry, bool) {
	if i, present := c.position[name]; present {
		return c.entries[i], true
	}
	return Entry{}, false
}

// hasEdge reports whether the entry at a position replaces or skips a name, or has a version in its skipRange. The version is nil if it is unknown.
func (c *Channel) hasEdge(name string, version *semver.Version, to int) bool {
	entry := &c.entries[to]
	c.budget.spend(c.rangeSizes[to] + len(entry.Skips))
	return entry.Supersedes(name) || (version != nil && c.ranges[to] != nil && c.ranges[to](*version))
}

// Offers reports whether an entry has an edge from any of some nodes.
func (c *Channel) Offers(name string, from []Node) bool {
	to, present := c.position[name]
	return present && slices.ContainsFunc(from, func(node Node) bool { return c.hasEdge(node.Name, c.versionOf(node), to) })
}

// offers returns the positions of the entries that have an edge from a node.
func (c *Channel) offers(from Node) []int {
	version := c.versionOf(from)
	var positions []int
	for i := range c.entries {
		if c.hasEdge(from.Name, version, i) && c.entries[i].Name != from.Name {
			positions = append(positions, i)
		}
	}
	return positions
}

// Skipped reports whether some entry skips the named bundle. OLM v0 never upgrades to such a bundle.
func (c *Channel) Skipped(name string) bool { return c.skipped[name] }

// Heads returns the entries that none replaces or skips, in the order given. A skipRange does not count.
func (c *Channel) Heads() []Entry {
	return slices.DeleteFunc(slices.Clone(c.entries), func(e Entry) bool { return c.replaced[e.Name] || c.skipped[e.Name] })
}

// Chain returns the head, the entry that it replaces, and so on for as long as the channel has them.
// It is empty if OLM would refuse the channel, which Check explains.
func (c *Channel) Chain() []Entry {
	chain, _ := c.chain()
	return chain
}
