package sync

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/httpclient"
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

// poll is one pass over a source.
type poll struct {
	*worker
	request  Request
	progress store.Progress
	changes  []store.Change
	// findings last only until the next poll.
	findings   []catalog.Finding
	incomplete bool
	listed     int
	// held has the keys whose removal is confirmed and held back.
	held map[string]error
	// denied is why the credentials cannot be trusted, and so why nothing is removed.
	denied error
}

func (p *poll) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pollDeadline)
	defer cancel()
	now := time.Now().UTC()
	p.progress = p.stored().Progress
	if p.progress.NextRecheck.IsZero() {
		p.progress.NextRecheck = now.Add(recheckEvery)
	}
	recheck := p.request.Recheck || now.After(p.progress.NextRecheck)

	listing, err := p.source.List(ctx)
	if err != nil {
		p.held = p.worker.held
		return err
	}
	if p.damagedArchives == nil {
		p.findDamagedArchives()
	}
	todo := makePlan(p.config, p.compileOptions(""), p.content.Load().records, listing)
	p.listed = len(listing.Items)
	p.describe(listing, todo)
	p.leaveHeldAlone(&todo)
	if recheck || p.progress.LastSuccess.IsZero() || p.wasDenied || (len(todo.unlisted) > 0 && listing.Partial == "") {
		p.checkAccess(ctx)
	}

	// What the list shows goes first, so that it never waits for a re-check of all the rest.
	if err := p.pass(ctx, todo.changed, todo.unlisted, true); err != nil {
		return err
	}
	if recheck {
		p.findDamagedArchives()
	} else {
		records := p.content.Load().records
		todo.unchanged = slices.DeleteFunc(todo.unchanged, func(item source.Item) bool {
			served := records[item.Key].Served
			return served == nil || !p.damagedArchives[served.Archive]
		})
	}
	if err := p.pass(ctx, todo.unchanged, nil, false); err != nil {
		return err
	}
	if len(p.damagedArchives) > 0 {
		p.damagedArchives = nil
	}
	if p.wasDenied = p.denied != nil; p.wasDenied {
		return p.denied
	}
	if recheck {
		if p.progress.NextRecheck = now.Add(recheckEvery); p.progress.CachedUntil.After(now) {
			p.progress.NextRecheck = p.progress.CachedUntil
		}
	}
	p.progress.LastSuccess = time.Now().UTC()
	return p.engine.options.Store.Commit(p.config.Name, store.Update{Progress: &p.progress})
}

func (p *poll) describe(listing source.Listing, todo plan) {
	if listing.TokenDoubt != "" {
		p.findings = append(p.findings, catalog.NewFinding(catalog.Warning, "token-unusual", "%s", listing.TokenDoubt))
	}
	if listing.Partial != "" {
		p.findings = append(p.findings, catalog.NewFinding(catalog.Warning, "list-capped", "%s", listing.Partial))
	}
	for _, repository := range slices.Sorted(maps.Keys(listing.Failed)) {
		p.incomplete = true
		p.findings = append(p.findings, catalog.NewFinding(catalog.Error, "fetch-failed", "%v", listing.Failed[repository]).In(repository, ""))
	}
	if len(listing.Items)+len(listing.Failed)+len(todo.unlisted) == 0 {
		p.findings = append(p.findings, catalog.NewFinding(catalog.Warning, "empty-source", "%s", listing.EmptyHint))
	}
}

func (p *poll) checkAccess(ctx context.Context) {
	if p.denied == nil {
		p.denied = p.source.CheckAccess(ctx)
	}
}

// findDamagedArchives finds bit rot while the source still has a good copy.
func (w *worker) findDamagedArchives() {
	w.damagedArchives = map[string]bool{}
	for _, record := range w.content.Load().records {
		if record.Served == nil || !record.Retired.IsZero() {
			continue
		}
		if _, err := w.engine.options.Store.ReadArchive(record.Served.Archive); err != nil {
			w.log.Warn("a stored archive will be downloaded again", "repository", record.Repository, "error", err)
			w.damagedArchives[record.Served.Archive] = true
		}
	}
}

// pass fetches artifacts, and commits and serves the result as one revision.
func (p *poll) pass(ctx context.Context, items []source.Item, unlisted []string, listChanged bool) error {
	if p.denied != nil {
		unlisted = nil
	}
	if len(items)+len(unlisted) == 0 {
		return nil
	}
	f := p.newFetcher()
	defer f.batch.Close()
	p.dirty = true
	advance := p.engine.progress(len(items))
	outcomes := slices.Concat(
		inParallel(httpclient.Parallel, items, func(item source.Item) outcome {
			defer advance()
			return f.listedItem(ctx, item)
		}),
		inParallel(httpclient.Parallel, unlisted, func(key string) outcome { return f.unlistedKey(ctx, key) }))
	// A stop halfway is no reason to serve half a change.
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}

	update := store.Update{Put: map[string]store.Record{}, Progress: &p.progress}
	artifacts := maps.Clone(f.old.artifacts)
	var gone []outcome
	for _, o := range outcomes {
		old, stored := f.old.records[o.key]
		switch {
		case errors.Is(o.err, store.ErrWrite):
			return o.err
		case o.gone != nil:
			gone = append(gone, o)
			continue
		case o.err != nil:
			p.incomplete = true
			p.findings = append(p.findings, catalog.NewFinding(catalog.Error, "fetch-failed", "%v", o.err).In(cmp.Or(o.record.Repository, o.key), ""))
		case listChanged && o.listed && (o.disputed || (stored && !o.fresh)):
			p.recheckSoon()
		}
		if artifacts[o.key] = o.artifact; !reflect.DeepEqual(o.record, old) {
			update.Put[o.key] = o.record
		}
	}
	p.remove(ctx, gone, f.old, &update)
	if len(update.Put)+len(update.Delete) == 0 && maps.Equal(artifacts, f.old.artifacts) {
		return nil
	}

	next := newContent(p.config, store.Source{Records: f.old.records}.Apply(update, time.Now()).Records, artifacts)
	update.Changes = diff(f.old.snapshot, next.snapshot)
	if err := f.batch.Commit(p.config.Name, update); err != nil {
		return err
	}
	p.changes = append(p.changes, update.Changes...)
	p.serve(next, update.Changes)
	return nil
}

func (p *poll) recheckSoon() {
	if p.progress.CachedUntil = time.Now().UTC().Add(cacheLifetime); p.progress.CachedUntil.Before(p.progress.NextRecheck) {
		p.progress.NextRecheck = p.progress.CachedUntil
	}
}

func (p *poll) heldFinding() catalog.Finding {
	keys := slices.Sorted(maps.Keys(p.held))
	reason := "more than maxRemovalPercent allows"
	if errors.Is(p.held[keys[0]], source.ErrDoubtful) {
		reason = "the registry forbids reading them, and the token cannot be checked"
	}
	return catalog.NewFinding(catalog.Warning, "removals-held", "%d removals are held (%s); if they are meant, run `catalogsync trigger %s --allow-removals`: %s",
		len(keys), reason, p.config.Name, strings.Join(keys, ", "))
}
