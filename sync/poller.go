package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/finding"
	"catalogsync/internal/ingest"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

const (
	// What has been read by then is committed, and the next poll goes on from there. The time runs from the end of
	// the listing, since an index image is listed by pulling it, and half of a layer is of no use to the next poll.
	pollDeadline = 30 * time.Minute
	// The doubts name no more files than this. The findings name the others.
	maxUnparsedNamed = 5
	// This is far more packages than a real catalog has.
	maxEmptyNamed = 5000
)

// activePoll is the state of one poll.
type activePoll struct {
	*follower
	view     source.View
	request  Request
	started  time.Time
	progress store.Progress
	removals *removalRule
	result   Result
	// failed has the keys of the items that could not be read.
	failed map[string]bool
}

// pollSource brings the source's content up to date. The result lacks the fields that poll fills in.
func (f *follower) pollSource(ctx context.Context, request Request) Result {
	started := time.Now().UTC()
	recheck := request.Recheck || recheckIsDue(f.stored().Progress)
	view, err := f.source.View(ctx, source.Poll{Recheck: recheck, Keys: f.Keys})
	result := Result{Err: err}
	if err == nil {
		defer view.Close()
		ctx, cancel := context.WithTimeout(ctx, pollDeadline)
		defer cancel()
		allowed := permission{request.AllowRemovals, heldOnRecord(f.Config, f.content()), blockedItems(f.Config.Name, view.Listing(), f.content())}
		current := &activePoll{
			follower: f, view: view, request: request, started: started, progress: f.stored().Progress, failed: map[string]bool{},
			removals: newRemovalRule(f.Settings, view, f.stored().Listed, allowed),
		}
		if refusal := view.Listing().Refused; refusal != nil {
			err = current.keepLastVerified(ctx, *refusal)
		} else {
			err = current.run(ctx)
			f.held = current.removals.held
		}
		result = current.result
		result.Err = err
	}
	// Downloads that do not fit would keep the disk full, for every source.
	if errors.Is(err, store.ErrWrite) {
		f.trimJournal(func(store.JournalEntry) bool { return false })
		result.leftUnused = true
	}
	// A source that was once of type fbc would keep its cache for ever.
	if errors.Is(err, store.ErrWrite) || (err == nil && !f.traits().IsCatalog) {
		if err := f.Store.Cache(f.Config.Name).Keep(nil); err != nil {
			f.Log.Warn("cannot clear what earlier polls left in the store", "error", err)
		}
	}
	result.held = f.held.list(f.content())
	if len(result.held) > 0 {
		result.findings = append(result.findings, f.held.finding(f.Config.Name))
	}
	return result
}

func recheckIsDue(progress store.Progress) bool {
	return !progress.NextRecheck.IsZero() && !time.Now().Before(progress.NextRecheck)
}

func (p *activePoll) run(ctx context.Context) error {
	if p.progress.NextRecheck.IsZero() {
		p.progress.NextRecheck = p.started.Add(store.RecheckEvery)
	}
	recheck := p.request.Recheck || recheckIsDue(p.progress)
	listing, served := p.view.Listing(), p.content()
	p.result.Incomplete = len(listing.Unparsed) > 0
	p.noteListing(listing)

	doubts := served.doubts(p.Config, store.Source{Progress: p.progress})
	todo := makePlan(p.Config, listing, served.Records, doubts, p.Fingerprint)
	p.reportListing(listing, todo)
	todo.unlisted = p.removals.carryOver(p.held, todo.unlisted, served)
	if recheck || p.progress.LastSuccess.IsZero() || p.wasDenied || (len(todo.unlisted) > 0 && listing.Partial == "") {
		p.removals.checkAccess(ctx)
	}

	// What the listing shows as changed goes first, so that it never waits for a re-check of all the rest.
	later := p.secondLooks(listing, todo.unchanged, recheck)
	lookAgain := func(except []string) error {
		isExcepted := func(item source.Item) bool { return slices.Contains(except, item.Repository) }
		now := slices.DeleteFunc(slices.Clone(later), isExcepted)
		later = slices.DeleteFunc(later, func(item source.Item) bool { return !isExcepted(item) })
		return p.update(ctx, now, nil, false, nil)
	}
	if err := p.update(ctx, todo.changed, todo.unlisted, true, lookAgain); err != nil {
		return err
	}
	if err := lookAgain(nil); err != nil {
		return err
	}
	p.originalsChecked = true
	// The next poll may still want the downloads of the items that this one could not settle.
	trimmed := p.trimJournal(func(entry store.JournalEntry) bool {
		return p.failed[entry.Key] || listing.Failed[entry.Repository] != nil
	})
	p.result.leftUnused = p.result.leftUnused || trimmed
	p.result.findings = append(p.result.findings, unmetFilters(p.Config, p.traits(), listing, p.content().Records)...)

	p.wasDenied = p.removals.denied != nil
	if p.wasDenied {
		if err := p.amendProgress(func(stored *store.Progress) { stored.Listings = p.progress.Listings }); err != nil {
			p.Log.Warn("cannot store what the source has listed", "error", err)
		}
		return p.removals.denied
	}
	if listing.BuiltAsOne && len(p.removals.held)+len(listing.Unparsed) == 0 {
		p.progress.Listed = len(listing.Items)
	}
	if recheck {
		p.result.Rechecked = true
		p.progress.NextRecheck = p.started.Add(store.RecheckEvery)
		if p.progress.CachedUntil.After(p.started) {
			p.progress.NextRecheck = p.progress.CachedUntil
		}
	}
	// The listing of a folder or of a file-based catalog shows every change, and a first sync reads everything.
	if recheck || listing.OnDisk || listing.BuiltAsOne || len(served.Records) == 0 {
		p.progress.RecheckedAt = p.started
	}
	p.progress.LastSuccess, p.progress.Unsettled = time.Now().UTC(), false
	p.request.recordPermission(&p.progress)
	p.progress.Listings = p.listingsAtEnd(p.progress.Listings, listing)
	return p.Store.Commit(p.Config.Name, store.Update{Progress: &p.progress})
}

