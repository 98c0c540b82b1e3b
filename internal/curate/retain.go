package curate

import (
	"fmt"
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
	"catalogsync/internal/memory"
)

// draft is one package on its way from its source to the cut.
type draft struct {
	request
	// causes has the source's entries that are not to be served, and waits has those that are not ready.
	// An entry that is only in waits is served in its earlier form.
	causes, waits map[place]cause
	// earlier has the bundles that are served from the memory, by name.
	earlier map[string]*catalog.Bundle
	// retained has the channels that are served from the memory, by name, and retainedCauses those of their entries that are left out.
	retained       map[string]catalog.Channel
	retainedCauses map[place]cause
	awaited        memory.AwaitedDefault
}

// lostContent is the cause against a remembered bundle that may not be retained.
var lostContent = cause{reason: catalog.Removed, text: "its source no longer has it"}

func newDraft(req request) *draft {
	d := &draft{
		request: req, causes: map[place]cause{}, waits: map[place]cause{},
		earlier: map[string]*catalog.Bundle{}, retained: map[string]catalog.Channel{}, retainedCauses: map[place]cause{},
	}
	for _, channel := range d.Channels {
		d.filter(channel, d.causes)
		d.leaveOutPassedOver(channel)
		if d.keptFor == Replaced {
			d.leaveOutUnreplaced(channel)
		}
		if d.keptFor != "" {
			d.leaveOutLost(channel, d.causes)
		} else if len(d.unready) > 0 {
			d.holdBack(channel)
		}
	}
	if d.keptFor == "" && len(d.waits)+len(d.successors) > 0 && d.last.form != nil {
		d.awaitDefault()
		d.retainChannels()
	}
	return d
}

func (d *draft) leaveOutLost(channel catalog.Channel, causes map[place]cause) {
	for _, entry := range entriesLeft(channel, causes) {
		if d.last.usable(entry.Name) == nil && entry.Bundle == d.last.form.Bundle(entry.Name) {
			causes[place{channel.Name, entry.Name}] = lostContent
		}
	}
}

// isReady reports whether the source has a channel of that name with an entry that can be served.
func (d *draft) isReady(name string) bool {
	channel := d.Channel(name)
	return channel != nil && len(entriesLeft(*channel, d.causes)) > 0
}

func (d *draft) waitsIn(name string) bool {
	channel := d.Channel(name)
	return channel != nil && slices.ContainsFunc(channel.Entries, func(e catalog.Entry) bool { return d.waits[place{name, e.Name}].reason != "" })
}

// awaitDefault keeps the earlier default channel if the source has moved the default to a channel whose head is waiting.
func (d *draft) awaitDefault() {
	moved := *d.Channel(d.DefaultChannel)
	isSetByRule := slices.ContainsFunc(d.rules, func(r *rule) bool { return d.isReady(r.DefaultChannel) })
	if moved.Name == d.last.form.DefaultChannel || isSetByRule {
		return
	}
	wanted := slices.DeleteFunc(slices.Clone(moved.Entries), func(e catalog.Entry) bool {
		at := place{moved.Name, e.Name}
		return d.causes[at].reason != "" && d.waits[at].reason == ""
	})
	if len(wanted) == 0 {
		return
	}
	awaited := d.last.awaited
	if awaited.Channel != moved.Name || !slices.ContainsFunc(wanted, func(e catalog.Entry) bool { return e.Name == awaited.Head }) {
		sortOldestFirst(wanted, moved, lazySequence(d.Package)())
		awaited = memory.AwaitedDefault{Channel: moved.Name, Head: wanted[len(wanted)-1].Name}
	}
	if d.causes[place{moved.Name, awaited.Head}].reason != "" {
		d.awaited = awaited
	}
}

// wouldGoBack reports whether all that is ready in a channel is what `latest` had left out for a newer bundle.
func (d *draft) wouldGoBack(served catalog.Channel) bool {
	hasLatest := slices.ContainsFunc(rulesIn(d.rules, served.Name), func(r *rule) bool { return r.Latest != nil })
	return hasLatest && d.waitsIn(served.Name) && !slices.ContainsFunc(entriesLeft(*d.Channel(served.Name), d.causes), func(ready catalog.Entry) bool {
		return served.Entry(ready.Name) != nil || graph.Compare(ready.Bundle.Node(), served.Head().Bundle.Node()) > 0
	})
}

