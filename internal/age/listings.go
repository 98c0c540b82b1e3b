package age

import (
	"maps"
	"time"
)

// mutableFor is how long the stamp of a mutable item holds. It lets a first sync that was interrupted or throttled finish.
const mutableFor = 24 * time.Hour

// Listings is what a source's listings have shown, as far as the ages of bundles that are read later depend on it.
type Listings struct {
	// Began is when a listing first had content, and Origin is where the source pointed then.
	Began  Time   `json:"began,omitempty"`
	Origin string `json:"origin,omitempty"`
	// Unread has what is listed and has no bundles in the store, because a filter leaves it out or the first sync has not read it.
	// It is keyed by item or, where a repository's items were not listed, by repository.
	Unread map[string]Unread `json:"unread,omitempty"`
}

// Unread says since when the listings have shown an item as it is now.
type Unread struct {
	Stamp
	// Repository is empty where the key is one.
	Repository  string `json:"repository,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	// Mutable is set if the item can get other content and keep its fingerprint, as a tag can.
	Mutable bool `json:"mutable,omitempty"`
}

// Equal reports whether the two say the same.
func (l Listings) Equal(other Listings) bool {
	return l.Began == other.Began && l.Origin == other.Origin && maps.Equal(l.Unread, other.Unread)
}

// StampFor returns the stamp of the new bundles in an item that is read now. They are new unless a listing has shown them earlier.
func (l Listings) StampFor(key string, now Time) Stamp {
	unread, found := l.Unread[key]
	if !found || (unread.Mutable && now.UTC().Sub(unread.Seen.UTC()) > mutableFor) {
		return Stamp{Seen: now}
	}
	return unread.Stamp
}
