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

// scheduler decides when one source is polled and repaired. One goroutine does both, which is why they never overlap.
type scheduler struct {
	schedule cron.Schedule
	work     *follower

	pollDue, damageCheckDue, repairDue chan struct{}
	// stop ends the goroutines and waits for them. It does nothing before start.
	stop func()

	mu stdsync.Mutex
	// pending merges the requests that wait for the next poll.
	pending Request
	// busy is set from a trigger until its poll has ended.
	busy                     bool
	nextScheduled, nextRetry time.Time
	// interrupt ends the running poll, if there is one.
	interrupt func()
}

func newScheduler(schedule cron.Schedule, work *follower) *scheduler {
	return &scheduler{
		schedule: schedule, work: work, stop: func() {}, interrupt: func() {},
		pollDue: make(chan struct{}, 1), damageCheckDue: make(chan struct{}, 1), repairDue: make(chan struct{}, 1),
	}
}

// start polls at once, then on the schedule, on triggers, and sooner after a failure.
func (s *scheduler) start() {
	clock := cron.New()
	if !s.work.Config.Paused {
		// The job only signals, because cron would let runs overlap and would die of a panic.
		clock.Schedule(jittered{s}, cron.FuncJob(func() { s.trigger(Request{}) }))
		s.trigger(Request{})
	}
	clock.Start()
	stopWork := loop.Start(context.Background(), s.run, s.watchForDamage)
	s.stop = func() {
		<-clock.Stop().Done()
		stopWork()
	}
}

// trigger asks for a poll, and merges into any request that is still waiting.
func (s *scheduler) trigger(request Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending.Recheck = s.pending.Recheck || request.Recheck
	if request.AllowRemovals {
		s.pending.AllowRemovals, s.pending.allowedUnder = true, request.allowedUnder
	}
	s.busy = true
	loop.Wake(s.pollDue)
}

// state returns whether a poll is running or waiting, and when the next one starts.
func (s *scheduler) state() (busy bool, next time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.nextRetry.IsZero() && s.nextRetry.Before(s.nextScheduled) {
		return s.busy, s.nextRetry
	}
	return s.busy, s.nextScheduled
}

// waiting returns what was asked for and has not been done.
func (s *scheduler) waiting() Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending
}

func (s *scheduler) run(ctx context.Context) {
	var retry <-chan time.Time
	backoff := loop.Backoff{First: firstRetry, Longest: longestRetry}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-s.repairDue:
			s.work.repair(ctx)
		case <-retry:
			s.trigger(Request{})
		case <-s.pollDue:
			retry = s.pollOnce(ctx, &backoff)
		}
	}
}

// pollOnce returns when to retry, or nil if there is no need.
func (s *scheduler) pollOnce(ctx context.Context, backoff *loop.Backoff) <-chan time.Time {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	s.mu.Lock()
	request := s.pending
	s.pending, s.nextRetry, s.interrupt = Request{}, time.Time{}, interrupt
	s.mu.Unlock()
	if len(s.repairDue) > 0 {
		interrupt()
	}

	result := s.work.poll(ctx, request)
	if errors.Is(result.Err, context.Canceled) {
		s.trigger(request)
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy = len(s.pollDue) > 0
	if result.Err == nil && !result.Incomplete {
		backoff.Reset()
		return nil
	}
	// Retry a failed re-check. Do not retry --allow-removals, since it approved only what the admin saw.
	s.pending.Recheck = s.pending.Recheck || (request.Recheck && result.Err != nil)
	wait := backoff.Next()
	s.nextRetry = time.Now().Add(wait)
	return time.After(wait)
}

// watchForDamage puts a repair ahead of a running poll, because OLM cannot list the catalog until the repair is done.
func (s *scheduler) watchForDamage(ctx context.Context) {
	for loop.Wait(ctx, s.damageCheckDue, nil) {
		if _, damage := s.work.soundArtifacts(); damage {
			loop.Wake(s.repairDue)
			s.mu.Lock()
			s.interrupt()
			s.mu.Unlock()
		}
	}
}

// jittered delays each poll by up to a tenth of the wait, so that sources and replicas spread out.
type jittered struct{ *scheduler }

func (j jittered) Next(now time.Time) time.Time {
	next := j.schedule.Next(now)
	if wait := next.Sub(now); wait > 0 {
		next = next.Add(rand.N(min(wait/10, maxJitter) + 1))
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.nextScheduled = next
	return next
}
