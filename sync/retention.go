package sync

import (
	"time"

	"catalogsync/internal/store"
)

// retireRemovedSources starts the retention of the sources that the config no longer has.
func (e *Engine) retireRemovedSources() {
	for _, name := range e.options.Store.SourceNames() {
		if e.follower(name) != nil {
			continue
		}
		// With no packages on record, they count as added if the source comes back.
		update := store.Update{Put: map[string]store.Record{}, Packages: map[string]store.PackageSummary{}}
		for key, record := range e.options.Store.Source(name).Records {
			if record.Retired.IsZero() {
				update.Put[key] = record.Retire()
			}
		}
		if len(update.Put) == 0 {
			continue
		}
		if err := e.options.Store.Commit(name, update); err != nil {
			e.options.Log.Error("a removed source is no longer served, but its retention has not started", "source", name, "error", err)
		}
	}
}

func (e *Engine) currentRetention() time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.retention
}

// collect has the store drop what is past its retention, and what nothing uses.
func (e *Engine) collect() {
	e.mu.Lock()
	cutoff := time.Now().Add(-e.retention)
	var active []string
	for _, f := range e.followers {
		active = append(active, f.name())
	}
	e.mu.Unlock()
	e.ages.SettleClock()
	if err := e.recorder.history.Expire(cutoff); err != nil {
		e.options.Log.Error("cannot store the history", "error", err)
	}
	if err := e.options.Store.Collect(cutoff, active); err != nil {
		e.options.Log.Error("cannot delete unused files", "error", err)
	}
}
