// Package reviewer answers what `approval` and `approved` ask. It reads the requests of the build that is being served, reads tags,
// fetches and compares bundles, and records the answers in a Ledger. The next build reads those, and may ask more.
//
// Every replica has its own. The same bundles get the same verdict, so they agree.
//
// Each digest is fetched once, and its verdict is stored. A bundle that is named by tag is served by the digest that was read.
// The tag is read again every hour and at each re-check. If it has moved, the new image is reviewed like any other.
package reviewer

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"catalogsync/internal/build"
	"catalogsync/internal/bundles"
	"catalogsync/internal/loop"
	"catalogsync/internal/source/credentials"
)

const (
	// Two packages are parsed at a time, so that a large one holds up no other and memory does not grow with the processors.
	parallelParsing = 2
	// Each batch of answers causes a build. It is recorded when the work is done, or has paused for so long, or has gone on for so long.
	batchPause, longestBatch = time.Second, 15 * time.Second
)

// Options says what a reviewer works on.
type Options struct {
	// Build returns the build that is being served.
	Build       func() *build.Build
	Ledger      *Ledger
	Library     *bundles.Library
	Credentials credentials.Reader
	Log         *slog.Logger
}

// Reviewer is driven by one call of Run or of Settle at a time.
type Reviewer struct {
	Options
	wake    chan struct{}
	parsing *semaphore.Weighted

	mu sync.Mutex
	// rechecks has when a re-check of each source was last asked for.
	rechecks map[string]time.Time
}

// New returns a reviewer that does nothing until it is driven.
func New(options Options) *Reviewer {
	return &Reviewer{Options: options, wake: make(chan struct{}, 1), parsing: semaphore.NewWeighted(parallelParsing), rechecks: map[string]time.Time{}}
}

// Wake follows a new build, and never blocks.
func (r *Reviewer) Wake() { loop.Wake(r.wake) }

// Recheck has the tags of a source's bundles read again, and what has failed for them tried again.
func (r *Reviewer) Recheck(source string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rechecks[source] = time.Now()
	r.Wake()
}

func (r *Reviewer) lastRechecks() map[string]time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.rechecks)
}

// Settle works until no request is left that it has not tried once. It calls rebuild to have the answers so far built.
// With bundles.AtHand it asks no registry, and leaves open what would need one.
func (r *Reviewer) Settle(ctx context.Context, reach bundles.Reach, rebuild func()) {
	s := r.newShift(ctx, reach)
	defer s.end()
	for ctx.Err() == nil {
		s.startDue()
		if len(s.running) == 0 {
			s.forgetUnasked()
			return
		}
		for len(s.running) > 0 && ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case outcomes := <-s.finished:
				s.take(outcomes)
			}
		}
		s.record()
		rebuild()
	}
}

// Run follows the builds until ctx ends. It reads tags again now and then, and retries what has failed.
func (r *Reviewer) Run(ctx context.Context) {
	for ctx.Err() == nil {
		s := r.newShift(ctx, bundles.Fetch)
		s.retries = true
		s.follow()
		s.end()
	}
}

// follow returns when the config has changed, since what is under way may be about to ask a registry that is no longer allowed.
func (s *shift) follow() {
	var due, batchEnds <-chan time.Time
	var batchBegan time.Time
	look := func() {
		due = time.After(time.Until(s.startDue()))
		s.forgetUnasked()
	}
	for look(); s.ctx.Err() == nil && s.Build().Config == s.config; {
		select {
		case <-s.ctx.Done():
		case <-s.wake:
			look()
		case <-due:
			look()
		case outcomes := <-s.finished:
			s.take(outcomes)
			if batchEnds == nil {
				batchBegan = time.Now()
			}
			wait := min(batchPause, longestBatch-time.Since(batchBegan))
			if len(s.running) == 0 {
				wait = 0
			}
			batchEnds = time.After(wait)
		case <-batchEnds:
			batchEnds = nil
			s.record()
			look()
		}
	}
}

// IsBehind reports whether the build that is being served waits for a first try at some request.
func (r *Reviewer) IsBehind() bool {
	served := r.Build()
	known, hasReviews := served.Facts.Reviews.(*facts)
	return hasReviews && slices.ContainsFunc(jobsOf(served.Catalogs...), func(j job) bool {
		_, isTried := known.answers[j.key]
		return j.kind != keep && !isTried
	})
}

// Unanswered returns the names of the bundles about which a catalog has asked what only a registry can tell.
// hasUntried is false if that has been tried for each of them, and has failed.
func (r *Reviewer) Unanswered(c *build.Catalog) (names []string, hasUntried bool) {
	answers := r.Ledger.current()
	for _, j := range jobsOf(c) {
		known, isTried := answers[j.key]
		if j.kind != keep && (!isTried || (known.hasFailed() && known.FailsUnder == "")) {
			names = append(names, j.subject.Name)
			hasUntried = hasUntried || !isTried
		}
	}
	slices.Sort(names)
	return slices.Compact(names), hasUntried
}
