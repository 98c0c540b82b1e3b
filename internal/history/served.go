package history

import (
	"maps"
	"slices"

	"catalogsync/internal/lists"
)

// Served returns the packages that a catalog has on record, or has lost within `retention`, sorted.
// So it has a package that was just removed, whether or not that is on record yet.
func (s State) Served(catalog string) []string {
	record := s.catalogs[catalog]
	return lists.Union(slices.Collect(maps.Keys(record.packages)), lists.Map(record.removals, func(r Removal) string { return r.Terms.Name }))
}
