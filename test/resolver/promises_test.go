package resolver

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"catalogsync/catalog"
	"catalogsync/internal/curate"
	"catalogsync/internal/finding"
)

// promises checks one curated package against the rules in docs/concepts/curation.md, and counts the cases that it has met.
type promises struct {
	source, served *catalog.Package
	result         *curate.Result
	broken         []string
	seen           map[string]int
}

func (p *promises) require(ok bool, format string, args ...any) {
	if !ok {
		p.broken = append(p.broken, fmt.Sprintf(format, args...))
	}
}

func (p *promises) reported(code finding.Code, words string) bool {
	return slices.ContainsFunc(p.result.Findings, func(f catalog.Finding) bool { return f.Code == code && strings.Contains(f.Message, words) })
}

var wholeVersion = regexp.MustCompile(`\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?`)

// runnable returns what the source's channel holds or names, and versions at and around the ends of each range.
func (p *promises) runnable(channel *catalog.Channel) (all []installed) {
	names, versions := map[string]bool{"": true}, map[string]bool{}
	for _, entry := range channel.Entries {
		for _, name := range append([]string{entry.Name, entry.Replaces}, entry.Skips...) {
			if i := slices.IndexFunc(p.source.Bundles, func(b *catalog.Bundle) bool { return b.Name == name }); i >= 0 && !names[name] {
				all = append(all, installedFrom(p.source.Bundles[i]))
				versions[wholeVersion.FindString(p.source.Bundles[i].Version)] = true
			} else if !names[name] {
				all = append(all, installed{name: name})
				// A cluster that runs it has the version that its name spells.
				if text := wholeVersion.FindString(name); text != "" && (name == nameOf(text) || strings.HasSuffix(name, ".v"+text)) {
					all, versions[text] = append(all, installed{name, new(semver.MustParse(text))}), true
				}
			}
			names[name] = true
		}
	}
	for _, entry := range channel.Entries {
		for _, text := range wholeVersion.FindAllString(entry.SkipRange+" "+entry.Bundle.Version, -1) {
			v := semver.MustParse(text)
			for _, near := range []string{text, v.FinalizeVersion() + "-0.probe", fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch+77)} {
				if !versions[near] {
					all, versions[near] = append(all, installed{version: new(semver.MustParse(near))}), true
				}
			}
		}
	}
	return all
}

// isCertain is false for a name alone if a range covers the version that it spells. The same bundle is checked with that version.
func isCertain(source *oracle, from installed) bool {
	spelled, err := semver.Parse(wholeVersion.FindString(from.name))
	return from.version != nil || err != nil || len(source.stepsFrom(olmV1, installed{version: &spelled})) == 0
}

// givesWayToItsVersion is the limit in docs/concepts/curation.md for a name alone. The version that it spells must still pass a step,
// and an edge from the name to that step would count as leading down, so every edge that the name could get would pass the step by.
func givesWayToItsVersion(source, served *oracle, from installed) bool {
	spelled, err := semver.Parse(wholeVersion.FindString(from.name))
	if from.version != nil || err != nil {
		return false
	}
	known := installed{from.name, &spelled}
	steps, arrives := served.path(olmV0, known)
	return arrives && slices.ContainsFunc(steps, func(step *oracleEntry) bool {
		return !isBelow(source, from, step, true) && source.requires(olmV0, known, step.name) && served.requires(olmV0, known, step.name)
	})
}

func isBelow(source *oracle, from installed, entry *oracleEntry, orEqual bool) bool {
	before, after := source.place(from), source.place(entry.installed)
	return before < after || (orEqual && before == after)
}

// staysAtAHigherVersion is the limit in docs/concepts/curation.md for OLM v1, which takes no step down in version to a new head.
func staysAtAHigherVersion(source, served *oracle, from installed) bool {
	if steps, _ := served.path(olmV1, from); len(steps) > 0 {
		from = steps[len(steps)-1].installed
	}
	head := served.heads[0]
	return head.name != source.heads[0].name && served.byName[from.name] != nil && compareVersions(*from.version, *head.version) > 0
}

// checkChannel returns those that must reach the head under OLM v0. wanted has the entries that the rules keep.
// In an orderly channel every edge leads up and opm finds nothing stranded. Only there can all the promises always be kept at once.
func (p *promises) checkChannel(before *catalog.Channel, wanted map[string]bool, orderly bool) (mustArrive []installed) {
	var after *catalog.Channel
	if p.served != nil {
		after = p.served.Channel(before.Name)
	}
	if p.require((after == nil) == (len(wanted) == 0), "channel %s: served is %t, with %d entries to keep", before.Name, after != nil, len(wanted)); after == nil {
		return nil
	}
	source, served := newOracle(before), newOracle(after)
	source.oldestFirst, source.places = oldestFirst(p.source, before), map[installed]float64{}
	p.checkEntries(before.Name, source, served, wanted, orderly)
	for _, from := range p.runnable(before) {
		p.checkAddedEdges(after, source, served, from, orderly)
		for _, olm := range []generation{olmV0, olmV1} {
			steps, arrived := source.path(olm, from)
			if !arrived || !isBelow(source, from, served.heads[0], false) || !isCertain(source, from) {
				continue
			}
			if _, arrives := served.path(olm, from); olm == olmV0 && arrives {
				mustArrive = append(mustArrive, from)
			} else {
				excused := givesWayToItsVersion(source, served, from) || (olm == olmV1 && staysAtAHigherVersion(source, served, from))
				p.require(arrives || excused, "%s is stranded under %s", from, olm)
			}
			for _, step := range steps {
				if orderly && served.byName[step.name] != nil && step.name != served.heads[0].name && source.requires(olm, from, step.name) {
					p.seen["required steps"]++
					p.require(served.requires(olm, from, step.name), "under %s, %s can now pass %s by", olm, from, step.name)
				}
			}
		}
	}
	return mustArrive
}

