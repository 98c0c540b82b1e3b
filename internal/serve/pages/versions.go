package pages

import (
	"cmp"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
	"catalogsync/internal/report/explain"
)

const maxVersions = 500

// versionList is a channel's versions, the newest first.
type versionList struct {
	Rows []versionRow
	// More counts the lower versions that are not listed, and Stuck those of the rows that some OLM does not take to the head.
	More, Stuck int
	// Lanes is how many the drawing beside the rows has.
	Lanes int
}

type versionRow struct {
	graph.Entry
	Label string
	// Absent is set for a version that an edge names and the channel lacks. KeptOut is then the reason, if a setting is behind that.
	Absent                           bool
	KeptOut                          string
	Head, Skipped, Deprecated, Stuck bool
	// Retained is the reason, if the version is served although its source no longer has it in that form.
	Retained string
	Upgrades []explain.Upgrade
	Strokes  []stroke
}

// Kind is the CSS class of the row.
func (r versionRow) Kind() string {
	switch {
	case r.Head:
		return "head"
	case r.Stuck:
		return "stuck"
	case r.Absent:
		return "absent"
	}
	return "bundle"
}

// Mark says of a name in Replaces or Skips whether its edge is one that no author declared.
func (r versionRow) Mark(name string) explain.EdgeKind {
	switch {
	case slices.Contains(r.Inferred, name):
		return explain.Inferred
	case slices.Contains(r.Bridged, name):
		return explain.Bridged
	}
	return ""
}

func listVersions(pkg *catalog.Package, channel *catalog.Channel, why explain.Answer) versionList {
	edges, keptOut := channel.Graph(), why.KeptOut
	retained := map[string]string{}
	for _, item := range why.Retained {
		if slices.Contains(item.Channels, channel.Name) {
			retained[item.Bundle] = item.Reason
		}
	}
	nodes := first(maxVersions, versionsIn(pkg, channel, edges, keptOut))
	list := versionList{More: nodes.More}
	var arrows []arrow
	position := map[string]int{}
	for i, node := range nodes.Items {
		position[node.Name] = i
	}
	for i, node := range nodes.Items {
		entry, present := edges.Entry(node.Name)
		upgrades := explain.UpgradesIn(edges, node)
		row := versionRow{
			Entry: entry, Label: cmp.Or(node.Version, node.Name), Absent: !present, Retained: retained[node.Name],
			Head: node.Name == channel.Head().Name, Skipped: present && edges.Skipped(node.Name),
			Deprecated: deprecationOf(pkg, "", node.Name) != "", Upgrades: explain.Distinct(upgrades),
			Stuck: slices.ContainsFunc(upgrades, func(u explain.Upgrade) bool { return !u.ReachesHead }),
		}
		row.Node = node
		if at := slices.IndexFunc(keptOut, func(c catalog.Absence) bool {
			return c.Bundle == node.Name && slices.Contains(c.Channels, channel.Name)
		}); at >= 0 && !present {
			row.KeptOut = string(keptOut[at].Reason)
		}
		if row.Stuck {
			list.Stuck++
		}
		if steps := upgrades[graph.V0].Steps; len(steps) > 0 {
			if to, listed := position[steps[0].Bundle]; listed {
				arrows = append(arrows, arrow{from: i, to: to, kind: steps[0].Edge, stuck: !upgrades[graph.V0].ReachesHead})
			}
		}
		list.Rows = append(list.Rows, row)
	}
	strokes, lanes := draw(len(list.Rows), arrows)
	for i := range list.Rows {
		list.Rows[i].Strokes = strokes[i]
	}
	list.Lanes = lanes
	return list
}

// versionsIn returns a channel's entries and the CSVs that their edges name, the newest first.
func versionsIn(pkg *catalog.Package, channel *catalog.Channel, edges *graph.Channel, keptOut []catalog.Absence) []graph.Node {
	var nodes []graph.Node
	seen := map[string]bool{"": true}
	for _, entry := range channel.Entries {
		for _, name := range append([]string{entry.Name, entry.Replaces}, entry.Skips...) {
			if _, isEntry := edges.Entry(name); seen[name] || (!isEntry && explain.IsBareVersion(pkg, name)) {
				continue
			}
			node := explain.Installed(pkg, name)
			// A bundle that is kept out is still known by more than its name.
			if i := slices.IndexFunc(keptOut, func(c catalog.Absence) bool { return c.Bundle == name }); i >= 0 && keptOut[i].Version != node.Version {
				node = graph.Node{Name: name, Version: keptOut[i].Version}
			}
			seen[name] = true
			nodes = append(nodes, node)
		}
	}
	// What the channel only names comes before the entry that names it, whatever its version.
	entries := make([]graph.Entry, len(nodes))
	for i, node := range nodes {
		entries[i], _ = edges.Entry(node.Name)
		entries[i].Node = node
	}
	sequence := graph.NewSequence(entries)
	slices.SortFunc(nodes, func(a, b graph.Node) int { return sequence.Compare(b, a) })
	return nodes
}
