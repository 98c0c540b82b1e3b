package catalog

import (
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
	"catalogsync/internal/redact"
)

// FBC returns the part of the package that a file-based catalog can express, or nil if there is none.
// opm refuses a whole catalog for one such flaw, while OLM's gRPC API takes them all.
func (p *Package) FBC() *Package { return p.fbcSubset(new(finding.Report)) }

// fbcSubset reports each thing that it leaves out.
func (p *Package) fbcSubset(r *finding.Report) *Package {
	// The compiler has held a package from a file-based catalog to opm's rules, and has marked it if it breaks one.
	if p.authored != nil && !p.authored.RefusedByOpm {
		return p
	}
	defer r.Enter(finding.Subject{Package: p.Name})()
	if len(validation.IsDNS1123Label(p.Name)) > 0 {
		r.Add(finding.NotInFBC, "package %q is left out of the FBC, where its name must be a DNS label", p.Name)
		return nil
	}
	leftOut := p.inexpressible(r)
	subset := &Package{Name: p.Name, DefaultChannel: p.DefaultChannel, Deprecations: p.Deprecations, digest: p.digest}
	used := map[*Bundle]bool{}
	for _, channel := range p.Channels {
		valid := Channel{Entries: slices.DeleteFunc(slices.Clone(channel.Entries), func(e Entry) bool { return leftOut[e.Name] })}
		if len(leftOut) > 0 && !p.declaredEdgesOnly {
			bridge(valid.Entries, channel, leftOut, r)
		}
		headName := headInFBC(channel, valid)
		reached := valid.Graph().ReachedInFBC(headName)
		for _, entry := range channel.Entries {
			if entry.SkipRange != validSkipRange(entry) {
				noteLoss(r, entry.Bundle, "the olm.skipRange of %s, %q, does not parse; OLM ignores it, and the FBC leaves it out", entry.Name, entry.SkipRange)
			}
		}
		var entries []Entry
		for _, entry := range valid.Entries {
			if reached[entry.Name] {
				entries = append(entries, entry)
				used[entry.Bundle] = true
			} else {
				noteLoss(r, entry.Bundle, "%s is left out of channel %q in the FBC: it sits behind an entry that is skipped or left out",
					entry.Name, channel.Name)
			}
		}
		if len(entries) > 0 {
			head := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == headName })
			entries = slices.Concat(entries[head:head+1], entries[:head], entries[head+1:])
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

func noteLoss(r *finding.Report, bundle *Bundle, format string, args ...any) {
	r.AddAbout(finding.Subject{Bundle: bundle.Name, Version: bundle.Version}, finding.NotInFBC, format, args...)
}

// inexpressible returns the names of the bundles that opm would refuse.
func (p *Package) inexpressible(r *finding.Report) map[string]bool {
	// Heads come first, the default channel's before all, so that they keep a version that others repeat.
	heads := lists.Map(p.Channels, func(channel Channel) *Bundle { return channel.Head().Bundle })
	owners, leftOut := map[string]*Bundle{}, map[string]bool{}
	for _, bundle := range slices.Concat([]*Bundle{p.Head()}, heads, p.Bundles) {
		if bundle.Release != releaseInFBC(p.Name, bundle) {
			noteLoss(r, bundle, "the FBC leaves out the spec.release of %s: with one, opm wants a version with no + and the name %s-v%s-%s",
				bundle.Name, p.Name, bundle.Version, bundle.Release)
		}
		version := versionInFBC(p.Name, bundle)
		if _, err := semver.Parse(bundle.Version); err != nil {
			noteLoss(r, bundle, "%s is left out of the FBC: its version %q is not strict semver, such as 1.0.0", bundle.Name, bundle.Version)
			leftOut[bundle.Name] = true
		} else if p.authored != nil && bundle.Image != "" && !manifest.IsImage(bundle.Image) {
			// Only in a file-based catalog does the author name the image.
			noteLoss(r, bundle, "%s is left out of the FBC: %q is not an image's name", bundle.Name, bundle.Image)
			leftOut[bundle.Name] = true
		} else if owner := owners[version]; owner == nil {
			owners[version] = bundle
		} else if owner != bundle {
			r.AddAbout(finding.Bundles(p.Name, bundle.Name, owner.Name), finding.NotInFBC,
				"%s is left out of the FBC: %s has the same version, %s", bundle.Name, owner.Name, version)
			leftOut[bundle.Name] = true
		}
	}
	return leftOut
}

// bridge gives each entry the edges of the left-out entries that it supersedes, so that those take no neighbour with them.
func bridge(entries []Entry, channel Channel, leftOut map[string]bool, r *finding.Report) {
	for i, declared := range entries {
		entry := &entries[i]
		entry.Skips = slices.Clone(entry.Skips)
		skip := func(names ...string) {
			for _, name := range names {
				if name != "" && name != entry.Replaces && !slices.Contains(entry.Skips, name) {
					entry.Skips = append(entry.Skips, name)
				}
			}
		}
		// An edge that leads to nothing in the FBC needs no bridge, and stays as it was written.
		isGap := func(name string) bool {
			if !leftOut[name] {
				return false
			}
			gap := channel.Entry(name)
			return gap != nil && (gap.Replaces != "" || len(gap.Skips) > 0)
		}
		for isGap(entry.Replaces) {
			gap := channel.Entry(entry.Replaces)
			entry.Replaces = gap.Replaces
			skip(gap.Name)
			skip(gap.Skips...)
		}
		for k := 0; k < len(entry.Skips); k++ {
			if isGap(entry.Skips[k]) {
				skip(channel.Entry(entry.Skips[k]).Skips...)
			}
		}
		added := slices.DeleteFunc(append([]string{entry.Replaces}, entry.Skips...), func(name string) bool { return name == "" || declared.Supersedes(name) })
		if len(added) > 0 {
			r.AddAbout(finding.Subject{Bundle: entry.Name}.With(added...), finding.NotInFBC,
				"in channel %q of the FBC, %s is offered straight to %s, since what lies between is left out", channel.Name, entry.Name, redact.FirstFew(added))
		}
	}
}

// headInFBC returns the first entry of the channel's replaces chain that is valid, so that a bad head does not take the rest with it.
func headInFBC(channel, valid Channel) string {
	head := channel.Entry(channel.Head().Name)
	for head != nil && valid.Entry(head.Name) == nil {
		head = channel.Entry(head.Replaces)
	}
	if head == nil {
		return channel.Head().Name
	}
	return head.Name
}

// releaseInFBC returns the bundle's release if opm accepts it on this bundle, and otherwise "".
func releaseInFBC(pkg string, bundle *Bundle) string {
	if bundle.Release == "" || strings.Contains(bundle.Version, "+") || bundle.Name != pkg+"-v"+bundle.Version+"-"+bundle.Release {
		return ""
	}
	return bundle.Release
}

// versionInFBC is what opm wants to be distinct among a package's bundles.
func versionInFBC(pkg string, bundle *Bundle) string {
	if release := releaseInFBC(pkg, bundle); release != "" {
		return bundle.Version + "-" + release
	}
	return bundle.Version
}

func validSkipRange(entry Entry) string {
	if _, err := semver.ParseRange(entry.SkipRange); err != nil {
		return ""
	}
	return entry.SkipRange
}
