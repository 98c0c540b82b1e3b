package history

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// Digest sums up the packages that a catalog serves in this state.
func (s State) Digest(catalog string) string {
	sum, packages := sha256.New(), s.catalogs[catalog].packages
	for _, name := range slices.Sorted(maps.Keys(packages)) {
		fmt.Fprintln(sum, packages[name].Digest)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
