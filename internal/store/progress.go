package store

import (
	"cmp"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/age"
)

const (
	// RecheckEvery is the longest time between two polls that compare every digest.
	RecheckEvery = 24 * time.Hour
	// CacheLifetime is how long Quay's caches can keep a list and a release at odds.
	CacheLifetime = time.Hour
)

// Progress is where polling stands.
type Progress struct {
	LastSuccess time.Time `json:"lastSuccess,omitzero"`
	NextRecheck time.Time `json:"nextRecheck,omitzero"`
	// ListedAt is when the last poll began that got a listing. The store knows nothing of what the source did afterwards.
	ListedAt time.Time `json:"listedAt,omitzero"`
	// RecheckedAt is when the last poll began that would also have noticed other content under an old name.
	RecheckedAt time.Time `json:"recheckedAt,omitzero"`
	// CachedUntil is how long the registry's caches may hide a change. A re-check before then does not settle it.
	CachedUntil time.Time `json:"cachedUntil,omitzero"`
	// SpotCheckedTo is the key of the last item that was read again in its turn.
	SpotCheckedTo string `json:"spotCheckedTo,omitempty"`
	// FailedListings has the repositories that the last listing could not list.
	FailedListings []string `json:"failedListings,omitempty"`
	// Unparsed has the first few of the files that the last listing could not parse.
	Unparsed []string `json:"unparsed,omitempty"`
	// NeverWhole is set while every listing that this store has seen had such a file, or an empty one.
	NeverWhole bool `json:"neverWhole,omitempty"`
	// EmptyFiles and ForeignFiles have the first of the last listing's files that hold nothing, and that hold something else than a catalog.
	EmptyFiles   []string `json:"emptyFiles,omitempty"`
	ForeignFiles []string `json:"foreignFiles,omitempty"`
	// Image is the digest of the index image that the last listing came from, and Blocks are those of the catalog that published it.
	Image  string          `json:"image,omitempty"`
	Blocks []catalog.Block `json:"blocks,omitempty"`
	// Listed is how many items, selected or not, the last listing had that was whole and had no removal held.
	Listed int `json:"listed,omitempty"`
	// ListingCapped is set if the registry cut the last listing short.
	ListingCapped bool `json:"listingCapped,omitempty"`
	// ListingEmpty is set if the last listing showed no item and no failure.
	ListingEmpty bool `json:"listingEmpty,omitempty"`
	// Unsettled is set from a poll's first commit, or its failure, until a poll succeeds.
	Unsettled bool `json:"unsettled,omitempty"`
	// RemovalsAllowed is when a poll with --allow-removals last succeeded, and AllowedUnder sums up what the config selected then.
	RemovalsAllowed time.Time `json:"removalsAllowed,omitzero"`
	AllowedUnder    string    `json:"allowedUnder,omitempty"`
	// Listings is stored apart, since it can be large and seldom changes.
	Listings age.Listings `json:"-"`
}

// AsOf returns the progress without the times that only a clock which was ahead can have stored.
// Trusting those would put off the re-check, hide an outage, and keep a permission to remove alive.
func (p Progress) AsOf(now time.Time) Progress {
	// A store of an earlier release has only the time at which its last poll ended.
	p.ListedAt = cmp.Or(p.ListedAt, p.LastSuccess)
	for _, past := range []*time.Time{&p.ListedAt, &p.RecheckedAt, &p.RemovalsAllowed} {
		if past.After(now) {
			*past = time.Time{}
		}
	}
	if p.CachedUntil.After(now.Add(CacheLifetime)) {
		p.CachedUntil = time.Time{}
	}
	if p.NextRecheck.After(now.Add(RecheckEvery)) {
		p.NextRecheck = now
	}
	return p
}
