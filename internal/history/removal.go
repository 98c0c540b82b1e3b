package history

import (
	"slices"
	"time"

	"catalogsync/internal/diff"
	"catalogsync/internal/lists"
	"catalogsync/internal/search"
	"catalogsync/internal/store"
)

// keptRemovals bounds the removals of one package, so that one whose bundles are replaced all day neither fills the store nor pushes out another's.
const keptRemovals = 1000

// Removal is a package, or some of its bundles, that left a catalog.
// It is kept for `retention`, however many revisions follow it, so that a search can still say when and why.
type Removal struct {
	// Revision is the ID of the one that made it.
	Revision int       `json:"revision"`
	Time     time.Time `json:"time"`
	Cause    string    `json:"cause"`
	// Rule is what the rule said that Cause names last, if it names one.
	Rule string `json:"rule,omitempty"`
	// Whole is set if the package went. Otherwise Terms has only its name and the bundles that went.
	Whole bool         `json:"whole,omitempty"`
	Terms search.Terms `json:"terms"`
}

// Removals returns a catalog's removals, from the oldest to the newest. What they name may have come back since.
func (s State) Removals(catalog string) []Removal { return s.catalogs[catalog].removals }

// addRemovals notes what the newest revision of a catalog has removed.
func (r *round) addRemovals(catalog string, record *catalogRecord, changes []diff.Package) {
	revision := record.revisions[len(record.revisions)-1]
	record.removals = slices.Clone(record.removals)
	touched := map[string]bool{}
	for _, change := range changes {
		removal := Removal{Revision: revision.ID, Time: revision.Time, Cause: revision.Cause.Message, Whole: change.Kind == diff.Removed}
		if revision.Cause.Kind == Poll && revision.Cause.Source != "" {
			removal.Cause = "source " + revision.Cause.Source + " no longer offered it"
			if revision.Cause.Allowed {
				removal.Cause += ", and an admin allowed its removal"
			}
		}
		for _, bundle := range change.Bundles {
			if bundle.Kind == diff.Removed {
				removal.Terms.Bundles = append(removal.Terms.Bundles, bundle.Name)
			}
			if bundle.Reason != "" {
				removal.Cause = revision.Cause.Message + ", and then " + bundle.Reason + " kept it out"
				removal.Rule = revision.Cause.ruleBehind(bundle.Reason)
			}
		}
		if removal.Whole {
			// If the outline cannot be read, the comparison has said so, and the name still finds the removal.
			if earlier, err := unpacked[storedOutline](r.before.catalogs[catalog].packages[change.Name].outline); err == nil {
				removal.Terms = earlier.Terms
			}
		}
		removal.Terms.Name = change.Name
		if removal.Whole || len(removal.Terms.Bundles) > 0 {
			record.removals, touched[change.Name] = append(record.removals, removal), true
		}
	}
	newer := map[string]int{}
	for i, removal := range slices.Backward(record.removals) {
		newer[removal.Terms.Name]++
		if newer[removal.Terms.Name] > keptRemovals {
			record.removals = slices.Delete(record.removals, i, i+1)
		}
	}
	saveRemovals(r.unsaved, catalog, record.removals, touched)
}

// expireRemovals returns the record without the removals that were made before the cutoff.
func (h *History) expireRemovals(catalog string, record catalogRecord, cutoff time.Time) catalogRecord {
	touched := map[string]bool{}
	record.removals = slices.DeleteFunc(slices.Clone(record.removals), func(removal Removal) bool {
		expired := removal.Time.Before(cutoff)
		if expired {
			touched[removal.Terms.Name] = true
		}
		return expired
	})
	saveRemovals(h.unsaved, catalog, record.removals, touched)
	return record
}

// saveRemovals writes one entry for each touched package. A package's removals are much alike, so together they pack to little.
func saveRemovals(unsaved store.HistoryEntries, catalog string, removals []Removal, touched map[string]bool) {
	changed := lists.Filter(removals, func(removal Removal) bool { return touched[removal.Terms.Name] })
	byPackage := lists.Group(changed, func(removal Removal) string { return removal.Terms.Name })
	for name := range touched {
		key := removalKey + catalog + "/" + name
		unsaved[key] = nil
		if len(byPackage[name]) > 0 {
			unsaved[key] = packed(encode(byPackage[name]))
		}
	}
}
