package sync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"catalogsync/catalog"
	"catalogsync/internal/finding"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/ingest"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

const (
	recheckEvery = 24 * time.Hour
	// Quay's caches can keep a list and a release at odds for this long.
	cacheLifetime = time.Hour
	// What has arrived by then is committed, and the next poll goes on from there.
	pollDeadline = 30 * time.Minute
)

// poller polls one source. Its calls must not overlap.
type poller struct {
	source source.Source
	keeper *keeper
	// serve swaps in the keeper's new content.
	serve func([]store.Change)
	// expect announces items to read, and returns what to call as each is done.
	expect func(items int) (done func())

	// These three are all that one poll leaves for the next, apart from the store.
	held             heldRemovals
	wasDenied        bool
	originalsChecked bool
}

// poll is the state of one poll.
type poll struct {
	*poller
	view     source.View
	request  Request
	progress store.Progress
	removals *removalRule
	result   Result
	// failed has the keys of the items that could not be read.
	failed map[string]bool
}

// poll brings the source's content up to date. The result lacks the fields that the reporter fills in.
func (p *poller) poll(ctx context.Context, request Request) Result {
	ctx, cancel := context.WithTimeout(ctx, pollDeadline)
	defer cancel()
	view, err := p.source.View(ctx)
	result := Result{Err: err}
	if err == nil {
		defer view.Close()
		current := &poll{
			poller: p, view: view, request: request, progress: p.keeper.stored().Progress, failed: map[string]bool{},
			removals: newRemovalRule(p.keeper.Settings, view, request.AllowRemovals),
		}
		err = current.run(ctx)
		result, p.held = current.result, current.removals.held
		result.Err = err
	}
	if result.held = len(p.held); result.held > 0 {
		result.findings = append(result.findings, p.held.finding(p.keeper.Config.Name))
	}
	return result
}

func (p *poll) run(ctx context.Context) error {
	started := time.Now().UTC()
	if p.progress.NextRecheck.IsZero() {
		p.progress.NextRecheck = started.Add(recheckEvery)
	}
	recheck := p.request.Recheck || started.After(p.progress.NextRecheck)
	listing, served := p.view.Listing(), p.keeper.content.Load()
	p.progress.FailedListings = slices.Sorted(maps.Keys(listing.Failed))
	p.progress.ListingCapped, p.progress.Unsettled = listing.Partial != "", true
	p.progress.ListingEmpty = len(listing.Items)+len(listing.Failed) == 0

	doubts := served.doubts(p.keeper.Config, store.Source{Progress: p.progress})
	todo := makePlan(p.keeper.Config, listing, served.records, doubts, p.keeper.Fingerprint)
	p.reportListing(listing, todo)
	todo.unlisted = p.removals.carryOver(p.held, todo.unlisted, served)
	if recheck || p.progress.LastSuccess.IsZero() || p.wasDenied || (len(todo.unlisted) > 0 && listing.Partial == "") {
		p.removals.checkAccess(ctx)
	}

	// What the listing shows as changed goes first, so that it never waits for a re-check of all the rest.
	if err := p.update(ctx, todo.changed, todo.unlisted, true); err != nil {
		return err
	}
	if !recheck {
		todo.unchanged = p.withDamagedOriginals(todo.unchanged)
	}
	if err := p.update(ctx, todo.unchanged, nil, false); err != nil {
		return err
	}
	p.originalsChecked = true
	p.trimJournal(listing)
	p.result.findings = append(p.result.findings, unmetFilters(p.keeper.Config, listing, p.keeper.content.Load().records)...)

	if p.wasDenied = p.removals.denied != nil; p.wasDenied {
		return p.removals.denied
	}
	if recheck {
		if p.progress.NextRecheck = started.Add(recheckEvery); p.progress.CachedUntil.After(started) {
			p.progress.NextRecheck = p.progress.CachedUntil
		}
	}
	if p.progress.LastSuccess, p.progress.Unsettled = time.Now().UTC(), false; p.request.AllowRemovals {
		p.progress.RemovalsAllowed = p.progress.LastSuccess
	}
	return p.keeper.Store.Commit(p.keeper.Config.Name, store.Update{Progress: &p.progress})
}

