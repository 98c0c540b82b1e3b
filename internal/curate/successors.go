package curate

import (
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
	"catalogsync/internal/memory"
	"catalogsync/internal/redact"
)

// A wait is the admin's chance to block a release. That must not take away the version which the release was to replace,
// so under a hold a blocked successor keeps a channel retained, as a waiting one does. So does one that a pin keeps out,
// if that leaves its source with nothing of the package.

// successor is a bundle that only a block or a pin keeps out of a channel, here or in an earlier stage.
type successor struct {
	channel string
	node    graph.Node
	// why names that setting.
	why string
}

// blockedSuccessors returns nil unless a hold covers the package.
func (c *curation) blockedSuccessors(req request) (found []successor) {
	if c.Copies == nil && longestMinAge(req.rules) == nil && strictestApproval(req.rules) == nil {
		return nil
	}
	add := func(channel string, bundle *catalog.Bundle, why string) {
		if otherChannel(req.rules, channel).reason == "" && outOfRange(rulesIn(req.rules, channel), versionOf(bundle)).reason == "" {
			found = append(found, successor{channel, bundle.Node(), why})
		}
	}
	if req.keptFor == "" && slices.ContainsFunc(req.rules, func(r *rule) bool { return len(r.blocks) > 0 }) {
		for _, channel := range req.Channels {
			for _, entry := range channel.Entries {
				if why := req.unwanted(channel.Name, entry.Bundle); why.reason == Blocked {
					add(channel.Name, entry.Bundle, why.text)
				}
			}
		}
	}
	for _, absence := range c.keptOutEarlier(sourceNamed(c.Sources, req.from), req.Name, req.keptFor != "") {
		for _, channel := range absence.Channels {
			add(channel, &catalog.Bundle{Name: absence.Bundle, Version: absence.Version}, absence.Message)
		}
	}
	return found
}

// keptOutEarlier returns the bundles of a served package that a source lacks because it is a stage that blocks them, and any that are pinned out.
// There are none if another filter of the stage keeps out something that is served here, since a filter always wins.
func (c *curation) keptOutEarlier(source *Source, pkg string, withPins bool) (keptOut []catalog.Absence) {
	if c.Memory.Packages[pkg] == nil {
		return nil
	}
	if withPins {
		keptOut = source.Pinned.Of(pkg)
	}
	var absences []catalog.Absence
	if source.Stage != nil {
		absences = source.Stage.Absences.Of(pkg)
	}
	for _, absence := range absences {
		if absence.Reason == Blocked {
			keptOut = append(keptOut, absence.InStage(source.Name))
		}
	}
	if len(keptOut) == 0 {
		return nil
	}
	last := lastServed{form: c.Memory.Packages[pkg].Form()}
	for _, absence := range absences {
		isServedIn := func(name string) bool {
			return last.channel(name) != nil && last.channel(name).Entry(absence.Bundle) != nil
		}
		if absence.Reason != Blocked && slices.ContainsFunc(absence.Channels, isServedIn) {
			return nil
		}
	}
	return keptOut
}

// offerDespiteBlock returns a package as it was served, if its source has nothing left of it because the successor is blocked or pinned out.
func (c *curation) offerDespiteBlock(name string, last *memory.Package) (kept offer, found bool) {
	sources := c.Sources
	if source := sourceNamed(sources, last.From); source != nil {
		sources = []*Source{source}
	}
	for _, source := range sources {
		if len(c.keptOutEarlier(source, name, true)) == 0 || last.Form() == nil {
			continue
		}
		req := request{offer: offerOf(last, last.Form()), rules: rulesFor(c.rules, name), keptFor: Replaced}
		req.from = source.Name
		req.successors = c.blockedSuccessors(req)
		if slices.ContainsFunc(req.Channels, func(served catalog.Channel) bool { return req.successorOf(served, true) != nil }) {
			return req.offer, true
		}
	}
	return offer{}, false
}

// successorOf returns a blocked bundle that is newer than a served channel's head, or nil. Unless anywhere is set, it is of the same channel.
func (r request) successorOf(served catalog.Channel, anywhere bool) *successor {
	if len(r.successors) == 0 {
		return nil
	}
	head := served.Head().Bundle.Node()
	for _, next := range slices.Backward(r.successors) {
		if (anywhere || next.channel == served.Name) && graph.Compare(next.node, head) > 0 {
			return &next
		}
	}
	return nil
}

// leaveOutUnreplaced is for a package that comes from the memory. Of that, only the channels that have a successor are retained.
func (d *draft) leaveOutUnreplaced(channel catalog.Channel) {
	if d.successorOf(channel, true) == nil {
		for _, entry := range entriesLeft(channel, d.causes) {
			d.causes[place{channel.Name, entry.Name}] = lostContent
		}
	}
}

// blockedCause returns the block that keeps a served channel retained, or the zero cause.
func (d *draft) blockedCause(channel string, anywhere bool) cause {
	next := d.successorOf(*d.last.channel(channel), anywhere)
	if next == nil {
		return cause{}
	}
	return cause{reason: Blocked, text: redact.Line(next.node.Name + " is kept out: " + next.why)}
}
