package httpclient

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Watch tells work that waits for a silent server from work that is only slow. The zero value is ready to use.
type Watch struct {
	mu sync.Mutex
	// waits has the start of each wait that is going on, the oldest first.
	waits []time.Time
}

type watchKey struct{}

// Attach returns a context whose requests the watch sees.
func (w *Watch) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, watchKey{}, w)
}

// Silence returns the longest time for which a request has now been waiting to hear from the server.
func (w *Watch) Silence() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waits) == 0 {
		return 0
	}
	return time.Since(w.waits[0])
}

func watchOf(ctx context.Context) *Watch {
	if watch, attached := ctx.Value(watchKey{}).(*Watch); attached {
		return watch
	}
	return new(Watch)
}

// wait notes that a wait begins, and returns what to call at its end.
func (w *Watch) wait() (end func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	start := time.Now()
	w.waits = append(w.waits, start)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		i := slices.Index(w.waits, start)
		w.waits = slices.Delete(w.waits, i, i+1)
	}
}
