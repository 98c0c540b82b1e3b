// Package copies remembers what the mirrors have, so that a restart needs no network to serve from them.
//
// It keeps an answer for each bundle that a catalog has asked about, which is all that a build reads,
// and a record of each image, from which the answers are made and by which the mirror is pruned.
package copies

import (
	"encoding/json"
	"maps"
	"strings"
	"sync"

	"catalogsync/internal/loop"
	"catalogsync/internal/store"
)

// The first parts of the notes' keys. A catalog's name has no slash.
const (
	notePrefix   = "copies/"
	placesKey    = notePrefix + "places/"    // CATALOG
	packageKey   = notePrefix + "package/"   // CATALOG/PACKAGE
	imageKey     = notePrefix + "image/"     // NAME DIGEST
	publishedKey = notePrefix + "published/" // CATALOG
)

// Ledger is safe for concurrent use. What it is told holds at once, and is stored by the next Save that succeeds.
type Ledger struct {
	store   *store.Store
	changed chan struct{}
	// saving keeps an earlier change from being stored after a later one.
	saving sync.Mutex

	mu sync.Mutex
	// known is replaced, and never changed.
	known   Known
	records map[string]*Record
	unsaved store.Notes
}

// OpenLedger reads what a store remembers. A note that is unreadable costs only another look at the mirror.
func OpenLedger(from *store.Store) *Ledger {
	l := &Ledger{store: from, changed: make(chan struct{}, 1), known: Known{}, records: map[string]*Record{}, unsaved: store.Notes{}}
	for key, note := range from.NotesUnder(placesKey) {
		l.known[strings.TrimPrefix(key, placesKey)] = &Catalog{Places: string(note), Packages: map[string]Bundles{}}
	}
	for key, note := range from.NotesUnder(packageKey) {
		name, pkg, _ := strings.Cut(strings.TrimPrefix(key, packageKey), "/")
		var bundles Bundles
		if l.known[name] != nil && json.Unmarshal(note, &bundles) == nil {
			l.known[name].Packages[pkg] = bundles
		}
	}
	for _, note := range from.NotesUnder(imageKey) {
		if record := new(Record); json.Unmarshal(note, record) == nil {
			l.records[record.key()] = record
		}
	}
	return l
}

// Known returns the answers as they stand.
func (l *Ledger) Known() Known {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.known
}

// Changed receives after the answers have changed. It is for one reader, and changes that it has not yet heard of count as one.
func (l *Ledger) Changed() <-chan struct{} { return l.changed }

// Set replaces all answers, and reports whether they differ. The caller must not change them afterwards.
func (l *Ledger) Set(next Known) (differ bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, earlier := range l.known {
		if next[name] == nil {
			differ = l.noteChanges(name, earlier, &Catalog{}) || differ
		}
	}
	for name, answers := range next {
		earlier := l.known[name]
		if earlier == nil {
			earlier = &Catalog{}
		}
		if l.noteChanges(name, earlier, answers) {
			differ = true
		} else {
			next[name] = earlier // A build keeps a catalog whose answers are the very same.
		}
	}
	if differ {
		l.known = next
		loop.Wake(l.changed)
	}
	return differ
}

func (l *Ledger) noteChanges(name string, earlier, next *Catalog) (differ bool) {
	note := func(key string, value []byte) { l.unsaved[key], differ = value, true }
	if earlier.Places != next.Places {
		note(placesKey+name, []byte(next.Places))
	}
	for pkg := range earlier.Packages {
		if next.Packages[pkg] == nil {
			note(packageKey+name+"/"+pkg, nil)
		}
	}
	for pkg, bundles := range next.Packages {
		if !maps.EqualFunc(bundles, earlier.Packages[pkg], Bundle.equal) {
			note(packageKey+name+"/"+pkg, encode(bundles))
		}
	}
	return differ
}

// Save stores every change so far. Callers that wait for each other share one write.
func (l *Ledger) Save() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	notes := l.unsaved
	l.unsaved = store.Notes{}
	l.mu.Unlock()
	err := l.store.SetNotes(notes)
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		maps.Copy(notes, l.unsaved)
		l.unsaved = notes
	}
	return err
}

// NotePublished says that a catalog's image holds the curated content of that digest, and nothing older.
func (l *Ledger) NotePublished(catalog, digest string) error {
	l.mu.Lock()
	hasMirror := len(l.known) > 0
	l.mu.Unlock()
	if !hasMirror {
		digest = ""
	}
	return l.store.SetNote(publishedKey+catalog, []byte(digest))
}

// Published returns what NotePublished was last told.
func (l *Ledger) Published(catalog string) string {
	return string(l.store.Note(publishedKey + catalog))
}

// encode takes only this package's own types, which JSON can always express.
func encode[T any](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}
