package ingest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"catalogsync/catalog"
	"catalogsync/internal/compile"
	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// If the highest release of a repository is rejected, this many lower ones are tried.
const releasesBack = 5

// Outcome is what became of one item.
type Outcome struct {
	Key    string
	Record store.Record
	// Artifact is that of Record.Served. It is nil if nothing is served, or if both stored forms are damaged.
	Artifact *catalog.Artifact
	// Gone is the source's own word that the item is not there.
	Gone error
	// Err is why the item could not be brought up to date. What was served stays.
	Err error
	// Listed is set if the listing showed the item.
	Listed bool
	// NewContent is set if one of its releases had a digest that no record knew.
	NewContent bool
	// ReleaseMissing is set if the listing showed a release that could not be found.
	ReleaseMissing bool
}

// Batch brings items up to date for one commit. It is safe for concurrent use, and must be closed.
type Batch struct {
	*Ingester
	writes *store.Writer
	// view is nil in a batch that works from the store alone.
	view    source.View
	records map[string]store.Record
	// opened has the artifacts that are being served, by their names in the store.
	opened map[string]*catalog.Artifact
	// buffered bounds the bytes of the files that are being received.
	buffered *semaphore.Weighted
	memo     *compile.Memo

	mu sync.Mutex
	// recorded has the releases of the records, and digests those that have been asked for or are in the journal.
	recorded map[downloadKey][]*store.Release
	digests  map[downloadKey]*knownDigest
}

// NewBatch starts from the records and artifacts that are being served. With a nil view, only FromStore may be called.
func (in *Ingester) NewBatch(view source.View, records map[string]store.Record, opened map[string]*catalog.Artifact) *Batch {
	return &Batch{
		Ingester: in, writes: in.Store.NewWriter(), view: view, records: records, opened: opened,
		buffered: semaphore.NewWeighted(maxBuffered), memo: in.Slots.sharedMemo(),
	}
}

// Commit makes the batch's content durable, and then the update that names it.
func (b *Batch) Commit(update store.Update) error { return b.writes.Commit(b.Config.Name, update) }

// Close lets the store collect what was neither committed nor noted in its journal.
func (b *Batch) Close() { b.writes.Close() }

// Listed brings an item of the listing up to date. The listing may be stale, so an item with no readable release is looked up.
func (b *Batch) Listed(ctx context.Context, item source.Item) Outcome {
	outcome := b.fromSource(ctx, item)
	if outcome.Gone != nil {
		outcome = b.LookUp(ctx, item.Key)
		outcome.Record.Repository, outcome.Record.SingleBundle = item.Repository, item.SingleBundle
		if outcome.Err == nil {
			outcome.Record.Fingerprint = b.Fingerprint(item)
		}
	}
	outcome.Listed = true
	return outcome
}

// LookUp asks the source directly about an item that its listing does not show, or shows wrongly.
func (b *Batch) LookUp(ctx context.Context, key string) Outcome {
	old := b.records[key]
	unchanged := Outcome{Key: key, Record: old}
	if old.Served != nil {
		unchanged.Artifact = b.opened[old.Served.Artifact]
	}
	item, err := b.view.Lookup(ctx, key)
	if errors.Is(err, source.ErrGone) {
		unchanged.Gone = err
		return unchanged
	} else if err != nil {
		if old.Repository == "" {
			unchanged.Record.Repository = key // Only a partial listing has us look up a key with no record.
		}
		return unchanged.failed(err)
	}
	// A direct read shows the highest release, which says nothing of a pinned one.
	pin := b.pinnedRelease(item.Repository, item.SingleBundle)
	if pin == "" && b.Fingerprint(item) == old.Fingerprint && (old.Served == nil || b.Store.CheckOriginal(old.Served.Original) == nil) {
		return unchanged
	}
	outcome := b.fromSource(ctx, item)
	// The item is there, so whatever is missing from it, that is no removal.
	missing := outcome.Gone
	outcome.Gone = nil
	if missing != nil && pin != "" {
		notFound := catalog.Findingf(finding.PinNotFound, "the pinned release cannot be read: %v", missing)
		outcome.Record.Findings = []catalog.Finding{notFound.In(item.Repository, pin)}
	} else if missing != nil {
		return outcome.failed(missing)
	}
	return outcome
}

func (b *Batch) fromSource(ctx context.Context, item source.Item) Outcome {
	names := item.Releases[:min(len(item.Releases), 1+releasesBack)]
	if pin := b.pinnedRelease(item.Repository, item.SingleBundle); pin != "" {
		names = []string{pin}
	}
	offers := lists.Map(names, func(name string) offer { return offer{item: item, name: name} })
	record := store.Record{
		Repository: item.Repository, Origin: b.Origin, SingleBundle: item.SingleBundle, GraphHint: item.GraphHint,
		Fingerprint: b.Fingerprint(item),
	}
	outcome := b.choose(ctx, item.Key, record, offers)
	if outcome.Err != nil {
		return outcome.failed(outcome.Err)
	}
	return outcome
}

// FromStore chooses again among the releases of an item's record, under today's settings.
// It downloads no release, and fetches signatures only if the batch has a view.
func (b *Batch) FromStore(ctx context.Context, key string) Outcome {
	record := b.records[key]
	if !source.Selects(b.Config, key, record.Repository) {
		return Outcome{Key: key, Record: record.Retire()}
	}
	if !record.Retired.IsZero() {
		record.Retired, record.Fingerprint = time.Time{}, ""
	}
	pin := b.pinnedRelease(record.Repository, record.SingleBundle)
	var offers []offer
	for _, release := range record.Releases() {
		// A release that is served only for want of a better one is among the rejected too.
		offered := slices.ContainsFunc(offers, func(o offer) bool { return o.name == release.Name && o.stored.Digest == release.Digest })
		if pin != "" && pin != release.Name {
			record.Fingerprint = ""
		} else if !offered {
			offers = append(offers, storedOffer(key, record.Repository, release))
		}
	}
	return b.choose(ctx, key, record, offers)
}

// failed marks the record, so that the next poll reads the item again and the item is in doubt until then.
func (o Outcome) failed(err error) Outcome {
	o.Err, o.Record.Fingerprint, o.Record.ReadFailed = err, "", true
	return o
}
