package sync

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"catalogsync/internal/age"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// listingsAtStart returns what the listings have shown, once a poll has added its own and before it reads anything.
func (k *keeper) listingsAtStart(listing source.Listing) age.Listings {
	stored, now := k.stored(), age.At(k.ages.Now())
	listings := stored.Listings
	// A source that never held a bundle and now points elsewhere had a slip in its address.
	if !listings.InFirstSync && (stored.LastSuccess.IsZero() || (len(stored.Ages) == 0 && listings.Origin != k.Origin)) {
		listings = age.Listings{InFirstSync: true}
	}
	if listings.Began == 0 {
		listings.Began = now
	}
	if listings.InFirstSync || listings.Origin == "" {
		listings.Origin = k.Origin
	}
	listings.Unread = k.stillUnread(listings, listing, now, false)
	return listings
}

// listingsAtEnd returns what the listings have shown, once a poll has read what it could.
func (k *keeper) listingsAtEnd(listings age.Listings, listing source.Listing) age.Listings {
	listings.Unread, listings.InFirstSync = k.stillUnread(listings, listing, age.At(k.ages.Now()), listings.InFirstSync), false
	return listings
}

// stillUnread returns what a listing shows that has no bundles in the store, and whose bundles will not count as new when they arrive.
// endsFirstSync adds what could not be read, which is otherwise new when it can.
func (k *keeper) stillUnread(listings age.Listings, listing source.Listing, now age.Time, endsFirstSync bool) map[string]age.Unread {
	records, unread := k.content().Records, map[string]age.Unread{}
	stamp := age.Stamp{Seen: now, Old: listings.InFirstSync}
	// keep carries an entry over if the listing shows no change, and else starts one if it is wanted.
	keep := func(name, fingerprint string, wanted bool) {
		if earlier, found := listings.Unread[name]; found && (earlier.Fingerprint == "" || earlier.Fingerprint == fingerprint) {
			unread[name] = earlier
		} else if wanted {
			unread[name] = age.Unread{Stamp: stamp, Fingerprint: fingerprint}
		}
	}
	read := map[string]bool{}
	for _, record := range records {
		read[record.Repository] = read[record.Repository] || record.Served != nil
	}
	for _, item := range listing.Items {
		record := records[item.Key]
		if record.Served != nil {
			continue
		}
		// A repository that is listed for the first time hands its stamp on to its items.
		if whole, found := listings.Unread[item.Repository]; found && item.Key != item.Repository && whole.Fingerprint == "" {
			unread[item.Key] = whole
		} else if selected := source.Selects(k.Config, item.Key, item.Repository); selected && endsFirstSync && hasFailed(record) {
			unread[item.Key] = age.Unread{Stamp: stamp}
		} else {
			keep(item.Key, listedAs(item), !selected)
		}
		if entry, found := unread[item.Key]; found && item.Key != item.Repository {
			entry.Repository = item.Repository
			unread[item.Key] = entry
		}
	}
	for _, repository := range listing.Unselected {
		keep(repository, "", !read[repository])
	}
	for repository := range listing.Failed {
		keep(repository, "", endsFirstSync)
	}
	// A listing that fails says nothing of a repository's items.
	for key, earlier := range listings.Unread {
		if listing.Failed[earlier.Repository] != nil {
			unread[key] = earlier
		}
	}
	return unread
}

func hasFailed(record store.Record) bool {
	return record.ReadFailed || slices.ContainsFunc(record.Rejected, func(release store.Release) bool { return release.Findings != nil })
}

// listedAs sums up what a listing says of an item. Unlike a record's fingerprint, it owes nothing to the settings.
func listedAs(item source.Item) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", cmp.Or(item.Outline, item.Fingerprint), item.Releases))
	return fmt.Sprintf("%x", sum[:8])
}
