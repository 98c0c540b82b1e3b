package pages

import (
	"slices"
	"strings"

	"catalogsync/catalog"
)

// deprecationOf returns the message about a channel, a bundle or, with neither, the package. It is empty if there is none.
func deprecationOf(pkg *catalog.Package, channel, bundle string) string {
	if i := slices.IndexFunc(pkg.Deprecations, func(d catalog.Deprecation) bool { return d.Channel == channel && d.Bundle == bundle }); i >= 0 {
		return shortMessage(pkg.Deprecations[i])
	}
	return ""
}

func shortMessage(d catalog.Deprecation) string { return shorten(strings.TrimSpace(d.Message), 2000) }

// deprecatedBundles returns the deprecations of single bundles.
func deprecatedBundles(pkg *catalog.Package) capped[catalog.Deprecation] {
	const shown = 50
	list := first(shown, slices.DeleteFunc(slices.Clone(pkg.Deprecations), func(d catalog.Deprecation) bool { return d.Bundle == "" }))
	for i, d := range list.Items {
		list.Items[i].Message = shortMessage(d)
	}
	return list
}
