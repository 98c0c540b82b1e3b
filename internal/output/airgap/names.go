package airgap

import (
	"fmt"
	"strings"

	"catalogsync/internal/imageref"
	"catalogsync/internal/output/mirror"
)

const (
	// builtHost is in the names of the images that Save builds, which have no registry until they are loaded.
	builtHost = "catalogsync.invalid"
	// These lie under the prefix. No copied image can, since its path there starts with a registry's host.
	catalogsPath = "catalogs"
	receiptsPath = "receipts"
	catalogTag   = "latest"
)

func catalogPath(catalog string) string { return catalogsPath + "/" + catalog }

// bundlesPath comes before a package's name, for the images of its inline bundles. It adds no path segment, which some registries would refuse.
func bundlesPath(catalog string) string { return imageref.BundlesPrefix(catalogPath(catalog), true) }

// builtPath returns the place under the prefix of an image that Save has built.
func builtPath(image mirror.Reference) (path string, isBuilt bool) {
	return strings.CutPrefix(image.Repository(), builtHost+"/")
}

// folderName returns the name that an image's repository has in a folder.
func folderName(image mirror.Reference) string {
	path, _ := builtPath(image)
	return path
}

// placeOf returns an image's destination. Whatever a folder says, that is under the prefix, and is no catalog's tag and no receipt.
func placeOf(image mirror.Reference, catalog string, places mirror.Places) (place mirror.Reference, err error) {
	prefix := imageref.TrimPrefix(places.To)
	if path, isBuilt := builtPath(image); isBuilt {
		if image.Digest() == "" || (path != catalogPath(catalog) && !strings.HasPrefix(path, bundlesPath(catalog))) {
			return place, fmt.Errorf("%s is not an image of the catalog %s", image, catalog)
		}
		return mirror.ParseReference(prefix + "/" + path + "@" + image.Digest())
	}
	if place, err = places.Destination(image); err != nil {
		return place, err
	}
	isReserved := imageref.IsUnder(place.Repository(), prefix+"/"+catalogsPath) || imageref.IsUnder(place.Repository(), prefix+"/"+receiptsPath)
	if isReserved || !strings.HasPrefix(place.Repository(), prefix+"/") {
		return place, fmt.Errorf("%s would go to %s, which is no place for it", image, place)
	}
	return place, nil
}
