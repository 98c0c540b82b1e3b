package publish

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/loop"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
)

const (
	firstRetry   = time.Second
	longestRetry = 5 * time.Minute
	// A registry can lose images to a clean-up rule or a restore, so all of them are checked this often.
	verifyEvery = 24 * time.Hour
)

// job decides when one source is published, and remembers how that went.
type job struct {
	source    config.Source
	catalogs  Catalogs
	publisher *publisher
	log       *slog.Logger
	wake      chan struct{}
	stop      func()
	state     atomic.Pointer[jobState]
}

type jobState struct {
	status.Publish
	kept []string
}

func (s *Service) newJob(source config.Source, since time.Time) *job {
	j := &job{source: source, catalogs: s.catalogs, publisher: newPublisher(source, s.credentials, since), log: s.log.With("source", source.Name), wake: make(chan struct{}, 1)}
	j.state.Store(&jobState{Publish: status.Publish{Repository: source.Publish.Repository}})
	return j
}

func (j *job) isFor(source config.Source) bool {
	return source.Name == j.source.Name && source.Publish == j.source.Publish
}

// content is not ready until the source has been polled, since the published catalog may be ahead of the store.
func (j *job) content() (_ content, ready bool) {
	state, _ := j.catalogs.Source(j.source.Name)
	if state.Name == "" || state.Doubts.Has(status.NeverSynced, "") || state.Phase == status.Pending {
		return content{}, false
	}
	served := j.catalogs.Content(j.source.Name)
	return content{served, state.Phase == status.Succeeded}, served != nil
}

// key changes whenever a push could have another outcome. What the source knows matters only while the guard keeps something.
func (c content) key(guarded bool) [sha256.Size]byte {
	// Neither these types nor a hash can make encoding fail.
	sum := sha256.New()
	encoder := json.NewEncoder(sum)
	_, _ = encoder.Encode(c.Digest()), encoder.Encode(c.Origins)
	if guarded {
		_, _ = encoder.Encode(c.Known), encoder.Encode(c.sound)
	}
	return [sha256.Size]byte(sum.Sum(nil))
}

func (j *job) record(result outcome) {
	state := *j.state.Load()
	if result.image != "" {
		state.Image, state.kept = result.image, result.kept
	}
	if err := errors.Join(result.failure, result.guarded); err != nil {
		state.Error = redact.Error(errors.New(strings.ReplaceAll(err.Error(), "\n", ". "))).Error()
	} else {
		state.Error, state.LastSuccess = "", time.Now().UTC().Truncate(time.Second)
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
	var retry <-chan time.Time
	for {
		if content, ready := j.content(); ready && content.key(guarded) != tried {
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
		j.log.Info("published", "image", result.image)
	}
	if result.guarded != nil {
		j.log.Error("not all that is served was published", "error", redact.Error(result.guarded))
	}
	if result.failure == nil {
		backoff.Reset()
		return nil
	}
	if errors.Is(result.failure, catalog.ErrDamaged) {
		j.catalogs.Repair()
	}
	wait := backoff.Next()
	j.log.Error("cannot publish; serving is not affected", "error", redact.Error(result.failure), "retryIn", wait)
	return time.After(wait)
}
