package sync

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"runtime"
	"slices"
	stdsync "sync"
	"sync/atomic"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/age"
	"catalogsync/internal/age/ledger"
	"catalogsync/internal/ingest"
	"catalogsync/internal/intern"
	"catalogsync/internal/lists"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// keeper holds one source's state, and keeps the store equal to it. Any goroutine may read or
// refresh the state, but only one at a time may restore or commit.
type keeper struct {
	*ingest.Ingester
	ages     *ledger.Ledger
	created  time.Time
	assembly assembly
	// publishing is held while the state is replaced.
	publishing stdsync.Mutex
	state      atomic.Pointer[State]
}

func newKeeper(settings Settings, from source.Source, kept *store.Store, ages *ledger.Ledger, slots *ingest.Slots, log *slog.Logger) *keeper {
	k := &keeper{ages: ages, created: time.Now().UTC()}
	k.Ingester = ingest.New(ingest.Settings{
		Config: settings.Config, Limits: settings.Limits, Keys: settings.Keys, Origin: from.Origin(),
		Store: kept, Slots: slots, Log: log.With("source", settings.Config.Name),
	})
	k.state.Store(&State{Settings: settings, Origin: k.Origin, Traits: from.Traits(), store: kept})
	return k
}

// content is nil until the first restore.
func (k *keeper) content() *Content { return k.state.Load().Content }

func (k *keeper) traits() source.Traits { return k.state.Load().Traits }

func (k *keeper) unsaved() bool { return k.state.Load().Unsaved }

// publish replaces the state by a changed copy, which has what the store holds now.
func (k *keeper) publish(change func(*State)) {
	k.publishing.Lock()
	defer k.publishing.Unlock()
	next := *k.state.Load()
	change(&next)
	next.Stored = k.stored()
	k.state.Store(&next)
}

// refresh follows a change to the store that leaves the content as it is.
func (k *keeper) refresh() { k.publish(func(*State) {}) }

// amendProgress stores a change to the progress, for a poll that may commit nothing else.
func (k *keeper) amendProgress(change func(*store.Progress)) error {
	before := k.stored().Progress
	progress := before
	change(&progress)
	if reflect.DeepEqual(progress, before) {
		return nil
	}
	return k.Store.Commit(k.Config.Name, store.Update{Progress: &progress})
}

// load makes the first state from the store. It takes over the open artifacts of an earlier state, which may be nil.
func (k *keeper) load(ctx context.Context, earlier *State) error {
	if earlier == nil {
		return k.restore(ctx, nil)
	}
	return k.restore(ctx, earlier.artifacts)
}

// stored returns what the store has of the source, less any time that lies in the future.
func (k *keeper) stored() store.Source {
	stored, now := k.Store.Source(k.Config.Name), time.Now().UTC()
	stored.Progress = stored.AsOf(now)
	// The zero time would say that the source was never synced. It was, at some time before this process began to follow it.
	if stored.LastSuccess.After(now) {
		stored.LastSuccess = k.created
	}
	return stored
}

// restore builds the content from the store alone, under today's config. It compiles again whatever is not among the sound
// artifacts and is damaged or out of date. The result is kept even if the disk cannot take it.
// It fails only if ctx ends, and then leaves the content as it was.
func (k *keeper) restore(ctx context.Context, sound artifacts) error {
	if k.stored().Migrating {
		sound = k.recompileInSteps(ctx)
	}
	stored := k.stored()
	batch := k.NewBatch(nil, stored.Records, sound)
	defer batch.Close()
	outcomes := fromStore(ctx, batch, slices.Sorted(maps.Keys(stored.Records)))
	if err := ctx.Err(); err != nil {
		return err
	}
	next := newRevision(stored.Records, nil)
	var failure error
	for _, outcome := range outcomes {
		next.put(outcome)
		failure = cmp.Or(failure, outcome.Err)
	}
	restored := k.assemble(next)
	var beforeMigration *catalog.Snapshot
	if stored.Migrating {
		beforeMigration = k.servedBeforeMigration(stored, next)
		next.update.Migrated = true
	}
	if failure == nil && (len(next.update.Put)+len(next.update.Ages) > 0 || stored.Migrating) {
		failure = batch.Commit(next.update)
	}
	if failure == nil {
		k.trimJournal(func(entry store.JournalEntry) bool {
			return source.Selects(k.Config, entry.Key, entry.Repository) && !isRecorded(entry, restored.Records)
		})
	}
	var unsavedAges map[string]age.Sightings
	if failure != nil {
		k.Log.Error("the catalog was rebuilt, but only in memory", "error", failure)
		unsavedAges = next.update.Ages // The content is served all the same.
	}
	k.ages.Committed(k.Config.Name, unsavedAges)
	k.publish(func(state *State) {
		state.Content, state.BeforeMigration = restored, beforeMigration
		state.Unsaved = failure != nil
	})
	return nil
}