// passOver gives a cause to whatever the source has ready in a channel that is retained.
func (d *draft) passOver(name string) {
	if channel := d.Channel(name); channel != nil {
		for _, entry := range entriesLeft(*channel, d.causes) {
			d.causes[place{name, entry.Name}] = cause{reason: NotLatest, text: "`latest` keeps a newer bundle, which is retained"}
		}
	}
}

// retainChannels takes from the memory each channel that would be left with nothing while its replacement waits or is blocked.
func (d *draft) retainChannels() {
	isAnyReady := slices.ContainsFunc(d.Channels, func(c catalog.Channel) bool { return d.isReady(c.Name) })
	for _, served := range d.last.form.Channels {
		staysDefault := d.awaited.Channel != "" && served.Name == d.last.form.DefaultChannel
		isAwaited := d.waitsIn(served.Name) || (!isAnyReady && len(d.waits) > 0)
		isReplaced := staysDefault || isAwaited || d.successorOf(served, !isAnyReady) != nil
		if !isReplaced || (d.isReady(served.Name) && !d.wouldGoBack(served)) {
			continue
		}
		served.Entries = slices.Clone(served.Entries)
		for i, entry := range served.Entries {
			// A package has one bundle of each name, so the source's form is taken wherever that may be served.
			if offered := d.Bundle(entry.Name); offered != nil && (d.unready[entry.Name].reason == "" || d.last.serves(offered)) {
				served.Entries[i].Bundle = offered
			}
		}
		d.filter(served, d.retainedCauses)
		d.leaveOutLost(served, d.retainedCauses)
		if len(entriesLeft(served, d.retainedCauses)) > 0 {
			d.retained[served.Name] = served
			d.passOver(served.Name)
		}
	}
}

// merged returns the source's package with what is retained put in its place, and the causes against its entries.
func (d *draft) merged() (*catalog.Package, map[place]cause, error) {
	if len(d.earlier)+len(d.retained) == 0 {
		return d.Package, d.causes, nil
	}
	merged, causes := *d.Package, map[place]cause{}
	merged.Channels = nil
	bundles := map[string]*catalog.Bundle{}
	add := func(channel catalog.Channel, from map[place]cause) {
		merged.Channels = append(merged.Channels, channel)
		for _, entry := range channel.Entries {
			at := place{channel.Name, entry.Name}
			why, leftOut := from[at]
			if leftOut {
				causes[at] = why
			}
			if !leftOut || bundles[entry.Name] == nil {
				bundles[entry.Name] = entry.Bundle
			}
		}
	}
	for _, channel := range d.Channels {
		if _, isRetained := d.retained[channel.Name]; !isRetained {
			add(d.withEarlierForms(channel), d.causes)
		}
	}
	for _, channel := range d.retained {
		add(channel, d.retainedCauses)
	}
	merged.Bundles = slices.Collect(maps.Values(bundles))
	merged.Deprecations = slices.Clone(merged.Deprecations)
	for _, earlier := range d.last.form.Deprecations {
		if (earlier.Channel != "" && d.Channel(earlier.Channel) == nil) || (earlier.Bundle != "" && d.Bundle(earlier.Bundle) == nil) {
			merged.Deprecations = append(merged.Deprecations, earlier)
		}
	}
	dropUnused(&merged)
	pkg, err := catalog.NewPackage(merged)
	return pkg, causes, err
}

