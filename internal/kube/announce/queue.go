package announce

import (
	"fmt"
	"slices"
	"strings"
	stdsync "sync"

	"catalogsync/catalog"
	"catalogsync/internal/diff"
	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
	"catalogsync/sync"
)

// An Event names this many packages, and counts the rest.
const namedPerEvent = 10

// eventKind is the type and reason of an Event, and the word that starts its message.
type eventKind struct{ eventType, reason, prefix string }

var (
	changeEvents = map[diff.Kind]eventKind{
		diff.Added:   {"Normal", "PackagesAdded", "Added"},
		diff.Updated: {"Normal", "PackagesUpdated", "Updated"},
		diff.Removed: {"Normal", "PackagesRemoved", "Removed"},
	}
	rejectedEvent = eventKind{"Warning", "PackagesRejected", "Rejected"}
	conflictEvent = eventKind{"Warning", "NameConflict", "Conflict"}
)

// Event is an Event about a catalog that has not been sent yet.
type Event struct {
	catalog string
	kind    eventKind
	// items are named in the message, and others counts those that did not fit.
	items  []string
	others int
}

// ConflictEvent returns the Event for a catalog that has a Conflict.
func ConflictEvent(c *Catalog) Event {
	return Event{catalog: c.Name, kind: conflictEvent, items: []string{c.Conflict.Error()}}
}

// EventQueue holds Events until they can be sent. It merges those of one kind about one catalog,
// so it stays small however long an outage lasts. It is safe for concurrent use.
type EventQueue struct {
	mu     stdsync.Mutex
	events []Event
}

// AddChanges queues Events for a source's changes.
func (q *EventQueue) AddChanges(source string, changes []diff.Package) {
	// One lock covers them all, so that Take cannot split the changes of one poll over two Events.
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, change := range changes {
		q.merge(Event{catalog: source, kind: changeEvents[change.Kind], items: []string{strings.TrimSpace(change.Name + " " + change.To)}})
	}
}

// AddRejections queues an Event for the releases that a poll rejected.
func (q *EventQueue) AddRejections(result sync.Result) {
	// A failed download says nothing about the release, and is tried again.
	reasons := lists.Filter(result.NewFindings, func(f catalog.Finding) bool { return f.Severity == catalog.Error && f.Code != finding.FetchFailed })
	rejected := lists.Map(lists.Distinct(reasons, catalog.Finding.Origin), func(f catalog.Finding) string { return fmt.Sprintf("%.200s", f.Message) })
	if len(rejected) > 0 {
		q.add(Event{catalog: result.Source, kind: rejectedEvent, items: rejected})
	}
}

// Take empties the queue.
func (q *EventQueue) Take() []Event {
	q.mu.Lock()
	defer q.mu.Unlock()
	events := q.events
	q.events = nil
	return events
}

func (q *EventQueue) add(e Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.merge(e)
}

// merge needs q.mu to be held.
func (q *EventQueue) merge(e Event) {
	i := slices.IndexFunc(q.events, func(queued Event) bool { return queued.catalog == e.catalog && queued.kind == e.kind })
	if i < 0 {
		i = len(q.events)
		q.events = append(q.events, Event{catalog: e.catalog, kind: e.kind})
	}
	queued := &q.events[i]
	named := min(len(e.items), namedPerEvent-len(queued.items))
	queued.items = append(queued.items, e.items[:named]...)
	queued.others += e.others + len(e.items) - named
}
