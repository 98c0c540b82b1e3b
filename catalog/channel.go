package catalog

import (
	"fmt"
	"slices"

	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
)

// Channel is an upgrade graph. Its entries start with the head.
type Channel struct {
	Name    string  `json:"name"`
	Entries []Entry `json:"entries"`
}

// Entry is a bundle with the edges that it has in one channel.
type Entry struct {
	Name     string   `json:"name"`
	Replaces string   `json:"replaces,omitempty"`
	Skips    []string `json:"skips,omitempty"`
	Bundle   *Bundle  `json:"-"`
	// SkipRange has the versions that may upgrade straight to this entry.
	SkipRange string `json:"skipRange,omitempty"`
	// Inferred has the names in Replaces and Skips that no author declared.
	Inferred []string `json:"inferred,omitempty"`
	// Bridged has the names in Replaces and Skips that were added to lead past versions which are left out.
	Bridged []string `json:"bridged,omitempty"`
	// BridgedRange and InferredRange are the parts of SkipRange that were added in those two ways.
	BridgedRange  string `json:"bridgedRange,omitempty"`
	InferredRange string `json:"inferredRange,omitempty"`
	// AdminEdges are the parts of SkipRange that rules added.
	AdminEdges []AdminEdge `json:"adminEdges,omitempty"`
	// Repaired is set if a rule or a pin has made the edges differ from the source's. An inline CSV is then served with these.
	Repaired bool `json:"repaired,omitempty"`
}

// AdminEdge is an upgrade from one version, which a rule of that catalog added.
type AdminEdge struct {
	From    string `json:"from"`
	Catalog string `json:"catalog"`
}

// adminRange returns the entry's AdminEdges as a range.
func (e Entry) adminRange() (versions string) {
	for _, edge := range e.AdminEdges {
		versions = graph.WithVersion(versions, edge.From)
	}
	return versions
}

// Head is the entry that a new Subscription installs.
func (c *Channel) Head() Entry { return c.Entries[0] }

// Entry returns the entry of that name, or nil.
func (c *Channel) Entry(name string) *Entry {
	return lists.Ref(c.Entries, func(e Entry) bool { return e.Name == name })
}

// Graph returns the channel in the form that answers where each version upgrades to.
func (c *Channel) Graph() *graph.Channel {
	return graph.New(lists.Map(c.Entries, func(e Entry) graph.Entry {
		return graph.Entry{
			Node: e.Bundle.Node(), Replaces: e.Replaces, Skips: e.Skips, SkipRange: e.SkipRange,
			Inferred: e.Inferred, Bridged: e.Bridged, BridgedRange: e.BridgedRange, InferredRange: e.InferredRange, AdminRange: e.adminRange(),
		}
	}))
}

// Supersedes reports whether the entry replaces or skips the named CSV.
func (e Entry) Supersedes(name string) bool {
	return graph.Entry{Replaces: e.Replaces, Skips: e.Skips}.Supersedes(name)
}

// link gives the channel its own copy of its entries, with their bundles from the package and the head first.
func (c *Channel) link(pkg *Package) error {
	c.Entries = slices.Clone(c.Entries)
	for i, entry := range c.Entries {
		c.Entries[i].Bundle = pkg.Bundle(entry.Name)
		if c.Entries[i].Bundle == nil {
			return fmt.Errorf("it lists %q, which is none of the package's bundles", entry.Name)
		}
	}
	upgrades := c.Graph()
	if err := upgrades.Check(); err != nil {
		return err
	}
	head := *c.Entry(upgrades.Heads()[0].Name)
	c.Entries = slices.Insert(slices.DeleteFunc(c.Entries, func(e Entry) bool { return e.Name == head.Name }), 0, head)
	return nil
}
