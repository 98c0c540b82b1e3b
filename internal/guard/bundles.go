package guard

import "slices"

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
func mayBeEqual(a, b string) bool { return a == b || a == "" || b == "" }

// fileContent is what one file of an output is to hold.
type fileContent struct {
	items   []Item
	bundles bundleSet
}

func newFileContent(items []Item) fileContent { return fileContent{items, bundlesOf(items)} }

// keepsAllOf reports whether the file loses nothing of an item that it had.
// A whole package's release counts as well as its bundles, since an older release may have the same bundles.
func (f fileContent) keepsAllOf(item Item) bool {
	// A file comes from one source, and another source's bundles may differ in all but their names.
	if len(f.items) == 0 || !item.mayShareSource(f.items[0]) || !f.bundles.holds(item) {
		return false
	}
	isWholePackage := item.Repository != "" && item.Package != "" && item.isWholePackage()
	return !isWholePackage || slices.ContainsFunc(f.items, func(other Item) bool { return other.Release == item.Release })
}
