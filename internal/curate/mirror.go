package curate

import (
	"cmp"
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
)

// awaitCopies is the hold of a mirror. It comes after the other holds, since it needs to know what they let through:
// a bundle that `latest` would leave out in any case is not worth copying, and must not be waited for.
func (c *curation) awaitCopies(req *request) {
	copies, refused := map[string]Copy{}, maps.Clone(req.unready)
	for _, bundle := range req.Bundles {
		copies[bundle.Name] = c.Copies.Of(c.candidate(req.offer, bundle))
		if copies[bundle.Name].Refused {
			refused[bundle.Name] = cause{reason: NotMirrored}
		}
	}
	wanted, newest := req.wanted(), req.newest(nil, req.unready, refused)
	for _, bundle := range req.Bundles {
		isDue := wanted[bundle.Name] && (newest == nil || newest[bundle.Name] || req.last.has(bundle.Name))
		// A tag that `approval` has yet to read may name other content by the time that it is read.
		if subject := c.candidate(req.offer, bundle); isDue && (subject.ContentDigest() != "" || req.unready[bundle.Name].reason != Unapproved) {
			c.toCopy[req.Name] = append(c.toCopy[req.Name], subject)
		}
		switch state := copies[bundle.Name]; {
		case state.Ready || req.unready[bundle.Name].reason != "":
		case isDue || !wanted[bundle.Name]:
			req.unready[bundle.Name] = c.notMirrored(state)
		default:
			req.passedOver[bundle.Name] = true
		}
	}
}

func (c *curation) notMirrored(state Copy) cause {
	if c.Config.Mirror.To == "" {
		return cause{reason: NotMirrored, rule: "rewriteImages", text: "`rewriteImages` holds it back: " + cmp.Or(state.Why, "its image is being looked for")}
	}
	return cause{reason: NotMirrored, rule: "mirror", text: "`mirror` holds it back: " + cmp.Or(state.Why, "its images are being copied")}
}

// newest returns the bundles that `latest` keeps under any one of some sets of holds. It is nil if no rule has `latest`.
func (r request) newest(holds ...map[string]cause) map[string]bool {
	if !slices.ContainsFunc(r.rules, func(each *rule) bool { return each.Latest != nil }) {
		return nil
	}
	kept, sequence := map[string]bool{}, lazySequence(r.Package)
	for _, r.unready = range slices.CompactFunc(holds, maps.Equal) {
		d := newDraft(r)
		for _, channel := range d.Channels {
			keepLatest(r.rules, channel, sequence, d.causes)
			for _, entry := range entriesLeft(channel, d.causes) {
				kept[entry.Name] = true
			}
		}
	}
	return kept
}

// leaveOutPassedOver adds the cause for each entry of a channel whose images are not copied, since `latest` keeps newer ones.
func (d *draft) leaveOutPassedOver(channel catalog.Channel) {
	for _, entry := range channel.Entries {
		if at := (place{channel.Name, entry.Name}); d.passedOver[entry.Name] && d.causes[at].reason == "" {
			d.causes[at] = latestRule(d.rules, channel.Name).notLatest()
		}
	}
}

// requestCopies asks for what is due, and for what is served from the memory.
func (c *curation) requestCopies() {
	for _, name := range slices.Sorted(maps.Keys(c.toCopy)) {
		if c.mayBeServed(name) {
			c.result.Requests.Copies = append(c.result.Requests.Copies, c.toCopy[name]...)
		}
	}
	for _, member := range c.result.Snapshot.Packages() {
		due := map[[2]string]bool{}
		for _, subject := range c.toCopy[member.Name] {
			due[[2]string{subject.ContentSum(), subject.Image}] = true
		}
		for _, bundle := range member.Bundles {
			if served := pinned(c.result.Memory, member.Name, bundle); !due[[2]string{served.ContentSum(), served.Image}] {
				c.result.Requests.Copies = append(c.result.Requests.Copies, Subject{member.Source, member.Name, served})
			}
		}
	}
}

// mayBeServed reports whether a package that has been curated is chosen, or would be as a dependency once a bundle of it is ready.
func (c *curation) mayBeServed(name string) bool {
	return c.chosen[name] != nil || (c.Config.Dependencies == config.DependenciesInclude && c.neededPackages[name])
}
