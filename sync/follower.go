package sync

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"catalogsync/catalog"
	"catalogsync/internal/redact"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// follower follows one source, under one version of its settings. Its polls must not overlap.
type follower struct {
	*keeper
	engine    *Engine
	source    source.Source
	scheduler *scheduler

	// These three are all that one poll leaves for the next, apart from the store.
	held             heldRemovals
	wasDenied        bool
	originalsChecked bool

	// lastPoll is nil until a poll has ended.
	lastPoll atomic.Pointer[Result]
	// toldOf has the findings of the last poll that succeeded, and of those that have failed since.
	// A failed poll finds little, and the next success must not tell it all again.
	toldOf sets.Set[catalog.Finding]
	// found and done count the items of the running poll.
	found, done atomic.Int64
}

func (e *Engine) newFollower(settings Settings) (*follower, error) {
	cfg := settings.Config
	schedule, err := cfg.RegistryPoll.Parse()
	if err != nil {
		return nil, fmt.Errorf("source %s: registryPoll.%w", cfg.Name, err)
	}
	from := e.options.NewSource(cfg, settings.Limits)
	f := &follower{engine: e, source: from, keeper: newKeeper(settings, from, e.options.Store, e.options.Ages, e.slots, e.options.Log)}
	f.scheduler = newScheduler(schedule, f)
	return f, nil
}

func (f *follower) stop() {
	f.scheduler.stop()
	f.source.Close()
}

func (f *follower) poll(ctx context.Context, request Request) Result {
	if f.Config.Paused {
		return f.permitWhilePaused(request)
	}
	started, findingsBefore := time.Now(), f.findings(nil)
	defer f.found.Store(0)
	defer f.done.Store(0)
	if f.unsaved() {
		f.repair(ctx)
	}
	result := f.pollSource(ctx, request)
	result.Source, result.Err, result.Duration = f.Config.Name, redact.Error(result.Err), time.Since(started)
	if errors.Is(ctx.Err(), context.Canceled) {
		result.Err = ctx.Err()
		return result
	}
	// A later export may have only the store to go by.
	if result.Err != nil && !f.stored().LastSuccess.IsZero() {
		if err := f.amendProgress(func(stored *store.Progress) { stored.Unsettled = true }); err != nil {
			f.Log.Warn("cannot store that the poll failed", "error", err)
		}
	}
	f.refresh()
	if result.leftUnused {
		f.engine.collect(f.Config.Name)
	} else {
		f.engine.options.Observer.Committed(f.Config.Name)
	}
	return f.polled(result, findingsBefore)
}

func (f *follower) repair(ctx context.Context) {
	sound, _ := f.soundArtifacts()
	if f.restore(ctx, sound) == nil {
		f.engine.options.Observer.Committed(f.Config.Name)
	}
}
