package sync

import (
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/status"
)

// AllSources stands in for the name of a source.
const AllSources = ""

// Observer hears from the engine's goroutines.
type Observer interface {
	// Committed follows each change to a source's state, or to AllSources. A poll goes on only once it has returned,
	// so that a poll which the status shows as ended is in what is served.
	Committed(source string)
	// Expiring comes before the store drops what went before the cutoff.
	Expiring(cutoff time.Time)
	// Polled comes at the end of a poll, and Settled once the status shows that poll.
	Polled(Result)
	Settled()
}

// Request says what a poll does beyond following the list.
type Request struct {
	// Recheck compares every digest, which finds a release that was pushed again.
	Recheck bool
	// AllowRemovals lets held removals through.
	AllowRemovals bool
	// allowedUnder sums up what the config selected when the admin allowed them.
	allowedUnder string
}

// Result is how a poll went.
type Result struct {
	Source      string
	NewFindings []catalog.Finding
	Duration    time.Duration
	Err         error
	// Updated is set if the source serves something else than before the poll.
	Updated bool
	// Rechecked is set if the poll was a re-check, asked for or due, and ran to its end.
	Rechecked bool
	// Incomplete means that some fetch failed, and will be tried again.
	Incomplete bool

	findings []catalog.Finding
	held     []status.HeldRemoval
	// leftUnused is set if the poll may have left content in the store that nothing uses.
	leftUnused bool
}

// Outcome is updated, unchanged or failed.
func (r Result) Outcome() string {
	switch {
	case r.Err != nil:
		return "failed"
	case r.Updated:
		return "updated"
	}
	return "unchanged"
}
