// Package loop holds what the daemon's background loops share: being woken, and waiting before a retry.
package loop

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// Wake tells a loop that there is work, and never blocks. The channel must have
// room for one value, so that wake-ups which arrive while the loop is busy merge into one.
func Wake(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// Backoff gives the waits between retries. They double from First up to Longest.
type Backoff struct {
	First, Longest time.Duration

	last time.Duration
}

// Next returns the wait after one more failure. It adds up to a quarter at random, so that replicas do not retry in step.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.First), b.Longest)
	return b.last + rand.N(b.last/4+1)
}

// Reset follows a success, and makes the next wait the first again.
func (b *Backoff) Reset() { b.last = 0 }

// Wait returns once the loop is woken or the timer fires, and reports whether ctx goes on. Either channel may be nil.
func Wait(ctx context.Context, wake <-chan struct{}, timer <-chan time.Time) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-timer:
	}
	return ctx.Err() == nil
}

// Start runs each function in a goroutine of its own. stop ends them, and waits for them.
func Start(ctx context.Context, work ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, run := range work {
		running.Go(func() { run(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}
