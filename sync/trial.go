package sync

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"

	"catalogsync/config"
	"catalogsync/internal/diff"
	"catalogsync/internal/limit"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// A running daemon lends a plan this much memory for what must be compiled again.
const roomForPlan limit.Bytes = 256 << 20

var errNoRoomForPlan = fmt.Errorf("this config has more than %s compiled again, which is too much for a running daemon; "+
	"plan against a copy of its store", roomForPlan)

// Plan says what Apply would change. It calls Apply on a copy of the engine and its store, so it changes nothing, and it polls no source.
// inUse is the config that the engine follows. If it is nil, none has been applied, and the plan starts from what the store last served.
func (e *Engine) Plan(ctx context.Context, inUse, next *config.Config) (diff.Report, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	room := roomForPlan
	if inUse == nil {
		room = math.MaxInt64
	}
	fork, release := e.options.Store.Fork(room, func() { stop(errNoRoomForPlan) })
	defer release()
	trial := e.newTrial(ctx, fork)

	var err error
	if inUse != nil {
		trial.readKeys = e.keysInUse()
		err = trial.catchUp(ctx, e, inUse)
	}
	before := trial.History()
	if err == nil {
		err = trial.Apply(next)
	}
	if ctx.Err() != nil {
		return diff.Report{}, context.Cause(ctx)
	} else if err != nil {
		return diff.Report{}, err
	}
	return trial.reportSince(before)
}

func (e *Engine) newTrial(ctx context.Context, fork *store.Store) *Engine {
	trial := New(Options{
		Store: fork, Observer: unobserved{}, Log: slog.New(slog.DiscardHandler), Lifetime: ctx,
		NewSource: func(cfg config.Source, limits config.Limits) source.Source {
			named := e.options.NewSource(cfg, limits)
			defer named.Close()
			return unreachable{named.Origin()}
		},
	})
	trial.slots, trial.recorder.history = e.slots, e.recorder.history.Fork(fork)
	trial.ages.Inherit(e.ages)
	return trial
}

// catchUp makes a trial serve what the engine that it copies does. It builds that from its own store, and not from the
// other's catalogs, so that a poll which ends meanwhile does not pass for an effect of the config.
func (e *Engine) catchUp(ctx context.Context, copied *Engine, cfg *config.Config) error {
	e.ages.Configure(cfg)
	for _, s := range cfg.Sources {
		keys, err := e.keysFor(s, nil)
		if err != nil {
			return err
		}
		f, err := e.newFollower(s, cfg.Limits, keys)
		if err == nil {
			err = f.load(ctx, copied.follower(s.Name))
		}
		if err != nil {
			return err
		}
		e.followers = append(e.followers, f)
	}
	return e.Apply(cfg)
}

// unreachable stands in for every source of a trial. A plan's config may come from a caller
// over HTTP, who must not be able to make the daemon read a file or reach a host.
type unreachable struct{ origin string }

func (u unreachable) Origin() string { return u.origin }
func (unreachable) Close()           {}

func (unreachable) View(context.Context) (source.View, error) {
	return nil, errors.New("a plan polls no source")
}

// unobserved is the observer of a trial.
type unobserved struct{}

func (unobserved) Swapped()                       {}
func (unobserved) Changed(string, []store.Change) {}
func (unobserved) Polled(Result)                  {}
func (unobserved) Settled()                       {}
