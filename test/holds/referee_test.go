package holds

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// referee holds one catalog to the rules of retention, from what its source offers and what it is seen to serve.
// It does not work out the catalog, and shares no code with the product.
type referee struct {
	name string
	// minAge is in ticks.
	minAge int
	// isLater is set for a later stage, in which the wait may start anew for a bundle that returns.
	isLater bool
	// blocked has the names of bundles.
	blocked         map[string]bool
	offered, served outlines
	// upstream is what the first stage is offered. It is needed only if something is blocked.
	upstream outlines
	// shown is for how many ticks each bundle has been offered, and known is how many of those the catalog must know of.
	shown, known map[bundleForm]int
	// heads has, by package, the default channel and each head that it has had since the source made it the default.
	heads map[string]map[channelEntry]bool
	// retained has the reason for each bundle that is retained now. A default channel that is kept goes by its package's name.
	retained map[string]string
	// tally counts what has been seen, once for each bundle or package and each look.
	tally map[string]int
}

type channelEntry struct{ channel, bundle string }

func newReferee(name string, minAge int) *referee {
	return &referee{
		name: name, minAge: minAge, blocked: map[string]bool{}, shown: map[bundleForm]int{}, known: map[bundleForm]int{},
		heads: map[string]map[channelEntry]bool{}, tally: map[string]int{},
	}
}

// tick makes what was last offered older.
func (r *referee) tick() {
	for _, pkg := range r.offered {
		for _, form := range pkg.Bundles {
			r.shown[form]++
			r.known[form]++
		}
	}
}

// forgetAges is for a lost store, after which whatever was not served may have to wait again.
func (r *referee) forgetAges() { clear(r.known) }

// retainsOf reports whether any bundle of a package is retained.
func (r *referee) retainsOf(pkg string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(r.served[pkg].Bundles)), func(name string) bool { return r.retained[name] != "" })
}

// look fails the test unless the catalog may go from what it last served to this.
func (r *referee) look(t *testing.T, offered, served outlines) {
	t.Helper()
	if r.offered == nil {
		// What a catalog begins with counts as old.
		r.offered = offered
		for range r.minAge {
			r.tick()
		}
	}
	if r.isLater {
		maps.DeleteFunc(r.known, func(form bundleForm, _ int) bool { return offered[form.Package].Bundles[form.Name] != form })
	}
	r.retained = map[string]string{}
	all := maps.Clone(offered)
	maps.Copy(all, served)
	maps.Copy(all, r.served)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		v := &verdict{referee: r, pkg: name, before: r.served[name], source: offered[name], now: served[name]}
		v.checkWhatIsServed()
		v.checkWhatStays()
		v.checkWhatIsReady()
		v.checkDefault()
		if len(v.faults) > 0 {
			t.Fatalf("catalog %s, package %s:\n%s\n it served: %s\nits source: %s\n it serves: %s\n   blocked: %v",
				r.name, name, strings.Join(v.faults, "\n"), v.before, v.source, v.now, slices.Sorted(maps.Keys(r.blocked)))
		}
	}
	for _, reason := range r.retained {
		r.tally[reason]++
	}
	r.offered, r.served = offered, served
}

// verdict is one look at one package.
type verdict struct {
	*referee
	pkg                 string
	before, source, now outline
	faults              []string
}

func (v *verdict) fault(format string, args ...any) {
	v.faults = append(v.faults, fmt.Sprintf(format, args...))
}

// wanted returns the bundles of a channel that are not blocked, from the lowest version up.
func (v *verdict) wanted(pkg outline, channel string) (forms []bundleForm) {
	for name := range pkg.Channels[channel] {
		if !v.blocked[name] {
			forms = append(forms, pkg.Bundles[name])
		}
	}
	slices.SortFunc(forms, bundleForm.compare)
	return forms
}

// isReplaced reports whether the source has something for a channel, and the catalog serves none of that there.
// With no name, it asks the same of the whole package.
func (v *verdict) isReplaced(channel string) bool {
	waits := false
	for name := range v.source.Channels {
		if channel != "" && name != channel {
			continue
		}
		for _, form := range v.wanted(v.source, name) {
			if v.now.has(name, form.Name) {
				return false
			}
			waits = true
		}
	}
	return waits
}

// hasBlockedSuccessor reports whether a channel would be empty because something newer than its head is blocked: in that channel or,
// if the catalog serves nothing that its source has, in any.
func (v *verdict) hasBlockedSuccessor(channel string) bool {
	isAnyServed := false
	for name := range v.source.Channels {
		if slices.ContainsFunc(v.wanted(v.source, name), func(form bundleForm) bool { return v.now.has(name, form.Name) }) {
			isAnyServed = true
			if name == channel {
				return false
			}
		}
	}
	head := v.before.Bundles[v.before.headOf(channel).Name]
	// An earlier stage lacks what it blocks, and may retain what upstream lacks.
	for _, pkg := range []outline{v.upstream[v.pkg], v.source} {
		for name, entries := range pkg.Channels {
			for bundle := range entries {
				if (name == channel || !isAnyServed) && v.blocked[bundle] && pkg.Bundles[bundle].compare(head) > 0 {
					return true
				}
			}
		}
	}
	return false
}

// keepsDefault reports whether the earlier default stays although the source wants another, of which something can be served.
func (v *verdict) keepsDefault() bool {
	return v.now.Default != "" && v.now.Default == v.before.Default && v.now.Default != v.source.Default && len(v.wanted(v.source, v.source.Default)) > 0
}

