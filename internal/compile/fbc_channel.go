package compile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"catalogsync/internal/artifact"
	"catalogsync/internal/fbc"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
)

// addFBCChannels returns the channels as they were written, by name.
func (c *compiler) addFBCChannels(pkg *artifact.Package, blobs, bundles []fbcBlob) []fbc.Channel {
	inChannel := make(map[string]bool, len(bundles))
	for _, bundle := range bundles {
		inChannel[bundle.Name] = false
	}
	var written []fbc.Channel
	for _, blob := range slices.SortedFunc(slices.Values(blobs), func(a, b fbcBlob) int { return strings.Compare(a.Name, b.Name) }) {
		var channel fbc.Channel
		if !c.decodeBlob(blob, &channel) || !c.countEntries(blob.file, len(channel.Entries)) {
			return nil
		}
		c.checkName(blob.file, "the channel's name", channel.Name)
		for _, entry := range channel.Entries {
			if _, held := inChannel[entry.Name]; !held {
				c.AddAbout(finding.Subject{Bundle: entry.Name, File: blob.file}, finding.InvalidFBC, "%s lists %q, and the package has no %s of that name",
					blob, entry.Name, fbc.SchemaBundle)
				return nil
			}
			if !c.countEdges(blob.file, graph.Entry{Skips: entry.Skips, SkipRange: entry.SkipRange}) {
				return nil
			}
			inChannel[entry.Name] = true
		}
		if err := checkEntries(channel.Entries); err != nil {
			c.AddAbout(blob.subject(), finding.InvalidFBC, "%s: %v", blob, err)
		}
		written = append(written, channel)
		pkg.Channels = append(pkg.Channels, artifact.Channel{Name: channel.Name, Entries: channel.Entries})
	}
	for _, bundle := range bundles {
		if !inChannel[bundle.Name] {
			c.AddAbout(bundle.subject(), finding.InvalidFBC, "%s is in no channel", bundle)
		}
	}
	return written
}

func checkEntries(written []fbc.Entry) error {
	if len(written) == 0 {
		return errors.New("it has no entries")
	}
	for _, entry := range written {
		if slices.Contains(entry.Skips, "") {
			return fmt.Errorf("the `skips` of %s has an empty name", entry.Name)
		}
	}
	upgrades := graphOf(written)
	if err := upgrades.Check(); err != nil {
		return err
	}
	if stranded := strandedBeside(upgrades.Chain(), upgrades, written); len(stranded) > 0 {
		return fmt.Errorf("it strands %s, which no entry skips and the head's replaces chain does not reach", redact.FirstFew(stranded))
	}
	return nil
}

func graphOf(written []fbc.Entry) *graph.Channel {
	entries := make([]graph.Entry, len(written))
	for i, entry := range written {
		entries[i] = graph.Entry{Node: graph.Node{Name: entry.Name}, Replaces: entry.Replaces, Skips: entry.Skips}
	}
	return graph.New(entries)
}

// strandedBeside returns the entries that are neither on a chain nor skipped.
func strandedBeside(chain []graph.Entry, upgrades *graph.Channel, written []fbc.Entry) []string {
	onChain := lists.Set(chain, func(entry graph.Entry) string { return entry.Name })
	names := lists.Map(written, func(entry fbc.Entry) string { return entry.Name })
	return slices.DeleteFunc(names, func(name string) bool { return onChain[name] || upgrades.Skipped(name) })
}
