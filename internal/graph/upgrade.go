package graph

import (
	"cmp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
)

// OLM is one of the two generations of OLM, which choose upgrades differently.
type OLM int

const (
	// V0 takes the candidate nearest to the head, among the entries of the head's replaces chain that are not skipped.
	V0 OLM = iota
	// V1 takes the highest candidate of the whole channel, and never one that is lower than what is installed.
	V1
)

func (o OLM) String() string {
	if o == V1 {
		return "OLM v1"
	}
	return "OLM v0"
}

// Next returns the entry to which OLM upgrades an installed bundle, if there is one.
// A candidate is an entry that replaces the bundle, skips it, or has its version in its skipRange.
func (c *Channel) Next(olm OLM, installed Node) (Entry, bool) {
	return c.next(olm, c.choices(olm), installed)
}

// Path returns the upgrades that follow one another from an installed bundle, and whether they end at the head.
// The head itself arrives with no steps.
func (c *Channel) Path(olm OLM, installed Node) (steps []Entry, arrives bool) {
	chain := c.Chain()
	if len(chain) == 0 {
		return nil, false
	}
	choices := c.choices(olm)
	// A skipRange can cover a higher version, so OLM v0 can go round in circles.
	for visited := map[string]bool{}; installed.Name != chain[0].Name; {
		visited[installed.Name] = true
		step, found := c.next(olm, choices, installed)
		if !found || visited[step.Name] {
			return steps, false
		}
		steps, installed = append(steps, step), step.Node
	}
	return steps, true
}

// choices returns the entries that an OLM may upgrade to, from the one that it prefers most.
func (c *Channel) choices(olm OLM) []Entry {
	if olm == V0 {
		return slices.DeleteFunc(c.Chain(), func(e Entry) bool { return c.skipped[e.Name] })
	}
	return slices.SortedStableFunc(slices.Values(c.entries), func(a, b Entry) int { return Compare(b.Node, a.Node) })
}

func (c *Channel) next(olm OLM, choices []Entry, installed Node) (Entry, bool) {
	version, err := semver.ParseTolerant(installed.Version)
	hasVersion := err == nil
	i := slices.IndexFunc(choices, func(e Entry) bool {
		inRange := c.ranges[c.position[e.Name]]
		return e.Supersedes(installed.Name) || (hasVersion && inRange != nil && inRange(version))
	})
	if i < 0 || choices[i].Name == installed.Name || (olm == V1 && Compare(choices[i].Node, installed) <= 0) {
		return Entry{}, false
	}
	return choices[i], true
}

// Compare orders bundles as OLM v1 does: by version, and then by release. A version that does not parse is the lowest.
func Compare(a, b Node) int {
	versionA, errA := semver.ParseTolerant(a.Version)
	versionB, errB := semver.ParseTolerant(b.Version)
	switch {
	case errA != nil && errB != nil:
		return 0
	case errA != nil:
		return -1
	case errB != nil:
		return 1
	}
	return cmp.Or(versionA.Compare(versionB), slices.CompareFunc(releaseOf(a, versionA), releaseOf(b, versionB), semver.PRVersion.Compare))
}

// releaseOf falls back on the version's build metadata, where bundles kept their release before they had a field for it.
func releaseOf(node Node, version semver.Version) []semver.PRVersion {
	var release []semver.PRVersion
	for text := range strings.SplitSeq(cmp.Or(node.Release, strings.Join(version.Build, ".")), ".") {
		part, err := semver.NewPRVersion(text)
		if err != nil {
			return nil
		}
		release = append(release, part)
	}
	return release
}
