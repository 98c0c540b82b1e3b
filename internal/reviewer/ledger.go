package reviewer

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/artifact"
	"catalogsync/internal/curate"
	"catalogsync/internal/graph"
	"catalogsync/internal/loop"
	"catalogsync/internal/review"
	"catalogsync/internal/store"
)

const notePrefix = "review/"

// key names a request by all that its answer depends on. It is the key of the answer's note.
type key string

func keyOf(kind, request string) key {
	sum := sha256.Sum256([]byte(request))
	return key(fmt.Sprintf("%s%s/%x", notePrefix, kind, sum[:16]))
}

// readingKey changes with what the index says of the bundle, since an index that is built again may mean that the tag has moved.
func readingKey(s curate.Subject) key {
	return keyOf("reading", fmt.Sprintf("%q %q %s", s.Source, s.OwnImage(), s.ContentSum()))
}

func verdictKey(c curate.Comparison) key {
	return keyOf("verdict", fmt.Sprint(review.Version, identity(c.From), identity(c.To)))
}

func keptKey(s curate.Subject) key {
	return keyOf("kept", fmt.Sprintf("%q %s", s.Package, identity(s)))
}

// identity has the needs too. An index states those beside the image, so the digest does not cover them.
func identity(s curate.Subject) string {
	return fmt.Sprintf("%q %s %q", s.Name, s.ContentDigest(), s.Needs())
}

// answer is what is known about one request. Only one of the first three fields is set.
type answer struct {
	Reading curate.Reading `json:"reading,omitzero"`
	Verdict curate.Verdict `json:"verdict,omitzero"`
	Kept    *keptBundle    `json:"kept,omitempty"`
	// ReadAt is when a tag was last read.
	ReadAt time.Time `json:"readAt,omitzero"`
	// FailsUnder sums up the settings of a failure that would recur under the same ones.
	FailsUnder string `json:"failsUnder,omitempty"`
}

func (a answer) hasFailed() bool { return a.Reading.Failure != "" || a.Verdict.Failure != "" }

// saysTheSame reports whether a build would come out the same with either.
func (a answer) saysTheSame(other answer) bool {
	return a.Reading == other.Reading && reflect.DeepEqual(a.Verdict, other.Verdict) && reflect.DeepEqual(a.Kept, other.Kept)
}

// keptBundle is a bundle whose manifests the library keeps.
type keptBundle struct {
	Package string         `json:"package"`
	Name    string         `json:"name"`
	Version string         `json:"version"`
	Release string         `json:"release,omitempty"`
	Digest  string         `json:"digest"`
	Needs   artifact.Needs `json:"needs,omitzero"`
}

// facts is the curate.Reviews of one moment.
type facts struct {
	answers map[key]answer
	kept    map[string][]*catalog.Bundle
}

func newFacts(answers map[key]answer) *facts {
	f := &facts{answers: answers, kept: map[string][]*catalog.Bundle{}}
	for _, each := range slices.Sorted(maps.Keys(answers)) {
		if k := answers[each].Kept; k != nil {
			placeholder := catalog.Placeholder(graph.Node{Name: k.Name, Version: k.Version, Release: k.Release}, k.Digest)
			f.kept[k.Package] = append(f.kept[k.Package], placeholder.WithNeeds(k.Needs))
		}
	}
	return f
}

func (f *facts) Reading(s curate.Subject) curate.Reading { return f.answers[readingKey(s)].Reading }

func (f *facts) Verdict(c curate.Comparison) curate.Verdict { return f.answers[verdictKey(c)].Verdict }

func (f *facts) Kept(pkg string) []*catalog.Bundle { return f.kept[pkg] }

// Ledger keeps the answers in a store, so that a restart reviews nothing again and needs no network.
type Ledger struct {
	store   *store.Store
	changed chan struct{}

	mu sync.Mutex
	// answers and facts are replaced, and never changed.
	answers map[key]answer
	facts   *facts
}

// OpenLedger reads what a store remembers. A note that is unreadable costs only another review.
func OpenLedger(from *store.Store) *Ledger {
	answers := map[key]answer{}
	for name, note := range from.NotesUnder(notePrefix) {
		var stored answer
		if json.Unmarshal(note, &stored) == nil {
			answers[key(name)] = stored
		}
	}
	return &Ledger{store: from, changed: make(chan struct{}, 1), answers: answers, facts: newFacts(answers)}
}

// Reviews returns the same value for as long as nothing has changed.
func (l *Ledger) Reviews() curate.Reviews {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.facts
}

// Changed receives after Reviews has changed. It is for one reader, and changes that it has not yet heard of count as one.
func (l *Ledger) Changed() <-chan struct{} { return l.changed }

func (l *Ledger) current() map[key]answer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.answers
}

// record takes nil for an answer that is to be forgotten. If the store cannot take the changes, they hold for this process.
// Only one goroutine may call it at a time.
func (l *Ledger) record(changes map[key]*answer) error {
	if len(changes) == 0 {
		return nil
	}
	answers, notes, isNews := maps.Clone(l.current()), store.Notes{}, false
	for name, next := range changes {
		before := answers[name]
		delete(answers, name)
		notes[string(name)] = nil
		if next != nil {
			answers[name] = *next
			notes[string(name)], _ = json.Marshal(next) // All of it is text, or was read from JSON.
		}
		isNews = isNews || !before.saysTheSame(answers[name])
	}
	err := l.store.SetNotes(notes)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.answers = answers
	if isNews {
		l.facts = newFacts(answers)
		loop.Wake(l.changed)
	}
	return err
}
