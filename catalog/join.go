package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
)

// candidate is a single bundle that may join its package, with the place that it came from.
type candidate struct {
	singleBundle
	repository, release string
}

func (c candidate) findingf(code finding.Code, format string, args ...any) Finding {
	return Findingf(code, format, args...).In(c.repository, c.release)
}

// joinResult is what some candidates make. The member has no package if all of them were left out.
type joinResult struct {
	candidates []candidate
	member     Member
	findings   []Finding
}

// join builds a package from single bundles. A bundle that would break the
// package is left out with an error, so that a bad push harms only itself.
func join(name string, candidates []candidate) joinResult {
	result := joinResult{candidates: candidates}
	kept, findings := distinctBundles(candidates)
	for result.findings = findings; len(kept) > 0; {
		pkg, culprit, problem := tryJoin(name, kept)
		if pkg == nil {
			result.findings = append(result.findings, problem)
			kept = slices.Delete(kept, culprit, culprit+1)
			continue
		}
		highest := kept[len(kept)-1]
		for _, warning := range joinWarnings(pkg) {
			result.findings = append(result.findings, warning.In(highest.repository, ""))
		}
		result.member = Member{Package: pkg, Repository: highest.repository, Release: highest.release}
		break
	}
	return result
}

func joinWarnings(pkg *Package) []Finding {
	var warnings finding.Report
	pkg.fbcSubset(&warnings)
	for _, channel := range pkg.Channels {
		for _, entry := range channel.Entries {
			if entry.Replaces != "" && pkg.bundle(entry.Replaces) == nil {
				warnings.Add(finding.DanglingReplaces, "%s replaces %s, which the source does not hold; the upgrade chain ends there", entry.Name, entry.Replaces)
			}
		}
	}
	return findingsOf(warnings.Notes)
}

// parseVersion is for single bundles, which the compiler refuses if their version does not parse.
func parseVersion(text string) semver.Version {
	version, _ := semver.ParseTolerant(text)
	return version
}

// distinctBundles sorts by version, and keeps one bundle of each name. It prefers the one that is tagged with its version.
func distinctBundles(candidates []candidate) ([]candidate, []Finding) {
	rank := func(c candidate) string {
		if strings.ReplaceAll(strings.TrimPrefix(c.release, "v"), "_", "+") == c.Version {
			return ""
		}
		return c.release
	}
	ascending := slices.SortedFunc(slices.Values(candidates), func(a, b candidate) int {
		return cmp.Or(parseVersion(a.Version).Compare(parseVersion(b.Version)), strings.Compare(a.Name, b.Name),
			strings.Compare(rank(a), rank(b)), strings.Compare(a.repository, b.repository), strings.Compare(a.digest, b.digest))
	})
	var findings []Finding
	kept := map[string]candidate{}
	ascending = slices.DeleteFunc(ascending, func(c candidate) bool {
		first, repeated := kept[c.Name]
		if !repeated {
			kept[c.Name] = c
		} else if first.digest != c.digest && !sameImage(first.Image, c.Image) {
			findings = append(findings, c.findingf(finding.DuplicateCSV, "%s:%s also holds CSV %s, with different content, and is served instead", first.repository, first.release, c.Name))
		}
		return repeated
	})
	return ascending, findings
}

// sameImage reports whether two references have one digest, as when an image was copied to another repository.
func sameImage(a, b string) bool {
	_, digest, found := strings.Cut(a, "@")
	return found && strings.HasSuffix(b, "@"+digest)
}

// tryJoin returns the package, or else the position of the bundle to leave out and the reason.
func tryJoin(name string, ascending []candidate) (*Package, int, Finding) {
	draft := Package{Name: name}
	channels := map[string][]graph.Entry{}
	for _, c := range ascending {
		draft.Bundles = append(draft.Bundles, c.Bundle)
		for _, channel := range c.placement.Channels {
			edges, own := c.placement.ChannelEdges[channel]
			if !own {
				edges = c.placement.Edges
			}
			channels[channel] = append(channels[channel], graph.Entry{Node: c.node(), Replaces: edges.Replaces, Skips: edges.Skips, SkipRange: c.SkipRange})
		}
	}
	for _, channel := range slices.Sorted(maps.Keys(channels)) {
		cycle := graph.New(channels[channel]).Cycle()
		for i, c := range slices.Backward(ascending) {
			if slices.Contains(cycle, c.Name) {
				return nil, i, c.findingf(finding.Cycle, "the upgrade graph has a cycle: %s", cycle)
			}
		}
		joined := Channel{Name: channel}
		for _, e := range graph.Join(channels[channel]) {
			joined.Entries = append(joined.Entries, Entry{Name: e.Name, Replaces: e.Replaces, Skips: e.Skips, SkipRange: e.SkipRange, Inferred: e.Inferred})
		}
		draft.Channels = append(draft.Channels, joined)
	}
	for _, c := range ascending {
		if channels[c.placement.DefaultChannel] != nil {
			draft.DefaultChannel = c.placement.DefaultChannel
		}
	}
	if len(draft.Channels) == 1 {
		draft.DefaultChannel = draft.Channels[0].Name
	}
	last := len(ascending) - 1
	if draft.DefaultChannel == "" {
		return nil, last, ascending[last].findingf(finding.NoDefaultChannel, "package %s has several channels, and no bundle names one of them as the default", name)
	}
	pkg, err := NewPackage(draft)
	if err != nil {
		return nil, last, ascending[last].findingf(finding.InvalidPackage, "%v", err)
	}
	return pkg, 0, Finding{}
}
