package curate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/proto"

	"catalogsync/catalog"
	"catalogsync/internal/artifact"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
	"catalogsync/internal/redact"
)

// place is a bundle in one channel.
type place struct{ channel, bundle string }

// cut is a package with some of its entries left out, and its graphs repaired. It never changes.
type cut struct {
	key     cutKey
	source  *catalog.Package
	leftOut map[place]bool
	// defaults are the default channels that rules ask for, the one that counts most first.
	defaults []string

	// served is the source itself if nothing changes, and nil if nothing is left.
	served *catalog.Package
	// notJoined says why the repair had to leave out more.
	notJoined map[place]string
	findings  []catalog.Finding
	budget    graph.Budget
}

// entriesOf returns the entries of some channels, from which the sequence of their bundles follows.
func entriesOf(channels ...catalog.Channel) []graph.Entry {
	var entries []graph.Entry
	for _, channel := range channels {
		for _, e := range channel.Entries {
			entries = append(entries, graph.Entry{Node: e.Bundle.Node(), Replaces: e.Replaces, Skips: e.Skips, SkipRange: e.SkipRange})
		}
	}
	return entries
}

// lazySequence is for a package's sequence, which most packages under a rule never need.
func lazySequence(pkg *catalog.Package) func() *graph.Sequence {
	return sync.OnceValue(func() *graph.Sequence { return graph.NewSequence(entriesOf(pkg.Channels...)) })
}

// Cuts shares the work of repairing a package among the catalogs that cut it alike. It is for one goroutine.
type Cuts map[cutKey]*cut

// cutKey is all that a cut depends on.
type cutKey struct {
	source *catalog.Package
	// kept has a byte for each of the source's entries.
	kept, defaults string
}

// of returns a cut. It takes over previous, which may be nil, or another catalog's, if that is the same. The receiver may be nil.
func (known Cuts) of(source *catalog.Package, causes map[place]cause, defaults []string, previous *cut) *cut {
	var kept []byte
	for _, channel := range source.Channels {
		for _, entry := range channel.Entries {
			mark := byte('+')
			if _, leftOut := causes[place{channel.Name, entry.Name}]; leftOut {
				mark = '-'
			}
			kept = append(kept, mark)
		}
	}
	key := cutKey{source, string(kept), strings.Join(defaults, "\n")}
	c := known[key]
	if previous != nil && previous.key == key {
		c = previous
	} else if c == nil {
		c = cutPackage(source, causes, defaults)
		c.key = key
	}
	if known != nil {
		known[key] = c
	}
	return c
}

func cutPackage(source *catalog.Package, causes map[place]cause, defaults []string) *cut {
	c := &cut{source: source, leftOut: make(map[place]bool, len(causes)), defaults: defaults, notJoined: map[place]string{}}
	for at := range causes {
		c.leftOut[at] = true
	}
	draft, sequence := *source, lazySequence(source)
	if len(causes) > 0 {
		draft.Channels = nil
		for _, channel := range source.Channels {
			entries, err := c.repair(channel, sequence)
			if err != nil {
				c.giveUp(err)
				return c
			}
			if len(entries) > 0 {
				draft.Channels = append(draft.Channels, catalog.Channel{Name: channel.Name, Entries: entries})
			}
		}
	}
	if len(draft.Channels) == 0 {
		return c
	}
	draft.DefaultChannel = c.chooseDefault(&draft, sequence)
	if len(causes) == 0 && draft.DefaultChannel == source.DefaultChannel {
		c.served = source
		return c
	}
	dropUnused(&draft)
	var err error
	c.served, err = catalog.NewPackage(draft)
	if err != nil {
		c.report(finding.InternalError, nil, "package %s is left out, since its graph could not be repaired: %v", source.Name, err)
	} else {
		c.reportLossInFBC()
	}
	return c
}

// reportLossInFBC names the served entries that the source's FBC has and ours lacks. There are none if opm takes the source whole.
func (c *cut) reportLossInFBC() {
	has := func(pkg *catalog.Package, channel, name string) bool {
		return pkg != nil && pkg.Channel(channel) != nil && pkg.Channel(channel).Entry(name) != nil
	}
	before, after := c.source.FBC(), c.served.FBC()
	for _, channel := range c.served.Channels {
		var lost []string
		for _, entry := range channel.Entries {
			if !has(after, channel.Name, entry.Name) && has(before, channel.Name, entry.Name) {
				lost = append(lost, entry.Name)
			}
		}
		if len(lost) > 0 {
			c.report(finding.NotInFBC, lost, "gRPC serves %s in channel %q, but opm would refuse that in what is left of package %s, so the FBC leaves it out",
				redact.FirstFew(lost), channel.Name, c.source.Name)
		}
	}
}

func (c *cut) report(code finding.Code, bundles []string, format string, args ...any) {
	c.findings = append(c.findings, catalog.Findingf(code, format, args...).About(finding.Bundles(c.source.Name, bundles...)))
}

