package copies

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"catalogsync/internal/lists"
	"catalogsync/internal/transfer"
)

// Record is one image in a mirror, under one name. It never changes once the ledger has it.
type Record struct {
	// Repository is named with its host.
	Repository string `json:"repository"`
	// Copy has no parts if the image was only looked for.
	transfer.Copy
	// Source is the image that it is a copy of, and Catalog is the one that it was copied for.
	Source  string `json:"source,omitempty"`
	Catalog string `json:"catalog,omitempty"`
	// NeededBy names every bundle that has needed it, sorted. A cluster may run one long after all catalogs have dropped it.
	NeededBy []string `json:"neededBy,omitempty"`
	// Whole is set while the image is needed, and the mirror was last seen to have all of it under that name.
	Whole bool `json:"whole,omitempty"`
	// Lost is set from when the mirror was found to lack a part until it is whole again.
	Lost bool `json:"lost,omitempty"`
	// Unneeded is when it was found that nothing needs it any more. It is zero while something does.
	Unneeded time.Time `json:"unneeded,omitzero"`
}

// Name is that by which the image is asked for: its tag if it has one, and else its digest.
func (r *Record) Name() string {
	if r.Tag != "" {
		return r.Repository + ":" + r.Tag
	}
	return r.ByDigest()
}

// ByDigest is the name that never moves.
func (r *Record) ByDigest() string { return r.Repository + "@" + r.Digest }

// NamesAll reports whether NeededBy has each of some bundles.
func (r *Record) NamesAll(bundles []string) bool {
	return !slices.ContainsFunc(bundles, func(name string) bool {
		_, found := slices.BinarySearch(r.NeededBy, name)
		return !found
	})
}

func (r *Record) key() string { return imageKey + r.Name() + " " + r.Digest }

// Records returns all, in no order.
func (l *Ledger) Records() []*Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.records))
}

// Put replaces the record of that name and digest. What the earlier one had created stays created, and its bundles stay named.
func (l *Ledger) Put(record Record) *Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	earlier := l.records[record.key()]
	record.NeededBy = lists.Union(record.NeededBy, cmp.Or(earlier, &Record{}).NeededBy)
	if earlier != nil && len(record.Parts) == 0 {
		record.Copy, record.Source, record.Catalog = earlier.Copy, earlier.Source, earlier.Catalog
	} else if earlier != nil {
		record.Parts = slices.Clone(record.Parts)
		for i, part := range record.Parts {
			wasCreated := func(other transfer.Part) bool { return other.Created && other.Digest == part.Digest }
			record.Parts[i].Created = part.Created || slices.ContainsFunc(earlier.Parts, wasCreated)
		}
	}
	l.records[record.key()], l.unsaved[record.key()] = &record, encode(record)
	return &record
}

// Drop forgets an image.
func (l *Ledger) Drop(record *Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.records, record.key())
	l.unsaved[record.key()] = nil
}
