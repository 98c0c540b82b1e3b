package sync

import (
	"context"
	"errors"
	"math/rand/v2"
	stdsync "sync"
	"time"

	"github.com/robfig/cron/v3"

	"catalogsync/internal/loop"
)

const (
	firstRetry   = 2 * time.Second
	longestRetry = 5 * time.Minute
	maxJitter    = 30 * time.Second
)

// start polls at once, then on the schedule, on triggers, and sooner after a failure.
func (w *worker) start() {
	ctx, cancel := context.WithCancel(context.Background())
	clock := cron.New()
	if !w.config.Paused {
		// The job only signals: cron would let runs overlap, and dies of a panic.
		clock.Schedule(jittered{w}, cron.FuncJob(func() { w.trigger(Request{}) }))
		w.trigger(Request{})
	}
	clock.Start()
	var running stdsync.WaitGroup
	running.Go(func() { w.pollForever(ctx) })
	running.Go(func() { w.watchForDamage(ctx) })
	w.stop = func() {
		cancel()
		<-clock.Stop().Done()
		running.Wait()
	}
}

// trigger merges into any request that is still waiting.
func (w *worker) trigger(request Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending.Recheck = w.pending.Recheck || request.Recheck
	w.pending.AllowRemovals = w.pending.AllowRemovals || request.AllowRemovals
	w.polling = true
	loop.Wake(w.wake)
}

func (w *worker) pollForever(ctx context.Context) {
	var retry <-chan time.Time
	backoff := loop.Backoff{First: firstRetry, Longest: longestRetry}
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.repair:
			if repaired, changes := w.load(ctx, w.content.Load()); ctx.Err() == nil {
				w.serve(repaired, changes)
			}
			continue
		case <-retry:
			w.trigger(Request{})
			continue
		case <-w.wake:
		}
		w.mu.Lock()
		request := w.pending
		pollCtx, interrupt := context.WithCancel(ctx)
		w.pending, w.retry, w.interrupt = Request{}, time.Time{}, interrupt
		w.mu.Unlock()

		if len(w.repair) > 0 {
			interrupt()
		}
		result := w.poll(pollCtx, request)
		if interrupt(); errors.Is(result.Err, context.Canceled) {
			w.trigger(request)
			continue
		}

		w.mu.Lock()
		if result.Err != nil || result.Incomplete {
			delay := backoff.Next()
			retry, w.retry = time.After(delay), time.Now().Add(delay)
			// A re-check that was asked for is still owed. Leave to remove is not: it was for what the user saw.
			w.pending.Recheck = w.pending.Recheck || (request.Recheck && result.Err != nil)
		} else {
			retry = nil
			backoff.Reset()
		}
		w.polling = len(w.wake) > 0
		w.mu.Unlock()
	}
}

// watchForDamage puts a repair ahead of a running poll: till it is done, OLM cannot list the catalog.
func (w *worker) watchForDamage(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.suspect:
		}
		served := w.content.Load()
		for key := range served.artifacts {
			if _, err := w.engine.options.Store.OpenCompiled(served.records[key].Served.Compiled); err != nil {
				loop.Wake(w.repair)
				w.mu.Lock()
				w.interrupt()
				w.mu.Unlock()
				break
			}
		}
	}
}

// jittered delays each poll by up to a tenth of the wait, so that sources and replicas spread out.
type jittered struct{ *worker }

func (j jittered) Next(now time.Time) time.Time {
	next := j.schedule.Next(now)
	if wait := next.Sub(now); wait > 0 {
		next = next.Add(rand.N(min(wait/10, maxJitter) + 1))
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.scheduled = next
	return next
}