// noteListing puts in the progress what a later export must know of the listing.
func (p *activePoll) noteListing(listing source.Listing) {
	p.progress.ListedAt, p.progress.Unsettled = p.started, true
	p.progress.FailedListings = slices.Sorted(maps.Keys(listing.Failed))
	p.progress.Image, p.progress.Blocks = listing.Image, listing.Blocks
	p.progress.ListingCapped = listing.Partial != ""
	p.progress.ListingEmpty = len(listing.Items)+len(listing.Failed)+len(listing.Unparsed) == 0
	wasEverWhole := p.progress.Listed > 0 && !p.progress.NeverWhole
	p.progress.NeverWhole = len(listing.Unparsed)+len(listing.Empty) > 0 && !wasEverWhole
	p.progress.Unparsed = firstLines(listing.Unparsed, maxUnparsedNamed)
	p.progress.EmptyFiles, p.progress.ForeignFiles = firstLines(listing.Empty, maxEmptyNamed), firstLines(listing.Foreign, maxEmptyNamed)
	p.progress.Listings = p.listingsAtStart(listing)
}

func firstLines(names []string, count int) []string {
	return lists.Map(names[:min(len(names), count)], redact.Line)
}

// update ingests some items, and commits and serves the result as one revision. If some repositories hang, the others
// are committed without them, and meanwhile, unless it is nil, is called with their names.
// listedAsChanged says that the listing promised new content for the items.
func (p *activePoll) update(ctx context.Context, items []source.Item, unlisted []string, listedAsChanged bool, meanwhile func(hanging []string) error) error {
	if p.removals.denied != nil {
		unlisted = nil
	}
	if len(items)+len(unlisted) == 0 {
		return nil
	}
	served := p.content()
	batch := p.NewBatch(p.view, served.Records, served.artifacts)
	defer batch.Close()
	p.found.Add(int64(len(items)))
	p.engine.options.Progress(len(items), 0)
	var readings []reading
	for _, item := range items {
		readings = append(readings, reading{item.Repository, served.Records[item.Key].ReadFailed, func(ctx context.Context) ingest.Outcome {
			defer p.engine.options.Progress(0, 1)
			defer p.done.Add(1)
			return batch.Listed(ctx, item)
		}})
	}
	for _, key := range unlisted {
		record := served.Records[key]
		lookUp := func(ctx context.Context) ingest.Outcome { return batch.LookUp(ctx, key) }
		readings = append(readings, reading{cmp.Or(record.Repository, key), record.ReadFailed, lookUp})
	}
	readers := newReaders(ctx, readings, workersFor(p.view.Listing()))
	defer readers.stop()

	var postponed []ingest.Outcome
	for {
		outcomes, hanging := readers.next()
		outcomes, postponed = append(outcomes, postponed...), nil
		// Removals are counted against their bound together, and those from another origin wait for all that replaces them.
		if hanging != nil && slices.ContainsFunc(unlisted, func(key string) bool {
			return slices.Contains(hanging, served.Records[key].Repository) || served.Records[key].Origin != p.Origin
		}) {
			postponed = slices.DeleteFunc(slices.Clone(outcomes), func(o ingest.Outcome) bool { return o.Gone == nil })
			outcomes = slices.DeleteFunc(outcomes, func(o ingest.Outcome) bool { return o.Gone != nil })
		}
		if err := p.commit(ctx, batch, outcomes, listedAsChanged); err != nil || hanging == nil {
			return err
		}
		if meanwhile != nil {
			if err := meanwhile(hanging); err != nil {
				return err
			}
		}
	}
}

