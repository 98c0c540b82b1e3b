package age

import "maps"

// Listings is what a source's listings have shown, as far as the ages of bundles that are read later depend on it.
type Listings struct {
	// Began is when the first sync began, and Origin is where the source pointed then.
	Began  Time   `json:"began,omitempty"`
	Origin string `json:"origin,omitempty"`
	// InFirstSync is set from then until a poll succeeds.
	InFirstSync bool `json:"inFirstSync,omitempty"`
	// Unread has what is listed and has no bundles in the store, because a filter leaves it out or the first sync could not read it.
	// It is keyed by item or, where a repository's items were not listed, by repository.
	Unread map[string]Unread `json:"unread,omitempty"`
}

// Unread says since when the listings have shown an item as it is now.
type Unread struct {
	Stamp
	// Repository is empty where the key is one.
	Repository string `json:"repository,omitempty"`
	// Fingerprint is empty if the stamp holds whatever the listing shows.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Equal reports whether the two say the same.
func (l Listings) Equal(other Listings) bool {
	return l.Began == other.Began && l.Origin == other.Origin && l.InFirstSync == other.InFirstSync && maps.Equal(l.Unread, other.Unread)
}

// StampFor returns the stamp of the new bundles in an item that is read now.
func (l Listings) StampFor(key, repository string, now Time) Stamp {
	for _, name := range []string{key, repository} {
		if unread, found := l.Unread[name]; found {
			return unread.Stamp
		}
	}
	return Stamp{Seen: now, Old: l.InFirstSync}
}
