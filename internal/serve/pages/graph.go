package pages

import (
	"cmp"
	"fmt"
	"slices"

	"catalogsync/catalog"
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
	// gap keeps an edge clear of a node's centre.
	gap = 10

	maxNodes = 200
)

type graph struct {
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
}

type edge struct {
	// Kind is replaces, skips or dangling.
	Kind        string
	Title, Path string
}

func targets(entry *catalog.Entry) []string {
	names := append(slices.Clone(entry.Skips), entry.Replaces)
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// rows orders a channel's entries, and the absent CSVs that they name, each below all that supersede it.
func rows(channel catalog.Channel, entries map[string]*catalog.Entry) []string {
	waiting := map[string]int{}
	for _, entry := range entries {
		for _, name := range targets(entry) {
			waiting[name]++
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
		if entry := entries[name]; entry != nil {
			for _, older := range targets(entry) {
				if waiting[older]--; waiting[older] == 0 {
					place(older)
				}
			}
		}
	}
	for _, entry := range channel.Entries {
		place(entry.Name)
	}
	return order
}

func drawGraph(channel catalog.Channel) graph {
	entries, skipped := map[string]*catalog.Entry{}, map[string]bool{}
	for i, entry := range channel.Entries {
		entries[entry.Name] = &channel.Entries[i]
		for _, name := range entry.Skips {
			skipped[name] = true
		}
	}
	onChain := map[string]bool{}
	for name := channel.Head().Name; name != "" && !onChain[name]; name = entries[name].Replaces {
		if onChain[name] = true; entries[name] == nil {
			break
		}
	}

	names := first(maxNodes, rows(channel, entries))
	g := graph{Width: graphWidth, LabelLeft: labelLeft, More: names.More}
	row := map[string]int{}
	y := topMargin
	for i, name := range names.Items {
		n := describeNode(name, entries[name], i == 0, skipped[name])
		if n.X, n.Y = sideLane, y; onChain[name] {
			n.X = chainLane
		}
		if y += rowHeight; n.SkipRange != "" {
			y += lineHeight
		}
		g.Nodes, row[name] = append(g.Nodes, n), i
	}
	g.Height = y - topMargin

	for i, newer := range g.Nodes {
		entry := entries[newer.Name]
		if entry == nil {
			continue
		}
		connect := func(verb, name string) {
			if j, drawn := row[name]; drawn && len(g.Edges) < 5*maxNodes {
				e := edge{verb, fmt.Sprintf("%s %s %s", newer.Name, verb, name), g.route(j, i, verb == "replaces")}
				if entries[name] == nil && verb == "replaces" {
					e.Kind = "dangling"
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

func describeNode(name string, entry *catalog.Entry, head, skipped bool) node {
	if entry == nil {
		return node{Kind: "absent", Name: name, Label: shorten(name, 30), Detail: "not in this channel"}
	}
	n := node{
		Kind: "bundle", Name: name, Label: shorten(cmp.Or(entry.Bundle.Version, name), 20),
		Detail: shorten(name, 36), SkipRange: shorten(entry.Bundle.SkipRange, 26),
	}
	if head {
		n.Kind = "head"
	} else if skipped {
		n.Kind = "skipped"
	}
	return n
}

// route returns the SVG path from one row to another, in the direction of the upgrade.
func (g graph) route(fromRow, toRow int, replaces bool) string {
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
