package resolver

import (
	"slices"

	"github.com/blang/semver/v4"

	"catalogsync/catalog"
)

// This file says again how each OLM upgrades, in the plainest way and with none of internal/graph, which it is there to check.

type generation string

const (
	olmV0 generation = "OLM v0"
	olmV1 generation = "OLM v1"
)

// installed is what a cluster runs. It lacks a name if only a skipRange speaks of it, and a version if only a name does.
type installed struct {
	name    string
	version *semver.Version
}

func (i installed) String() string {
	if i.name == "" {
		return "version " + i.version.String()
	}
	return i.name
}

func installedFrom(bundle *catalog.Bundle) installed {
	return installed{bundle.Name, new(semver.MustParse(bundle.Version))}
}

// compareVersions orders builds of one version by their metadata, as OLM v1 does.
func compareVersions(a, b semver.Version) int {
	if order := a.Compare(b); order != 0 {
		return order
	}
	return slices.CompareFunc(a.Build, b.Build, func(x, y string) int {
		first, _ := semver.NewPRVersion(x)
		second, _ := semver.NewPRVersion(y)
		return first.Compare(second)
	})
}

type oracleEntry struct {
	installed
	replaces string
	skips    []string
	covers   semver.Range
}

func (e *oracleEntry) names(name string) bool {
	return name != "" && (e.replaces == name || slices.Contains(e.skips, name))
}

func (e *oracleEntry) upgrades(from installed) bool {
	return e.names(from.name) || (from.version != nil && e.covers != nil && e.covers(*from.version))
}

type oracle struct {
	entries []*oracleEntry
	byName  map[string]*oracleEntry
	heads   []*oracleEntry
	// candidates are in the order that each OLM prefers them.
	candidates map[generation][]*oracleEntry
	steps      map[generation]map[installed][]*oracleEntry
	// oldestFirst has all the package's bundles. It is set only for a source's channel.
	oldestFirst []installed
	places      map[installed]float64
}

func newOracle(channel *catalog.Channel) *oracle {
	o := &oracle{byName: map[string]*oracleEntry{}, candidates: map[generation][]*oracleEntry{}, steps: map[generation]map[installed][]*oracleEntry{olmV0: {}, olmV1: {}}}
	for _, e := range channel.Entries {
		entry := &oracleEntry{installed: installedFrom(e.Bundle), replaces: e.Replaces, skips: e.Skips}
		entry.covers, _ = semver.ParseRange(e.SkipRange)
		o.entries, o.byName[e.Name] = append(o.entries, entry), entry
	}
	for _, entry := range o.entries {
		if !slices.ContainsFunc(o.entries, func(other *oracleEntry) bool { return other.names(entry.name) }) {
			o.heads = append(o.heads, entry)
		}
	}
	for entry := o.heads[0]; entry != nil; entry = o.byName[entry.replaces] {
		if !slices.ContainsFunc(o.entries, func(other *oracleEntry) bool { return slices.Contains(other.skips, entry.name) }) {
			o.candidates[olmV0] = append(o.candidates[olmV0], entry)
		}
	}
	o.candidates[olmV1] = slices.SortedStableFunc(slices.Values(o.entries), func(a, b *oracleEntry) int { return compareVersions(*b.version, *a.version) })
	return o
}

// stepsFrom returns every step that an OLM could take, with the one that it does take first.
func (o *oracle) stepsFrom(olm generation, from installed) []*oracleEntry {
	steps, known := o.steps[olm][from]
	if !known {
		steps = slices.DeleteFunc(slices.Clone(o.candidates[olm]), func(e *oracleEntry) bool {
			return !e.upgrades(from) && (olm == olmV0 || e.name != from.name)
		})
		o.steps[olm][from] = steps
	}
	return steps
}

// path returns the steps that an OLM takes, and whether they end at the head.
func (o *oracle) path(olm generation, from installed) (steps []*oracleEntry, arrives bool) {
	for from.name != o.heads[0].name {
		next := o.stepsFrom(olm, from)
		if len(next) == 0 || next[0].name == from.name || slices.Contains(steps, next[0]) {
			return steps, false
		}
		steps, from = append(steps, next[0]), next[0].installed
	}
	return steps, true
}

// connects reports whether any path leads to an entry, through entries that may be passed.
func (o *oracle) connects(olm generation, from installed, to string, passable func(name string) bool) bool {
	seen := map[*oracleEntry]bool{}
	for queue := []installed{from}; len(queue) > 0; queue = queue[1:] {
		for _, step := range o.stepsFrom(olm, queue[0]) {
			if step.name == to {
				return true
			} else if !seen[step] && passable(step.name) {
				seen[step], queue = true, append(queue, step.installed)
			}
		}
	}
	return false
}

func (o *oracle) requires(olm generation, from installed, step string) bool {
	return !o.connects(olm, from, o.heads[0].name, func(name string) bool { return name != step })
}