// update ingests some items, and commits and serves the result as one revision.
// listedAsChanged says that the listing promised new content for the items.
func (p *poll) update(ctx context.Context, items []source.Item, unlisted []string, listedAsChanged bool) error {
	if p.removals.denied != nil {
		unlisted = nil
	}
	if len(items)+len(unlisted) == 0 {
		return nil
	}
	served := p.keeper.content.Load()
	batch := p.keeper.NewBatch(p.view, served.records, served.artifacts)
	defer batch.Close()
	done := p.expect(len(items))
	outcomes := slices.Concat(
		inParallel(httpclient.Parallel, items, func(item source.Item) ingest.Outcome {
			defer done()
			return batch.Listed(ctx, item)
		}),
		inParallel(httpclient.Parallel, unlisted, func(key string) ingest.Outcome { return batch.Unlisted(ctx, key) }))
	// A stop halfway is no reason to serve half a change. The journal keeps what has arrived.
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}

	next := newRevision(served.records, served.artifacts)
	var gone []ingest.Outcome
	for _, o := range outcomes {
		_, wasStored := served.records[o.Key]
		switch {
		case errors.Is(o.Err, store.ErrWrite):
			return o.Err
		case o.Gone != nil:
			gone = append(gone, o)
			continue
		case o.Err != nil:
			p.failed[o.Key] = true
			p.reportFailure(o.Record.Repository, o.Err)
		case listedAsChanged && o.Listed && (o.ReleaseMissing || (wasStored && !o.NewContent)):
			p.recheckAfterCaches()
		}
		next.put(o)
	}
	if listedButGone := p.removals.apply(ctx, gone, served, next); listedButGone {
		p.recheckAfterCaches()
	}
	if next.empty() {
		return nil
	}
	next.update.Progress, p.result.leftUnused = &p.progress, true
	changes, err := p.keeper.commit(batch, next)
	if err != nil {
		return err
	}
	p.result.Changes = append(p.result.Changes, changes...)
	p.serve(changes)
	return nil
}

// withDamagedOriginals finds bit rot while the source still has a good copy. It looks once after each start; a re-check does the same.
func (p *poll) withDamagedOriginals(items []source.Item) []source.Item {
	if p.originalsChecked {
		return nil
	}
	records := p.keeper.content.Load().records
	return slices.DeleteFunc(items, func(item source.Item) bool {
		served := records[item.Key].Served
		return served == nil || p.keeper.Store.CheckOriginal(served.Original) == nil
	})
}

// trimJournal keeps only the downloads that the next poll may still want, which are those of items that this one could not settle.
func (p *poll) trimJournal(listing source.Listing) {
	trimmed, err := p.keeper.Store.TrimJournal(p.keeper.Config.Name, func(entry store.JournalEntry) bool {
		return p.failed[entry.Key] || listing.Failed[entry.Repository] != nil
	})
	if p.result.leftUnused = p.result.leftUnused || trimmed; err != nil {
		p.keeper.Log.Warn("cannot trim the journal of downloads", "error", err)
	}
}

// recheckAfterCaches follows a listing that disagreed with a direct read, since either may have come from a cache.
func (p *poll) recheckAfterCaches() {
	if p.progress.CachedUntil = time.Now().UTC().Add(cacheLifetime); p.progress.CachedUntil.Before(p.progress.NextRecheck) {
		p.progress.NextRecheck = p.progress.CachedUntil
	}
}

func (p *poll) reportListing(listing source.Listing, todo plan) {
	warn := func(code finding.Code, message string) {
		p.result.findings = append(p.result.findings, catalog.Findingf(code, "%s", message))
	}
	if listing.TokenWarning != "" {
		warn(finding.TokenUnusual, listing.TokenWarning)
	}
	if listing.Partial != "" {
		warn(finding.ListCapped, listing.Partial)
	}
	for _, glob := range listing.UnmatchedTags {
		warn(finding.TagsUnmatched, fmt.Sprintf("the entry %q of `tags` matches no tag", glob))
	}
	for _, repository := range p.progress.FailedListings {
		p.reportFailure(repository, listing.Failed[repository])
	}
	if len(listing.Items)+len(listing.Failed)+len(listing.Unselected)+len(todo.unlisted) == 0 {
		warn(finding.EmptySource, listing.EmptyHint)
	}
}

func (p *poll) reportFailure(repository string, err error) {
	p.result.Incomplete = true
	p.result.findings = append(p.result.findings, catalog.Findingf(finding.FetchFailed, "%v", err).In(repository, ""))
}

// inParallel returns the result of work for each input, in order.
func inParallel[In, Out any](limit int, inputs []In, work func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, input := range inputs {
		group.Go(func() error {
			outputs[i] = work(input)
			return nil
		})
	}
	_ = group.Wait()
	return outputs
}