// commit stores and serves some outcomes as one revision.
func (p *activePoll) commit(ctx context.Context, batch *ingest.Batch, outcomes []ingest.Outcome, listedAsChanged bool) error {
	// A stop halfway is no reason to serve half a change. The journal keeps what has arrived.
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	slices.SortFunc(outcomes, func(a, b ingest.Outcome) int { return cmp.Compare(a.Key, b.Key) })
	served := p.content()
	next := newRevision(served.Records, served.artifacts)
	var gone []ingest.Outcome
	for _, o := range outcomes {
		_, wasStored := served.Records[o.Key]
		switch {
		case errors.Is(o.Err, store.ErrWrite), errors.Is(o.Err, source.ErrSuperseded):
			return o.Err
		case o.Gone != nil:
			gone = append(gone, o)
			continue
		case o.Err != nil:
			p.failed[o.Key] = true
			p.reportFailure(o.Record.Repository, o.Key, o.Err)
		case listedAsChanged && o.Listed && (o.ReleaseMissing || (wasStored && !o.NewContent)):
			p.recheckAfterCaches()
		}
		next.put(o)
	}
	gone = slices.DeleteFunc(gone, func(o ingest.Outcome) bool {
		o = keepUntilReplaced(o, next)
		if o.Gone == nil {
			p.reportFailure(o.Record.Repository, o.Key, o.Err)
			next.put(o)
		}
		return o.Gone == nil
	})
	if listedButGone := p.removals.apply(ctx, gone, served, next); listedButGone {
		p.recheckAfterCaches()
	}
	if next.empty() {
		return nil
	}
	next.update.Progress, p.result.leftUnused = &p.progress, true
	next.allowedByAdmin = p.request.AllowRemovals && len(gone) > 0
	if err := p.keeper.commit(batch, next); err != nil {
		return err
	}
	p.result.Updated = p.result.Updated || p.content().Snapshot.Digest() != served.Snapshot.Digest()
	p.engine.options.Observer.Committed(p.Config.Name)
	return nil
}

// recheckAfterCaches follows a listing that disagreed with a direct read, since either may have come from a cache.
func (p *activePoll) recheckAfterCaches() {
	p.progress.CachedUntil = time.Now().UTC().Add(store.CacheLifetime)
	if p.progress.CachedUntil.Before(p.progress.NextRecheck) {
		p.progress.NextRecheck = p.progress.CachedUntil
	}
}

func (p *activePoll) reportListing(listing source.Listing, todo plan) {
	warn := func(code finding.Code, message string) {
		p.result.findings = append(p.result.findings, catalog.Findingf(code, "%s", message))
	}
	for _, note := range listing.Notes {
		warn(note.Code, note.Message)
	}
	if listing.TokenWarning != "" {
		warn(finding.TokenUnusual, listing.TokenWarning)
	}
	if listing.Partial != "" {
		warn(finding.ListCapped, listing.Partial)
	}
	for _, glob := range listing.UnmatchedTags {
		warn(finding.FilterUnmet, fmt.Sprintf("the entry %q of `tags` matches no tag", glob))
	}
	for _, repository := range p.progress.FailedListings {
		p.reportFailure(repository, "", listing.Failed[repository])
	}
	if len(listing.Items)+len(listing.Failed)+len(listing.Unselected)+len(listing.Unparsed)+len(todo.unlisted) == 0 {
		warn(finding.EmptySource, listing.EmptyHint)
	}
}

func (p *activePoll) reportFailure(repository, key string, err error) {
	p.result.Incomplete = true
	// The items of a repository often fail for one reason, and come one after another.
	code := finding.FetchFailed
	if errors.Is(err, source.ErrUnparsed) {
		code = finding.InvalidFBC
	}
	failure := catalog.Findingf(code, "%v", err).About(finding.Subject{Item: key}).In(repository, "")
	if last := len(p.result.findings) - 1; last < 0 || p.result.findings[last].Message != failure.Message {
		p.result.findings = append(p.result.findings, failure)
	}
}
