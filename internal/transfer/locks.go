package transfer

import (
	"context"
	"sync"
)

// locks has a mutex for each key that is in use. Unlike a sync.Mutex, it can be waited for until a context ends.
type locks struct {
	mu sync.Mutex
	// held has a channel for each key, which is closed when the key is released.
	held map[itemKey]chan struct{}
}

// lock returns a function that may be called more than once.
func (l *locks) lock(ctx context.Context, key itemKey) (unlock func(), err error) {
	for ctx.Err() == nil {
		released, isOurs := l.try(key)
		if isOurs {
			return sync.OnceFunc(func() { l.release(key) }), nil
		}
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (l *locks) try(key itemKey) (released chan struct{}, isOurs bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if released, isHeld := l.held[key]; isHeld {
		return released, false
	}
	if l.held == nil {
		l.held = map[itemKey]chan struct{}{}
	}
	l.held[key] = make(chan struct{})
	return nil, true
}

func (l *locks) release(key itemKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.held[key])
	delete(l.held, key)
}
