package diff

import (
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/store"
)

// Summarize returns as much of each package as Packages needs, in a form that can be stored.
func Summarize(snapshot *catalog.Snapshot) map[string]store.PackageSummary {
	summaries := make(map[string]store.PackageSummary, len(snapshot.Packages()))
	for _, m := range snapshot.Packages() {
		summaries[m.Name] = store.PackageSummary{Digest: m.Digest(), Version: m.Channel(m.DefaultChannel).Head().Bundle.Version, Repository: m.Repository}
	}
	return summaries
}

// Packages lists the packages that differ, by name.
func Packages(before, after map[string]store.PackageSummary) []store.Change {
	var changes []store.Change
	for name, now := range after {
		if old, held := before[name]; !held {
			changes = append(changes, store.Change{Package: name, Kind: store.Added, To: now.Version})
		} else if old.Digest != now.Digest {
			changes = append(changes, store.Change{Package: name, Kind: store.Updated, From: old.Version, To: now.Version})
		}
	}
	for name, old := range before {
		if _, held := after[name]; !held {
			changes = append(changes, store.Change{Package: name, Kind: store.Removed, From: old.Version})
		}
	}
	slices.SortFunc(changes, func(a, b store.Change) int { return strings.Compare(a.Package, b.Package) })
	return changes
}

// FromSummaries returns changes of which only the default channel's head is known.
func FromSummaries(changes []store.Change) []Package {
	packages := make([]Package, len(changes))
	for i, change := range changes {
		packages[i] = Package{Name: change.Package, Kind: Kind(change.Kind), From: change.From, To: change.To}
		packages[i].Risks = risksOf(packages[i], side{}, side{})
	}
	return packages
}
