package curate

import (
	"cmp"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/graph"
)

// Decision is what `approval` and `approved` make of one bundle.
type Decision struct {
	Subject
	Approved bool
	// Base is the nearest approved bundle below it. Previous is the nearest that is served or may be, if that is another.
	// The bundle of either is nil if there is none.
	Base, Previous Subject

	// why is the cause against the bundle. If isOpen is set, that is only that an answer is still to come.
	why    cause
	isOpen bool
	// isWanted is set if the source offers the bundle, and the filters let it into one of the source's channels, or into one that may be retained.
	isWanted bool
}

// approval applies `approval` and `approved` to one package.
type approval struct {
	*curation
	req request
	// rule has the strictest `approval` of the package's rules. It is nil if none asks for one.
	rule *rule
	// decisions has one for each bundle that the source offers, by name.
	decisions map[string]*Decision
	// passed has the bundles that a later one may be an upgrade from, the oldest first.
	passed   []*Decision
	requests Requests
}

func strictestApproval(rules []*rule) *rule {
	if len(rules) > 0 {
		if strictest := slices.MaxFunc(rules, func(a, b *rule) int { return a.Strictness() - b.Strictness() }); strictest.Strictness() > 0 {
			return strictest
		}
	}
	return nil
}

// decide returns nil if neither setting bears on the package.
func (c *curation) decide(req request) *approval {
	a := &approval{curation: c, req: req, rule: strictestApproval(req.rules), decisions: map[string]*Decision{}}
	if a.rule == nil && !slices.ContainsFunc(req.Bundles, a.isNamed) {
		return nil
	}
	var line []*Decision
	if a.rule != nil {
		a.req.last = c.lastServed(req.Name, req.Package)
	}
	wanted := req.wanted()
	for _, bundle := range req.Bundles {
		d := &Decision{Subject: a.subject(c.asStageServes(req.offer, bundle)), isWanted: wanted[bundle.Name] || a.req.couldRetain(bundle)}
		if d.ContentDigest() == "" && (a.isNamed(bundle) || (a.rule != nil && d.isWanted)) {
			a.readTag(d)
		}
		d.Approved = a.isApproved(d.Bundle)
		a.decisions[bundle.Name], line = d, append(line, d)
	}
	if a.rule != nil {
		a.walk(append(line, a.departed()...))
	}
	return a
}

func (a *approval) subject(bundle *catalog.Bundle) Subject {
	return Subject{a.req.Source, a.req.Name, bundle}
}

func (c *curation) isNamed(bundle *catalog.Bundle) bool { return len(c.approved[bundle.Name]) > 0 }

func (c *curation) isApproved(bundle *catalog.Bundle) bool {
	return c.isNamed(bundle) && slices.Contains(c.approved[bundle.Name], bundle.ContentDigest())
}

// readTag gives a bundle that is named by tag the digest that it is to be served by. That is the approved one, wherever the tag points now.
func (a *approval) readTag(d *Decision) {
	read := func(bundle *catalog.Bundle) Reading {
		a.requests.Readings = append(a.requests.Readings, a.subject(bundle))
		reading := a.Reviews.Reading(a.subject(bundle))
		d.isOpen = reading == Reading{}
		return reading
	}
	for _, digest := range slices.Backward(a.approved[d.Name]) {
		if approved := d.AtDigest(digest); read(approved).Bundle == d.Name {
			d.Bundle = approved
			return
		} else if d.isOpen {
			return
		}
	}
	if reading := read(d.Bundle); reading.Digest != "" {
		d.Bundle = d.AtDigest(reading.Digest)
	} else if a.rule != nil && !d.isOpen {
		d.why = a.cause("the tag of its image cannot be read: %s", reading.Failure)
	}
}

// departed returns the bundles that the source no longer offers in that form, and that a later one may have to be compared with.
func (a *approval) departed() (line []*Decision) {
	known := map[string]bool{}
	for _, d := range a.decisions {
		known[d.ContentDigest()] = true
	}
	add := func(bundle *catalog.Bundle) {
		if digest := bundle.ContentDigest(); digest != "" && !known[digest] {
			known[digest] = true
			line = append(line, &Decision{Subject: a.subject(bundle), Approved: a.isApproved(bundle)})
		}
	}
	if form := a.req.last.form; form != nil {
		for _, bundle := range form.Bundles {
			if a.req.last.usable(bundle.Name) != nil {
				add(a.asLastPinned(a.req.Name, bundle))
			}
		}
	}
	for _, bundle := range a.Reviews.Kept(a.req.Name) {
		if a.isApproved(bundle) || a.decisions[bundle.Name] == nil {
			add(bundle)
		}
	}
	return line
}

