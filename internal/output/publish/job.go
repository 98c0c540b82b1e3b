package publish

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/loop"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
)

const (
	firstRetry   = time.Second
	longestRetry = 5 * time.Minute
	// longestLook bounds how long a replica goes on serving inline what the leader has pushed.
	longestLook = 30 * time.Second
	// A registry can lose images to a clean-up rule or a restore, so all of them are checked this often.
	verifyEvery = 24 * time.Hour
)

// job decides when one catalog is published, and remembers how that went.
type job struct {
	target    Target
	catalogs  Catalogs
	publisher *publisher
	log       *slog.Logger
	wake      chan struct{}
	stop      func()
	state     atomic.Pointer[jobState]
	// recheck is set from an admin's trigger until the next wake.
	recheck atomic.Bool
}

type jobState struct {
	status.Publish
	kept, oldTags []string
}

func (s *Service) newJob(target Target) *job {
	j := &job{target: target, catalogs: s.catalogs, log: s.log.With("catalog", target.Catalog), wake: make(chan struct{}, 1)}
	j.publisher = newPublisher(target, s.credentials, s.catalogs.BundleImages())
	j.state.Store(&jobState{Publish: status.Publish{Repository: target.Repository}})
	return j
}

func (j *job) record(result outcome) {
	state := *j.state.Load()
	if result.image != "" {
		state.Image, state.kept, state.oldTags = result.image, result.kept, result.oldTags
	}
	if err := errors.Join(result.failure, result.guarded); err != nil {
		state.Error = redact.Error(errors.New(strings.ReplaceAll(err.Error(), "\n", ". "))).Error()
	} else if state.Error = ""; result.image != "" {
		state.LastSuccess = time.Now().UTC().Truncate(time.Second)
	}
	j.state.Store(&state)
}

func (j *job) start(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { j.run(ctx) })
	j.stop = func() {
		cancel()
		running.Wait()
	}
}

func (j *job) run(ctx context.Context) {
	verify := time.NewTicker(verifyEvery)
	defer verify.Stop()
	// tried is the key of the last content that was pushed, or that waits for its retry.
	var tried, none [sha256.Size]byte
	guarded := false
	backoff := loop.Backoff{First: firstRetry, Longest: longestRetry}
	if j.target.LooksOnly {
		backoff.Longest = longestLook
	}
	var retry <-chan time.Time
	for {
		if content, ready := j.content(); ready && content.key(guarded) != tried {
			if tried != none && j.target.LooksOnly {
				backoff.Reset() // The leader is about to push this change.
			}
			result := j.publisher.Publish(ctx, content)
			if ctx.Err() != nil {
				return
			}
			guarded = result.guarded != nil
			tried, retry = content.key(guarded), j.report(result, &backoff)
		}
		select {
		case <-ctx.Done():
			return
		case <-j.wake:
			if j.recheck.Swap(false) {
				tried = none
				j.publisher.Recheck()
			}
		case <-retry:
			tried = none
		case <-verify.C:
			tried = none
			j.publisher.Forget()
		}
	}
}

// report returns when to retry, or nil if there is no need.
func (j *job) report(result outcome, backoff *loop.Backoff) <-chan time.Time {
	if j.record(result); result.image != "" {
		j.log.Info("published", "image", result.image, "encoded", result.encoded)
	}
	if result.guarded != nil {
		j.log.Error("not all that is served was published", "error", redact.Error(result.guarded))
	}
	if result.failure == nil && result.awaited {
		return time.After(backoff.Next())
	} else if result.failure == nil {
		backoff.Reset()
		return nil
	}
	if errors.Is(result.failure, catalog.ErrDamaged) {
		j.catalogs.Repair()
	}
	wait := backoff.Next()
	j.log.Error("cannot publish; serving goes on", "error", redact.Error(result.failure), "retryIn", wait)
	return time.After(wait)
}
