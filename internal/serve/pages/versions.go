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

// Folded hides the older versions of a long channel, so that what follows the list can be found.
func (l versionList) Folded() folded[versionRow] {
	const unfolded = 10
	return fold(unfolded, l.Rows)
}

type versionRow struct {
	graph.Entry
	// URL is empty for a version that no source has.
	Label, URL string
	// Absent is set for a version that an edge names and the channel lacks. KeptOut is then the reason, if a setting is behind that.
	Absent                           bool
	KeptOut                          string
	Head, Skipped, Deprecated, Stuck bool
	// Retained is the reason, if the version is served although its source no longer has it in that form.
	Retained string
	Upgrades []explain.Upgrade
	Strokes  []stroke
	// lanes is that of the whole list.
	lanes int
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
	entries := first(maxVersions, versionsIn(pkg, channel, edges, keptOut))
	list := versionList{More: entries.More}
	var arrows []arrow
	position := map[string]int{}
	for i, entry := range entries.Items {
		position[entry.Name] = i
	}
	for i, entry := range entries.Items {
		_, present := edges.Entry(entry.Name)
		upgrades := explain.UpgradesIn(edges, entry.Node)
		row := versionRow{
			Entry: entry, Label: cmp.Or(entry.Version, entry.Name), Absent: !present, Retained: retained[entry.Name],
			Head: entry.Name == channel.Head().Name, Skipped: present && edges.Skipped(entry.Name),
			Deprecated: deprecationOf(pkg, "", entry.Name) != "", Upgrades: explain.Distinct(upgrades),
			Stuck: slices.ContainsFunc(upgrades, func(u explain.Upgrade) bool { return !u.ReachesHead }),
		}
		if at := slices.IndexFunc(keptOut, func(c catalog.Absence) bool {
			return c.Bundle == entry.Name && slices.Contains(c.Channels, channel.Name)
		}); at >= 0 && !present {
			row.KeptOut = string(keptOut[at].Reason)
		}
		if pkg.Bundle(entry.Name) != nil || row.KeptOut != "" {
			row.URL = versionURL(why.Catalog, pkg.Name, entry.Name)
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
	list.Lanes = draw(list.Rows, arrows)
	for i := range list.Rows {
		list.Rows[i].lanes = list.Lanes
	}
	return list
}

// versionsIn returns a channel's entries and the CSVs that their edges name, the newest first.
func versionsIn(pkg *catalog.Package, channel *catalog.Channel, edges *graph.Channel, keptOut []catalog.Absence) []graph.Entry {
	var entries []graph.Entry
	seen := map[string]bool{"": true}
	for _, entry := range channel.Entries {
		for _, name := range append([]string{entry.Name, entry.Replaces}, entry.Skips...) {
			listed, isEntry := edges.Entry(name)
			if seen[name] || (!isEntry && explain.IsBareVersion(pkg, name)) {
				continue
			}
			listed.Node = explain.Installed(pkg, name)
			// A bundle that is kept out is still known by more than its name.
			if i := slices.IndexFunc(keptOut, func(c catalog.Absence) bool { return c.Bundle == name }); i >= 0 && keptOut[i].Version != listed.Version {
				listed.Node = graph.Node{Name: name, Version: keptOut[i].Version}
			}
			seen[name] = true
			entries = append(entries, listed)
		}
	}
	// What the channel only names comes before the entry that names it, whatever its version.
	sequence := graph.NewSequence(entries)
	return slices.SortedFunc(slices.Values(entries), func(a, b graph.Entry) int { return sequence.Compare(b.Node, a.Node) })
}
