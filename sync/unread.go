package sync

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"catalogsync/internal/age"
	"catalogsync/internal/source"
)

// listingsAtStart returns what the listings have shown, once a poll has added its own and before it reads anything.
// Only what the first listing with content shows is old, however that poll ends.
func (k *keeper) listingsAtStart(listing source.Listing) age.Listings {
	stored, now := k.stored(), age.At(k.ages.Now())
	listings := stored.Listings
	if len(listing.Items) == 0 {
		return k.withUnread(listings, listing, age.Stamp{Seen: now})
	}
	// A source that never held a bundle and now points elsewhere had a slip in its address, and begins again.
	if len(stored.Ages) == 0 && listings.Origin != k.Origin {
		first := age.Stamp{Seen: now, Old: true}
		listings = k.withUnread(age.Listings{Began: now, Origin: k.Origin}, listing, first)
		for _, key := range beyondListing(k.Config, listing) {
			listings.Unread[key] = age.Unread{Stamp: first}
		}
		return listings
	}
	listings.Began, listings.Origin = cmp.Or(listings.Began, now), cmp.Or(listings.Origin, k.Origin)
	return k.withUnread(listings, listing, age.Stamp{Seen: now})
}

// listingsAtEnd returns what the listings have shown, once a poll has read what it could.
func (k *keeper) listingsAtEnd(listings age.Listings, listing source.Listing) age.Listings {
	return k.withUnread(listings, listing, age.Stamp{Seen: age.At(k.ages.Now())})
}

// withUnread notes what a listing shows that has no bundles in the store. An item keeps its stamp while it is listed unchanged.
// Any other gets the given stamp if that is old or a filter leaves the item out, and is else new when it can be read.
func (k *keeper) withUnread(listings age.Listings, listing source.Listing, stamp age.Stamp) age.Listings {
	records, unread := k.content().Records, map[string]age.Unread{}
	for _, item := range listing.Items {
		if records[item.Key].Served != nil {
			continue
		}
		entry := age.Unread{Stamp: stamp, Fingerprint: listedAs(item), Mutable: listing.HidesChanges}
		if item.Key != item.Repository {
			entry.Repository = item.Repository
		}
		if earlier := listings.Unread[item.Key]; earlier.Fingerprint == entry.Fingerprint {
			entry.Stamp = earlier.Stamp
		} else if !stamp.Old && source.Selects(k.Config, item.Key, item.Repository) {
			continue
		}
		unread[item.Key] = entry
	}
	// These give no item a stamp, since nobody has seen their tags. They tell `explain` that the source has such a repository.
	for _, repository := range listing.Unselected {
		unread[repository] = age.Unread{}
	}
	// A listing that fails says nothing of a repository's items.
	for key, earlier := range listings.Unread {
		if listing.Failed[earlier.Repository] != nil {
			unread[key] = earlier
		}
	}
	listings.Unread = unread
	return listings
}

// listedAs sums up what a listing says of an item. Unlike a record's fingerprint, it owes nothing to the settings.
func listedAs(item source.Item) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", cmp.Or(item.Outline, item.Fingerprint), item.Releases))
	return fmt.Sprintf("%x", sum[:8])
}