// checkWhatIsServed finds what is blocked, waiting or stale.
func (v *verdict) checkWhatIsServed() {
	for channel, entries := range v.now.Channels {
		for name := range entries {
			form, offered := v.now.Bundles[name], v.source.Bundles[name]
			isNew := v.before.Bundles[name] != form
			switch {
			case v.blocked[name]:
				v.fault("%s is blocked", name)
			case isNew && form != offered:
				v.fault("%s is neither what was served nor what the source has", name)
			case isNew && v.shown[form] < v.minAge:
				v.fault("%s is served after %d ticks", name, v.shown[form])
			case v.source.has(channel, name) && form == offered:
				v.checkSteps(channel, name)
			case v.source.has(channel, name):
				v.retained[name] = "rebuilt"
			case !v.before.has(channel, name):
				v.fault("%s was never in channel %s", name, channel)
			case v.isReplaced(channel), v.isReplaced(""):
				v.retained[name] = "replaced"
			case v.hasBlockedSuccessor(channel):
				v.retained[name] = "replaced by what is blocked"
			case channel == v.now.Default && v.keepsDefault() && len(v.wanted(v.source, channel)) == 0:
				v.retained[name] = "replaced"
			default:
				v.fault("%s is stale in channel %s", name, channel)
			}
		}
	}
}

// checkSteps finds an entry that is new to its channel, and that a served version reaches past a required step which is waiting.
func (v *verdict) checkSteps(channel, name string) {
	hasMovedHere := v.before.Bundles[name].Name != ""
	for other := range v.before.Channels {
		hasMovedHere = hasMovedHere && (!v.before.has(other, name) || !v.source.has(other, name))
	}
	if v.before.has(channel, name) || hasMovedHere {
		return
	}
	entries, step := v.source.Channels[channel], ""
	isOffered := func(skipped string) bool { return v.source.has(channel, skipped) }
	for entry := entries[name]; entry.SkipRange == "" && !slices.ContainsFunc(entry.Skips, isOffered) && isOffered(entry.Replaces); {
		entry = entries[entry.Replaces]
		switch {
		case v.blocked[entry.Name]:
		case !v.now.has(channel, entry.Name):
			step = entry.Name
		case step != "" && v.before.has(channel, entry.Name):
			v.fault("in channel %s, %s reaches %s past %s, which is waiting", channel, entry.Name, name, step)
			return
		default:
			return
		}
	}
}

// checkWhatStays finds what has been taken away.
func (v *verdict) checkWhatStays() {
	for channel := range v.before.Channels {
		for _, form := range v.wanted(v.before, channel) {
			switch {
			case v.now.has(channel, form.Name):
			case v.source.has(channel, form.Name):
				v.fault("%s is taken out of channel %s, where the source still has it", form.Name, channel)
			case v.source.Bundles[form.Name].Name != "" && v.now.Bundles[form.Name].Name == "":
				v.fault("%s is taken away, and the source still has it", form.Name)
			case v.isReplaced(channel), v.isReplaced(""):
				v.fault("%s is taken out of channel %s while all that replaces it is waiting", form.Name, channel)
			case !v.isLater && v.hasBlockedSuccessor(channel):
				v.fault("%s is taken out of channel %s because what replaces it is blocked", form.Name, channel)
			default:
				v.tally["withdrawn"]++
			}
		}
	}
}

// checkWhatIsReady finds what waits for no reason.
func (v *verdict) checkWhatIsReady() {
	for channel := range v.source.Channels {
		isBehindStep := false
		for _, form := range v.wanted(v.source, channel) {
			isThere := v.now.has(channel, form.Name)
			isOfAge := v.known[form] >= v.minAge || v.before.Bundles[form.Name] == form
			switch {
			case isThere && v.now.Bundles[form.Name] == form:
			case !isOfAge:
				v.tally["waiting"]++
			case isBehindStep && !isThere:
				v.tally["behind a step"]++
			default:
				v.fault("%s is of age, and channel %s lacks it", form.Name, channel)
			}
			isBehindStep = isBehindStep || !isThere
		}
	}
}

// checkDefault lets the default move with any head that the new channel has had as the default, since in a busy channel the newest is never ready.
func (v *verdict) checkDefault() {
	moved := v.source.Default
	if v.heads[v.pkg] == nil || v.offered[v.pkg].Default != moved || v.before.Default == moved {
		v.heads[v.pkg] = map[channelEntry]bool{}
	}
	wanted := v.wanted(v.source, moved)
	if len(wanted) == 0 {
		return
	}
	head := v.source.headOf(moved).Name
	if v.blocked[head] {
		head = wanted[len(wanted)-1].Name
	}
	v.heads[v.pkg][channelEntry{moved, head}] = true
	mayMove := slices.ContainsFunc(wanted, func(form bundleForm) bool {
		return v.heads[v.pkg][channelEntry{moved, form.Name}] && v.now.has(moved, form.Name)
	})
	canStay := v.now.Channels[v.before.Default] != nil || (len(v.wanted(v.before, v.before.Default)) > 0)
	switch {
	case v.now.has(moved, head) && v.now.Default != moved:
		v.fault("the head of channel %s is served, and that is not the default", moved)
	case v.now.Default != v.before.Default && canStay && (!mayMove || v.now.Default != moved):
		v.fault("the default has moved before the head of channel %s is served", moved)
	case v.keepsDefault():
		v.retained[v.pkg] = "defaultMoved"
	}
}
