package sync

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/store"
)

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

// load builds the source's content from the store alone, under today's config. It compiles again what
// is damaged or was compiled under other options. The result is served even if the disk cannot take it.
func (w *worker) load(ctx context.Context, previous *content) (*content, []store.Change) {
	stored := w.stored()
	batch := w.engine.options.Store.NewBatch()
	defer batch.Close()
	keys := slices.Collect(maps.Keys(stored.Records))
	outcomes := inParallel(runtime.GOMAXPROCS(0), keys, func(key string) outcome { return w.revive(ctx, batch, stored.Records[key]) })

	update := store.Update{Put: map[string]store.Record{}}
	artifacts := map[string]*catalog.Artifact{}
	var failure error
	for i, key := range keys {
		if artifacts[key] = outcomes[i].artifact; outcomes[i].err != nil {
			failure = outcomes[i].err
		}
		if !reflect.DeepEqual(outcomes[i].record, stored.Records[key]) {
			update.Put[key] = outcomes[i].record
		}
	}
	loaded := newContent(w.config, stored.Apply(update, time.Now()).Records, artifacts)
	if previous == nil && len(update.Put) > 0 {
		previous = w.lastServed(stored, update, artifacts)
	}
	if previous != nil {
		update.Changes = diff(previous.snapshot, loaded.snapshot)
	}
	if failure == nil && len(update.Put)+len(update.Changes) > 0 {
		failure = batch.Commit(w.config.Name, update)
	}
	if failure != nil && ctx.Err() == nil {
		w.log.Error("the catalog was rebuilt, but only in memory", "error", failure)
	}
	w.unsaved = failure != nil
	return loaded, update.Changes
}

// lastServed returns what the process before this one served, under whatever config it had.
func (w *worker) lastServed(stored store.Source, update store.Update, revived map[string]*catalog.Artifact) *content {
	artifacts := maps.Clone(revived)
	for key := range update.Put {
		if record := stored.Records[key]; record.Served == nil || !record.Retired.IsZero() {
			delete(artifacts, key)
		} else if artifact, err := w.engine.options.Store.OpenCompiled(record.Served.Compiled); err == nil {
			artifacts[key] = artifact
		}
	}
	return newContent(config.Source{Name: w.config.Name, Pins: w.config.Pins}, stored.Records, artifacts)
}

func (w *worker) revive(ctx context.Context, batch *store.Batch, record store.Record) outcome {
	if !w.config.Selects(record.Repository) {
		return outcome{record: retired(record)}
	}
	if !record.Retired.IsZero() {
		record.Retired, record.Stamp = time.Time{}, ""
	}
	// What was rejected under other options may pass now.
	record.Passed = slices.Clone(record.Passed)
	for i, passed := range record.Passed {
		if pin := w.config.Pin(record.Repository); w.current(passed) || passed.Archive == "" || (pin != "" && !record.Bundle && pin != passed.Name) {
			continue
		}
		release, artifact, err := w.compile(ctx, batch, passed)
		if record.Passed[i] = release; artifact != nil {
			record.Served, record.Passed = &release, record.Passed[:i]
			return outcome{record: record, artifact: artifact, err: err}
		}
	}
	if record.Served == nil {
		return outcome{record: record}
	}

	served := *record.Served
	previous, damage := w.engine.options.Store.OpenCompiled(served.Compiled)
	knownBad := slices.ContainsFunc(record.Passed, func(r store.Release) bool { return r.Archive == served.Archive })
	if damage == nil && (w.current(served) || knownBad) {
		return outcome{record: record, artifact: previous}
	}
	if damage != nil {
		w.log.Warn("rebuilding a compiled file from its archive", "repository", record.Repository, "error", damage)
	}
	release, artifact, err := w.compile(ctx, batch, served)
	switch {
	case artifact != nil:
		record.Served = &release
		return outcome{record: record, artifact: artifact, err: err}
	case errors.Is(err, errArchiveUnreadable):
		record.Stamp, err = "", nil
	case err == nil && !knownBad:
		record.Passed = append(record.Passed, release)
	}
	// It was served from before `strict`, so losing its compiled file must not lose it.
	if lenient := w.compileOptions(served.Image); previous == nil && err == nil && lenient.Strict {
		lenient.Strict = false
		if release, previous, err = w.compileWith(ctx, batch, served, lenient); previous != nil {
			record.Served = &release
		}
	}
	return outcome{record: record, artifact: previous, err: err}
}

func retired(record store.Record) store.Record {
	if record.Retired.IsZero() {
		record.Retired = time.Now().UTC()
	}
	return record
}
