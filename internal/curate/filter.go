package curate

import (
	"cmp"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
)

// unwanted returns the first filter that keeps a bundle out of a channel, or the zero cause. A new filter is one more item here.
func (r request) unwanted(channel string, bundle *catalog.Bundle) cause {
	rules := rulesIn(r.rules, channel)
	refused, _ := r.cluster.refuses(bundle)
	return cmp.Or(blockedBy(rules, versionToBlock(bundle)), otherChannel(r.rules, channel), outOfRange(rules, versionOf(bundle)), refused)
}

// wanted returns the names of the source's bundles that the filters let into any of their channels.
func (r request) wanted() map[string]bool {
	wanted := make(map[string]bool, len(r.Bundles))
	for _, channel := range r.Channels {
		for _, entry := range channel.Entries {
			wanted[entry.Name] = wanted[entry.Name] || r.unwanted(channel.Name, entry.Bundle).reason == ""
		}
	}
	return wanted
}

// couldRetain reports whether a retained channel would take one of the source's bundles, wherever the source has moved it since.
func (r request) couldRetain(bundle *catalog.Bundle) bool {
	return r.last.form != nil && slices.ContainsFunc(r.last.form.Channels, func(served catalog.Channel) bool {
		return served.Entry(bundle.Name) != nil && r.unwanted(served.Name, bundle).reason == ""
	})
}

// filter adds the cause for each entry of a channel that a filter keeps out. `latest` comes later, since it counts only what is ready.
func (r request) filter(channel catalog.Channel, causes map[place]cause) {
	if len(r.rules) == 0 && r.cluster == (cluster{}) {
		return
	}
	for _, entry := range channel.Entries {
		if why := r.unwanted(channel.Name, entry.Bundle); why.reason != "" {
			causes[place{channel.Name, entry.Name}] = why
		}
	}
}

func otherChannel(rules []*rule, name string) cause {
	for _, r := range rules {
		if len(r.Channels) > 0 && !r.Channels.Match(name) {
			return r.cause(catalog.OtherChannel, "keeps only %s", strings.Join(r.Channels, ", "))
		}
	}
	return cause{}
}

// latestRule returns the rule that keeps the fewest bundles of a channel, or nil.
func latestRule(rules []*rule, channel string) (fewest *rule) {
	for _, r := range rulesIn(rules, channel) {
		if r.Latest != nil && (fewest == nil || *r.Latest < *fewest.Latest) {
			fewest = r
		}
	}
	return fewest
}

func (r *rule) notLatest() cause {
	return r.cause(NotLatest, "keeps only the newest %d of each channel", *r.Latest)
}

// keepLatest adds a cause for each entry that is left in a channel, and is not among its newest.
func keepLatest(rules []*rule, channel catalog.Channel, sequence func() *graph.Sequence, causes map[place]cause) {
	fewest := latestRule(rules, channel.Name)
	if fewest == nil {
		return
	}
	left := entriesLeft(channel, causes)
	if len(left) <= *fewest.Latest {
		return
	}
	sortOldestFirst(left, channel, sequence())
	why := fewest.notLatest()
	for _, entry := range left[:len(left)-*fewest.Latest] {
		causes[place{channel.Name, entry.Name}] = why
	}
}

// entriesLeft returns the entries of a channel that have no cause against them.
func entriesLeft(channel catalog.Channel, causes map[place]cause) []catalog.Entry {
	return slices.DeleteFunc(slices.Clone(channel.Entries), func(e catalog.Entry) bool { return causes[place{channel.Name, e.Name}].reason != "" })
}

// sortOldestFirst sorts some entries of a channel.
func sortOldestFirst(entries []catalog.Entry, channel catalog.Channel, ofPackage *graph.Sequence) {
	inChannel := ofPackage.Within(entriesOf(channel))
	slices.SortFunc(entries, func(a, b catalog.Entry) int { return inChannel.Compare(a.Bundle.Node(), b.Bundle.Node()) })
}
