package sync

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"catalogsync/internal/limit"
	"catalogsync/internal/store"
)

// removalCount measures some removals against their source. It counts packages as well as items,
// since most packages can go with few of the items, if the others have many versions.
type removalCount struct {
	items, packages int
	// amongItems and amongPackages are what the source served before any of these removals was held.
	amongItems, amongPackages int
}

// removalsOf counts the removal of some items. A package counts if the revision has no other item of it.
// The approved items go whatever the count is, so they are no part of what the others are measured against.
func removalsOf(keys, approved []string, served *Content, next *revision) removalCount {
	removed, gone := sets.New(keys...), sets.New(approved...)
	before, remaining := sets.New[string](), sets.New[string]()
	lost := sets.New[string]()
	for key, record := range served.Records {
		if gone.Has(key) {
			continue
		}
		names := served.packagesOf(record)
		before.Insert(names...)
		if removed.Has(key) {
			lost.Insert(names...)
		}
	}
	for key, record := range next.records() {
		if !removed.Has(key) && !gone.Has(key) {
			remaining.Insert(next.packagesOf(record)...)
		}
	}
	count := removalCount{
		items: len(keys), packages: lost.Difference(remaining).Len(),
		amongItems: served.keptItems - len(approved), amongPackages: before.Len(),
	}
	for _, key := range keys {
		record := served.Records[key]
		if record.HeldAmong > 0 {
			count.amongItems = min(count.amongItems, record.HeldAmong)
		}
		if record.HeldAmongPackages > 0 {
			count.amongPackages = min(count.amongPackages, record.HeldAmongPackages)
		}
	}
	return count
}

func (c removalCount) tooMany(maxPercent int) bool {
	return limit.TooManyRemovals(c.items, c.amongItems, maxPercent) || limit.TooManyRemovals(c.packages, c.amongPackages, maxPercent)
}

// packagesOf returns the packages that an item serves, or would serve but for its signatures.
func (a artifacts) packagesOf(record store.Record) []string {
	if !record.Retired.IsZero() {
		return nil
	} else if artifact := a.ArtifactOf(record); artifact != nil {
		return artifact.PackageNames()
	}
	return record.WithheldPackages
}
