package diff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
)

// maxMended keeps a risk's message, with its rule, within the one line that a report gives it.
const maxMended = 10

// mendingRule returns a rule, as YAML, whose edges would take the highest of some stranded bundles to a channel's head.
// It is empty if no edge would.
func mendingRule(stranded []graph.Node, channel string, old, now side) string {
	stranded = slices.DeleteFunc(slices.Clone(stranded), func(node graph.Node) bool { return !isOneVersion(node, old.channels[channel]) })
	upgrades := now.graph(channel)
	var edges []string
	for _, node := range slices.Backward(stranded[max(0, len(stranded)-maxMended):]) {
		// The edge for a higher version may have mended the way of this one too.
		if upgrades.Arrives(graph.V0, node) && upgrades.Arrives(graph.V1, node) {
			continue
		}
		if to, found := upgrades.WayOut(node); found {
			upgrades = upgrades.WithEdge(node.Version, to.Name)
			edges = append(edges, fmt.Sprintf("{from: %q, to: %q}", strictVersion(node.Version), strictVersion(to.Version)))
		}
	}
	if len(edges) == 0 {
		return ""
	}
	slices.Reverse(edges)
	return fmt.Sprintf("{package: %q, inChannels: [%q], upgrades: [%s]}", now.Name, channel, strings.Join(edges, ", "))
}

// isOneVersion is false for the end of a skipRange, which stands for all the versions in that range.
func isOneVersion(node graph.Node, channel catalog.Channel) bool {
	return node.Name != "" || slices.ContainsFunc(channel.Entries, func(entry catalog.Entry) bool {
		return slices.ContainsFunc(entry.AdminEdges, func(edge catalog.AdminEdge) bool { return graph.HasVersion(node, edge.From) })
	})
}

// strictVersion takes a version that the graph has parsed.
func strictVersion(text string) string {
	version, _ := semver.ParseTolerant(text)
	return version.String()
}
