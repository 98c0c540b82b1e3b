// Package history records how each catalog changed, and why.
//
// It keeps an outline of every package as it was last served, and measures each swap against those. So a change that was
// made while no process ran, or whose record a crash cut off, is found at the next start. Catalogs share equal outlines.
package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/flate"

	"catalogsync/catalog"
	"catalogsync/internal/age"
	"catalogsync/internal/build"
	"catalogsync/internal/intern"
	"catalogsync/internal/memory"
	"catalogsync/internal/store"
)

// The first parts of the keys in the store. A catalog's name has no slash.
const (
	catalogKey  = "catalog/"  // NAME
	packageKey  = "package/"  // CATALOG/PACKAGE
	outlineKey  = "outline/"  // DIGEST
	revisionKey = "revision/" // CATALOG/ID
	seenKey     = "seen/"     // CATALOG
	removalKey  = "removal/"  // CATALOG/PACKAGE
)

// History is safe for concurrent use, and its readers never wait for the disk.
type History struct {
	store *store.Store

	// writing is held by Record and Expire. It guards the next three fields.
	writing sync.Mutex
	// unsaved has the entries that the store has yet to take.
	unsaved store.HistoryEntries
	// recorded has the catalogs that Record was last given, by name.
	recorded map[string]*build.Catalog
	// outlines has those that some catalog serves, by the package's digest.
	outlines map[string]sharedOutline

	current, baseline atomic.Pointer[State]
}

// sharedOutline is a packed outline, and the number of catalogs that serve the package in that form.
type sharedOutline struct {
	data  []byte
	users int
}

// State is the history at one moment. It never changes.
type State struct {
	catalogs map[string]catalogRecord
}

// catalogRecord is all that is kept of one catalog. Its map and its slice are replaced, and never changed.
type catalogRecord struct {
	circumstances
	packages map[string]packageRecord
	// revisions and removals run from the oldest to the newest.
	revisions []storedRevision
	removals  []Removal
	// seen is that of a derived catalog's memory.
	seen map[string]age.Sightings
	// absences are those of the last curation. They are not stored.
	absences []catalog.Absence
}

// circumstances are what a catalog was last built under. A difference in them is the cause of a change.
type circumstances struct {
	Settings Settings `json:"settings"`
	Build    string   `json:"build"`
	// ComesOfAge says, by package, when the next bundle that minAge holds back was due.
	ComesOfAge map[string]time.Time `json:"comingOfAge,omitempty"`
	// Standing is a derived catalog's.
	Standing memory.Standing `json:"memory,omitzero"`
	// Removed is when the catalog left the config.
	Removed time.Time `json:"removed,omitzero"`
}

// Open takes the history from a store. An entry that it cannot read is left out, and named in the error.
func Open(kept *store.Store) (*History, error) {
	stored, unreadable := State{map[string]catalogRecord{}}, store.HistoryEntries{}
	entries := kept.TakeHistory()
	var failures error
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if err := stored.load(key, entries); err != nil {
			unreadable[key] = nil
			failures = errors.Join(failures, fmt.Errorf("%s: %w", key, err))
		}
	}
	for _, record := range stored.catalogs {
		slices.SortStableFunc(record.removals, func(a, b Removal) int { return a.Revision - b.Revision })
	}
	return startingFrom(stored, kept, unreadable), failures
}

func startingFrom(state State, kept *store.Store, unsaved store.HistoryEntries) *History {
	h := &History{store: kept, unsaved: unsaved, outlines: map[string]sharedOutline{}}
	h.current.Store(&state)
	h.baseline.Store(&state)
	for _, record := range state.catalogs {
		for _, served := range record.packages {
			h.outlines[served.Digest] = sharedOutline{served.outline, h.outlines[served.Digest].users + 1}
			kept.Remember(served.Artifacts, nil)
		}
	}
	return h
}

