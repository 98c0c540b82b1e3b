package search

import (
	"encoding/json"
	"strings"

	"catalogsync/catalog"
)

// About is the part of a CSV's spec that the catalog's index leaves on disk.
type About struct {
	Description string `json:"description"`
	Provider    struct {
		Name string `json:"name"`
	} `json:"provider"`
}

// ReadAbout reads the CSV of the default channel's head, and falls back on the package's own description.
func ReadAbout(pkg *catalog.Package) (About, error) {
	var csv struct {
		Spec About `json:"spec"`
	}
	data, err := pkg.Head().CSV()
	if err == nil && data != nil { // An index's bundle may have no CSV.
		err = json.Unmarshal(data, &csv)
	}
	if err == nil && csv.Spec.Description == "" {
		csv.Spec.Description, err = pkg.Description()
	}
	csv.Spec.Description = strings.TrimSpace(csv.Spec.Description)
	return csv.Spec, err
}
