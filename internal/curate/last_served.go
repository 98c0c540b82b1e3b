package curate

import (
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
	"catalogsync/internal/memory"
)

// lastServed is what a catalog last served of one package. The zero value means nothing.
type lastServed struct {
	form *catalog.Package
	// lost has the bundles that may not be retained, by name.
	lost    map[string]bool
	awaited memory.AwaitedDefault
}

// lastServed reads a package from the memory. offered is what its source has of it now, or nil.
func (c *curation) lastServed(name string, offered *catalog.Package) lastServed {
	remembered := c.Memory.Packages[name]
	if remembered == nil || remembered.Form() == nil {
		return lastServed{}
	}
	last := lastServed{form: remembered.Form(), lost: map[string]bool{}, awaited: remembered.AwaitedDefault}
	roots := c.rootsFor(remembered.Source)
	isDisowned := slices.ContainsFunc(roots, func(root Root) bool {
		return root.Config.Exclude.Match(remembered.Repository) || slices.Contains(root.Withheld, name) || !trusts(root.Keys, c.Memory.Keys[remembered.Source])
	})
	for _, bundle := range last.form.Bundles {
		isPinnedOut := slices.ContainsFunc(roots, func(root Root) bool {
			pin := root.Config.Pin(remembered.Repository)
			return pin != "" && (offered != nil || pin != remembered.Release) && isPastPin(bundle, pin, offered)
		})
		if isDisowned || isPinnedOut || bundle.IsPlaceholder() || c.Damaged[bundle.StoredIn()] {
			last.lost[bundle.Name] = true
		}
	}
	return last
}

// trusts reports whether a source's keys still vouch for all that its earlier keys did. A nil list checks no signature.
func trusts(now, before []string) bool {
	return now == nil || (before != nil && !slices.ContainsFunc(before, func(key string) bool { return !slices.Contains(now, key) }))
}

// isPastPin goes by what the pinned source offers where it can, since a pin may name a release and not a version.
func isPastPin(bundle *catalog.Bundle, pin string, offered *catalog.Package) bool {
	if offered == nil {
		return !graph.AtMost(bundle.Node(), pin)
	}
	return !slices.ContainsFunc(offered.Bundles, func(other *catalog.Bundle) bool { return graph.Compare(bundle.Node(), other.Node()) <= 0 })
}

func (l lastServed) equal(other lastServed) bool {
	if l.form == nil || other.form == nil {
		return l.form == other.form
	}
	return l.form.Digest() == other.form.Digest() && maps.Equal(l.lost, other.lost) && l.awaited == other.awaited
}

// has reports whether a bundle of that name was served, with whatever content.
func (l lastServed) has(name string) bool { return l.form != nil && l.form.Bundle(name) != nil }

// serves reports whether that very bundle was served.
func (l lastServed) serves(bundle *catalog.Bundle) bool {
	return l.has(bundle.Name) && isSameContent(l.form.Bundle(bundle.Name), bundle)
}

// isSameContent goes by the name alone where an earlier release has recorded no more than that.
func isSameContent(served, offered *catalog.Bundle) bool {
	return served.ContentID() == offered.ContentID() || (served.IsPlaceholder() && served.ContentID() == "")
}

// usable returns the bundle of that name that was served, or nil if there is none that may be retained.
func (l lastServed) usable(name string) *catalog.Bundle {
	if l.form == nil || l.lost[name] {
		return nil
	}
	return l.form.Bundle(name)
}

func (l lastServed) channel(name string) *catalog.Channel {
	if l.form == nil {
		return nil
	}
	return l.form.Channel(name)
}
