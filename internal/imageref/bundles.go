package imageref

// BundlesPrefix returns what comes before a package's name in the repository of its published bundles.
// A flat one adds no path segment to the catalog's repository.
func BundlesPrefix(catalogRepository string, flat bool) string {
	if flat {
		return catalogRepository + "-bundles-"
	}
	return catalogRepository + "-bundles/"
}
