package source

import (
	"slices"

	"catalogsync/config"
)

// Unannounced reports whether a catalog is that of a source which is to have no CatalogSource.
func Unannounced(sources []config.Source, catalog string) bool {
	return slices.ContainsFunc(sources, func(s config.Source) bool { return s.Name == catalog && s.Announce != nil && !*s.Announce })
}
