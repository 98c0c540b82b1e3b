package sync

import (
	"context"
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// recompileInSteps compiles a source from a store of format 1 again, and returns the artifacts. It deletes the old ones
// after each step, so that a disk which is nearly full has room for the new. It stops at a failure, which the restore then meets and reports.
func (k *keeper) recompileInSteps(ctx context.Context) map[string]*catalog.Artifact {
	const steps, smallestStep = 50, 4
	records, artifacts := k.stored().Records, map[string]*catalog.Artifact{}
	// Retiring and selecting again are left to the restore, which reports what they change.
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(records)), func(key string) bool {
		return !records[key].Retired.IsZero() || !source.Selects(k.Config, key, records[key].Repository)
	})
	batch := k.NewBatch(nil, records, nil)
	defer batch.Close()
	for step := range slices.Chunk(keys, max(len(keys)/steps, smallestStep)) {
		next := newRevision(records, nil)
		outcomes := fromStore(ctx, batch, step)
		if ctx.Err() != nil {
			break
		}
		for _, outcome := range outcomes {
			next.put(outcome)
		}
		maps.Copy(artifacts, next.artifacts)
		if len(next.update.Put) > 0 && (batch.Commit(next.update) != nil || k.Store.Sweep() != nil) {
			break
		}
	}
	return artifacts
}

// servedBeforeMigration returns what the history starts from. It takes the records that format 1 had selected,
// with the artifacts that they have now, so that a change of selection shows and the migration itself does not.
func (k *keeper) servedBeforeMigration(stored store.Source, next *revision) *catalog.Snapshot {
	records, artifacts := maps.Clone(next.records()), maps.Clone(next.artifacts)
	for key, record := range records {
		if !stored.Records[key].Retired.IsZero() {
			delete(records, key)
		} else if !record.Retired.IsZero() && record.Served != nil {
			artifacts[record.Served.Artifact], _ = k.Store.OpenArtifact(record.Served.Artifact) // A damaged one was not served.
		}
	}
	unfiltered := config.Source{Name: k.Config.Name, Pins: k.Config.Pins, InferEdges: k.Config.InferEdges}
	return newContent(unfiltered, k.traits(), new(assembly), records, artifacts).Snapshot
}
