package curate

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/finding"
	"catalogsync/internal/memory"
	"catalogsync/internal/redact"
)

// request is all that the curation of one package depends on.
type request struct {
	offer
	// catalog names the catalog whose rules these are.
	catalog string
	rules   []*rule
	cluster cluster
	// unready has the bundles that a hold keeps back, by name.
	unready map[string]cause
	// passedOver has the bundles that are not in the mirror and are not going to be, since `latest` keeps newer ones.
	passedOver map[string]bool
	// successors has the blocked bundles that may keep a channel retained.
	successors []successor
	// last is set only where it can make a difference.
	last lastServed
	// keptFor is set if the offer is no source's, and comes from the memory.
	keptFor RetainReason
}

func (r request) equal(other request) bool {
	sameRule := func(a, b *rule) bool {
		return a.index == b.index && a.origin == b.origin && reflect.DeepEqual(a.Rule, b.Rule)
	}
	return r.offer == other.offer && r.catalog == other.catalog && r.cluster == other.cluster && r.keptFor == other.keptFor &&
		maps.Equal(r.unready, other.unready) && maps.Equal(r.passedOver, other.passedOver) && slices.Equal(r.successors, other.successors) &&
		r.last.equal(other.last) && slices.EqualFunc(r.rules, other.rules, sameRule)
}

// curated is one package under its rules. It never changes.
type curated struct {
	request
	*cut
	// served is the cut's, with the edges that rules add.
	served            *catalog.Package
	absences, waiting catalog.Absences
	retained          []Retained
	awaited           memory.AwaitedDefault
	findings          []catalog.Finding
	// matched has the entries of the rules' lists that match something in the package.
	matched map[listEntry]bool
}

// curatePackage returns previous, which may be nil, if the request is the same. If only its words differ, the repair is not done again.
func curatePackage(req request, previous *curated, cuts Cuts) *curated {
	var previousCut *cut
	if previous != nil {
		if previous.equal(req) {
			return previous
		}
		previousCut = previous.cut
	}
	d := newDraft(req)
	c := &curated{request: req, awaited: d.awaited}
	merged, causes, err := d.merged()
	if err != nil {
		c.warn(finding.InternalError, nil, "nothing is retained of package %s, since that does not fit what its source has now: %v", req.Name, err)
		req.last = lastServed{}
		d = newDraft(req)
		merged, causes = req.Package, d.causes
	}
	merged = withoutUpgrades(merged, req.catalog)
	sequence := lazySequence(merged)
	for _, channel := range merged.Channels {
		keepLatest(req.rules, channel, sequence, causes)
		d.endNeedlessWaits(channel, sequence, causes)
	}
	c.cut = cuts.of(merged, causes, d.defaults(), previousCut)
	c.served, c.findings = c.cut.served, append(c.findings, c.cut.findings...)
	c.describe(d, causes)
	c.addUpgrades()
	for i, found := range c.findings {
		c.findings[i] = found.In(req.Repository, "")
	}
	return c
}

// defaults returns the default channels that go before the source's, the one that counts most first.
func (d *draft) defaults() (names []string) {
	for _, r := range slices.Backward(d.rules) {
		if r.DefaultChannel != "" {
			names = append(names, r.DefaultChannel)
		}
	}
	if d.awaited.Channel != "" || (len(d.successors) > 0 && len(d.retained) > 0 && !d.isReady(d.DefaultChannel)) {
		names = append(names, d.last.form.DefaultChannel)
	}
	return names
}

// describe says what the cut lacks and what it retains, and why.
func (c *curated) describe(d *draft, causes map[place]cause) {
	absences := absenceList{source: c.Source, pkg: c.Name, served: c.served}
	c.addAbsences(&absences, causes)
	waiting := absenceList{source: c.Source, pkg: c.Name}
	for _, channel := range c.Channels {
		if _, isRetained := d.retained[channel.Name]; isRetained {
			absences.add(channel, d.causes)
		}
		waiting.add(channel, d.waits)
	}
	c.absences, c.waiting = absences.items, waiting.items
	c.retained = d.describeRetained(c.served)
	if len(c.retained) > 0 && (c.keptFor == "" || c.keptFor == Replaced) {
		c.reportRetained()
	}
	if len(c.rules) > 0 {
		c.matched = noteMatches(c.rules, c.source)
	}
	c.reportUnclearLimits()
	c.checkOutcome()
}

