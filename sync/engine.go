// Package sync keeps catalogs equal to their sources. The engine has a follower for each source, made of four parts:
// the scheduler says when to poll, the poller plans a poll and applies the removal rule, the keeper commits the
// result and builds the snapshot, and the reporter tells of it. The engine then swaps in the new catalogs.
package sync

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	stdsync "sync"
	"sync/atomic"
	"time"

	"catalogsync/config"
	"catalogsync/internal/age/ledger"
	"catalogsync/internal/ingest"
	"catalogsync/internal/loop"
	"catalogsync/internal/redirect"
	"catalogsync/internal/signature"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// Trigger's errors.
var (
	ErrUnknownSource = errors.New("no such source")
	ErrPaused        = errors.New("the source is paused")
)

// Options wires an engine. Progress and Lifetime are optional.
type Options struct {
	Store     *store.Store
	NewSource func(config.Source, config.Limits) source.Source
	Observer  Observer
	Log       *slog.Logger
	// Progress is told of items to fetch as they are found, and of each one done.
	Progress func(found, done int)
	// Lifetime ends when the process is to stop. An Apply that is still compiling then fails, and leaves the engine of no further use.
	Lifetime context.Context
}

// Engine follows the sources of a config, and holds the catalogs that they make.
type Engine struct {
	options  Options
	slots    *ingest.Slots
	catalogs atomic.Pointer[[]*Catalog]
	recorder *recorder
	ages     *ledger.Ledger
	images   *redirect.Ledger
	readKeys func(files []string) (*signature.Keys, error)
	// swapped wakes the wait for the next bundle to come of age.
	swapped chan struct{}

	// building is held while catalogs are built. That may take a while, so mu is not, and the status still answers.
	building stdsync.Mutex
	// applying is held while followers are started, stopped or replaced.
	applying stdsync.Mutex
	running  bool

	mu        stdsync.Mutex
	followers []*follower
	derived   []config.Catalog
	retention time.Duration
	// selection sums up what the config selects.
	selection string
	// settings counts the changes that no catalog's inputs show, and builtUnder is its value when the catalogs were built.
	settings, builtUnder int
}

// New returns an engine with no sources.
func New(options Options) *Engine {
	if options.Progress == nil {
		options.Progress = func(int, int) {}
	}
	e := &Engine{options: options, slots: ingest.NewSlots(), recorder: openRecorder(options), readKeys: signature.ReadKeys, swapped: make(chan struct{}, 1)}
	e.ages = ledger.New(options.Store, options.Log, e.curateAgain)
	e.images = redirect.OpenLedger(options.Store, e.swap)
	e.catalogs.Store(new([]*Catalog))
	return e
}

// Apply makes the engine follow a config, and returns once the stored content is served under it.
// A source whose settings and keys are the same is not touched.
func (e *Engine) Apply(cfg *config.Config) (err error) {
	e.applying.Lock()
	defer e.applying.Unlock()
	var followers, created []*follower
	for _, s := range cfg.Sources {
		f := e.follower(s.Name)
		keys, err := e.keysFor(s, f)
		if err != nil {
			return err
		}
		if f == nil || f.keeper.Limits != cfg.Limits || !reflect.DeepEqual(f.keeper.Config, s) || f.keeper.Keys.ID() != keys.ID() {
			if f, err = e.newFollower(s, cfg.Limits, keys); err != nil {
				return err
			}
			created = append(created, f)
		}
		followers = append(followers, f)
	}
	replaced := map[string]*follower{}
	for _, old := range e.allFollowers() {
		if !slices.Contains(followers, old) {
			old.stop()
			replaced[old.name()] = old
		}
	}
	e.ages.Configure(cfg)
	for _, f := range created {
		if err := f.load(cmp.Or(e.options.Lifetime, context.Background()), replaced[f.name()]); err != nil {
			return err
		}
	}

	e.mu.Lock()
	e.followers, e.derived, e.retention = followers, cfg.Catalogs, cfg.Retention
	e.selection = selectionOf(followers, cfg.Catalogs)
	e.settings++
	e.mu.Unlock()
	e.swap()
	e.retireRemovedSources()
	for _, f := range created {
		f.inheritTrigger(replaced[f.name()])
		if f.reporter.changed(f.configChanges); e.running {
			f.scheduler.start()
		}
	}
	if e.running {
		e.collect()
	}
	return nil
}

// Run polls every source on its schedule until ctx ends, and then waits for the polls to stop.
func (e *Engine) Run(ctx context.Context) {
	e.setRunning(true, func(f *follower) { f.scheduler.start() })
	defer e.setRunning(false, (*follower).stop)
	var timer stdsync.WaitGroup
	timer.Go(func() { e.serveAsBundlesComeOfAge(ctx) })
	defer timer.Wait()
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

func (e *Engine) setRunning(running bool, change func(*follower)) {
	e.applying.Lock()
	defer e.applying.Unlock()
	e.running = running
	for _, f := range e.allFollowers() {
		change(f)
	}
}

// PollAll polls each source that is not paused, once. It is for use instead of Run.
// A paused source has a result only if the config has changed its packages.
func (e *Engine) PollAll(ctx context.Context, request Request) []Result {
	followers := slices.DeleteFunc(slices.Clone(e.allFollowers()), func(f *follower) bool { return f.keeper.Config.Paused && len(f.configChanges) == 0 })
	defer e.collect()
	request.allowedUnder = e.currentSelection()
	return inParallel(-1, followers, func(f *follower) Result {
		defer f.poller.source.Close()
		result := Result{Source: f.name()}
		if !f.keeper.Config.Paused {
			result = f.poll(ctx, request)
		}
		result.Changes, f.configChanges = slices.Concat(f.configChanges, result.Changes), nil
		return result
	})
}

// Trigger has a source polled as soon as its current poll, if any, ends.
func (e *Engine) Trigger(name string, request Request) error {
	// The lock keeps the trigger from reaching a follower after a reload has passed its requests on.
	e.mu.Lock()
	defer e.mu.Unlock()
	switch f := findFollower(e.followers, name); {
	case f == nil:
		return ErrUnknownSource
	case f.keeper.Config.Paused:
		return ErrPaused
	default:
		request.allowedUnder = e.selection
		f.scheduler.trigger(request)
		return nil
	}
}

// Repair has every compiled file checked, after a reader met catalog.ErrDamaged.
func (e *Engine) Repair() {
	for _, f := range e.allFollowers() {
		loop.Wake(f.scheduler.damageCheckDue)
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
	for _, f := range e.allFollowers() {
		s.Sources = append(s.Sources, f.reporter.status())
	}
	for _, c := range e.Catalogs() {
		s.Catalogs = append(s.Catalogs, c.status())
	}
	return s
}

func (e *Engine) allFollowers() []*follower {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.followers
}

func (e *Engine) follower(name string) *follower { return findFollower(e.allFollowers(), name) }

func findFollower(followers []*follower, name string) *follower {
	if i := slices.IndexFunc(followers, func(f *follower) bool { return f.name() == name }); i >= 0 {
		return followers[i]
	}
	return nil
}
