// Package sync keeps the store equal to the sources of a config. The engine has a follower for each source, which polls it,
// applies the removal rule and reports how that went. The follower's scheduler says when to poll, and its keeper commits
// the result and publishes the source's new State. What becomes of the states is up to others.
package sync

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	stdsync "sync"
	"time"

	"catalogsync/config"
	"catalogsync/internal/age/ledger"
	"catalogsync/internal/ingest"
	"catalogsync/internal/lists"
	"catalogsync/internal/loop"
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

// Options wires an engine. Progress is optional.
type Options struct {
	Store     *store.Store
	Ages      *ledger.Ledger
	NewSource func(config.Source, config.Limits) source.Source
	Observer  Observer
	Log       *slog.Logger
	// Progress is told of items to fetch as they are found, and of each one done.
	Progress func(found, done int)
}

// Engine follows the sources of a config.
type Engine struct {
	options Options
	slots   *ingest.Slots

	// applying is held while followers are started, stopped or replaced.
	applying stdsync.Mutex
	running  bool

	mu        stdsync.Mutex
	config    *config.Config
	followers []*follower
	// selection sums up what the config selects.
	selection string
}

// New returns an engine with no sources. Apply must be called before Run or PollAll.
func New(options Options) *Engine {
	if options.Progress == nil {
		options.Progress = func(int, int) {}
	}
	return &Engine{options: options, slots: ingest.NewSlots()}
}

// Apply makes the engine follow a config, and returns once the observer has heard of the stored content under it.
// A source whose settings and keys are the same is not touched. If ctx ends meanwhile, the engine is of no further use.
func (e *Engine) Apply(ctx context.Context, cfg *config.Config) error {
	e.applying.Lock()
	defer e.applying.Unlock()
	var followers, created []*follower
	inUse := e.Sources()
	for _, each := range cfg.Sources {
		state, f := inUse.Source(each.Name), e.follower(each.Name)
		settings, err := settingsFor(each, cfg.Limits, state, signature.ReadKeys)
		if err != nil {
			return err
		}
		if state == nil || !state.equal(settings) {
			if f, err = e.newFollower(settings); err != nil {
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
			replaced[old.Config.Name] = old
		}
	}
	e.options.Ages.Configure(cfg)
	var unchecked []*follower
	for _, f := range created {
		var earlier *State
		if old := replaced[f.Config.Name]; old != nil {
			earlier, f.toldOf = old.state.Load(), old.toldOf
		}
		if err := f.load(ctx, earlier); err != nil {
			return err
		}
		if e.running && f.beginsToVerify(earlier) {
			unchecked = append(unchecked, f)
		}
	}
	pollForSignatures(ctx, unchecked)

	e.mu.Lock()
	e.config, e.followers, e.selection = cfg, followers, selectionOf(followers, cfg.Catalogs)
	e.mu.Unlock()
	e.options.Observer.Committed(AllSources)
	e.retireRemovedSources()
	for _, f := range created {
		// Take over a re-check that was accepted and not done. A permission to remove is not passed on, since it was given under other settings.
		if old := replaced[f.Config.Name]; old != nil && old.scheduler.waiting().Recheck && !f.Config.Paused {
			f.scheduler.trigger(Request{Recheck: true})
		}
		if e.running {
			f.scheduler.start()
		}
	}
	if e.running {
		e.collect(AllSources)
	}
	return ctx.Err()
}

// Run polls every source on its schedule until ctx ends, and then waits for the polls to stop.
func (e *Engine) Run(ctx context.Context) {
	e.setRunning(true, func(f *follower) { f.scheduler.start() })
	defer e.setRunning(false, (*follower).stop)
	for {
		e.collect(AllSources)
		period := min(max(e.Sources().Config.Retention, time.Second), time.Hour)
		if !loop.Wait(ctx, nil, time.After(period)) {
			return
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
// A paused source has a result only if it is given a permission to remove.
func (e *Engine) PollAll(ctx context.Context, request Request) []Result {
	followers := slices.DeleteFunc(slices.Clone(e.allFollowers()), func(f *follower) bool {
		return f.Config.Paused && !request.AllowRemovals
	})
	defer e.collect(AllSources)
	request.allowedUnder = e.Sources().selection
	return lists.MapInParallel(-1, followers, func(f *follower) Result {
		defer f.source.Close()
		return f.poll(ctx, request)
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
	case f.Config.Paused && !request.AllowRemovals:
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

// Sources returns what has been committed so far. Its config is nil until one has been applied.
func (e *Engine) Sources() Sources {
	e.mu.Lock()
	defer e.mu.Unlock()
	states := lists.Map(e.followers, func(f *follower) *State { return f.state.Load() })
	return Sources{Config: e.config, States: states, selection: e.selection}
}

// Statuses says how the polling of each source stands.
func (e *Engine) Statuses() []status.Source {
	return append([]status.Source{}, lists.Map(e.allFollowers(), (*follower).status)...)
}

func (e *Engine) allFollowers() []*follower {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.followers
}

func (e *Engine) follower(name string) *follower { return findFollower(e.allFollowers(), name) }

func findFollower(followers []*follower, name string) *follower {
	return lists.First(followers, func(f *follower) bool { return f.Config.Name == name })
}
