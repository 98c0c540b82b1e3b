package sync

import (
	"time"

	"catalogsync/internal/age"
	"catalogsync/internal/lists"
	"catalogsync/internal/store"
)

// retireRemovedSources starts the retention of the sources that the config no longer has.
func (e *Engine) retireRemovedSources() {
	for _, name := range e.options.Store.SourceNames() {
		if e.follower(name) != nil {
			continue
		}
		update := store.Update{Put: map[string]store.Record{}}
		for key, record := range e.options.Store.Source(name).Records {
			if record.Retired.IsZero() {
				update.Put[key] = record.Retire()
			}
		}
		if len(update.Put) == 0 {
			continue
		}
		// Nobody sees what the source withdraws from now on, so its bundles get no older.
		update.Ages = map[string]age.Sightings{}
		for pkg, sightings := range e.options.Store.Source(name).Ages {
			update.Ages[pkg] = sightings.After(e.options.Ages.NewLook())
		}
		if err := e.options.Store.Commit(name, update); err != nil {
			e.options.Log.Error("a removed source is no longer served, but its retention has not started", "source", name, "error", err)
		}
	}
}

// collect has the store drop what is past its retention, and what nothing uses. after names the source whose poll has just ended.
func (e *Engine) collect(after string) {
	sources := e.Sources()
	cutoff := time.Now().Add(-sources.Config.Retention)
	active := lists.Map(sources.States, func(state *State) string { return state.Config.Name })
	e.options.Ages.SettleClock()
	e.options.Observer.Expiring(cutoff)
	if err := e.options.Store.Collect(cutoff, active); err != nil {
		e.options.Log.Error("cannot delete unused files", "error", err)
	}
	for _, f := range e.allFollowers() {
		f.refresh()
	}
	e.options.Observer.Committed(after)
}
