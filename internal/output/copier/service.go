// Package copier keeps the mirrors filled. It copies the images of the bundles that catalogs ask for, looks for those
// that somebody else copies, and tells the ledger which bundles may be served.
//
// One loop does the deciding, in passes. A pass follows the build (wants.go, places.go), works out each bundle's answer (answers.go),
// and starts what is due (work.go). The work (images.go) runs beside the loop, and only notes its outcome on the image that it was for.
package copier

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"catalogsync/internal/build"
	"catalogsync/internal/copies"
	"catalogsync/internal/loop"
	"catalogsync/internal/output"
	"catalogsync/internal/redact"
)

const (
	// busyPass is the time between two passes while work is running.
	busyPass = 200 * time.Millisecond
	// While there is a backlog, answers are gathered for a time that doubles between these, since each batch causes a build and a publish.
	firstBatch, longestBatch = time.Second, time.Minute
	// After a poll, the images are verified unless that was done less than verifyPerImage ago for each. With no poll, verifyEvery applies.
	verifyPerImage, verifyEvery = time.Second, 24 * time.Hour
)

// Service is the output.Service for `mirror`, and for the check of `rewriteImages`.
type Service struct {
	env    output.Env
	ledger *copies.Ledger
	wake   chan struct{}
	// summary is what Describe reads, so that it never waits for a pass.
	summary    atomic.Pointer[summary]
	recheckDue atomic.Bool
	// rechecked has the name of each source whose images are due to be asked for new signatures.
	rechecked sync.Map
	workers   sync.WaitGroup

	// mu guards the rest, and every image and bundle.
	mu       sync.Mutex
	followed *build.Build
	leads    bool
	// isOnce is set if each piece of work is tried only once.
	isOnce   bool
	catalogs map[string]*wanted
	// images is by the name in the mirror. queue has the same in the order of their bundles, so that bundles are finished one by one.
	images map[string]*image
	queue  []*image
	shift  *shift
	// sent counts the bytes of the shifts that have ended.
	sent int64
	// pruning keeps work from starting.
	pruning bool

	verified time.Time
	// nextBatch is when answers are given at the latest, and lastOutcome is when some work last ended.
	nextBatch, lastOutcome time.Time
	batches                loop.Backoff
	// hasNews is set while the ledger may lack an answer, and hasNewNeeds while a bundle that has been read is not placed.
	hasNews, hasNewNeeds, isUnsaved bool
}

// NewService returns a service that starts from what the ledger knows.
func NewService(env output.Env) *Service {
	s := &Service{env: env, ledger: env.Copies, wake: make(chan struct{}, 1), verified: time.Now()}
	s.batches = loop.Backoff{First: firstBatch, Longest: longestBatch}
	s.summary.Store(new(summary))
	return s
}

// Wake follows a change to the catalogs, the config or the leadership.
func (s *Service) Wake() { loop.Wake(s.wake) }

// Recheck has the mirrors asked about every image at the next Wake.
func (s *Service) Recheck(string) { s.recheckDue.Store(true) }

// RecheckSignatures has what was attached to a source's images since their copies copied too, at the next Wake.
func (s *Service) RecheckSignatures(source string) { s.rechecked.Store(source, true) }

// Run keeps the mirrors up to date until ctx ends.
func (s *Service) Run(ctx context.Context) {
	defer s.stop()
	for ctx.Err() == nil {
		next, _ := s.pass(ctx)
		s.pause(ctx, next)
	}
}

// Once tries all that the build asks for and that it has not tried yet, and reports whether every mirror is whole.
// A build on its answers may ask for more, so the caller repeats both until the build stays the same.
func (s *Service) Once(ctx context.Context) bool {
	defer s.stop()
	s.mu.Lock()
	s.isOnce = true
	s.mu.Unlock()
	for ctx.Err() == nil {
		next, isBusy := s.pass(ctx)
		if !isBusy {
			return s.summary.Load().isWhole()
		}
		s.pause(ctx, next)
	}
	return false
}

func (s *Service) pause(ctx context.Context, until time.Time) {
	select {
	case <-ctx.Done():
	case <-s.wake:
	case <-time.After(time.Until(until)):
	}
}

// stop keeps what the last work has learnt.
func (s *Service) stop() {
	s.workers.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endShift()
	s.save()
}

// pass returns when the next one is due.
func (s *Service) pass(ctx context.Context) (next time.Time, isBusy bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if !s.follow(ctx) {
		return now.Add(verifyEvery), false
	}
	s.verifyIfDue(now)
	s.markRechecked()
	s.answer()
	if s.shift != nil && s.shift.running == 0 && s.shift.ctx.Err() != nil {
		s.endShift()
	}
	// Retries that are due at about the same time share their connections and their batch.
	next = slices.MaxFunc([]time.Time{s.start(ctx, now), now.Add(firstRetry)}, time.Time.Compare)
	if s.shift != nil && s.shift.running == 0 {
		s.endShift()
	}
	isBusy = s.shift != nil
	if s.hasNews && s.isBatchDue(now) {
		s.give(now)
	} else if s.isUnsaved {
		s.save()
	}
	s.summarize()
	switch {
	case isBusy, s.hasNews:
		next = now.Add(busyPass)
	case s.isUnsaved:
		next = slices.MinFunc([]time.Time{next, now.Add(longestBatch)}, time.Time.Compare)
	}
	return next, isBusy
}

// verifyIfDue ties the checks to the polls, so that `registryPoll` also says how soon a loss is noticed.
func (s *Service) verifyIfDue(now time.Time) {
	elapsed := now.Sub(s.verified)
	isPolled := false
	for _, source := range s.env.Polls() {
		isPolled = isPolled || source.LastSuccess.After(s.verified)
	}
	isDue := elapsed >= verifyEvery || (isPolled && elapsed >= time.Duration(len(s.images))*verifyPerImage)
	isAsked := s.recheckDue.Swap(false)
	if s.isOnce || (!isAsked && !isDue) {
		return
	}
	if isAsked {
		s.retryNow()
	}
	s.verified = now
	for _, each := range s.queue {
		each.doubt()
	}
}

// markRechecked takes the images that the config names along with those of any source.
func (s *Service) markRechecked() {
	for source := range s.rechecked.Range {
		s.rechecked.Delete(source)
		isFromThere := func(from origin) bool { return from.source == source || from.source == "" }
		for _, each := range s.queue {
			if s.leads && slices.ContainsFunc(each.origins, isFromThere) {
				each.mustReadSignatures = true
			}
		}
	}
}

// isBatchDue gives answers at once when all work has ended, and soon when only a few slow images are left.
func (s *Service) isBatchDue(now time.Time) bool {
	switch {
	case s.shift == nil:
		s.batches.Reset()
		s.nextBatch = time.Time{}
		return true
	case s.isOnce:
		return false
	case s.nextBatch.IsZero():
		s.nextBatch = now.Add(s.batches.Next())
	}
	return !now.Before(s.nextBatch) || (s.shift.running <= stragglers && now.Sub(s.lastOutcome) >= firstBatch)
}

// give hands the answers to the ledger, which causes a build if they are new.
func (s *Service) give(now time.Time) {
	s.markUnneeded(now)
	if s.ledger.Set(s.answers()) {
		s.nextBatch = time.Time{}
	}
	s.hasNews = false
	s.save()
}

// save goes on without the store, since a full disk must not keep upgrades from the clusters.
func (s *Service) save() {
	err := s.ledger.Save()
	if err != nil && !s.isUnsaved {
		s.env.Log.Error("cannot store what the mirror has; after a restart it is asked again", "error", redact.Error(err))
	}
	s.isUnsaved = err != nil
}
