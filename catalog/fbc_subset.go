package catalog

import (
	"slices"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/util/validation"
)

// FBC returns the part of the package that a file-based catalog can express, or nil if there is none.
// opm refuses a whole catalog for one such flaw, while OLM's gRPC API takes them all.
func (p *Package) FBC() *Package { return p.expressible(&report{}) }

func (p *Package) expressible(r *report) *Package {
	if len(validation.IsDNS1123Label(p.Name)) > 0 {
		r.warn("not-in-fbc", "package %q is left out of the FBC, where its name must be a DNS label", p.Name)
		return nil
	}
	// Heads come first, the default channel's before all, so that they keep a version that others repeat.
	preferred := []*Bundle{p.Channel(p.DefaultChannel).Head().Bundle}
	for _, channel := range p.Channels {
		preferred = append(preferred, channel.Head().Bundle)
	}
	owners := map[string]*Bundle{}
	for _, bundle := range append(preferred, p.Bundles...) {
		if _, err := semver.Parse(bundle.Version); err != nil {
			r.warn("not-in-fbc", "%s is left out of the FBC: its version %q is not strict semver, such as 1.0.0", bundle.Name, bundle.Version)
		} else if owner := owners[bundle.Version]; owner == nil {
			owners[bundle.Version] = bundle
		} else if owner != bundle {
			r.warn("not-in-fbc", "%s is left out of the FBC: %s has the same version, %s", bundle.Name, owner.Name, bundle.Version)
		}
		if bundle.SkipRange != validSkipRange(bundle) {
			r.warn("not-in-fbc", "the olm.skipRange of %s, %q, does not parse; OLM ignores it, and the FBC leaves it out", bundle.Name, bundle.SkipRange)
		}
	}

	subset := &Package{Name: p.Name, DefaultChannel: p.DefaultChannel, digest: p.digest}
	used := map[*Bundle]bool{}
	for _, channel := range p.Channels {
		valid := func(e Entry) bool { return owners[e.Bundle.Version] == e.Bundle }
		kept := reachable(channel, valid)
		var entries []Entry
		for _, entry := range channel.Entries {
			if kept[entry.Name] {
				entries, used[entry.Bundle] = append(entries, entry), true
			} else if valid(entry) {
				r.warn("not-in-fbc", "%s is left out of channel %q in the FBC: it sits behind an entry that is skipped or left out", entry.Name, channel.Name)
			}
		}
		if len(entries) > 0 {
			subset.Channels = append(subset.Channels, Channel{channel.Name, entries})
		}
	}
	if subset.Channel(p.DefaultChannel) == nil {
		r.warn("not-in-fbc", "package %s is left out of the FBC, along with the head of its default channel", p.Name)
		return nil
	}
	subset.Bundles = slices.DeleteFunc(slices.Clone(p.Bundles), func(b *Bundle) bool { return !used[b] })
	return subset
}

// reachable walks a channel as opm does: down the replaces chain as far as the first skipped entry.
func reachable(channel Channel, valid func(Entry) bool) map[string]bool {
	entries := map[string]Entry{}
	for _, entry := range channel.Entries {
		if valid(entry) {
			entries[entry.Name] = entry
		}
	}
	kept := map[string]bool{}
	var keep func(name string) bool
	keep = func(name string) bool {
		entry, present := entries[name]
		if !present || kept[name] {
			return false
		}
		kept[name] = true
		for _, skipped := range entry.Skips {
			keep(skipped)
		}
		return true
	}
	for name := channel.Head().Name; keep(name); {
		name = entries[name].Replaces
	}
	return kept
}

func validSkipRange(bundle *Bundle) string {
	if _, err := semver.ParseRange(bundle.SkipRange); err != nil {
		return ""
	}
	return bundle.SkipRange
}
