package curate

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/finding"
	"catalogsync/internal/redact"
)

// order is all that the curation of one package depends on.
type order struct {
	member  catalog.Member
	rules   []*rule
	cluster cluster
	// young has the bundles that minAge holds back, by name.
	young map[string]cause
}

func (o order) equal(other order) bool {
	return o.member == other.member && o.cluster == other.cluster && maps.Equal(o.young, other.young) &&
		slices.EqualFunc(o.rules, other.rules, func(a, b *rule) bool { return a.index == b.index && reflect.DeepEqual(a.Rule, b.Rule) })
}

// curated is one package under its rules. It never changes.
type curated struct {
	order
	*cut
	absences []catalog.Absence
	findings []catalog.Finding
	// effective has the entries of the rules' lists that match something in the source's package.
	effective map[listEntry]bool
}

// defaultChannelKey stands in a listEntry for a rule's defaultChannel.
const defaultChannelKey catalog.Reason = "defaultChannel"

// listEntry is one entry of a rule's `channels` or `block`, or its default channel.
type listEntry struct {
	rule int
	list catalog.Reason
	text string
}

// youngBundles applies the longest minAge of the rules.
func youngBundles(in Input, member catalog.Member, rules []*rule) map[string]cause {
	if len(rules) == 0 || in.FirstSeen == nil {
		return nil
	}
	longest := slices.MaxFunc(rules, func(a, b *rule) int { return cmp.Compare(a.MinAge, b.MinAge) })
	if longest.MinAge == 0 {
		return nil
	}
	young := map[string]cause{}
	for _, bundle := range member.Bundles {
		seen := in.FirstSeen(member.Source, member.Name, bundle)
		if until := seen.Add(longest.MinAge).UTC(); !seen.IsZero() && in.Now.Before(until) {
			why := longest.cause(catalog.TooYoung, "is %s, which holds it back until %s", longest.MinAge, until.Format(time.RFC3339))
			why.until = until
			young[bundle.Name] = why
		}
	}
	return young
}

// curatePackage returns previous, which may be nil, if the order is the same. If only its words differ, the repair is not done again.
func curatePackage(o order, previous *curated) *curated {
	var previousCut *cut
	if previous != nil {
		if previous.equal(o) {
			return previous
		}
		previousCut = previous.cut
	}
	c := &curated{order: o}
	var defaults []string
	for _, r := range slices.Backward(o.rules) {
		if r.DefaultChannel != "" {
			defaults = append(defaults, r.DefaultChannel)
		}
	}
	causes := c.judge()
	c.cut = cutPackage(o.member.Package, causes, defaults, previousCut)
	c.absences, c.findings = c.cut.absences(o.member.Source, causes), append(c.findings, c.cut.findings...)
	c.checkOutcome()
	for i, found := range c.findings {
		c.findings[i] = found.In(o.member.Repository, "")
	}
	return c
}

func (c *curated) warn(code finding.Code, bundles []string, format string, args ...any) {
	c.findings = append(c.findings, catalog.Findingf(code, format, args...).About(finding.Bundles(c.member.Name, bundles...)))
}

// judge returns the cause for each entry that the rules leave out.
func (c *curated) judge() map[place]cause {
	if len(c.rules) == 0 && c.cluster == (cluster{}) {
		return nil
	}
	c.effective = map[listEntry]bool{}
	byBundle := c.judgeBundles()
	causes, sequence := map[place]cause{}, lazySequence(c.member.Package)
	for _, channel := range c.member.Channels {
		unwanted := c.judgeChannel(channel.Name)
		var kept []*catalog.Bundle
		for _, entry := range channel.Entries {
			why := byBundle[entry.Name]
			if why.reason != catalog.Blocked {
				why = cmp.Or(unwanted, why)
			}
			if why.reason == "" {
				kept = append(kept, entry.Bundle)
			} else {
				causes[place{channel.Name, entry.Name}] = why
			}
		}
		if r := c.fewestLatest(); r != nil && len(kept) > *r.Latest {
			inChannel := sequence().Within(entriesOf(channel))
			slices.SortFunc(kept, func(a, b *catalog.Bundle) int { return inChannel.Compare(b.Node(), a.Node()) })
			why := r.cause(catalog.NotLatest, "keeps only the newest %d of each channel", *r.Latest)
			for _, bundle := range kept[*r.Latest:] {
				causes[place{channel.Name, bundle.Name}] = why
			}
		}
	}
	return causes
}

