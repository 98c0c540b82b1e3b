package graph

import (
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"catalogsync/internal/lists"
)

// This file is about the edges that an admin adds. Each is a term of a skipRange, since `skips` would hide a served version from OLM v0.

// RangeOf returns the skipRange that has one version alone. It is empty if that is no version.
func RangeOf(version string) string {
	parsed, err := semver.ParseTolerant(version)
	if err != nil {
		return ""
	}
	return newSpans([]semver.Version{parsed}, nil).format([]bool{false, true, false})
}

// WithVersion returns a skipRange that also has a version. One that does not parse is dropped, since OLM would ignore all of it.
func WithVersion(skipRange, version string) string {
	if _, err := semver.ParseRange(skipRange); skipRange == "" || err != nil {
		return RangeOf(version)
	}
	return either(skipRange, RangeOf(version))
}

// WithoutVersion undoes WithVersion.
func WithoutVersion(skipRange, version string) string {
	isAdded := func(term string) bool { return term == RangeOf(version) }
	return strings.Join(slices.DeleteFunc(strings.Split(skipRange, " || "), isAdded), " || ")
}

// Installed returns a version as the channel knows it: as an entry, as a name in an edge, or else by the version alone.
func (c *Channel) Installed(version string) Node {
	if entry, found := lists.Find(c.entries, func(entry Entry) bool { return HasVersion(entry.Node, version) }); found {
		return entry.Node
	}
	for _, entry := range c.entries {
		for _, name := range entry.Predecessors() {
			if _, isEntry := c.position[name]; !isEntry && HasVersion(NodeFromName(name), version) {
				return Node{Name: name, Version: version}
			}
		}
	}
	return Node{Version: version}
}

// WithEdge returns the channel with an edge from a version to one of its entries.
func (c *Channel) WithEdge(from, to string) *Channel {
	entries := slices.Clone(c.entries)
	target := &entries[c.position[to]]
	target.SkipRange = WithVersion(target.SkipRange, from)
	return New(entries)
}

// Arrives reports whether an OLM takes an installed bundle to the head.
func (c *Channel) Arrives(olm OLM, installed Node) bool {
	return c.Walk(olm, installed, func(Entry) {})
}

// WayOut returns the entry to which an edge would take a stranded bundle to the head under both OLMs.
// That is the next higher version where it can be, so that no step is jumped over.
func (c *Channel) WayOut(stranded Node) (Entry, bool) {
	var candidates []Entry
	for _, i := range slices.Backward(c.choices[V0]()) {
		if c.ranks()[i].version.GT(rankOf(stranded).version) {
			candidates = append(candidates, c.entries[i])
		}
	}
	if len(candidates) == 0 || !rankOf(stranded).known {
		return Entry{}, false
	}
	for _, to := range []Entry{candidates[0], candidates[len(candidates)-1]} {
		if mended := c.WithEdge(stranded.Version, to.Name); mended.Arrives(V0, stranded) && mended.Arrives(V1, stranded) {
			return to, true
		}
	}
	return Entry{}, false
}
