package reviewer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/bundles"
	"catalogsync/internal/curate"
	"catalogsync/internal/loop"
	"catalogsync/internal/redact"
	"catalogsync/internal/version"
)

const (
	// A tag is read again after this long.
	tagLifetime              = time.Hour
	firstRetry, longestRetry = 2 * time.Second, 15 * time.Minute
)

// shift is a reviewer's work under one config. One goroutine uses it, and the lanes send that one their outcomes.
type shift struct {
	*Reviewer
	ctx    context.Context
	cancel context.CancelFunc
	config *config.Config
	// settings sums up all that could mend a lasting failure.
	settings string
	reach    bundles.Reach
	// retries is set if a job may be done more than once.
	retries bool

	// jobs are the requests of catalogs.
	catalogs []*build.Catalog
	jobs     []job
	// running has the jobs that a lane has, and unrecorded the answers that the ledger has yet to get.
	running    map[key]bool
	unrecorded map[key]*answer
	attempts   map[key]*attempt
	finished   chan []outcome
	lanes      sync.WaitGroup
}

// attempt is the last try at a job.
type attempt struct {
	started time.Time
	failed  bool
	// retryAt is the zero time unless another try could end better.
	retryAt time.Time
	backoff loop.Backoff
}

func (r *Reviewer) newShift(ctx context.Context, reach bundles.Reach) *shift {
	s := &shift{
		Reviewer: r, config: r.Build().Config, reach: reach,
		running: map[key]bool{}, unrecorded: map[key]*answer{}, attempts: map[key]*attempt{}, finished: make(chan []outcome),
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	if s.config != nil {
		settings := fmt.Sprint(version.String(), s.config.Registries, s.config.Limits)
		for _, source := range s.config.Sources {
			settings += fmt.Sprintln(source.Name, source.Endpoint, source.Image)
		}
		s.settings = fmt.Sprintf("%.8x", sha256.Sum256([]byte(settings)))
	}
	return s
}

// end stops what is under way, and records what has been answered.
func (s *shift) end() {
	s.cancel()
	s.lanes.Wait()
	s.record()
}

// startDue starts the jobs that are due, and returns when to look again.
func (s *shift) startDue() (next time.Time) {
	served := s.Build()
	if served.Config != s.config {
		return time.Now()
	}
	if !slices.Equal(served.Catalogs, s.catalogs) {
		s.catalogs, s.jobs = served.Catalogs, jobsOf(served.Catalogs...)
	}
	var due []job
	now, answers, rechecks := time.Now(), s.Ledger.current(), s.lastRechecks()
	next = now.Add(tagLifetime)
	for _, j := range s.jobs {
		switch at, isWanted := s.dueAt(j, answers, rechecks[j.subject.Source]); {
		case !isWanted:
		case !at.After(now):
			due = append(due, j)
			s.running[j.key] = true
		case at.Before(next):
			next = at
		}
	}
	if len(due) > 0 {
		s.start(due)
	}
	// Jobs that come due close together share a round, and so its connections.
	return next.Add(firstRetry / 4)
}

// dueAt returns false for a job that need not be done again.
func (s *shift) dueAt(j job, answers map[key]answer, recheck time.Time) (at time.Time, isWanted bool) {
	known, isAnswered := answers[j.key]
	_, isUnrecorded := s.unrecorded[j.key]
	last := s.attempts[j.key]
	switch {
	case s.running[j.key] || isUnrecorded || (last != nil && !s.retries):
		return at, false
	case s.reach == bundles.AtHand:
		return at, j.kind != keep && (!isAnswered || (known.FailsUnder != "" && known.FailsUnder != s.settings))
	case last != nil && last.failed && last.started.After(recheck):
		return last.retryAt, !last.retryAt.IsZero()
	case !isAnswered:
		return at, true
	case known.hasFailed():
		return at, known.FailsUnder != s.settings || !recheck.IsZero()
	case j.kind == readTag && known.ReadAt.After(recheck) && !known.ReadAt.After(time.Now()):
		return known.ReadAt.Add(tagLifetime), true
	case j.kind == keep:
		return at, !s.Library.Keeps(j.subject.ContentDigest())
	}
	return at, j.kind == readTag
}

func (s *shift) start(jobs []job) {
	s.Log.Debug("reviewing", "requests", len(jobs))
	reader := s.Library.NewReader(bundles.Options{Config: s.config, Credentials: s.Credentials, Reach: s.reach, Requested: true})
	s.lanes.Go(func() {
		defer reader.Close()
		var round sync.WaitGroup
		for _, lane := range inLanes(jobs) {
			round.Go(func() {
				select {
				case s.finished <- s.work(s.ctx, reader, lane):
				case <-s.ctx.Done():
				}
			})
		}
		round.Wait()
	})
}

func (s *shift) take(outcomes []outcome) {
	var failures []error
	for _, o := range outcomes {
		delete(s.running, o.key)
		if o.err == nil {
			s.attempts[o.key], s.unrecorded[o.key] = &attempt{started: o.started}, &o.answer
			continue
		}
		if last := s.attempts[o.key]; (last == nil || !last.failed) && s.reach == bundles.Fetch {
			failures = append(failures, o.err)
		}
		s.takeFailure(o)
	}
	if len(failures) > 0 {
		s.Log.Warn("cannot review", "package", outcomes[0].subject.Package, "requests", len(failures), "error", redact.Error(failures[0]))
	}
}

func (s *shift) takeFailure(o outcome) {
	next := &attempt{started: o.started, failed: true, backoff: loop.Backoff{First: firstRetry, Longest: longestRetry}}
	if last := s.attempts[o.key]; last != nil && last.failed {
		next.backoff = last.backoff
	}
	s.attempts[o.key] = next
	var failure answer
	if bundles.IsLasting(o.err) {
		failure.FailsUnder = s.settings
	} else {
		next.retryAt = time.Now().Add(next.backoff.Next())
	}
	switch message := redact.Error(o.err).Error(); {
	case errors.Is(o.err, bundles.ErrNotAtHand):
		s.unrecorded[o.key] = nil
	case o.kind == keep, s.Ledger.current()[o.key].Reading.Digest != "":
		// A failure is no news about a tag, so the digest that was last read stands.
	case o.kind == compare:
		failure.Verdict.Failure = message
		s.unrecorded[o.key] = &failure
	default:
		failure.Reading.Failure = message
		s.unrecorded[o.key] = &failure
	}
}

// record saves the library first, since an answer may say that it keeps a bundle.
func (s *shift) record() {
	if err := errors.Join(s.Library.Save(), s.Ledger.record(s.unrecorded)); err != nil {
		s.Log.Error("cannot store the reviews", "error", err)
	}
	clear(s.unrecorded)
}

// forgetUnasked lets go of the answers and the manifests that no catalog asks for. It waits for a build that has taken in every answer.
//
// An approved bundle stays for as long as the config names it, since its source may have dropped it for good.
func (s *shift) forgetUnasked() {
	served := s.Build()
	isSettled := len(s.running)+len(s.unrecorded) == 0 && served.Facts.Reviews == s.Ledger.Reviews() && slices.Equal(served.Catalogs, s.catalogs)
	if s.reach == bundles.AtHand || !isSettled {
		return
	}
	asked, toKeep := map[key]bool{}, map[string]bool{}
	var subjects []curate.Subject
	for _, j := range s.jobs {
		asked[j.key] = true
		subjects = append(subjects, j.subjects()...)
	}
	for _, c := range served.Catalogs {
		subjects = append(subjects, c.Curation.Requests.Copies...)
		for _, entry := range c.Config.Approved {
			toKeep[entry.Content] = true
		}
		for _, subject := range c.Curation.Requests.Keep {
			toKeep[subject.ContentDigest()] = true
		}
	}
	var kept []string
	for name, known := range s.Ledger.current() {
		if known.Kept != nil && toKeep[known.Kept.Digest] {
			kept = append(kept, known.Kept.Digest)
		} else if !asked[name] {
			s.unrecorded[name] = nil
		}
	}
	for name := range s.attempts {
		if !asked[name] {
			delete(s.attempts, name)
		}
	}
	s.Library.KeepOnly(subjects, kept)
	s.record()
}
