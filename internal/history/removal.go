package history

import (
	"fmt"
	"slices"
	"time"

	"catalogsync/internal/diff"
	"catalogsync/internal/search"
)

// keptRemovals bounds the removals of one package, so that one whose bundles are replaced all day neither fills the store nor pushes out another's.
const keptRemovals = 20

// Removal is a package, or some of its bundles, that left a catalog.
// It is kept for `retention`, however many revisions follow it, so that a search can still say when and why.
type Removal struct {
	// Revision is the ID of the one that made it.
	Revision int       `json:"revision"`
	Time     time.Time `json:"time"`
	Cause    string    `json:"cause"`
	// Whole is set if the package went. Otherwise Terms has only its name and the bundles that went.
	Whole bool         `json:"whole,omitempty"`
	Terms search.Terms `json:"terms"`
}

func (r Removal) key(catalog string) string {
	return fmt.Sprintf("%s%s/%012d/%s", removalKey, catalog, r.Revision, r.Terms.Name)
}

// Removals returns a catalog's removals, from the oldest to the newest. What they name may have come back since.
func (s State) Removals(catalog string) []Removal { return s.catalogs[catalog].removals }

// addRemovals notes what the newest revision of a catalog has removed.
func (r *round) addRemovals(catalog string, record *catalogRecord, changes []diff.Package) {
	revision := record.revisions[len(record.revisions)-1]
	record.removals = slices.Clone(record.removals)
	for _, change := range changes {
		removal := Removal{Revision: revision.ID, Time: revision.Time, Cause: revision.Cause.Message, Whole: change.Kind == diff.Removed}
		if revision.Cause.Kind == Poll {
			removal.Cause = "source " + revision.Cause.Source + " no longer offered it"
		}
		for _, bundle := range change.Bundles {
			if bundle.Kind == diff.Removed {
				removal.Terms.Bundles = append(removal.Terms.Bundles, bundle.Name)
			}
			if bundle.Reason != "" {
				removal.Cause = revision.Cause.Message + ", and then " + bundle.Reason + " kept it out"
			}
		}
		if removal.Whole {
			// If the outline cannot be read, the comparison has said so, and the name still finds the removal.
			if earlier, err := unpacked[storedOutline](r.before.catalogs[catalog].packages[change.Name].outline); err == nil {
				removal.Terms = earlier.Terms
			}
		}
		if removal.Terms.Name = change.Name; removal.Whole || len(removal.Terms.Bundles) > 0 {
			record.removals, r.unsaved[removal.key(catalog)] = append(record.removals, removal), encode(removal)
		}
	}
	newer := map[string]int{}
	for i, removal := range slices.Backward(record.removals) {
		if newer[removal.Terms.Name]++; newer[removal.Terms.Name] > keptRemovals {
			record.removals, r.unsaved[removal.key(catalog)] = slices.Delete(record.removals, i, i+1), nil
		}
	}
}

// expireRemovals returns the record without the removals that were made before the cutoff.
func (h *History) expireRemovals(catalog string, record catalogRecord, cutoff time.Time) catalogRecord {
	record.removals = slices.DeleteFunc(slices.Clone(record.removals), func(removal Removal) bool {
		if removal.Time.Before(cutoff) {
			h.unsaved[removal.key(catalog)] = nil
		}
		return removal.Time.Before(cutoff)
	})
	return record
}