// load adds one entry. Revisions must come in the order of their keys.
func (s State) load(key string, entries store.HistoryEntries) (err error) {
	kind, path, _ := strings.Cut(key, "/")
	name, item, _ := strings.Cut(path, "/")
	record := s.catalogs[name]
	switch kind + "/" {
	case catalogKey:
		err = json.Unmarshal(entries[key], &record.circumstances)
	case packageKey:
		var served packageRecord
		if err := json.Unmarshal(entries[key], &served); err != nil {
			return err
		}
		if record.packages == nil {
			record.packages = map[string]packageRecord{}
		}
		intern.Strings(&served.From, &served.Source, &served.Repository)
		served.outline = entries[outlineKey+served.Digest]
		record.packages[item] = served
	case revisionKey:
		revision := storedRevision{entry: entries[key]}
		header, _, _ := bytes.Cut(revision.entry, []byte("\n"))
		err = json.Unmarshal(header, &revision)
		record.revisions = append(record.revisions, revision)
	case seenKey:
		record.seen, err = unpacked[map[string]age.Sightings](entries[key])
	case removalKey:
		var removals []Removal
		removals, err = unpacked[[]Removal](entries[key])
		record.removals = append(record.removals, removals...)
	default:
		return nil
	}
	if err == nil {
		s.catalogs[name] = record
	}
	return err
}

// Fork returns a history that starts as this one stands, and goes its own way in another store.
func (h *History) Fork(other *store.Store) *History {
	return startingFrom(h.State(), other, store.HistoryEntries{})
}

// State returns the history as it stands.
func (h *History) State() State { return *h.current.Load() }

// Baseline returns the history as it was opened. If it had not begun by then, that is what the store held when it did.
func (h *History) Baseline() State { return *h.baseline.Load() }

// Begun reports whether anything has ever been recorded. That is not so in a new store, or in one from a release that kept no outlines.
func (s State) Begun() bool { return len(s.catalogs) > 0 }

// Catalogs lists the catalogs that have a history, also those that have left the config.
func (s State) Catalogs() []string { return slices.Sorted(maps.Keys(s.catalogs)) }

// Expire forgets the catalogs that left the config before the cutoff, and the removals from before it.
func (h *History) Expire(cutoff time.Time) error {
	h.writing.Lock()
	defer h.writing.Unlock()
	next := State{maps.Clone(h.State().catalogs)}
	for name, record := range next.catalogs {
		next.catalogs[name] = h.expireRemovals(name, record, cutoff)
		if !record.Removed.IsZero() && record.Removed.Before(cutoff) {
			delete(next.catalogs, name)
			h.unsaved[catalogKey+name] = nil
			for _, revision := range record.revisions {
				h.unsaved[revision.key(name)] = nil
			}
		}
	}
	return h.commit(next)
}

// commit makes a state the current one even if the disk fails, so that no cause is lost. A later commit then writes what is left.
func (h *History) commit(next State) (err error) {
	if len(h.unsaved) > 0 {
		err = h.store.CommitHistory(h.unsaved)
		if err == nil {
			h.unsaved = store.HistoryEntries{}
		}
	}
	h.current.Store(&next)
	return err
}

// encode takes only this package's own types, which JSON can always express.
func encode[T any](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}

// packed compresses JSON into a slice with no room to spare, since it stays in memory.
func packed(data []byte) []byte {
	var compressed bytes.Buffer
	_ = flate.StatelessDeflate(&compressed, data, true, nil) // A buffer takes every write.
	return bytes.Clone(compressed.Bytes())
}

// inflaters are reused, since each has a window that is far larger than most of what it reads.
var inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}

func unpacked[T any](data []byte) (value T, err error) {
	inflater := inflaters.Get().(io.Reader)
	defer inflaters.Put(inflater)
	_ = inflater.(flate.Resetter).Reset(bytes.NewReader(data), nil) // It has no way to fail.
	err = json.NewDecoder(inflater).Decode(&value)
	return value, err
}
