package sync

import (
	"context"
	"slices"
	"time"

	"catalogsync/internal/age/ledger"
)

// Timers do not follow the clock when it is set or the machine sleeps, so no wait is longer than this.
const longestAgeWait = time.Minute

// Ages returns the ledger that minAge is judged by.
func (e *Engine) Ages() *ledger.Ledger { return e.ages }

// serveAsBundlesComeOfAge swaps in new catalogs whenever a bundle has waited for its minAge, until ctx ends.
func (e *Engine) serveAsBundlesComeOfAge(ctx context.Context) {
	for {
		now := e.ages.Now()
		if slices.ContainsFunc(e.Catalogs(), func(c *Catalog) bool { return c.curation.Outdated(now) }) {
			e.options.Log.Info("a bundle has come of age")
			e.ages.KeepTime()
			e.swap()
		}
		var due <-chan time.Time
		if next := e.nextComingOfAge(); !next.IsZero() {
			due = time.After(min(time.Until(next), longestAgeWait))
		}
		select {
		case <-ctx.Done():
			return
		case <-e.swapped:
		case <-due:
		}
	}
}

// nextComingOfAge returns the zero time if no bundle is waiting.
func (e *Engine) nextComingOfAge() (first time.Time) {
	for _, c := range e.Catalogs() {
		if next := c.curation.NextChange; !next.IsZero() && (first.IsZero() || next.Before(first)) {
			first = next
		}
	}
	return first
}

// curateAgain follows a correction of ages, which no catalog's inputs show.
func (e *Engine) curateAgain() {
	e.mu.Lock()
	e.settings++
	e.mu.Unlock()
	e.swap()
}
