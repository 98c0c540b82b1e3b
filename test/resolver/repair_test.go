package resolver

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/graph"
)

func describeEntries(entries []graph.Entry) string {
	var text strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&text, "  %s (%s) replaces %q, skips %v, has the range %q\n", e.Name, e.Version, e.Replaces, e.Skips, e.SkipRange)
	}
	return text.String()
}

// leadsByNames reports whether a path of replaces and skips joins two bundles. The channel must have no cycle.
func leadsByNames(channel *graph.Channel, from, to string) bool {
	entry, _ := channel.Entry(to)
	return slices.ContainsFunc(entry.Predecessors(), func(older string) bool { return older == from || leadsByNames(channel, from, older) })
}

// These channels have what the oracle cannot judge: repeated versions and ones that do not parse, bad ranges, and skips in a circle.
func TestRepairOfOddChannels(t *testing.T) {
	t.Parallel()
	repaired := 0
	for i := range uint64(3 * *curations) {
		q, random := generate(*firstSeed+i), rand.New(rand.NewPCG(*firstSeed+i, 2))
		source := graph.New(q.Entries)
		if source.Check() != nil {
			continue
		}
		kept := map[string]bool{}
		for _, entry := range q.Entries {
			kept[entry.Name] = random.IntN(3) > 0
		}
		entries, notJoined, err := source.Repair(func(name string) bool { return kept[name] }, nil, new(graph.Budget))
		if err != nil {
			t.Fatal(err)
		}
		if len(entries) == 0 {
			continue
		}
		repaired++
		result := graph.New(entries)
		if err := result.Check(); err != nil {
			t.Fatalf("%s: %v\nthe source has\n%sthe result has\n%s", q.Title, err, describeEntries(q.Entries), describeEntries(entries))
		}
		wasWhole, after := source.Cycle() == nil && len(source.ReachedInFBC(source.Heads()[0].Name)) == len(q.Entries), result.ReachedInFBC(result.Heads()[0].Name)
		for _, entry := range q.Entries {
			_, served := result.Entry(entry.Name)
			if served != (kept[entry.Name] && !slices.Contains(notJoined, entry.Name)) || (served && wasWhole && !after[entry.Name]) {
				t.Fatalf("%s: %s is served: %t; in the FBC: %t\nthe source has\n%sthe result has\n%s", q.Title, entry.Name, served, after[entry.Name], describeEntries(q.Entries), describeEntries(entries))
			}
		}
		for _, entry := range entries {
			for _, older := range slices.Concat(entry.Bridged, entry.Inferred) {
				if source.Cycle() == nil && leadsByNames(source, entry.Name, older) {
					t.Fatalf("%s: the edge from %s to %s is added, and leads back", q.Title, older, entry.Name)
				}
			}
		}
	}
	if repaired < *curations {
		t.Errorf("only %d channels were repaired", repaired)
	}
}