// judgeBundles returns the causes that hold in every channel, by the bundle's name.
func (c *curated) judgeBundles() map[string]cause {
	causes := map[string]cause{}
	var unclear, withUnclear []string
	for _, bundle := range c.member.Bundles {
		version := versionToBlock(bundle)
		for _, r := range c.rules {
			for i, b := range r.blocks {
				if b.has(version) {
					c.effective[listEntry{r.index, catalog.Blocked, r.Block[i]}] = true
				}
			}
		}
		refused, limits := c.cluster.refuses(bundle)
		causes[bundle.Name] = cmp.Or(blockedBy(c.rules, version), outOfRange(c.rules, versionOf(bundle)), refused, c.young[bundle.Name])
		if causes[bundle.Name].reason == "" {
			for _, limit := range limits {
				unclear = append(unclear, limit+" of "+bundle.Name)
				withUnclear = append(withUnclear, bundle.Name)
			}
		}
	}
	if len(unclear) > 0 {
		c.warn(finding.UnclearLimit, withUnclear, "these cannot be read as versions, so they keep no bundle out: %s", redact.FirstFew(unclear))
	}
	return causes
}

func (c *curated) judgeChannel(name string) (why cause) {
	for _, r := range c.rules {
		for i, pattern := range r.Channels {
			if r.Channels[i : i+1].Match(name) {
				c.effective[listEntry{r.index, catalog.OtherChannel, pattern}] = true
			}
		}
		if len(r.Channels) > 0 && !r.Channels.Match(name) {
			why = cmp.Or(why, r.cause(catalog.OtherChannel, "keeps only %s", strings.Join(r.Channels, ", ")))
		}
	}
	return why
}

func (c *curated) fewestLatest() (fewest *rule) {
	for _, r := range c.rules {
		if r.Latest != nil && (fewest == nil || *r.Latest < *fewest.Latest) {
			fewest = r
		}
	}
	return fewest
}

// checkOutcome reports a package that is left empty, and a default channel that could not be had.
func (c *curated) checkOutcome() {
	if c.served == nil {
		if len(c.absences) > 0 {
			c.warn(finding.EmptiedPackage, nil, "package %s is not served, since all its versions are left out by %s", c.member.Name, placesOf(c.absences)+c.prereleaseHint())
		}
		return
	}
	for _, r := range c.rules {
		if c.served.Channel(r.DefaultChannel) != nil {
			c.effective[listEntry{r.index, defaultChannelKey, r.DefaultChannel}] = true
		} else if r.DefaultChannel != "" && !r.isGlob() {
			c.warn(finding.RuleUnmet, nil, "%s is %q, and package %s is served with no such channel, so its default is %q",
				r.place("defaultChannel"), r.DefaultChannel, c.member.Name, c.served.DefaultChannel)
		}
	}
}

// prereleaseHint is for a package of which `versions` would keep something but for its suffix, which is easily overlooked.
func (c *curated) prereleaseHint() string {
	var versions []string
	for _, absence := range c.absences {
		if absence.Reason == catalog.OutOfRange && outOnlyBySuffix(c.rules, parseVersion(absence.Version)) && !slices.Contains(versions, absence.Version) {
			versions = append(versions, absence.Version)
		}
	}
	if len(versions) == 0 {
		return ""
	}
	return fmt.Sprintf("; only a suffix keeps out %s: %s", redact.FirstFew(versions), aboutPrereleases)
}

// placesOf names the settings behind some absences.
func placesOf(absences []catalog.Absence) string {
	places := map[string]bool{}
	for _, absence := range absences {
		places[cmp.Or(absence.Rule, "the repair of its graph")] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(places)), " and ")
}
