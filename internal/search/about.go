package search

import (
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/manifest"
)

// About is the part of a CSV's spec that the catalog's index leaves on disk.
type About struct {
	Description string `json:"description"`
	Provider    struct {
		Name string `json:"name"`
	} `json:"provider"`
}

// ReadAbout reads a bundle's CSV. A package's own description speaks of the default channel's head, so only that one falls back on it.
func ReadAbout(pkg *catalog.Package, bundle *catalog.Bundle) (About, error) {
	var csv struct {
		Spec About `json:"spec"`
	}
	data, err := bundle.CSV()
	if err == nil && data != nil { // An index's bundle may have no CSV.
		err = manifest.Decode(data, &csv)
	}
	if err == nil && csv.Spec.Description == "" && bundle.Name == pkg.Head().Name {
		csv.Spec.Description, err = pkg.Description()
	}
	csv.Spec.Description = strings.TrimSpace(csv.Spec.Description)
	return csv.Spec, err
}
