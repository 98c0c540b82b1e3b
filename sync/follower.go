package sync

import (
	"context"
	"errors"
	"fmt"
	"time"

	"catalogsync/internal/redact"
)

// follower connects the four parts that follow one source, under one version of its settings.
type follower struct {
	engine    *Engine
	scheduler *scheduler
	poller    *poller
	keeper    *keeper
	reporter  *reporter
}

func (e *Engine) newFollower(settings Settings) (*follower, error) {
	cfg := settings.Config
	schedule, err := cfg.RegistryPoll.Parse()
	if err != nil {
		return nil, fmt.Errorf("source %s: registryPoll.%w", cfg.Name, err)
	}
	from := e.options.NewSource(cfg, settings.Limits)
	f := &follower{engine: e, keeper: newKeeper(settings, from, e.options.Store, e.options.Ages, e.slots, e.options.Log)}
	f.scheduler = newScheduler(schedule, cfg.Paused, f)
	f.reporter = &reporter{keeper: f.keeper, scheduler: f.scheduler, observer: e.options.Observer, progress: e.options.Progress}
	f.poller = &poller{source: from, keeper: f.keeper, serve: e.options.Observer.Committed, expect: f.reporter.expect}
	return f, nil
}

func (f *follower) state() *State { return f.keeper.state.Load() }

func (f *follower) name() string { return f.keeper.Config.Name }

// load builds the content from the store. It takes over the open artifacts of the follower that it replaces, which may be nil.
func (f *follower) load(ctx context.Context, replaced *follower) error {
	var earlier *State
	if replaced != nil {
		earlier, f.reporter.toldOf = replaced.state(), replaced.reporter.toldOf
	}
	return f.keeper.load(ctx, earlier)
}

// inheritTrigger takes over a re-check that the replaced follower, which may be nil, had accepted and not done.
// A permission to remove is not passed on, since it was given under other settings.
func (f *follower) inheritTrigger(replaced *follower) {
	if replaced != nil && replaced.scheduler.waiting().Recheck && !f.keeper.Config.Paused {
		f.scheduler.trigger(Request{Recheck: true})
	}
}

func (f *follower) stop() {
	f.scheduler.stop()
	f.poller.source.Close()
}

func (f *follower) poll(ctx context.Context, request Request) Result {
	if f.keeper.Config.Paused {
		return f.permitWhilePaused(request)
	}
	started, findingsBefore := time.Now(), f.reporter.findings(nil)
	defer f.reporter.found.Store(0)
	defer f.reporter.done.Store(0)
	if f.keeper.unsaved() {
		f.repair(ctx)
	}
	result := f.poller.poll(ctx, request)
	result.Source, result.Err, result.Duration = f.name(), redact.Error(result.Err), time.Since(started)
	if errors.Is(ctx.Err(), context.Canceled) {
		result.Err = ctx.Err()
		return result
	}
	if result.Err != nil {
		f.keeper.noteUnsettled()
	}
	f.keeper.refresh()
	if result.leftUnused {
		f.engine.collect()
	} else {
		f.engine.options.Observer.Committed()
	}
	return f.reporter.polled(result, findingsBefore)
}

func (f *follower) isDamaged() bool {
	_, damage := f.keeper.soundArtifacts()
	return damage
}

func (f *follower) repair(ctx context.Context) {
	sound, _ := f.keeper.soundArtifacts()
	if f.keeper.restore(ctx, sound) == nil {
		f.engine.options.Observer.Committed()
	}
}
