package curate

import (
	"fmt"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
)

// hold says why a bundle is not ready to be served, or returns the zero cause. It need not care whether the bundle is wanted or served already.
type hold func(bundle *catalog.Bundle) cause

// applyHolds notes the bundles of a package that some hold keeps back. A new hold is one more item here.
func (c *curation) applyHolds(req *request) {
	approvals := c.decide(*req)
	if approvals != nil {
		c.approvals[req.Name] = approvals
	}
	req.unready = map[string]cause{}
	for _, applies := range []hold{approvals.hold(), approvals.exempt(c.minAge(req.offer, req.rules))} {
		if applies == nil {
			continue
		}
		for _, bundle := range req.Bundles {
			if why := applies(bundle); why.reason != "" && req.unready[bundle.Name].reason == "" {
				req.unready[bundle.Name] = why
			}
		}
	}
	req.successors = c.blockedSuccessors(*req)
	if len(req.unready)+len(req.successors) > 0 || c.Copies != nil {
		req.last = c.lastServed(req.Name, req.Package)
	}
	if c.Copies != nil {
		req.passedOver = map[string]bool{}
		c.awaitCopies(req)
	}
}

// holdBack adds the cause for each wanted entry of a channel that has to wait, and notes those whose earlier form stands in.
func (d *draft) holdBack(channel catalog.Channel) {
	wanted := entriesLeft(channel, d.causes)
	for _, entry := range wanted {
		why, at := d.unready[entry.Name], place{channel.Name, entry.Name}
		if why.reason == "" || d.last.serves(entry.Bundle) {
			continue
		}
		d.waits[at] = why
		if earlier := d.last.usable(entry.Name); earlier != nil && d.unwanted(channel.Name, earlier).reason == "" {
			d.earlier[entry.Name] = earlier
		} else {
			d.causes[at] = why
		}
	}
	if len(entriesLeft(channel, d.causes)) < len(wanted) {
		d.holdBehindSteps(channel)
	}
}

// holdBehindSteps makes what lies behind a required step wait with it. Otherwise the repair would lead a served version past that step.
func (d *draft) holdBehindSteps(channel catalog.Channel) {
	upgrades, entries := channel.Graph(), slices.Clone(channel.Entries)
	isStep := map[string]bool{}
	for _, entry := range upgrades.Chain() {
		isStep[entry.Name] = !upgrades.Skipped(entry.Name)
	}
	// origins has the newest version so far that a cluster may run, and the versions after it that filters leave out, which are no steps.
	var origins []graph.Node
	if served := d.last.channel(channel.Name); served != nil && channel.Entry(served.Head().Name) == nil {
		entries = append(entries, served.Head())
		isStep[served.Head().Name] = true
	}
	sortOldestFirst(entries, catalog.Channel{Entries: entries}, graph.NewSequence(entriesOf(catalog.Channel{Entries: entries})))
	var step cause
	for _, entry := range entries {
		at, node := place{channel.Name, entry.Name}, entry.Bundle.Node()
		why, waits := d.causes[at], d.waits[at].reason != ""
		switch {
		case why.reason != "" && !waits:
			if len(origins) > 0 && step.reason == "" {
				origins = append(origins, node)
			}
		case why.reason != "":
			if len(origins) > 0 && step.reason == "" && isStep[entry.Name] {
				step = why
				step.text = fmt.Sprintf("the way to it leads through %s, which is waiting: %s", entry.Name, why.text)
			}
		case step.reason != "" && !d.needsPlace(at) && !upgrades.Offers(entry.Name, origins):
			d.causes[at], d.waits[at] = step, step
		case isStep[entry.Name]:
			origins, step = []graph.Node{node}, cause{}
		}
	}
}

// endNeedlessWaits follows keepLatest. Nobody has to approve a bundle that is older than all that `latest` keeps of a full channel.
func (d *draft) endNeedlessWaits(channel catalog.Channel, sequence func() *graph.Sequence, causes map[place]cause) {
	fewest := latestRule(d.rules, channel.Name)
	_, isRetained := d.retained[channel.Name]
	if fewest == nil || isRetained || d.awaited.Channel == channel.Name || !d.waitsIn(channel.Name) {
		return
	}
	entries := slices.Clone(channel.Entries)
	sortOldestFirst(entries, channel, sequence())
	kept := 0
	for _, entry := range slices.Backward(entries) {
		at := place{channel.Name, entry.Name}
		switch wait := d.waits[at]; {
		case kept >= *fewest.Latest && wait.reason == Unapproved:
			delete(d.waits, at)
			causes[at] = fewest.notLatest()
		case wait.reason != "" && wait != d.unready[entry.Name]:
			// It waits behind a step, which may be any of the older ones.
			return
		case causes[at].reason == "":
			kept++
		}
	}
}

// needsPlace reports whether the catalog would take something away by leaving an entry out.
// That is not so if the bundle is new to a served channel, and stays in another.
func (d *draft) needsPlace(at place) bool {
	if !d.last.has(at.bundle) {
		return false
	}
	if served := d.last.channel(at.channel); served == nil || served.Entry(at.bundle) != nil {
		return true
	}
	return !slices.ContainsFunc(d.Channels, func(other catalog.Channel) bool {
		served := d.last.channel(other.Name)
		if served == nil || served.Entry(at.bundle) == nil || other.Entry(at.bundle) == nil {
			return false
		}
		return d.unwanted(other.Name, d.Bundle(at.bundle)).reason == ""
	})
}
