package graph

import (
	"slices"
	"strconv"

	"github.com/blang/semver/v4"

	"catalogsync/internal/lists"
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

func (o OLM) String() string { return "OLM v" + strconv.Itoa(int(o)) }

// Next returns the entry to which OLM upgrades an installed bundle, if there is one.
// A candidate is an entry that replaces the bundle, skips it, or has its version in its skipRange.
func (c *Channel) Next(olm OLM, installed Node) (Entry, bool) {
	c.budget.spend(stepsPerLookup)
	i, present := c.position[installed.Name]
	var position int
	if present && c.steps[olm] != nil && c.entries[i].Node == installed {
		position = c.stepFrom(olm, i)
	} else {
		position = c.next(olm, installed)
	}
	if position == noStep {
		return Entry{}, false
	}
	return c.entries[position], true
}

const (
	// noStep stands for a position where there is no upgrade.
	noStep = -1
	// stepOffset is added to a position that is remembered, so that zero means "not yet worked out".
	stepOffset = 2
	// stepsPerLookup is what a budget is charged for finding a bundle by its name, and parsing its version.
	stepsPerLookup = 100
)

// stepFrom is next for an entry. Paths from many versions run through the same entries, so each entry's step is worked out once.
func (c *Channel) stepFrom(olm OLM, i int) (position int) {
	step := &c.steps[olm][i]
	if step.Load() == 0 {
		step.Store(int32(c.next(olm, c.entries[i].Node) + stepOffset))
	}
	return int(step.Load()) - stepOffset
}

func (c *Channel) next(olm OLM, installed Node) (position int) {
	version, installedRank := c.versionOf(installed), rankOf(installed)
	for _, i := range c.choices[olm]() {
		isSameVersion := olm == V1 && version != nil && c.ranks()[i].compare(installedRank) == 0
		if !c.hasEdge(installed.Name, version, i) && !isSameVersion {
			continue
		}
		// Neither OLM looks further when what it likes best is installed already.
		if c.entries[i].Name == installed.Name {
			break
		}
		return i
	}
	return noStep
}

// Path returns the upgrades that follow one another from an installed bundle, and whether they end at the head.
// The head itself arrives with no steps.
func (c *Channel) Path(olm OLM, installed Node) (steps []Entry, arrives bool) {
	arrives = c.Walk(olm, installed, func(step Entry) { steps = append(steps, step) })
	return steps, arrives
}

// Walk is Path for a caller that keeps the steps in a form of its own.
func (c *Channel) Walk(olm OLM, installed Node, take func(step Entry)) (arrives bool) {
	// The head is OLM v0's first choice in every valid channel.
	nearestFirst := c.choices[V0]()
	if len(nearestFirst) == 0 {
		return false
	}
	head := c.entries[nearestFirst[0]]
	// A skipRange can cover a higher version, so OLM v0 can go round in circles.
	for visited := map[string]bool{}; installed.Name != head.Name; {
		visited[installed.Name] = true
		step, found := c.Next(olm, installed)
		if !found || visited[step.Name] {
			return false
		}
		take(step)
		installed = step.Node
	}
	return true
}

// Stuck returns the entries from which an OLM never gets to the head, in the order given.
func (c *Channel) Stuck(olm OLM) []Entry {
	arrives := lists.Set(c.Heads(), func(head Entry) string { return head.Name })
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

// versionOf returns the version that OLM holds against each skipRange, or nil if there is none.
func (c *Channel) versionOf(installed Node) *semver.Version {
	// OLM reads a CSV that has no version as 0.0.0.
	if entry, present := c.Entry(installed.Name); present && entry.Version == "" && installed.Version == "" {
		return new(semver.Version)
	}
	if version, err := semver.ParseTolerant(installed.Version); err == nil {
		return &version
	}
	return nil
}

func (c *Channel) choicesOfV0() []int {
	offered := lists.Filter(c.Chain(), func(entry Entry) bool { return !c.skipped[entry.Name] })
	return lists.Map(offered, func(entry Entry) int { return c.position[entry.Name] })
}

func (c *Channel) choicesOfV1() []int {
	positions := make([]int, len(c.entries))
	for i := range positions {
		positions[i] = i
	}
	slices.SortStableFunc(positions, func(a, b int) int { return c.ranks()[b].compare(c.ranks()[a]) })
	return positions
}
