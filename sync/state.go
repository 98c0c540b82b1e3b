package sync

import (
	"iter"
	"maps"
	"reflect"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/lists"
	"catalogsync/internal/signature"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// Sources is the state of every source of a config, at one moment. It never changes.
type Sources struct {
	Config *config.Config
	// States are in the config's order.
	States []*State
	// selection sums up what the config selects.
	selection string
}

// Source returns the state of the source of that name, or nil.
func (s Sources) Source(name string) *State {
	return lists.First(s.States, func(state *State) bool { return state.Config.Name == name })
}

// RemovalsAllowed returns when the admin last allowed removals from a source.
// It is the zero time if the config has come to select something else since.
func (s Sources) RemovalsAllowed(state *State) time.Time {
	if state.Stored.AllowedUnder != s.selection {
		return time.Time{}
	}
	return state.Stored.RemovalsAllowed
}

// State is one source as of a commit. It never changes.
type State struct {
	Settings
	// Origin is where the source points.
	Origin string
	Traits source.Traits
	*Content
	Stored store.Source
	// Unsaved is set while the last restore has not reached the store, or could not read all of it.
	Unsaved bool
	// BeforeMigration is what a store of format 1 had served, if this process has migrated the source from one.
	BeforeMigration *catalog.Snapshot
	// store is the one that the state was made from.
	store *store.Store
}

// Settings is what a source is followed under. If any of it changes, the source is loaded again.
type Settings struct {
	Config config.Source
	Limits config.Limits
	// Keys is nil if no signature is checked.
	Keys *signature.Keys
}

func (s Settings) equal(other Settings) bool {
	return s.Limits == other.Limits && s.Keys.ID() == other.Keys.ID() && reflect.DeepEqual(s.Config, other.Config)
}

// Selected yields the records that the config selects, in the order of their keys.
func (s *State) Selected() iter.Seq2[string, store.Record] { return selected(s.Config, s.Records) }

func selected(cfg config.Source, records map[string]store.Record) iter.Seq2[string, store.Record] {
	return func(yield func(string, store.Record) bool) {
		keys := slices.AppendSeq(make([]string, 0, len(records)), maps.Keys(records))
		slices.Sort(keys)
		for _, key := range keys {
			if record := records[key]; source.Selects(cfg, key, record.Repository) && !yield(key, record) {
				return
			}
		}
	}
}

// Doubts says where the content may not be what the source holds.
func (s *State) Doubts() status.Doubts { return s.doubts(s.Config, s.Stored) }
