package publish

import (
	"context"
	"errors"
	"log/slog"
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
	state     atomic.Pointer[status.Publish]
}

func (s *Service) newJob(source config.Source) *job {
	j := &job{source: source, catalogs: s.catalogs, publisher: newPublisher(source, s.credentials), log: s.log.With("source", source.Name), wake: make(chan struct{}, 1)}
	j.state.Store(&status.Publish{Repository: source.Publish.Repository})
	return j
}

func (j *job) isFor(source config.Source) bool {
	return source.Name == j.source.Name && source.Publish == j.source.Publish
}

// content is not ready while an image of it could wipe out a good one.
func (j *job) content() (_ content, ready bool) {
	state, snapshot := j.catalogs.Source(j.source.Name)
	if snapshot == nil || state.Doubts.Has(status.NeverSynced, "") || state.Phase == status.Pending {
		return content{}, false
	}
	return content{snapshot, state.Doubts}, len(snapshot.Packages()) > 0 || state.Phase == status.Succeeded
}

func (j *job) record(image string, err error) {
	state := *j.state.Load()
	if err != nil {
		state.Error = redact.Error(err).Error()
	} else {
		state = status.Publish{Repository: state.Repository, Image: image, LastSuccess: time.Now().UTC().Truncate(time.Second)}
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
	// tried is the digest of the last catalog that was pushed, or that waits for its retry.
	tried := ""
	backoff := loop.Backoff{First: firstRetry, Longest: longestRetry}
	var retry <-chan time.Time
	for {
		if content, ready := j.content(); ready && content.Digest() != tried {
			tried, retry = content.Digest(), j.push(ctx, content, &backoff)
		}
		select {
		case <-ctx.Done():
			return
		case <-j.wake:
		case <-retry:
			tried = ""
		case <-verify.C:
			tried = ""
			j.publisher.Forget()
		}
	}
}

// push returns when to retry, or nil if there is no need.
func (j *job) push(ctx context.Context, content content, backoff *loop.Backoff) <-chan time.Time {
	image, err := j.publisher.Publish(ctx, content)
	if ctx.Err() != nil {
		return nil
	}
	if j.record(image, err); err == nil {
		j.log.Info("published", "image", image)
		backoff.Reset()
		return nil
	}
	if errors.Is(err, catalog.ErrDamaged) {
		j.catalogs.Repair()
	}
	wait := backoff.Next()
	j.log.Error("cannot publish; serving is not affected", "error", redact.Error(err), "retryIn", wait)
	return time.After(wait)
}
