package history

import (
	"cmp"
	"fmt"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/diff"
)

// Since returns the catalogs that differ from an earlier state, by name. Unlike a revision, it leaves nothing out.
func (s State) Since(earlier State) ([]diff.Catalog, error) {
	var catalogs []diff.Catalog
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(s.Catalogs(), earlier.Catalogs()...)))) {
		before, after := earlier.catalogs[name], s.catalogs[name]
		changes, err := comparePackages(before.packages, after.packages)
		if err != nil {
			return nil, fmt.Errorf("catalog %s: %w", name, err)
		}
		addReasons(changes, after.absences)
		if len(changes) > 0 || before.configured() != after.configured() {
			kind := diff.KindOf(before.configured(), after.configured())
			catalogs = append(catalogs, diff.Catalog{Name: name, Kind: kind, Packages: append([]diff.Package{}, changes...)})
		}
	}
	return catalogs, nil
}

// Settings returns what a catalog was built under, if the config had it.
func (s State) Settings(catalog string) (settings Settings, configured bool) {
	return s.catalogs[catalog].Settings, s.catalogs[catalog].configured()
}

// addReasons gives each removed bundle the setting that keeps it out, if one does.
func addReasons(changes []diff.Package, absences catalog.Absences) {
	for _, change := range changes {
		reasons := map[string]string{}
		for _, absence := range absences.Of(change.Name) {
			reasons[absence.Bundle] = cmp.Or(reasons[absence.Bundle], absence.Rule, string(absence.Reason))
		}
		for i, bundle := range change.Bundles {
			if bundle.Kind == diff.Removed {
				change.Bundles[i].Reason = reasons[bundle.Name]
			}
		}
	}
}
