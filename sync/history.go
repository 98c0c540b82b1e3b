package sync

import (
	"maps"
	"slices"
	stdsync "sync"
	"time"

	"catalogsync/internal/history"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// recorder passes each swap on to the history.
type recorder struct {
	history *history.History
	// mu keeps an older set of catalogs from being recorded after a newer one.
	mu stdsync.Mutex
	// described has the catalogs that were last recorded, so that those which a swap has kept cost nothing.
	described map[*Catalog]*history.Served
}

func openRecorder(options Options) *recorder {
	opened, err := history.Open(options.Store)
	if err != nil {
		options.Log.Warn("a part of the history is unreadable, and is dropped", "error", err)
	}
	return &recorder{history: opened}
}

// History returns how each catalog has changed up to now.
func (e *Engine) History() history.State { return e.recorder.history.State() }

// recordHistory follows a swap, so that serving never waits for it.
func (e *Engine) recordHistory() {
	r := e.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	e.mu.Lock()
	catalogs, followers, swapIsDue := e.Catalogs(), e.followers, e.settings != e.builtUnder
	e.mu.Unlock()
	if swapIsDue {
		return
	}
	described := make(map[*Catalog]*history.Served, len(catalogs))
	served := make([]*history.Served, len(catalogs))
	for i, c := range catalogs {
		if served[i] = r.described[c]; served[i] == nil {
			served[i] = describe(c, followers)
		}
		described[c] = served[i]
	}
	r.described = described
	if err := r.history.Record(time.Now(), served); err != nil {
		e.options.Log.Error("cannot store the history", "error", err)
	}
}

func describe(c *Catalog, followers []*follower) *history.Served {
	served := &history.Served{Name: c.Name, Curation: c.curation, Damaged: map[string]bool{}}
	for _, name := range c.Config.Sources {
		if f := findFollower(followers, name); f != nil {
			maps.Copy(served.Damaged, f.keeper.damagedPackages())
		}
	}
	f := findFollower(followers, c.Name)
	if served.Derived = f == nil; served.Derived {
		served.Settings = history.DerivedSettings(c.Config)
		return served
	}
	served.Settings, served.Earlier = f.keeper.settings(), f.keeper.stored().Revisions
	if len(f.loaded.Changes) > 0 {
		served.Earlier = slices.Concat(served.Earlier, []store.Revision{f.loaded})
	}
	return served
}

// damagedPackages returns those that the source served before damage hit their files.
func (k *keeper) damagedPackages() map[string]bool {
	damaged := map[string]bool{}
	if doubts := k.content.Load().itemDoubts; len(doubts) > 0 {
		for name, summary := range k.stored().Packages {
			if doubts.Has(status.Damaged, summary.Repository) {
				damaged[name] = true
			}
		}
	}
	return damaged
}
