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
	// V1 takes the highest candidate of the whole channel. An entry with the installed version is a candidate too,
	// so it steps down only from a version that the channel does not have.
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
	version, hasVersion := c.versionOf(installed)
	for _, i := range c.choices[olm]() {
		entry, inRange := c.entries[i], c.ranges[i]
		isCandidate := entry.Supersedes(installed.Name) || (hasVersion && inRange != nil && inRange(version))
		if !isCandidate && (olm != V1 || !hasVersion || Compare(entry.Node, installed) != 0) {
			continue
		}
		// Neither OLM looks further when what it likes best is installed already.
		if entry.Name == installed.Name {
			break
		}
		return entry, true
	}
	return Entry{}, false
}

// Path returns the upgrades that follow one another from an installed bundle, and whether they end at the head.
// The head itself arrives with no steps.
func (c *Channel) Path(olm OLM, installed Node) (steps []Entry, arrives bool) {
	// The head is OLM v0's first choice in every valid channel.
	nearestFirst := c.choices[V0]()
	if len(nearestFirst) == 0 {
		return nil, false
	}
	head := c.entries[nearestFirst[0]]
	// A skipRange can cover a higher version, so OLM v0 can go round in circles.
	for visited := map[string]bool{}; installed.Name != head.Name; {
		visited[installed.Name] = true
		step, found := c.Next(olm, installed)
		if !found || visited[step.Name] {
			return steps, false
		}
		steps, installed = append(steps, step), step.Node
	}
	return steps, true
}

// versionOf returns the version that OLM holds against each skipRange.
func (c *Channel) versionOf(installed Node) (version semver.Version, known bool) {
	// OLM reads a CSV that has no version as 0.0.0.
	if entry, present := c.Entry(installed.Name); present && entry.Version == "" && installed.Version == "" {
		return semver.Version{}, true
	}
	version, err := semver.ParseTolerant(installed.Version)
	return version, err == nil
}

func (c *Channel) choicesOfV0() []int {
	var positions []int
	for _, entry := range c.Chain() {
		if !c.skipped[entry.Name] {
			positions = append(positions, c.position[entry.Name])
		}
	}
	return positions
}

func (c *Channel) choicesOfV1() []int {
	positions := make([]int, len(c.entries))
	for i := range positions {
		positions[i] = i
	}
	slices.SortStableFunc(positions, func(a, b int) int { return Compare(c.entries[b].Node, c.entries[a].Node) })
	return positions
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
