package curate

import (
	"catalogsync/catalog"
	"catalogsync/internal/fbc"
)

// extras returns the sources' blobs that belong to no package, unless `packages` leaves them out.
func extras(in Input) []catalog.Extras {
	if len(in.Config.Packages) > 0 && !in.Config.Packages.Match(fbc.Extras) {
		return nil
	}
	var all []catalog.Extras
	for _, snapshot := range in.Sources {
		all = append(all, snapshot.Extras()...)
	}
	return all
}
