package curate

import (
	"fmt"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
)

// withoutUpgrades takes the edges that a catalog's rules added out of what it retains, so that today's rules alone decide on them.
// Those of an earlier stage stay, like any other edge of a source.
func withoutUpgrades(pkg *catalog.Package, catalogName string) *catalog.Package {
	isOwn := func(edge catalog.AdminEdge) bool { return edge.Catalog == catalogName }
	plain := pkg
	for i, channel := range pkg.Channels {
		for k, entry := range channel.Entries {
			if !slices.ContainsFunc(entry.AdminEdges, isOwn) {
				continue
			}
			if plain == pkg {
				plain = editable(pkg)
			}
			for _, edge := range entry.AdminEdges {
				if isOwn(edge) {
					entry.SkipRange = graph.WithoutVersion(entry.SkipRange, edge.From)
				}
			}
			entry.AdminEdges = slices.DeleteFunc(slices.Clone(entry.AdminEdges), isOwn)
			plain.Channels[i].Entries[k] = entry
		}
	}
	if plain == pkg {
		return pkg
	}
	return withNewRanges(plain)
}

// editable returns a draft of a package whose entries may be changed.
func editable(pkg *catalog.Package) *catalog.Package {
	draft := *pkg
	draft.Channels = slices.Clone(pkg.Channels)
	for i := range draft.Channels {
		draft.Channels[i].Entries = slices.Clone(draft.Channels[i].Entries)
	}
	return &draft
}

// withNewRanges makes a package of a draft that differs from one only in its skipRanges. No check looks at those, so it cannot fail.
func withNewRanges(draft *catalog.Package) *catalog.Package {
	pkg, _ := catalog.NewPackage(*draft)
	return pkg
}

// addedEdge is an entry of a rule's `upgrades` in one channel.
type addedEdge struct {
	config.Upgrade
	// place names it in a finding.
	place   string
	channel *catalog.Channel
}

// addUpgrades gives what is served the edges that the rules ask for, and reports each that does not do what it is for.
func (c *curated) addUpgrades() {
	if c.served == nil || !slices.ContainsFunc(c.rules, func(r *rule) bool { return len(r.Upgrades) > 0 }) {
		return
	}
	draft := editable(c.served)
	var added []addedEdge
	for _, r := range c.rules {
		for i, upgrade := range r.Upgrades {
			added = append(added, c.addUpgrade(draft, r, addedEdge{Upgrade: upgrade, place: r.place(fmt.Sprintf("upgrades[%d]", i))})...)
		}
	}
	if len(added) == 0 {
		return
	}
	// One edge may lead to where another starts, so the ways are followed only once all are there.
	for _, edge := range added {
		c.checkWayToHead(edge)
	}
	c.served = withNewRanges(draft)
}

// addUpgrade adds an edge to each of the rule's channels that can use it.
func (c *curated) addUpgrade(draft *catalog.Package, r *rule, edge addedEdge) (added []addedEdge) {
	why := "no channel that the rule applies to serves version " + edge.To
	for i := range draft.Channels {
		edge.channel = &draft.Channels[i]
		target := newestWithVersion(edge.channel, edge.To)
		if target == nil || len(rulesIn([]*rule{r}, edge.channel.Name)) == 0 {
			continue
		}
		edited := *target
		edited.SkipRange, edited.Repaired = graph.WithVersion(target.SkipRange, edge.From), true
		edited.AdminEdges = append(slices.Clip(target.AdminEdges), catalog.AdminEdge{From: edge.From, Catalog: c.catalog})
		if refusal := c.whyNotAdded(edge, edited); refusal != "" {
			why = fmt.Sprintf("in channel %q, %s", edge.channel.Name, refusal)
			continue
		}
		*target = edited
		added = append(added, edge)
	}
	// A rule may well be written while its target waits.
	isWaiting := slices.ContainsFunc(c.waiting, func(a catalog.Absence) bool { return graph.HasVersion(graph.Node{Version: a.Version}, edge.To) })
	if len(added) == 0 && !isWaiting {
		c.warn(finding.RuleUnmet, nil, "%s adds no edge from %s to %s to package %s: %s", edge.place, edge.From, edge.To, c.Name, why)
	}
	return added
}

// newestWithVersion returns the channel's highest build of a version, or nil.
func newestWithVersion(channel *catalog.Channel, version string) (newest *catalog.Entry) {
	for i, entry := range channel.Entries {
		if graph.HasVersion(entry.Bundle.Node(), version) && (newest == nil || graph.Compare(entry.Bundle.Node(), newest.Bundle.Node()) > 0) {
			newest = &channel.Entries[i]
		}
	}
	return newest
}

// whyNotAdded says why an edge would be of no use or do harm, or returns "". edited is its target as it would be.
func (c *curated) whyNotAdded(edge addedEdge, edited catalog.Entry) string {
	before := edge.channel.Graph()
	after, from := before.WithEdge(edge.From, edited.Name), before.Installed(edge.From)
	if before.Offers(edited.Name, []graph.Node{from}) {
		return "that edge is there already"
	}
	if edge.channel.Entry(from.Name) != nil && graph.SequenceOfChannels(before).Compare(from, edited.Bundle.Node()) > 0 {
		return fmt.Sprintf("the author's edges make %s the newer of the two", from.Name)
	}
	isTaken := false
	for _, olm := range []graph.OLM{graph.V0, graph.V1} {
		if before.Arrives(olm, from) && !after.Arrives(olm, from) {
			return fmt.Sprintf("it would take %s off its way to the head", olm)
		}
		next, _ := after.Next(olm, from)
		isTaken = isTaken || next.Name == edited.Name
	}
	if !isTaken {
		return "neither OLM would take it, since each prefers another"
	}
	if !c.fitsInMessage(edge.channel.Name, edited) {
		return "its target would pass 4 MiB, and OLM reads no such gRPC message"
	}
	return ""
}

func (c *curated) checkWayToHead(edge addedEdge) {
	upgrades := edge.channel.Graph()
	for _, olm := range []graph.OLM{graph.V0, graph.V1} {
		last := upgrades.Installed(edge.From)
		if !upgrades.Walk(olm, last, func(step graph.Entry) { last = step.Node }) {
			c.warn(finding.RuleUnmet, nil, "even with %s, %s does not take version %s of package %s to the head of channel %q: %s",
				edge.place, olm, edge.From, c.Name, edge.channel.Name, upgrades.WhyStuck(olm, last))
		}
	}
}
