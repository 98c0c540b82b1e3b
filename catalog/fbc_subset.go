package catalog

import (
	"slices"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/internal/finding"
)

// FBC returns the part of the package that a file-based catalog can express, or nil if there is none.
// opm refuses a whole catalog for one such flaw, while OLM's gRPC API takes them all.
func (p *Package) FBC() *Package { return p.fbcSubset(new(finding.Report)) }

// fbcSubset reports each thing that it leaves out.
func (p *Package) fbcSubset(r *finding.Report) *Package {
	if len(validation.IsDNS1123Label(p.Name)) > 0 {
		r.Add(finding.NotInFBC, "package %q is left out of the FBC, where its name must be a DNS label", p.Name)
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
			r.Add(finding.NotInFBC, "%s is left out of the FBC: its version %q is not strict semver, such as 1.0.0", bundle.Name, bundle.Version)
		} else if owner := owners[bundle.Version]; owner == nil {
			owners[bundle.Version] = bundle
		} else if owner != bundle {
			r.Add(finding.NotInFBC, "%s is left out of the FBC: %s has the same version, %s", bundle.Name, owner.Name, bundle.Version)
		}
	}

	subset := &Package{Name: p.Name, DefaultChannel: p.DefaultChannel, Deprecations: p.Deprecations, digest: p.digest}
	used := map[*Bundle]bool{}
	for _, channel := range p.Channels {
		valid := Channel{Entries: slices.DeleteFunc(slices.Clone(channel.Entries), func(e Entry) bool { return owners[e.Bundle.Version] != e.Bundle })}
		reached := valid.Graph().ReachedInFBC(channel.Head().Name)
		for _, entry := range channel.Entries {
			if entry.SkipRange != validSkipRange(entry) {
				r.Add(finding.NotInFBC, "the olm.skipRange of %s, %q, does not parse; OLM ignores it, and the FBC leaves it out", entry.Name, entry.SkipRange)
			}
		}
		var entries []Entry
		for _, entry := range valid.Entries {
			if reached[entry.Name] {
				entries, used[entry.Bundle] = append(entries, entry), true
			} else {
				r.Add(finding.NotInFBC, "%s is left out of channel %q in the FBC: it sits behind an entry that is skipped or left out", entry.Name, channel.Name)
			}
		}
		if len(entries) > 0 {
			subset.Channels = append(subset.Channels, Channel{channel.Name, entries})
		}
	}
	if subset.Channel(p.DefaultChannel) == nil {
		r.Add(finding.NotInFBC, "package %s is left out of the FBC, along with the head of its default channel", p.Name)
		return nil
	}
	subset.Bundles = slices.DeleteFunc(slices.Clone(p.Bundles), func(b *Bundle) bool { return !used[b] })
	return subset
}

func validSkipRange(entry Entry) string {
	if _, err := semver.ParseRange(entry.SkipRange); err != nil {
		return ""
	}
	return entry.SkipRange
}