// repair returns what is served of a channel.
func (c *cut) repair(channel catalog.Channel, sequence func() *graph.Sequence) ([]catalog.Entry, error) {
	keep := func(name string) bool {
		at := place{channel.Name, name}
		return !c.leftOut[at] && c.notJoined[at] == ""
	}
	if !slices.ContainsFunc(channel.Entries, func(e catalog.Entry) bool { return !keep(e.Name) }) {
		return channel.Entries, nil
	}
	leaveOut := func(name, why string) {
		c.notJoined[place{channel.Name, name}] = why
		c.report(finding.NotJoined, []string{name}, "channel %q of package %s also leaves out %s: %s", channel.Name, c.source.Name, name, why)
	}
	repaired, loose, err := channel.Graph().Repair(keep, sequence(), &c.budget)
	if err != nil {
		return nil, err
	}
	entries := make([]catalog.Entry, len(repaired))
	for i, edges := range repaired {
		entries[i] = withEdges(*channel.Entry(edges.Name), edges)
		if entries[i].Repaired && !c.fitsInMessage(channel.Name, entries[i]) {
			leaveOut(edges.Name, "with its repaired edges it would pass 4 MiB, and OLM reads no such gRPC message")
			return c.repair(channel, sequence)
		}
	}
	for _, name := range loose {
		leaveOut(name, "only an edge to an older bundle could join it to the head")
	}
	c.reportInference(channel, entries)
	return entries, nil
}

// giveUp leaves out the whole package, since a channel that is not repaired would strand clusters.
func (c *cut) giveUp(err error) {
	c.findings = nil
	c.report(finding.LimitExceeded, nil, "package %s is left out: %v; serve it with no rule or pin, or ask its authors for fewer edges", c.source.Name, err)
	for _, channel := range c.source.Channels {
		for _, entry := range channel.Entries {
			if at := (place{channel.Name, entry.Name}); !c.leftOut[at] {
				c.notJoined[at] = err.Error()
			}
		}
	}
}

func withEdges(entry catalog.Entry, edges graph.Entry) catalog.Entry {
	entry.Repaired = entry.Repaired || entry.Replaces != edges.Replaces || !slices.Equal(entry.Skips, edges.Skips) || entry.SkipRange != edges.SkipRange
	entry.Replaces, entry.Skips, entry.SkipRange = edges.Replaces, edges.Skips, edges.SkipRange
	entry.Inferred, entry.Bridged, entry.BridgedRange, entry.InferredRange = edges.Inferred, edges.Bridged, edges.BridgedRange, edges.InferredRange
	return entry
}

// fitsInMessage counts the edges three times, since a message may have them beside two copies of the CSV, and leaves room for JSON's quotes.
func (c *cut) fitsInMessage(channel string, entry catalog.Entry) bool {
	const keys = 100
	edges := proto.Size(&api.Bundle{Replaces: entry.Replaces, Skips: entry.Skips, SkipRange: entry.SkipRange}) + len(entry.Skips) + keys
	return entry.Bundle.MessageSize(true)+proto.Size(&api.Bundle{PackageName: c.source.Name, ChannelName: channel})+3*edges <= artifact.MaxMessage
}

// reportInference leaves out what the source inferred itself, which has a finding there.
func (c *cut) reportInference(source catalog.Channel, entries []catalog.Entry) {
	var edges, ends []string
	for _, entry := range entries {
		before := source.Entry(entry.Name)
		for _, older := range entry.Inferred {
			if !slices.Contains(before.Inferred, older) {
				edges = append(edges, fmt.Sprintf("%s to %s", older, entry.Name))
				ends = append(ends, entry.Name, older)
			}
		}
		if entry.InferredRange != before.InferredRange {
			edges = append(edges, fmt.Sprintf("%q to %s", entry.InferredRange, entry.Name))
			ends = append(ends, entry.Name)
		}
	}
	if len(edges) > 0 {
		c.report(finding.InferredEdge, ends, "so that nobody is stranded, channel %q of package %s offers upgrades for which its source has no path: %s",
			source.Name, c.source.Name, redact.FirstFew(edges))
	}
}

func (c *cut) chooseDefault(draft *catalog.Package, sequence func() *graph.Sequence) string {
	for _, name := range slices.Concat(c.defaults, []string{c.source.DefaultChannel}) {
		if draft.Channel(name) != nil {
			return name
		}
	}
	head := func(channel catalog.Channel) graph.Node { return channel.Graph().Heads()[0].Node }
	// Among equals, stable is the likeliest to be meant for everyone.
	isStable := map[string]int{"stable": 1}
	chosen := slices.MaxFunc(draft.Channels, func(a, b catalog.Channel) int {
		return cmp.Or(sequence().Compare(head(a), head(b)), isStable[a.Name]-isStable[b.Name])
	}).Name
	c.report(finding.WrongDefaultChannel, nil, "nothing is left of %q, the default channel of package %s, so the default is %q, which has the newest head",
		c.source.DefaultChannel, draft.Name, chosen)
	return chosen
}

// dropUnused removes the bundles that no channel has, and the deprecations of what is gone.
func dropUnused(draft *catalog.Package) {
	used := map[string]bool{}
	for _, channel := range draft.Channels {
		for _, entry := range channel.Entries {
			used[entry.Name] = true
		}
	}
	draft.Bundles = slices.DeleteFunc(slices.Clone(draft.Bundles), func(b *catalog.Bundle) bool { return !used[b.Name] })
	draft.Deprecations = slices.DeleteFunc(slices.Clone(draft.Deprecations), func(d catalog.Deprecation) bool {
		return (d.Bundle != "" && !used[d.Bundle]) || (d.Channel != "" && draft.Channel(d.Channel) == nil)
	})
}
