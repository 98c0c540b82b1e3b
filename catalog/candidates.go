package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"catalogsync/internal/bundleformat"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
)

// candidate is a single bundle that may join its package, with the place that it came from.
type candidate struct {
	*singleBundle
	repository, release string
	inference           graph.Inference
	// ceiling is the pin of its repository, if that has one.
	ceiling string
}

func (c candidate) findingf(code finding.Code, format string, args ...any) Finding {
	subject := finding.Subject{Package: c.placement.Package, Bundle: c.Name, Version: c.Version}
	return Findingf(code, format, args...).About(subject).In(c.repository, c.release)
}

// edgesIn returns the bundle with the edges that it declares for a channel.
func (c candidate) edgesIn(channel string) graph.Entry {
	edges := c.placement.EdgesIn(channel)
	return graph.Entry{Node: c.Node(), Replaces: edges.Replaces, Skips: edges.Skips, SkipRange: c.SkipRange}
}

// entriesOf returns the bundles with the edges that they declare for any of their channels.
func entriesOf(candidates ...candidate) []graph.Entry {
	var entries []graph.Entry
	for _, c := range candidates {
		entries = append(entries, c.edgesIn(""))
		for _, channel := range c.placement.Channels {
			if _, own := c.placement.ChannelEdges[channel]; own {
				entries = append(entries, c.edgesIn(channel))
			}
		}
	}
	return entries
}

// predecessors returns the names that the bundle replaces or skips in any of its channels.
func (c candidate) predecessors() []string {
	return lists.FlatMap(entriesOf(c), graph.Entry.Predecessors)
}

// size returns what the bundle adds to the size of its package's graph.
func (c candidate) size() int {
	size := lists.Sum(c.placement.Channels, func(channel string) int { return c.edgesIn(channel).Size() })
	return cmp.Or(size, c.edgesIn("").Size())
}

// splitBySize finds the bundles for which the package's graph has no room. The owner's bundles come first, from the lowest
// version up, so that neither a new version nor another repository takes the place of what is served.
func splitBySize(name string, candidates []candidate) (fitting, tooLarge []candidate) {
	if lists.Sum(candidates, candidate.size) <= graph.MaxSize {
		return candidates, nil
	}
	owner, room := ownerOf(name, candidates), graph.MaxSize
	order := func(a, b candidate) int {
		return cmp.Or(lists.TrueFirst(a.isBeside(owner), b.isBeside(owner)), graph.Compare(a.Node(), b.Node()), strings.Compare(a.digest, b.digest))
	}
	// Several tags may lead to one bundle.
	counted := map[string]bool{}
	for _, c := range slices.SortedFunc(slices.Values(candidates), order) {
		if !counted[c.digest] && c.size() <= room {
			counted[c.digest] = true
			room -= c.size()
		}
		if counted[c.digest] {
			fitting = append(fitting, c)
		} else {
			tooLarge = append(tooLarge, c)
		}
	}
	return fitting, tooLarge
}

// withinPins leaves out the bundles that come after their repository's pin.
func withinPins(candidates []candidate) []candidate {
	withCeiling := lists.Filter(candidates, func(c candidate) bool { return c.ceiling != "" })
	byCeiling := lists.Group(withCeiling, func(c candidate) string { return c.ceiling })
	past := map[string]map[string]bool{}
	for ceiling, pinned := range byCeiling {
		past[ceiling] = graph.PastPin(entriesOf(pinned...), ceiling)
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return past[c.ceiling][c.Name] })
}

// inSkipRange returns the names of the lower candidates that the bundle's skipRange covers.
func (c candidate) inSkipRange(candidates []candidate) []string {
	covers, err := semver.ParseRange(c.SkipRange)
	if err != nil {
		return nil
	}
	var names []string
	for _, other := range candidates {
		if version, err := semver.ParseTolerant(other.Version); err == nil && covers(version) && graph.Compare(other.Node(), c.Node()) < 0 {
			names = append(names, other.Name)
		}
	}
	return names
}

// ownerOf returns a candidate from the repository that owns the package: the one named after it, or else the first in the alphabet.
func ownerOf(name string, candidates []candidate) candidate {
	namedAfter := bundleformat.RepositoriesNamedAfter(name)
	rank := func(c candidate) int {
		if i := slices.Index(namedAfter, c.repository); i >= 0 {
			return i
		}
		return len(namedAfter)
	}
	return slices.MinFunc(candidates, func(a, b candidate) int {
		return cmp.Or(rank(a)-rank(b), strings.Compare(a.repository, b.repository), strings.Compare(b.release, a.release))
	})
}

// isBeside reports whether two candidates come from one place. A bundle with no release lies directly in a
// source's folder, where it is named like a repository of its own. All such bundles count as one place.
func (c candidate) isBeside(other candidate) bool {
	return c.repository == other.repository || (c.release == "" && other.release == "")
}

// distinctBundles keeps one bundle of each name, and sorts them from the lowest version up.
// It prefers the owner's, and then the one that is tagged with its version.
func distinctBundles(candidates []candidate, owner candidate) (ascending []candidate, findings []Finding) {
	tag := func(c candidate) string {
		if strings.ReplaceAll(strings.TrimPrefix(c.release, "v"), "_", "+") == c.Version {
			return ""
		}
		return c.release
	}
	byVersion := func(a, b candidate) int {
		return cmp.Or(graph.Compare(a.Node(), b.Node()), strings.Compare(a.Name, b.Name))
	}
	byPreference := func(a, b candidate) int {
		return cmp.Or(lists.TrueFirst(a.isBeside(owner), b.isBeside(owner)), byVersion(a, b), strings.Compare(tag(a), tag(b)),
			strings.Compare(a.repository, b.repository), strings.Compare(a.digest, b.digest))
	}
	kept := map[string]candidate{}
	for _, c := range slices.SortedFunc(slices.Values(candidates), byPreference) {
		first, repeated := kept[c.Name]
		if !repeated {
			kept[c.Name] = c
			ascending = append(ascending, c)
		} else if first.digest != c.digest && !sameImage(first.Image, c.Image) {
			findings = append(findings, c.findingf(finding.DuplicateCSV,
				"%s:%s also holds CSV %s, with different content, and is served instead", first.repository, first.release, c.Name))
		}
	}
	slices.SortFunc(ascending, byVersion)
	return ascending, findings
}

// sameImage reports whether two references have one digest, as when an image was copied to another repository.
func sameImage(a, b string) bool {
	_, digest, found := strings.Cut(a, "@")
	return found && strings.HasSuffix(b, "@"+digest)
}

// unconnected returns the bundles from other places that no declared edges connect, in either direction, to one of the owner's.
func unconnected(candidates []candidate, owner candidate) []candidate {
	if !slices.ContainsFunc(candidates, func(c candidate) bool { return !c.isBeside(owner) }) {
		return nil
	}
	neighbours, present := map[string][]string{}, map[string]bool{}
	var queue []string
	for _, c := range candidates {
		for _, older := range append(c.predecessors(), c.inSkipRange(candidates)...) {
			neighbours[c.Name] = append(neighbours[c.Name], older)
			neighbours[older] = append(neighbours[older], c.Name)
		}
		present[c.Name] = true
		if c.isBeside(owner) {
			queue = append(queue, c.Name)
		}
	}
	connected := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; present[name] && !connected[name] {
			connected[name] = true
			queue = append(queue, neighbours[name]...)
		}
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return connected[c.Name] })
}
