package graph

import (
	"slices"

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
	installedRank := rankOf(installed)
	for _, i := range c.choices[olm]() {
		entry, inRange := c.entries[i], c.ranges[i]
		isCandidate := entry.Supersedes(installed.Name) || (hasVersion && inRange != nil && inRange(version))
		if !isCandidate && (olm != V1 || !hasVersion || c.ranks()[i].compare(installedRank) != 0) {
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

// Stuck returns the entries from which an OLM never gets to the head, in the order given.
func (c *Channel) Stuck(olm OLM) []Entry {
	arrives := map[string]bool{}
	for _, head := range c.Heads() {
		arrives[head.Name] = true
	}
	var reaches func(entry Entry) bool
	reaches = func(entry Entry) bool {
		if known, visited := arrives[entry.Name]; visited {
			return known
		}
		arrives[entry.Name] = false // A path that comes back here goes round in a circle.
		step, found := c.Next(olm, entry.Node)
		arrives[entry.Name] = found && reaches(step)
		return arrives[entry.Name]
	}
	return slices.DeleteFunc(slices.Clone(c.entries), reaches)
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
	slices.SortStableFunc(positions, func(a, b int) int { return c.ranks()[b].compare(c.ranks()[a]) })
	return positions
}
