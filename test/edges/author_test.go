package edges

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
)

// This file judges a served channel by its author's edges. It uses none of the product's code.

// entry is a bundle in one channel.
type entry struct {
	Name, Replaces, SkipRange string
	Skips                     []string
}

type channel struct {
	Name    string
	Entries []entry
}

type bundle struct{ Name, Version string }

// operator is a package as /api/v1/graphs gives it.
type operator struct {
	Name     string
	Channels []channel
	Bundles  []bundle
}

// release is what a cluster may run: a bundle, a name that an edge has, or a version at the end of a range, which has no name.
type release struct {
	name    string
	version *semver.Version
}

func (r release) String() string {
	if r.name == "" {
		return "version " + r.version.String()
	}
	return r.name
}

func parseVersion(text string) *semver.Version {
	version, err := semver.ParseTolerant(text)
	if err != nil {
		return nil
	}
	return &version
}

// upgrades has, for each release, the releases to which one edge leads from it.
type upgrades []map[int]bool

// reached marks what a path leads to, without passing the avoided releases.
func (u upgrades) reached(from int, avoided ...int) []bool {
	seen := make([]bool, len(u))
	for queue := []int{from}; len(queue) > 0; queue = queue[1:] {
		for to := range u[queue[0]] {
			if !seen[to] && !slices.Contains(avoided, to) {
				seen[to], queue = true, append(queue, to)
			}
		}
	}
	return seen
}

// author is what one package declares.
type author struct {
	operator
	releases []release
	index    map[string]int
	// declared has each channel's edges. leads says whether any path leads from one release to another, and byNames one with no range.
	declared       map[string]upgrades
	leads, byNames [][]bool
}

var wholeVersion = regexp.MustCompile(`\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?`)

func newAuthor(declared operator) *author {
	a := &author{operator: declared, index: map[string]int{}, declared: map[string]upgrades{}}
	versions := map[string]bool{}
	add := func(name, version string) {
		if _, known := a.index[name]; name != "" && !known {
			a.index[name], versions[wholeVersion.FindString(version)] = len(a.releases), true
			a.releases = append(a.releases, release{name, parseVersion(version)})
		}
	}
	for _, b := range declared.Bundles {
		add(b.Name, b.Version)
	}
	var all, withoutRanges []entry
	for _, c := range declared.Channels {
		all = append(all, c.Entries...)
	}
	for _, e := range all {
		withoutRanges = append(withoutRanges, entry{Name: e.Name, Replaces: e.Replaces, Skips: e.Skips})
		for _, name := range append([]string{e.Replaces}, e.Skips...) {
			_, spelled, _ := strings.Cut(name, ".")
			add(name, spelled)
		}
	}
	for _, e := range all {
		for _, end := range wholeVersion.FindAllString(e.SkipRange, -1) {
			if version := parseVersion(end); version != nil && !versions[end] {
				versions[end], a.releases = true, append(a.releases, release{version: version})
			}
		}
	}
	for _, c := range declared.Channels {
		a.declared[c.Name] = a.upgradesOf(c.Entries)
	}
	anyEdge, namedEdge := a.upgradesOf(all), a.upgradesOf(withoutRanges)
	for from := range a.releases {
		a.leads, a.byNames = append(a.leads, anyEdge.reached(from)), append(a.byNames, namedEdge.reached(from))
	}
	return a
}

func (a *author) upgradesOf(entries []entry) upgrades {
	u := make(upgrades, len(a.releases))
	for from := range u {
		u[from] = map[int]bool{}
	}
	for _, e := range entries {
		to := a.index[e.Name]
		covers, _ := semver.ParseRange(e.SkipRange)
		for from, r := range a.releases {
			named := r.name != "" && (e.Replaces == r.name || slices.Contains(e.Skips, r.name))
			if from != to && (named || (covers != nil && r.version != nil && covers(*r.version))) {
				u[from][to] = true
			}
		}
	}
	return u
}

// declaresBefore reports whether the author's paths put one release before another. Where they lead both ways, those by name decide.
func (a *author) declaresBefore(older, newer int) bool {
	if a.leads[older][newer] && a.leads[newer][older] {
		return a.byNames[older][newer] && !a.byNames[newer][older]
	}
	return a.leads[older][newer]
}

// isBefore goes by version where the author's paths say nothing.
func (a *author) isBefore(older, newer int) bool {
	first, second := a.releases[older].version, a.releases[newer].version
	return a.declaresBefore(older, newer) || (!a.declaresBefore(newer, older) && first != nil && second != nil && first.LT(*second))
}

// tally counts the added edges by what makes them right.
type tally struct {
	Channels, Neighbours, OnADeclaredPath, InPlaceOfADeclaredJump int
}

// judge returns a line for each edge of a served channel that is added and wrong.
func (a *author) judge(served channel, counts *tally) (faults []string) {
	counts.Channels++
	declared := a.declared[served.Name]
	if declared == nil {
		return []string{"the author has no channel " + served.Name}
	}
	for _, e := range served.Entries {
		if _, known := a.index[e.Name]; !known {
			return []string{"the author has no bundle " + e.Name}
		}
	}
	for from, targets := range a.upgradesOf(served.Entries) {
		for to := range targets {
			if declared[from][to] {
				continue
			}
			if fault := a.judgeEdge(served, from, to, counts); fault != "" {
				faults = append(faults, fmt.Sprintf("in channel %s, the edge from %s to %s %s", served.Name, a.releases[from], a.releases[to], fault))
			}
		}
	}
	slices.Sort(faults)
	return faults
}

func (a *author) judgeEdge(served channel, from, to int, counts *tally) (fault string) {
	if a.declaresBefore(to, from) {
		return "reverses a declared path"
	}
	var jumped []int
	for _, e := range served.Entries {
		if i := a.index[e.Name]; a.isBefore(from, i) && a.isBefore(i, to) {
			jumped = append(jumped, i)
		}
	}
	if len(jumped) == 0 {
		counts.Neighbours++
		return ""
	}
	// The author allows the jump if the channel's own edges lead past all that is jumped over, and install none of it.
	reached := a.declared[served.Name].reached(from, jumped...)
	if reached[to] {
		counts.OnADeclaredPath++
		return ""
	}
	// Those edges may end at a release that is left out, whose place the served one takes.
	for end, isReached := range reached {
		if isReached && !slices.ContainsFunc(jumped, func(step int) bool { return !a.isBefore(step, end) }) {
			counts.InPlaceOfADeclaredJump++
			return ""
		}
	}
	return "jumps over " + a.releases[jumped[0]].String()
}