// commit stores a revision, and only then makes it the content.
func (k *keeper) commit(batch *ingest.Batch, next *revision) error {
	committed := k.assemble(next)
	committed.AllowedByAdmin = next.allowedByAdmin
	// As a rule these are one map, so comparing them takes no time.
	sameBase := reflect.DeepEqual(k.stored().Records, next.base)
	if err := batch.Commit(next.update); err != nil {
		return err
	}
	// The store has made a map of the same records, and one copy is enough.
	if sameBase {
		committed.Records = k.stored().Records
	}
	k.ages.Committed(k.Config.Name, nil)
	k.publish(func(state *State) { state.Content = committed })
	return nil
}

// assemble returns a revision's content, and adds the ages of its bundles to its update.
func (k *keeper) assemble(next *revision) *Content {
	assembled := newContent(k.Config, k.traits(), &k.assembly, next.records(), next.artifacts)
	assembled.signing = stdsync.OnceValue(func() signing { return signingOf(assembled, k.Config, k.Keys) })
	next.update.Ages = k.agesAfter(assembled, next.update.Progress)
	return assembled
}

func fromStore(ctx context.Context, batch *ingest.Batch, keys []string) []ingest.Outcome {
	return lists.MapInParallel(runtime.GOMAXPROCS(0), keys, func(key string) ingest.Outcome { return batch.FromStore(ctx, key) })
}

// trimJournal drops the downloads that keep does not want, and reports whether there were any.
func (k *keeper) trimJournal(keep func(store.JournalEntry) bool) bool {
	trimmed, err := k.Store.TrimJournal(k.Config.Name, keep)
	if err != nil {
		k.Log.Warn("cannot trim the journal of downloads", "error", err)
	}
	return trimmed
}

// isRecorded reports whether an item's record knows a download, so that the journal need not.
func isRecorded(entry store.JournalEntry, records map[string]store.Record) bool {
	return slices.ContainsFunc(records[entry.Key].Releases(), func(release store.Release) bool { return release.Digest == entry.Digest })
}

// soundArtifacts reads every served artifact from the disk. It returns those that are whole, and whether any is not.
func (k *keeper) soundArtifacts() (sound artifacts, damage bool) {
	served := k.content().artifacts
	sound = maps.Clone(served)
	maps.DeleteFunc(sound, func(name string, _ *catalog.Artifact) bool {
		return errors.Is(k.Store.CheckArtifact(name), store.ErrDamaged)
	})
	return sound, len(sound) < len(served)
}

// revision gathers the changes of one commit.
type revision struct {
	base map[string]store.Record
	artifacts
	update store.Update
	// newArtifacts is set once there is an artifact that the revision did not start with.
	newArtifacts bool
	// allowedByAdmin is Content.AllowedByAdmin.
	allowedByAdmin bool
}

func newRevision(base map[string]store.Record, opened artifacts) *revision {
	r := &revision{base: base, artifacts: make(artifacts, len(base)), update: store.Update{Put: map[string]store.Record{}}}
	maps.Copy(r.artifacts, opened)
	return r
}

func (r *revision) put(outcome ingest.Outcome) {
	if served := outcome.Record.Served; outcome.Artifact != nil && r.artifacts[served.Artifact] == nil {
		r.artifacts[served.Artifact], r.newArtifacts = outcome.Artifact, true
	}
	r.putRecord(outcome.Key, outcome.Record)
}

func (r *revision) putRecord(key string, record store.Record) {
	if !reflect.DeepEqual(record, r.base[key]) {
		intern.Strings(&key)
		r.update.Put[key] = record.Interned()
	}
}

// records returns the records as the revision leaves them.
func (r *revision) records() map[string]store.Record {
	return store.Source{Records: r.base}.Apply(r.update, time.Now()).Records
}

func (r *revision) empty() bool {
	return len(r.update.Put)+len(r.update.Delete) == 0 && !r.newArtifacts
}