// withEarlierForms puts the earlier form of each rebuilt bundle in its place in the source's graph.
func (d *draft) withEarlierForms(channel catalog.Channel) catalog.Channel {
	channel.Entries = slices.Clone(channel.Entries)
	for i := range channel.Entries {
		entry := &channel.Entries[i]
		earlier := d.earlier[entry.Name]
		if earlier == nil {
			continue
		}
		if entry.SkipRange == entry.Bundle.SkipRange {
			entry.SkipRange = earlier.SkipRange
		}
		entry.Bundle = earlier
		// Unless the edges are known to be those that the earlier CSV declares, they must be written into it.
		entry.Repaired = true
		if served := d.last.channel(channel.Name); served != nil && served.Entry(entry.Name) != nil {
			before := served.Entry(entry.Name)
			entry.Repaired = before.Repaired || before.Replaces != entry.Replaces || !slices.Equal(before.Skips, entry.Skips) || before.SkipRange != entry.SkipRange
		}
	}
	return channel
}

// describeRetained lists what a served package has that its source does not.
func (d *draft) describeRetained(served *catalog.Package) []Retained {
	if served == nil || (d.keptFor == "" && len(d.waits)+len(d.retained) == 0) {
		return nil
	}
	var all []Retained
	positions := map[string]int{}
	for _, channel := range served.Channels {
		next := d.nextReady(channel.Name)
		for _, entry := range channel.Entries {
			item, isRetained := d.whyRetained(channel.Name, entry, next)
			if !isRetained {
				continue
			}
			if _, listed := positions[entry.Name]; !listed {
				item.Package, item.Bundle, item.Version = served.Name, entry.Name, entry.Bundle.Version
				positions[entry.Name] = len(all)
				all = append(all, item)
			}
			listed := &all[positions[entry.Name]]
			listed.Channels = append(listed.Channels, channel.Name)
		}
	}
	if d.awaited.Channel != "" && served.DefaultChannel == d.last.form.DefaultChannel {
		all = append(all, Retained{
			Reason: DefaultMoved, Package: served.Name, Channels: []string{served.DefaultChannel}, Until: d.waits[place{d.awaited.Channel, d.awaited.Head}].until,
			Message: fmt.Sprintf("channel %q stays the default until %s is served in %q, which its source has made the default", served.DefaultChannel, d.awaited.Head, d.awaited.Channel),
		})
	}
	return all
}

func (d *draft) whyRetained(channel string, entry catalog.Entry, next cause) (item Retained, isRetained bool) {
	_, inRetainedChannel := d.retained[channel]
	switch {
	case d.keptFor == SourceUnread:
		return Retained{Reason: SourceUnread, Message: "it is served as it was until the catalog's sources have been read"}, true
	case d.keptFor == RemovalHeld:
		return Retained{Reason: RemovalHeld, Message: "it is served as it was until an admin allows its removal"}, true
	case d.earlier[entry.Name] == entry.Bundle:
		why := d.unready[entry.Name]
		return Retained{Reason: Rebuilt, Until: why.until, Message: "its source has rebuilt it, and the earlier form is served while the new one waits: " + why.text}, true
	case next.reason == Blocked:
		return Retained{Reason: Replaced, Message: "its source has replaced it, and it is served until a later release is, since " + next.text}, true
	case inRetainedChannel:
		return Retained{Reason: Replaced, Until: next.until, Message: "its source has replaced it, and it is served while what replaces it waits: " + next.text}, true
	}
	return Retained{}, false
}

// nextReady returns the wait that ends first among those that keep a channel retained. If there is none, it returns the block that does.
func (d *draft) nextReady(channel string) (next cause) {
	_, isRetained := d.retained[channel]
	if !isRetained && d.keptFor != Replaced {
		return cause{}
	}
	hasOwn := d.waitsIn(channel)
	if blocked := d.blockedCause(channel, len(d.waits) == 0); !hasOwn && blocked.reason != "" {
		return blocked
	}
	if !hasOwn && d.awaited.Channel != "" && channel == d.last.form.DefaultChannel {
		return d.waits[place{d.awaited.Channel, d.awaited.Head}]
	}
	for at, why := range d.waits {
		isSooner := next.reason == "" || why.until.Before(next.until) || (why.until.Equal(next.until) && why.text < next.text)
		if isSooner && (at.channel == channel || !hasOwn) {
			next = why
		}
	}
	return next
}
