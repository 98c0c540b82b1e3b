// Package sync keeps catalogs equal to their sources: it lists, diffs against the store,
// fetches and compiles what changed, commits once, and swaps in new snapshots.
package sync

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"slices"
	stdsync "sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/loop"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// Trigger's errors.
var (
	ErrUnknownSource = errors.New("no such source")
	ErrPaused        = errors.New("the source is paused")
)

// Options wires an engine. Progress is optional.
type Options struct {
	Store     *store.Store
	NewSource func(config.Source, config.Limits) source.Source
	Observer  Observer
	Log       *slog.Logger
	// Progress is told of artifacts to fetch as they are found, and of each one done.
	Progress func(found, done int)
}

// Observer hears from the engine's goroutines, and must not keep them waiting.
type Observer interface {
	// Swapped follows each replacement of the catalogs, whether or not their content differs.
	Swapped()
	// Changed follows a swap that changed a source's packages.
	Changed(source string, changes []store.Change)
	// Polled comes at the end of a poll, and Settled once the status shows that poll.
	Polled(Result)
	Settled()
}

// Request says what a poll does beyond following the list.
type Request struct {
	// Recheck compares every digest, which finds a release that was pushed again.
	Recheck bool
	// AllowRemovals lets held removals through.
	AllowRemovals bool
}

// Result is how a poll went.
type Result struct {
	Source      string
	Changes     []store.Change
	NewFindings []catalog.Finding
	Duration    time.Duration
	Err         error
	// Incomplete means that some fetch failed, and will be tried again.
	Incomplete bool

	findings []catalog.Finding
	held     int
}

// Outcome is updated, unchanged or failed.
func (r Result) Outcome() string {
	switch {
	case r.Err != nil:
		return "failed"
	case len(r.Changes) > 0:
		return "updated"
	}
	return "unchanged"
}

// Engine runs a worker for each source.
type Engine struct {
	options      Options
	compileSlots *semaphore.Weighted
	catalogs     atomic.Pointer[[]*Catalog]

	// applying is held while workers are replaced.
	applying stdsync.Mutex
	running  bool

	mu           stdsync.Mutex
	workers      []*worker
	derived      []config.Catalog
	retention    time.Duration
	reconfigured bool
}

// New returns an engine with no sources.
func New(options Options) *Engine {
	e := &Engine{options: options, compileSlots: semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))}
	e.catalogs.Store(new([]*Catalog))
	return e
}

// Apply makes the engine follow a config, and returns once the stored content is served under it.
// A source whose settings are the same is not touched.
func (e *Engine) Apply(cfg *config.Config) error {
	e.applying.Lock()
	defer e.applying.Unlock()
	var workers, created []*worker
	for _, s := range cfg.Sources {
		w := e.worker(s.Name)
		if w == nil || w.limits != cfg.Limits || !reflect.DeepEqual(w.config, s) {
			schedule, err := s.RegistryPoll.Parse()
			if err != nil {
				return fmt.Errorf("source %s: registryPoll.%w", s.Name, err)
			}
			w = &worker{
				engine: e, config: s, limits: cfg.Limits, schedule: schedule, created: time.Now(),
				source: e.options.NewSource(s, cfg.Limits), log: e.options.Log.With("source", s.Name),
				wake: make(chan struct{}, 1), suspect: make(chan struct{}, 1), repair: make(chan struct{}, 1),
				stop: func() {}, interrupt: func() {},
			}
			created = append(created, w)
		}
		workers = append(workers, w)
	}
	for _, old := range e.allWorkers() {
		if !slices.Contains(workers, old) {
			old.stop()
			old.source.Close()
		}
	}
	for _, w := range created {
		var served *content
		if old := e.worker(w.config.Name); old != nil {
			served = old.content.Load()
		}
		served, w.loadChanges = w.load(context.Background(), served)
		w.content.Store(served)
	}

	e.mu.Lock()
	e.workers, e.derived, e.retention, e.reconfigured = workers, cfg.Catalogs, cfg.Retention, true
	e.mu.Unlock()
	e.publish()
	e.retireOthers()
	for _, w := range created {
		if w.announce(w.loadChanges); e.running {
			w.start()
		}
	}
	if e.running {
		e.collect()
	}
	return nil
}

