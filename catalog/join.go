package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
)

// candidate is a bundle-format bundle that may join its package.
type candidate struct {
	looseBundle
	version             semver.Version
	repository, release string
}

func (c candidate) finding(severity Severity, code, format string, args ...any) Finding {
	return NewFinding(severity, code, format, args...).In(c.repository, c.release)
}

// joinBundles builds a package from single bundles. A bundle that would break the
// package is left out with an error, so that a bad push harms only itself.
func joinBundles(name string, candidates []candidate) (Member, []Finding) {
	candidates, findings := distinctBundles(candidates)
	for len(candidates) > 0 {
		pkg, culprit, problem := tryJoin(name, candidates)
		if pkg == nil {
			findings = append(findings, problem)
			candidates = slices.Delete(candidates, culprit, culprit+1)
			continue
		}
		pkg.seal()
		var found report
		pkg.expressible(&found)
		held := func(name string) bool {
			return slices.ContainsFunc(pkg.Bundles, func(b *Bundle) bool { return b.Name == name })
		}
		for _, channel := range pkg.Channels {
			for _, entry := range channel.Entries {
				if entry.Replaces != "" && !held(entry.Replaces) {
					found.warn("dangling-replaces", "%s replaces %s, which the source does not hold; the upgrade chain ends there", entry.Name, entry.Replaces)
				}
			}
		}
		highest := candidates[len(candidates)-1]
		for _, finding := range found.findings {
			findings = append(findings, finding.In(highest.repository, ""))
		}
		return Member{Package: pkg, Repository: highest.repository, Release: highest.release}, findings
	}
	return Member{}, findings
}

// distinctBundles sorts by version, and keeps one bundle of each name: by choice the one tagged with its version.
func distinctBundles(candidates []candidate) ([]candidate, []Finding) {
	rank := func(c candidate) string {
		if strings.ReplaceAll(strings.TrimPrefix(c.release, "v"), "_", "+") == c.Version {
			return ""
		}
		return c.release
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(a.version.Compare(b.version), strings.Compare(a.Name, b.Name),
			strings.Compare(rank(a), rank(b)), strings.Compare(a.repository, b.repository), strings.Compare(a.digest, b.digest))
	})
	var findings []Finding
	kept := map[string]candidate{}
	return slices.DeleteFunc(candidates, func(c candidate) bool {
		first, repeated := kept[c.Name]
		if !repeated {
			kept[c.Name] = c
		} else if first.digest != c.digest && !sameImage(first.Image, c.Image) {
			findings = append(findings, c.finding(Error, "duplicate-csv", "%s:%s also holds CSV %s, with different content, and is served instead", first.repository, first.release, c.Name))
		}
		return repeated
	}), findings
}

// sameImage reports whether two references have one digest, as when an image was copied to another repository.
func sameImage(a, b string) bool {
	_, digest, found := strings.Cut(a, "@")
	return found && strings.HasSuffix(b, "@"+digest)
}

// tryJoin returns the package, or else the position of the bundle to leave out and the reason.
func tryJoin(name string, ascending []candidate) (*Package, int, Finding) {
	pkg := &Package{Name: name}
	channels := map[string][]Entry{}
	for _, c := range ascending {
		pkg.Bundles = append(pkg.Bundles, c.Bundle)
		for _, channel := range c.Channels {
			entry := Entry{Name: c.Name, Replaces: c.Replaces, Skips: c.Skips}
			if edges, own := c.ChannelEdges[channel]; own {
				entry.Replaces, entry.Skips = edges.Replaces, edges.Skips
			}
			channels[channel] = append(channels[channel], entry)
		}
	}
	for _, channel := range slices.Sorted(maps.Keys(channels)) {
		if cycle := findCycle(channels[channel]); cycle != nil {
			for i, c := range slices.Backward(ascending) {
				if slices.Contains(cycle, c.Name) {
					return nil, i, c.finding(Error, "cycle", "the upgrade graph has a cycle: %s", strings.Join(cycle, " → "))
				}
			}
		}
		pkg.Channels = append(pkg.Channels, Channel{channel, joinHeads(channels[channel])})
	}
	for _, c := range ascending {
		if channels[c.DefaultChannel] != nil {
			pkg.DefaultChannel = c.DefaultChannel
		}
	}
	if len(pkg.Channels) == 1 {
		pkg.DefaultChannel = pkg.Channels[0].Name
	}
	if last := len(ascending) - 1; pkg.DefaultChannel == "" {
		return nil, last, ascending[last].finding(Error, "no-default-channel", "package %s has several channels, and no bundle names one of them as the default", name)
	}
	slices.SortFunc(pkg.Bundles, func(a, b *Bundle) int { return strings.Compare(a.Name, b.Name) })
	return pkg, 0, Finding{}
}

// joinHeads leaves an acyclic channel with one head: the oldest entry of each chain replaces
// the next lower head. It takes the entries from the lowest version up, and returns the head first.
func joinHeads(entries []Entry) []Entry {
	byName := map[string]*Entry{}
	replaced, skipped := map[string]bool{}, map[string]bool{}
	for i, entry := range entries {
		byName[entry.Name], replaced[entry.Replaces] = &entries[i], true
		for _, name := range entry.Skips {
			skipped[name] = true
		}
	}
	lowerHead := ""
	claimed := map[string]bool{}
	for i, head := range entries {
		if replaced[head.Name] || skipped[head.Name] {
			continue
		}
		// A chain ends where it forks from a lower one, and at a skipped entry, which nothing upgrades to.
		oldest := &entries[i]
		claimed[oldest.Name] = true
		for next := byName[oldest.Replaces]; next != nil && !claimed[next.Name] && !skipped[next.Name]; next = byName[oldest.Replaces] {
			oldest, claimed[next.Name] = next, true
		}
		if lowerHead != "" {
			if old := oldest.Replaces; old != "" && !claimed[old] && !slices.Contains(oldest.Skips, old) {
				oldest.Skips = append(slices.Clone(oldest.Skips), old)
			}
			oldest.Replaces = lowerHead
		}
		lowerHead = head.Name
	}
	head := *byName[lowerHead]
	slices.Reverse(entries)
	return append([]Entry{head}, slices.DeleteFunc(entries, func(e Entry) bool { return e.Name == head.Name })...)
}