func (p *promises) checkEntries(channel string, source, served *oracle, wanted map[string]bool, orderly bool) {
	head := source.heads[0]
	if !wanted[head.name] {
		p.seen["new heads"]++
		for _, bundle := range source.oldestFirst {
			if wanted[bundle.name] {
				head = source.byName[bundle.name]
			}
		}
	}
	p.require(len(served.heads) == 1 && served.heads[0].name == head.name, "the head is %s, and should be %s", served.heads[0].name, head.name)
	for _, entry := range source.entries {
		kept := served.byName[entry.name] != nil
		explained := slices.ContainsFunc(p.result.Absences, func(a catalog.Absence) bool {
			return slices.Contains(a.Channels, channel) && a.Bundle == entry.name && a.Message != ""
		})
		p.require(explained != kept, "%s: kept is %t, and explained is %t", entry.name, kept, explained)
		p.require(!kept || wanted[entry.name], "%s should be left out", entry.name)
		if wanted[entry.name] && !kept {
			p.seen["entries that cannot be joined"]++
			p.require(!orderly && !isBelow(source, entry.installed, head, true) && p.reported(finding.NotJoined, entry.name), "%s should be kept", entry.name)
		}
	}
}

func (p *promises) checkAddedEdges(after *catalog.Channel, source, served *oracle, from installed, orderly bool) {
	inRange := func(text string) bool {
		covers, err := semver.ParseRange(text)
		return err == nil && from.version != nil && covers(*from.version)
	}
	for _, to := range served.entries {
		if to.name == from.name || !to.upgrades(from) || source.byName[to.name].upgrades(from) {
			continue
		}
		entry := after.Entry(to.name)
		p.require(isBelow(source, from, to, true), "the added edge from %s to %s leads down", from, to.name)
		hadPath := source.connects(olmV1, from, to.name, func(string) bool { return true })
		bridged := slices.Contains(entry.Bridged, from.name) || inRange(entry.BridgedRange)
		inferred := slices.Contains(entry.Inferred, from.name) || inRange(entry.InferredRange)
		p.require(entry.Repaired && (bridged || inferred), "the added edge from %s to %s is not marked", from, to.name)
		if inferred {
			p.seen["inferred edges"]++
			p.require(p.reported(finding.InferredEdge, fmt.Sprintf("%q", after.Name)), "the inferred edge from %s to %s has no finding", from, to.name)
		} else {
			p.seen["bridged edges"]++
		}
		// A version that is not known may be one that a range covers, and a range has the versions of named bundles too.
		if from.version != nil && to.names(from.name) != inRange(entry.SkipRange) && (from.name != "") == to.names(from.name) {
			p.require(inferred != hadPath, "the edge from %s to %s: inferred is %t, and the source had a path is %t", from, to.name, inferred, hadPath)
		}
		p.require(!orderly || source.heads[0].name != served.heads[0].name || hadPath, "the edge from %s to %s is invented, though the head is kept", from, to.name)
	}
	for _, olm := range []generation{olmV0, olmV1} {
		// What the source offered may stay. Leaving things out must not uncover another way down.
		if now, before := served.stepsFrom(olm, from), source.stepsFrom(olm, from); from.version != nil && len(now) > 0 && !isBelow(source, from, now[0], true) {
			p.require(served.byName[from.name] != nil && now[0].names(from.name) || before[0].name == now[0].name, "under %s, %s now goes down to %s", olm, from, now[0].name)
		}
	}
}

func (p *promises) checkDefault(asked string) {
	switch {
	case p.served == nil:
		p.seen["emptied packages"]++
		p.require(p.reported(finding.EmptiedPackage, p.source.Name), "the package is emptied in silence")
	case p.served.Channel(asked) != nil:
		p.require(p.served.DefaultChannel == asked, "the default channel is not the rule's")
	case p.served.Channel(p.source.DefaultChannel) != nil:
		p.require(p.served.DefaultChannel == p.source.DefaultChannel, "the default channel is not the source's")
	default:
		p.seen["new default channels"]++
		p.require(p.reported(finding.WrongDefaultChannel, p.served.DefaultChannel), "the default channel has changed in silence")
		bundles := oldestFirst(p.source, nil)
		newest := indexOf(bundles, p.served.Channel(p.served.DefaultChannel).Head().Name)
		for _, channel := range p.served.Channels {
			p.require(indexOf(bundles, channel.Head().Name) <= newest, "channel %s has a newer head than the default", channel.Name)
		}
	}
}

// checkLossInFBC is for a source that opm does not take whole.
func (p *promises) checkLossInFBC() {
	before, after := describe(p.source.FBC()), describe(p.served.FBC())
	for _, channel := range p.served.Channels {
		for _, entry := range channel.Entries {
			if line := fmt.Sprintf(" %s: %s replaces", channel.Name, entry.Name); strings.Contains(before, line) && !strings.Contains(after, line) {
				p.seen["entries that the FBC loses"]++
				p.require(p.reported(finding.NotInFBC, fmt.Sprintf("%q", channel.Name)), "the FBC loses %s in silence", entry.Name)
			}
		}
	}
}