// retireOthers starts the retention of sources that the config no longer has.
func (e *Engine) retireOthers() {
	for _, name := range e.options.Store.SourceNames() {
		update := store.Update{Put: map[string]store.Record{}}
		for key, record := range e.options.Store.Source(name).Records {
			if record.Retired.IsZero() {
				update.Put[key] = retired(record)
			}
		}
		if e.worker(name) != nil || len(update.Put) == 0 {
			continue
		}
		if err := e.options.Store.Commit(name, update); err != nil {
			e.options.Log.Error("a removed source is no longer served, but its retention has not started", "source", name, "error", err)
		}
	}
}

// Run polls every source on its schedule until ctx ends, and then waits for the workers.
func (e *Engine) Run(ctx context.Context) {
	e.setRunning(true, (*worker).start)
	defer e.setRunning(false, func(w *worker) { w.stop(); w.source.Close() })
	for {
		e.collect()
		e.mu.Lock()
		period := min(max(e.retention, time.Second), time.Hour)
		e.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
		}
	}
}

func (e *Engine) setRunning(running bool, change func(*worker)) {
	e.applying.Lock()
	defer e.applying.Unlock()
	e.running = running
	for _, w := range e.allWorkers() {
		change(w)
	}
}

// PollAll polls each source that is not paused, once. It is for use instead of Run.
func (e *Engine) PollAll(ctx context.Context, request Request) []Result {
	workers := slices.DeleteFunc(slices.Clone(e.allWorkers()), func(w *worker) bool { return w.config.Paused })
	defer e.collect()
	return inParallel(-1, workers, func(w *worker) Result {
		defer w.source.Close()
		result := w.poll(ctx, request)
		result.Changes, w.loadChanges = slices.Concat(w.loadChanges, result.Changes), nil
		return result
	})
}

// Trigger has a source polled as soon as its current poll, if any, ends.
func (e *Engine) Trigger(name string, request Request) error {
	switch w := e.worker(name); {
	case w == nil:
		return ErrUnknownSource
	case w.config.Paused:
		return ErrPaused
	default:
		w.trigger(request)
		return nil
	}
}

// Repair has every compiled file checked, after a reader met catalog.ErrDamaged.
func (e *Engine) Repair() {
	for _, w := range e.allWorkers() {
		loop.Wake(w.suspect)
	}
}

// Catalogs returns the sources' catalogs in the config's order, and then the derived ones.
func (e *Engine) Catalogs() []*Catalog { return *e.catalogs.Load() }

// Catalog returns the catalog of that name, or nil.
func (e *Engine) Catalog(name string) *Catalog {
	for _, c := range e.Catalogs() {
		if c.Name == name {
			return c
		}
	}
	return nil
}

// Status returns the state of every source and catalog.
func (e *Engine) Status() status.Status {
	s := status.Status{Sources: []status.Source{}, Catalogs: []status.Catalog{}}
	for _, w := range e.allWorkers() {
		s.Sources = append(s.Sources, w.status())
	}
	for _, c := range e.Catalogs() {
		s.Catalogs = append(s.Catalogs, c.status())
	}
	return s
}

func (e *Engine) allWorkers() []*worker {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.workers
}

func (e *Engine) worker(name string) *worker {
	for _, w := range e.allWorkers() {
		if w.config.Name == name {
			return w
		}
	}
	return nil
}

func (e *Engine) collect() {
	e.mu.Lock()
	cutoff := time.Now().Add(-e.retention)
	var active []string
	for _, w := range e.workers {
		active = append(active, w.config.Name)
	}
	e.mu.Unlock()
	if err := e.options.Store.Collect(cutoff, active); err != nil {
		e.options.Log.Error("cannot delete unused files", "error", err)
	}
}

// progress announces artifacts to fetch, and returns what to call as each is done.
func (e *Engine) progress(found int) func() {
	if e.options.Progress == nil {
		return func() {}
	}
	e.options.Progress(found, 0)
	return func() { e.options.Progress(0, 1) }
}
