// Package plan says what a config would change. It builds the catalogs a second time, from a fork of the store
// that lives in memory, so it changes nothing and polls no source. A plan against a base config compares two builds that it is given.
package plan

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"time"

	"catalogsync/config"
	"catalogsync/internal/age/ledger"
	"catalogsync/internal/build"
	"catalogsync/internal/bundles"
	"catalogsync/internal/copies"
	"catalogsync/internal/diff"
	"catalogsync/internal/history"
	"catalogsync/internal/limit"
	"catalogsync/internal/redirect"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/reviewer"
	"catalogsync/internal/served"
	"catalogsync/internal/store"
	"catalogsync/sync"
)

// A running daemon lends a plan this much memory for what must be compiled again.
const roomInDaemon limit.Bytes = 256 << 20

var errNoRoom = fmt.Errorf("this config has more than %s compiled again, which is too much for a running daemon; "+
	"plan against a copy of its store", roomInDaemon)

// Basis is what a plan starts from.
type Basis struct {
	Store *store.Store
	// Engine may follow no config, and the plan then starts from what the store last served.
	Engine  *sync.Engine
	Ages    *ledger.Ledger
	History *history.History
}

// Make says what would change if the engine followed another config.
func Make(ctx context.Context, basis Basis, next *config.Config) (diff.Report, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	inUse, room := basis.Engine.Sources(), roomInDaemon
	if inUse.Config == nil {
		room = math.MaxInt64
	}
	fork, release := basis.Store.Fork(room, func() { stop(errNoRoom) })
	defer release()
	t := newTrial(basis, fork, inUse)

	var err error
	if inUse.Config != nil {
		// The starting point is built from the fork too, so that a poll which ends meanwhile does not pass for an effect of the config.
		err = t.apply(ctx, inUse.Config)
	}
	before, earlier := t.history.State(), t.Build
	if err == nil {
		err = t.apply(ctx, next)
	}
	if ctx.Err() != nil {
		return diff.Report{}, context.Cause(ctx)
	} else if err != nil {
		return diff.Report{}, err
	}
	report, err := t.reportSince(before, func(changes []diff.Catalog) {
		reader := t.library.NewReader(bundles.Options{Config: next, Reach: bundles.AtHand})
		defer reader.Close()
		sides := upgrade.Between(t.history.PackagesIn(before), earlier, t.Build)
		if inUse.Config == nil {
			sides.Earlier = append(sides.Earlier, t.history.SourcePackagesIn(before, basis.Store))
		}
		upgrade.AddRisks(ctx, changes, sides, reader)
	})
	if err != nil {
		return diff.Report{}, err
	}
	report.Graphs = t.graphsSince(earlier, before, report.Catalogs)
	return report, nil
}

// trial is a fork of the store, and the last build that was made from it.
type trial struct {
	*build.Build
	engine   *sync.Engine
	fork     *store.Store
	ledgers  served.Ledgers
	history  *history.History
	library  *bundles.Library
	reviewer *reviewer.Reviewer
}

func newTrial(basis Basis, fork *store.Store, inUse sync.Sources) *trial {
	// Nothing polls or publishes in a trial, so its ledgers have nobody to wake.
	ledgers := served.Ledgers{Ages: ledger.New(fork, slog.New(slog.DiscardHandler)), Images: redirect.OpenLedger(fork), History: basis.History.Fork(fork)}
	ledgers.Copies = copies.OpenLedger(fork)
	ledgers.Ages.Inherit(basis.Ages)
	ledgers.Reviews = reviewer.OpenLedger(fork)
	t := &trial{Build: &build.Build{Sources: inUse}, engine: basis.Engine, fork: fork, ledgers: ledgers, history: ledgers.History, library: bundles.Open(fork)}
	t.reviewer = reviewer.New(reviewer.Options{
		Build: func() *build.Build { return t.Build }, Ledger: ledgers.Reviews, Library: t.library, Log: slog.New(slog.DiscardHandler),
	})
	return t
}

func (t *trial) apply(ctx context.Context, cfg *config.Config) error {
	sources, err := t.engine.Preview(ctx, t.fork, t.ledgers.Ages, cfg, t.Sources)
	if err != nil {
		return err
	}
	if err := t.build(ctx, sources); err != nil {
		return err
	}
	t.reviewer.Settle(ctx, bundles.AtHand, func() { err = t.build(ctx, sources) })
	return err
}

func (t *trial) build(ctx context.Context, sources sync.Sources) error {
	facts := t.ledgers.Facts()
	facts.Recall = nil // A plan uses no network, and so takes it that a new catalog has published nothing.
	next, err := build.Run(ctx, sources, facts, t.Build)
	if err != nil {
		return err
	}
	t.Build = next
	// The history in memory is whole even if a part of the stored one is unreadable.
	_, _ = t.history.Record(time.Now(), t.Build)
	return nil
}
