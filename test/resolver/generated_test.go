package resolver

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"catalogsync/internal/graph"
)

var firstSeed = flag.Uint64("seed", 0, "the seed of the first generated channel")

// versions go from the lowest up. OLM takes the short form and the prefix as well.
var versions = []string{"0.1.0", "0.9.0", "1.0.0-rc.1", "1.0.0", "1.0.0+2", "1.1", "v1.2.0", "1.10.0", "2.0.0-alpha", "2.0.0", "2.1.3", "3.0.0"}

func nameOf(version string) string { return "op." + version }

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

func generateRange(random *rand.Rand, own string) string {
	bounds := []string{"0.0.0", "0.9.0", "1.0.0-0", "1.0.0", "1.1.0", "1.2.0", "2.0.0", "3.0.0"}
	a, b := pick(random, bounds), pick(random, bounds)
	return pick(random, []string{
		"<" + own, ">=" + a + " <" + own, "<=" + own, ">" + own, ">=" + a, "<" + a, ">=" + a + " <" + b, a, "<" + a + " || >" + b, ">=" + a + " !" + b,
		"1.x", ">= 1.0.x < 2.0.0", "~1.0.0", ">=v1.0.0", "<2.0", "any",
	})
}

// generate starts from a plain chain and bends it, since edges that are wholly random almost never make a valid channel.
func generate(seed uint64) question {
	random := rand.New(rand.NewPCG(seed, 0))
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	var entries []graph.Entry
	var outside []graph.Node
	density := 1 + random.IntN(4)
	for i, version := range versions {
		entry := graph.Entry{Node: graph.Node{Name: nameOf(version), Version: version}}
		if random.IntN(5) >= density {
			outside = append(outside, entry.Node)
			continue
		}
		lower := func() string { return nameOf(versions[random.IntN(max(i, 1))]) }
		if len(entries) > 0 {
			entry.Replaces = entries[len(entries)-1].Name
		}
		switch {
		case i > 0 && oneIn(4):
			// A fork is valid if what it leaves behind is skipped.
			if entry.Replaces != "" && !oneIn(5) {
				entry.Skips = append(entry.Skips, entry.Replaces)
			}
			entry.Replaces = pick(random, []string{lower(), lower(), ""})
		case oneIn(25):
			entry.Replaces = nameOf(pick(random, versions))
		}
		for i > 0 && oneIn(5) {
			entry.Skips = append(entry.Skips, lower())
		}
		if oneIn(25) {
			entry.Skips = append(entry.Skips, pick(random, []string{nameOf(pick(random, versions)), ""}))
		}
		if oneIn(3) {
			entry.SkipRange = generateRange(random, version)
		}
		if oneIn(20) {
			entry.Version = pick(random, []string{"", "latest", pick(random, versions)})
		}
		entries = append(entries, entry)
	}
	if len(entries) > 0 && oneIn(50) {
		// graph refuses every repeated name, as opm does. OLM can overlook one that is also skipped, so that case is left out.
		repeated := pick(random, entries)
		if !slices.ContainsFunc(entries, func(e graph.Entry) bool { return slices.Contains(e.Skips, repeated.Name) }) {
			entries = append(entries, repeated)
		}
	}
	random.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	return newQuestion(fmt.Sprint("seed ", seed), entries, outside...)
}

func TestGeneratedChannels(t *testing.T) {
	questions := make([]question, 3000)
	for i := range questions {
		questions[i] = generate(*firstSeed + uint64(i))
	}
	if c := compare(t, questions); min(c.Refused, c.Channels-c.Refused, c.ByRange, c.Steps-c.ByRange, c.Down, c.FromOutside, c.ChoseItself, c.Stays-c.ChoseItself) < 100 {
		t.Errorf("some case is too rare to be tested: %+v", c)
	}
}
