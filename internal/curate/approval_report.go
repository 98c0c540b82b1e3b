package curate

import (
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/finding"
	"catalogsync/internal/redact"
)

// NeedsApproval is a bundle that only an entry under `approved` lets through.
type NeedsApproval struct {
	*Decision
	// Served is set if it is served all the same, because it was before.
	Served bool
}

// reportApprovals lists what needs a person, and has a finding for each approval or `approval` that does not do what it seems to.
func (c *curation) reportApprovals() {
	for _, name := range slices.Sorted(maps.Keys(c.approvals)) {
		a := c.approvals[name]
		c.result.decisions[name] = a.decisions
		if c.mayBeServed(name) {
			a.keepNewest(c.result.packages[name])
			c.result.Requests.add(a.requests)
			a.listUnapproved(c.result.packages[name])
			a.reportOverruled()
		}
	}
	c.result.Waiting.Sort()
	if len(c.available) > 0 && len(c.Config.Approved) > 0 {
		c.reportUnmetApprovals()
	}
}

func (a *approval) listUnapproved(pkg *curated) {
	var servedAnyway []string
	waits := map[string]bool{}
	for _, wait := range pkg.waiting {
		waits[wait.Bundle] = true
	}
	for _, bundle := range pkg.Bundles {
		d := a.decisions[bundle.Name]
		if d.why.reason == "" || d.isOpen || !d.isWanted {
			continue
		}
		isInCatalog := pkg.serves(bundle.Name)
		switch isServed := a.isServed(d.Bundle); {
		case !isInCatalog && (isServed || !waits[bundle.Name]):
			continue
		case isServed:
			servedAnyway = append(servedAnyway, bundle.Name)
		case isInCatalog:
			// Its tag has moved, and the digest that it had is served meanwhile.
			wait := catalog.Absence{Reason: d.why.reason, Source: d.Source, Rule: d.why.rule, Message: redact.Line("its tag has moved; " + d.why.text)}
			a.result.Waiting = append(a.result.Waiting, wait.Of(pkg.Name, bundle))
		}
		a.result.NeedsApproval = append(a.result.NeedsApproval, NeedsApproval{d, a.isServed(d.Bundle)})
	}
	if len(servedAnyway) > 0 {
		found := catalog.Findingf(finding.ServedUnapproved,
			"catalog %s serves these only because it did before, and a new store would hold them back: %s; `catalogsync pending --approvals` prints their entries",
			a.Config.Name, redact.FirstFew(servedAnyway))
		a.result.Findings = append(a.result.Findings, found.About(finding.Bundles(pkg.Name, servedAnyway...)))
	}
}

// reportOverruled is for an admin who has meant a rule as an exception.
func (a *approval) reportOverruled() {
	for _, r := range a.req.rules {
		if r.Approval != "" && !r.isGlob() && a.rule != nil && r.Strictness() < a.rule.Strictness() {
			a.report(finding.RuleUnmet, "%s of catalog %s is %s, and has no effect, since %s is %s and the strictest counts",
				r.place("approval"), a.Config.Name, r.Approval, a.rule.place("approval"), a.rule.Approval)
		}
	}
}

func (c *curation) reportUnmetApprovals() {
	// contents has the digests that are known under each name. An empty one is that of a tag which has not been read.
	contents := map[string][]string{}
	note := func(bundle *catalog.Bundle) {
		if c.isNamed(bundle) {
			contents[bundle.Name] = append(contents[bundle.Name], bundle.ContentDigest())
		}
	}
	for name, pkg := range c.chosen {
		if pkg.served != nil {
			for _, bundle := range pkg.served.Bundles {
				if bundle != pkg.Bundle(bundle.Name) || pkg.keptFor != "" {
					note(c.asLastPinned(name, bundle))
				}
			}
		}
	}
	for _, a := range c.approvals {
		for _, d := range a.decisions {
			note(d.Bundle)
		}
		for _, kept := range a.requests.Keep {
			note(kept.Bundle)
		}
	}
	for i, entry := range c.Config.Approved {
		switch known := contents[entry.Bundle]; {
		case len(known) == 0:
			c.report(finding.ApprovalUnmet, "approved[%d] of catalog %s names %q, which is no bundle of its packages", i, c.Config.Name, entry.Bundle)
		case !slices.Contains(known, entry.Content) && !slices.Contains(known, ""):
			c.report(finding.ApprovalUnmet, "approved[%d] of catalog %s names other content than %s has now; review it again", i, c.Config.Name, entry.Bundle)
		}
	}
}
