package pages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
)

// A graph is a column with the head on top, which fits a phone however long the channel is.
// The replaces chain runs down one lane, and all else sits in a lane to its left. Lengths are pixels.
const (
	graphWidth = 330
	chainLane  = 62
	sideLane   = 32
	labelLeft  = 82
	topMargin  = 20
	rowHeight  = 52
	lineHeight = 15
	// detailY is how far the second line of a node is below its centre.
	detailY = 20
	// gap keeps an edge clear of a node's centre.
	gap = 10

	maxNodes = 200
)

type drawing struct {
	Width, Height, LabelLeft int
	Nodes                    []node
	Edges                    []edge
	// More counts the nodes that are not drawn.
	More int
}

type node struct {
	X, Y int
	// Kind is head, bundle, skipped or absent.
	Kind                           string
	Name, Label, Detail, SkipRange string
	// StuckY is where the warning goes, below Y, that OLM v0 does not reach the head from this version. It is 0 if OLM does.
	StuckY int
	// Inferred is set if an edge that leads to it was not declared.
	Inferred bool
	// Bridged is set if an edge that leads to it was added to pass versions that are kept out.
	Bridged bool
	// AddedRanges says which parts of its skipRange are bridged or inferred.
	AddedRanges string
	Deprecated  bool
}

type edge struct {
	// Kind is replaces, skips, dangling, bridged or inferred.
	Kind        string
	Title, Path string
}

// rows orders a channel's entries, and the absent CSVs that they name, each below all that supersede it.
func rows(channel catalog.Channel, upgrades *graph.Channel) []string {
	predecessors, waiting := map[string][]string{}, map[string]int{}
	for _, listed := range channel.Entries {
		entry, _ := upgrades.Entry(listed.Name)
		predecessors[entry.Name] = entry.Predecessors()
		for _, older := range predecessors[entry.Name] {
			waiting[older]++
		}
	}
	var order []string
	placed := map[string]bool{}
	var place func(name string)
	place = func(name string) {
		if placed[name] {
			return
		}
		order, placed[name] = append(order, name), true
		for _, older := range predecessors[name] {
			if waiting[older]--; waiting[older] == 0 {
				place(older)
			}
		}
	}
	for _, entry := range channel.Entries {
		place(entry.Name)
	}
	return order
}

// drawGraph takes the package's bundles for the versions of those that the channel names and does not hold.
func drawGraph(channel catalog.Channel, bundles []*catalog.Bundle) drawing {
	upgrades := channel.Graph()
	onChain := map[string]bool{}
	for _, entry := range upgrades.Chain() {
		onChain[entry.Name], onChain[entry.Replaces] = true, true
	}

	names := first(maxNodes, rows(channel, upgrades))
	g := drawing{Width: graphWidth, LabelLeft: labelLeft, More: names.More}
	row := map[string]int{}
	y := topMargin
	for i, name := range names.Items {
		n := describeNode(upgrades, name, name == channel.Head().Name)
		if n.X, n.Y = sideLane, y; onChain[name] {
			n.X = chainLane
		}
		extraHeight := 0
		if n.SkipRange != "" {
			extraHeight += lineHeight
		}
		if _, arrives := upgrades.Path(graph.V0, installedAs(name, bundles)); !arrives {
			extraHeight += lineHeight
			n.StuckY = detailY + extraHeight
		}
		y += rowHeight + extraHeight
		g.Nodes, row[name] = append(g.Nodes, n), i
	}
	g.Height = y - topMargin

	for i, newer := range g.Nodes {
		entry, present := upgrades.Entry(newer.Name)
		if !present {
			continue
		}
		connect := func(verb, name string) {
			if j, drawn := row[name]; drawn && len(g.Edges) < 5*maxNodes {
				e := edge{verb, fmt.Sprintf("%s %s %s", newer.Name, verb, name), g.route(j, i, verb == "replaces")}
				if g.Nodes[j].Kind == "absent" && verb == "replaces" {
					e.Kind = "dangling"
				}
				if slices.Contains(entry.Inferred, name) {
					e.Kind, e.Title = "inferred", e.Title+", which no bundle declares"
					g.Nodes[i].Inferred = true
				} else if slices.Contains(entry.Bridged, name) {
					e.Kind, e.Title = "bridged", e.Title+", which leads past what is kept out"
					g.Nodes[i].Bridged = true
				}
				g.Edges = append(g.Edges, e)
			}
		}
		connect("replaces", entry.Replaces)
		for _, name := range entry.Skips {
			connect("skips", name)
		}
	}
	return g
}

func installedAs(name string, bundles []*catalog.Bundle) graph.Node {
	if i := slices.IndexFunc(bundles, func(b *catalog.Bundle) bool { return b.Name == name }); i >= 0 {
		return graph.Node{Name: name, Version: bundles[i].Version}
	}
	return graph.NodeFromName(name)
}

func describeNode(upgrades *graph.Channel, name string, head bool) node {
	entry, present := upgrades.Entry(name)
	if !present {
		return node{Kind: "absent", Name: name, Label: shorten(name, 30), Detail: "not in this channel"}
	}
	n := node{
		Kind: "bundle", Name: name, Label: shorten(cmp.Or(entry.Version, name), 20),
		Detail: shorten(name, 36), SkipRange: shorten(entry.SkipRange, 26),
	}
	var added []string
	if n.Bridged = entry.BridgedRange != ""; n.Bridged {
		added = append(added, "bridged from "+entry.BridgedRange)
	}
	if n.Inferred = entry.InferredRange != ""; n.Inferred {
		added = append(added, "inferred from "+entry.InferredRange)
	}
	n.AddedRanges = strings.Join(added, "; ")
	if head {
		n.Kind = "head"
	} else if upgrades.Skipped(name) {
		n.Kind = "skipped"
	}
	return n
}

// route returns the SVG path from one row to another, in the direction of the upgrade.
func (g drawing) route(fromRow, toRow int, replaces bool) string {
	from, to := g.Nodes[fromRow], g.Nodes[toRow]
	free := fromRow > toRow && !slices.ContainsFunc(g.Nodes[toRow+1:fromRow], func(n node) bool { return n.X == from.X })
	switch {
	case free && replaces && from.X == to.X:
		return fmt.Sprintf("M%d %dV%d", from.X, from.Y-gap, to.Y+gap)
	case free && from.X < to.X:
		return fmt.Sprintf("M%d %dV%dQ%d %d %d %dH%d", from.X, from.Y-gap, to.Y+gap, from.X, to.Y, from.X+gap, to.Y, to.X-gap)
	}
	// Longer edges swing wider, so that they do not hide the shorter ones.
	swing := max(-6, sideLane-gap-6*max(fromRow-toRow, toRow-fromRow))
	return fmt.Sprintf("M%d %dC%d %d %d %d %d %d", from.X-gap, from.Y, swing, from.Y, swing, to.Y, to.X-gap, to.Y)
}