// walk judges the bundles from the oldest to the newest, since each is compared with some that are below it.
func (a *approval) walk(line []*Decision) {
	sequence := a.sequenceOf(a.req.Package)
	slices.SortStableFunc(line, func(x, y *Decision) int { return sequence.Compare(x.Node(), y.Node()) })
	var base, previous Subject
	isPreviousOpen := false
	for _, d := range line {
		if d.isWanted && !d.Approved {
			if d.Base = base; previous != base && previous.Bundle != nil && previous.Name != d.Name {
				d.Previous = previous
			}
			a.judge(d, isPreviousOpen)
		}
		// What was approved and then blocked vouches for nothing, since it may be its rights that got it blocked.
		isBlocked := blockedBy(a.req.rules, versionToBlock(d.Bundle)).reason != ""
		isServed := d.Approved || a.decisions[d.Name] != d || a.isServed(d.Bundle)
		// To assume that an open review passes lets all those of a package be asked for at once.
		mayPass := d.isWanted && (d.isOpen || d.why.reason == "")
		if isBlocked || d.ContentDigest() == "" || (!isServed && !mayPass) {
			continue
		}
		a.passed, previous, isPreviousOpen = append(a.passed, d), d.Subject, d.isOpen && !isServed
		if d.Approved {
			base = d.Subject
		}
	}
	if a.rule.Approval == config.ApprovalRisky && base.Bundle != nil {
		a.requests.Keep = append(a.requests.Keep, base)
	}
}

// keepNewest asks for the newest bundle that clusters may run to be kept. They go on running it after its source has withdrawn it.
func (a *approval) keepNewest(pkg *curated) {
	for _, d := range slices.Backward(a.passed) {
		if a.rule.Approval == config.ApprovalRisky && (a.decisions[d.Name] != d || pkg.serves(d.Name)) {
			a.requests.Keep = append(a.requests.Keep, d.Subject)
			return
		}
	}
}

// serves reports whether the source's form of a bundle is served.
func (c *curated) serves(bundle string) bool {
	return c.served != nil && c.served.Bundle(bundle) == c.Bundle(bundle)
}

// sequenceOf saves the order for the next curation.
func (c *curation) sequenceOf(pkg *catalog.Package) *graph.Sequence {
	if c.result.sequences[pkg] = c.Previous.sequences[pkg]; c.result.sequences[pkg] == nil {
		c.result.sequences[pkg] = lazySequence(pkg)()
	}
	return c.result.sequences[pkg]
}

// isServed reports whether that very content was served.
func (a *approval) isServed(bundle *catalog.Bundle) bool {
	if !a.req.last.serves(bundle) {
		return false
	}
	served := a.asLastPinned(a.req.Name, a.req.last.form.Bundle(bundle.Name))
	return !bundle.IsNamedByTag() || served.IsPlaceholder() || cmp.Or(served.ContentDigest(), bundle.ContentDigest()) == bundle.ContentDigest()
}

// judge finds the cause against a wanted bundle that is not approved.
func (a *approval) judge(d *Decision, isPreviousOpen bool) {
	switch {
	case d.why.reason != "":
	case d.isOpen:
		d.why = a.cause("the tag of its image is being read")
	case a.isNamed(d.Bundle):
		d.why = a.cause("its content is not that which `approved` names")
	case a.rule.Approval == config.ApprovalAlways:
		d.why = a.cause("it is not under `approved`")
	case d.Base.Bundle == nil:
		d.why = a.cause("there is no approved version below it to compare it with")
	default:
		a.requests.Keep = append(a.requests.Keep, d.Base)
		a.compare(d, d.Base, func(v Verdict) []string { return v.Risks })
		// A field that came after the base and goes again is no risk against the base, and still breaks a cluster that uses it.
		if d.Previous.Bundle != nil && (d.isOpen || d.why.reason == "") {
			a.compare(d, d.Previous, func(v Verdict) []string { return v.Losses })
			if d.why.reason != "" && !d.isOpen {
				a.requests.Keep = append(a.requests.Keep, d.Previous)
			}
		}
		if d.Previous.Bundle != nil && isPreviousOpen && d.why.reason == "" {
			d.why, d.isOpen = a.cause("it is being reviewed"), true
		}
	}
}

// compare asks for a review, and holds the bundle back unless that has ended with none of the risks that count.
func (a *approval) compare(d *Decision, from Subject, risksOf func(Verdict) []string) {
	comparison := Comparison{from, d.Subject}
	a.requests.Comparisons = append(a.requests.Comparisons, comparison)
	switch verdict := a.Reviews.Verdict(comparison); {
	case verdict.Failure != "":
		d.why, d.isOpen = a.cause("it cannot be compared with %s: %s", from.Name, verdict.Failure), false
	case !verdict.Done:
		d.why, d.isOpen = a.cause("it is being reviewed"), true
	case len(risksOf(verdict)) > 0:
		d.why, d.isOpen = a.cause("against %s it has %s", from.Name, strings.Join(risksOf(verdict), ", ")), false
	}
}

func (a *approval) cause(format string, args ...any) cause {
	return a.rule.cause(Unapproved, "is "+a.rule.Approval+", and "+format, args...)
}

// hold returns nil if no rule asks for approvals.
func (a *approval) hold() hold {
	if a == nil || a.rule == nil {
		return nil
	}
	return func(bundle *catalog.Bundle) cause { return a.decisions[bundle.Name].why }
}

// exempt returns a hold, which may be nil, that lets approved bundles pass.
func (a *approval) exempt(from hold) hold {
	if a == nil || from == nil {
		return from
	}
	return func(bundle *catalog.Bundle) cause {
		if a.decisions[bundle.Name].Approved {
			return cause{}
		}
		return from(bundle)
	}
}

// Decision returns nil unless the source offers the bundle, and `approval` or `approved` bears on its package.
func (r *Result) Decision(pkg, bundle string) *Decision { return r.decisions[pkg][bundle] }
