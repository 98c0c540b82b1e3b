package graph

import (
	"cmp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"catalogsync/internal/lists"
)

// Compare orders bundles as OLM v1 does: by version, and then by release. A version that does not parse is the lowest.
// It is for what OLM v1 does, and for bundles with no graph. Which of two bundles is the newer is a question for a Sequence.
func Compare(a, b Node) int { return rankOf(a).compare(rankOf(b)) }

// rank is a node's version and release, parsed.
type rank struct {
	known   bool
	version semver.Version
	release []semver.PRVersion
}

func rankOf(node Node) rank {
	version, err := semver.ParseTolerant(node.Version)
	if err != nil {
		return rank{}
	}
	r := rank{known: true, version: version}
	// Bundles kept their release in the version's build metadata before they had a field for it.
	if release := cmp.Or(node.Release, strings.Join(version.Build, ".")); release != "" {
		for text := range strings.SplitSeq(release, ".") {
			part, err := semver.NewPRVersion(text)
			if err != nil {
				return rank{known: true, version: version}
			}
			r.release = append(r.release, part)
		}
	}
	return r
}

func (r rank) compare(other rank) int {
	return cmp.Or(lists.TrueFirst(other.known, r.known), r.version.Compare(other.version),
		slices.CompareFunc(r.release, other.release, semver.PRVersion.Compare))
}

func (c *Channel) rankEntries() []rank {
	return lists.Map(c.entries, func(entry Entry) rank { return rankOf(entry.Node) })
}

// Downgrade is an edge that offers a lower version to a cluster that runs a higher one.
type Downgrade struct{ From, To string }

// Downgrades returns such edges among the channel's replaces and skips.
func (c *Channel) Downgrades() []Downgrade {
	var edges []Downgrade
	for i, entry := range c.entries {
		for _, name := range entry.Predecessors() {
			if k, present := c.position[name]; present && c.ranks()[i].known && c.ranks()[k].compare(c.ranks()[i]) > 0 {
				edges = append(edges, Downgrade{From: name, To: entry.Name})
			}
		}
	}
	return edges
}
