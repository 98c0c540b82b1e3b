package curate

import (
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
)

// Blocker holds versions against one package's blocks. It needs no bundle, so it also knows of a version that the source has dropped.
type Blocker struct{ rules []*rule }

// NewBlocker takes what BlocksOn returns.
func NewBlocker(blocks []catalog.Block) Blocker { return Blocker{rulesOfBlocks(blocks)} }

// IsEmpty reports whether it blocks nothing.
func (b Blocker) IsEmpty() bool { return len(b.rules) == 0 }

// Why names the block that keeps a version out of one of some channels or, given none, out of any. It is empty if there is no such block.
func (b Blocker) Why(node graph.Node, channels []string) string {
	rules := lists.Filter(b.rules, func(r *rule) bool {
		return len(r.InChannels) == 0 || len(channels) == 0 || slices.ContainsFunc(channels, r.InChannels.Match)
	})
	return blockedBy(rules, versionToBlock(&catalog.Bundle{Name: node.Name, Version: node.Version, Release: node.Release})).text
}
