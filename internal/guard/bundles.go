package guard

import (
	"slices"
	"strings"
)

// bundleName names a bundle within its package.
type bundleName struct{ pkg, name string }

// bundleSet has the contents under which some items hold each bundle.
type bundleSet map[bundleName][]string

func bundlesOf(items []Item) bundleSet {
	set := bundleSet{}
	for _, item := range items {
		for i, name := range item.Bundles {
			key := bundleName{item.Package, name}
			set[key] = append(set[key], item.content(i))
		}
	}
	return set
}

// has reports whether the set has the item's bundle of that index, with the same content.
func (s bundleSet) has(item Item, i int) bool {
	return slices.ContainsFunc(s[bundleName{item.Package, item.Bundles[i]}], func(content string) bool {
		return mayBeEqual(content, item.content(i))
	})
}

// holds reports whether the set has every bundle of the item.
func (s bundleSet) holds(item Item) bool {
	for i := range item.Bundles {
		if !s.has(item, i) {
			return false
		}
	}
	return true
}

// mayBeEqual compares two digests, of which either is empty if an output did not record it.
// Earlier releases recorded a sum where there is now an image's digest, and the one says nothing of the other.
func mayBeEqual(a, b string) bool {
	return a == b || a == "" || b == "" || strings.HasPrefix(a, imageMark) != strings.HasPrefix(b, imageMark)
}

// keepsAllOf reports whether a file loses nothing of an item when it gets the wanted ones, which have those bundles.
// A whole package's release counts as well as its bundles, since an older release may have the same bundles.
func keepsAllOf(item Item, wanted []Item, bundles bundleSet) bool {
	// The catalog retains only what it served, under whatever name its source and its release have now.
	isRetained := func(other Item) bool { return other.Retained }
	if len(item.Bundles) > 0 && slices.ContainsFunc(wanted, isRetained) && bundles.holds(item) {
		return true
	}
	// A file comes from one source, and another source's bundles may differ in all but their names.
	if len(wanted) == 0 || !item.mayShareSource(wanted[0]) || !bundles.holds(item) {
		return false
	}
	hasRelease := item.Repository != "" && item.Package != "" && item.isWholePackage() && !item.Retained
	return !hasRelease || slices.ContainsFunc(wanted, func(other Item) bool { return other.Release == item.Release })
}