func (c *curated) warn(code finding.Code, bundles []string, format string, args ...any) {
	c.findings = append(c.findings, catalog.Findingf(code, format, args...).About(finding.Bundles(c.Name, bundles...)))
}

func (c *curated) reportRetained() {
	var bundles, what []string
	for _, item := range c.retained {
		if item.Bundle == "" {
			what = append(what, fmt.Sprintf("the default channel %q", item.Channels[0]))
			continue
		}
		bundles = append(bundles, item.Bundle)
		what = append(what, item.Bundle)
	}
	c.warn(finding.Retained, bundles, "while its source's changes wait or are kept out, package %s retains %s", c.Name, redact.FirstFew(what))
}

func (c *curated) reportUnclearLimits() {
	if c.served == nil || c.cluster == (cluster{}) {
		return
	}
	var unclear, bundles []string
	for _, bundle := range c.served.Bundles {
		_, limits := c.cluster.refuses(bundle)
		for _, limit := range limits {
			unclear = append(unclear, limit+" of "+bundle.Name)
			bundles = append(bundles, bundle.Name)
		}
	}
	if len(unclear) > 0 {
		c.warn(finding.UnclearLimit, bundles, "these cannot be read as versions, so they keep no bundle out: %s", redact.FirstFew(unclear))
	}
}

// checkOutcome reports a package that is left empty, and a default channel that could not be had.
func (c *curated) checkOutcome() {
	if c.served == nil {
		if len(c.absences) > 0 && c.keptFor == "" {
			c.warn(finding.EmptiedPackage, nil, "package %s is not served, since all its versions are left out by %s%s%s",
				c.Name, placesOf(c.absences), c.prereleaseHint(), c.channelsHint())
		}
		return
	}
	for _, r := range c.rules {
		if c.served.Channel(r.DefaultChannel) != nil {
			c.matched[listEntry{r.index, "defaultChannel", r.DefaultChannel}] = true
		} else if r.DefaultChannel != "" && !r.isGlob() {
			c.warn(finding.RuleUnmet, nil, "%s is %q, and package %s is served with no such channel, so its default is %q",
				r.place("defaultChannel"), r.DefaultChannel, c.Name, c.served.DefaultChannel)
		}
	}
}

// prereleaseHint is for a package of which `versions` would keep something but for its suffix, which is easily overlooked.
func (c *curated) prereleaseHint() string {
	var versions []string
	for _, absence := range c.absences {
		isBySuffix := absence.Reason == OutOfRange && outOnlyBySuffix(rulesIn(c.rules, absence.Channels[0]), parseVersion(absence.Version))
		if isBySuffix && !slices.Contains(versions, absence.Version) {
			versions = append(versions, absence.Version)
		}
	}
	if len(versions) == 0 {
		return ""
	}
	return fmt.Sprintf("; only a suffix keeps out %s: %s", redact.FirstFew(versions), aboutPrereleases)
}

// channelsHint is for an admin who has written a rule for each channel, and has not expected every rule to apply to all of them.
func (c *curated) channelsHint() string {
	withChannels := slices.DeleteFunc(slices.Clone(c.rules), func(r *rule) bool { return len(r.Channels) == 0 })
	if len(withChannels) < 2 {
		return ""
	}
	return "; every rule applies to the whole package, so list all channels under one rule's `channels`, and give each its own filters with `inChannels`"
}

// placesOf names the settings behind some absences.
func placesOf(absences []catalog.Absence) string {
	places := map[string]bool{}
	for _, absence := range absences {
		places[cmp.Or(absence.Rule, "the repair of its graph")] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(places)), " and ")
}
