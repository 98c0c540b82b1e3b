package daemon

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/bundles"
	"catalogsync/internal/diff"
	"catalogsync/internal/history"
	"catalogsync/internal/lists"
	"catalogsync/internal/report/gate"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/review"
	"catalogsync/internal/store"
)

// unpassedNote is set from when a sync with a gate begins until any sync has passed.
const unpassedNote = "sync/unpassed"

var errUnpassed = errors.New("the store holds what the last `sync --fail-on` did not let through; " +
	"mend the cause and sync again or, to accept it, run `sync` without that flag")

// checkPassed fails if the store has content that a gate has refused, or has not finished looking at.
func (c *Core) checkPassed() error {
	if c.store.Note(unpassedNote) != nil {
		return errUnpassed
	}
	return nil
}

// forgetGate is for whoever accepts all that the store holds, as a daemon does.
func (c *Core) forgetGate() error { return c.store.SetNote(unpassedNote, nil) }

// Sync is one run of `sync`, whose gate may keep what it has polled from going any further.
//
// Until the gate has passed, builds are recorded in a fork of the history. So what it refuses never counts as served:
// no hold retains it, and the next run finds the same changes and refuses them again.
type Sync struct {
	*Core
	*Outputs
	codes gate.Codes
	scope gate.Scope
	dry   bool
	// record is the history that builds are being recorded in, and fork is the store of those that must not last.
	record      *history.History
	fork        *store.Store
	releaseFork func()
	// unpolled has the earlier forms of the sources' bundles.
	unpolled *build.Build
	// published has the packages of each image that has been read, by catalog. The writer keeps their content in the store.
	published map[string]map[string]*catalog.Package
	writer    *store.Writer
}

// OpenSync loads a config's catalogs from its store, and polls nothing.
func OpenSync(cfg *config.Config, codes gate.Codes, log *slog.Logger, options OpenOptions) (*Sync, error) {
	options.AsLastServed = true
	core, err := Open(cfg, log, options)
	if err != nil {
		return nil, err
	}
	s := &Sync{
		Core: core, codes: codes, dry: options.Dry, record: core.history, releaseFork: func() {},
		published: map[string]map[string]*catalog.Package{}, writer: core.store.NewWriter(),
	}
	if err := s.begin(core.legacy.Extend(cfg)); err != nil {
		s.Close()
		return nil, err
	}
	s.unpolled = s.Build()
	s.Outputs = s.NewOutputs()
	return s, nil
}

func (s *Sync) begin(cfg *config.Config) error {
	s.scope = gate.Scope{Config: cfg}
	s.served.Postpone(s.History().FirstDue())
	if len(s.codes) == 0 {
		return s.Apply(cfg)
	}
	// A history takes whatever is stored when it begins for served, so it must begin before the first poll.
	if !s.History().Begun() {
		if err := s.Apply(cfg); err != nil {
			return err
		}
	}
	if err := s.store.SetNote(unpassedNote, []byte("true")); err != nil {
		return err
	}
	s.fork, s.releaseFork = s.store.Fork(math.MaxInt64, func() {})
	s.record = s.history.Fork(s.fork)
	s.served.RecordIn(s.record)
	return s.Apply(cfg)
}

// Close releases the store.
func (s *Sync) Close() {
	s.writer.Close()
	s.releaseFork()
	s.Core.Close()
}

// Scope tells which of the config's catalogs reach clusters.
func (s *Sync) Scope() gate.Scope { return s.scope }

// review fetches bundles only where the gate goes by their reviews.
func (s *Sync) review(ctx context.Context, changes []diff.Catalog, sides upgrade.Sides) {
	isGated := func(c diff.Catalog) bool { return s.codes.NeedsReviews() && !s.scope.OnlyFeeds(c.Name) }
	s.AddRisks(ctx, slices.DeleteFunc(slices.Clone(changes), isGated), sides)
	reader := s.NewBundleReader(bundles.Fetch)
	defer reader.Close()
	upgrade.AddEveryRisk(ctx, lists.Filter(changes, isGated), sides, reader)
}

// Judge returns the changes, and the reasons for which the gate refuses them.
func (s *Sync) Judge(ctx context.Context) ([]diff.Catalog, []gate.Reason, error) {
	return s.judge(ctx, s.record, s.Build())
}

// JudgeAhead is Judge for the catalogs as they will be once their mirrors are filled. Until then their new bundles wait, and show in no change.
func (s *Sync) JudgeAhead(ctx context.Context) ([]diff.Catalog, []gate.Reason, error) {
	if !s.AwaitsImages() {
		return s.Judge(ctx)
	}
	ahead := s.served.Ahead(ctx)
	if ahead == nil {
		return nil, nil, context.Cause(ctx)
	}
	record := s.record.Fork(s.fork)
	_, _ = record.Record(time.Now(), ahead) // The history in memory is whole even if a part of the stored one is unreadable.
	return s.judge(ctx, record, ahead)
}

// AwaitsImages reports whether filling the mirrors can change a catalog.
func (s *Sync) AwaitsImages() bool {
	return slices.ContainsFunc(s.scope.Config.Catalogs, func(c config.Catalog) bool { return s.scope.Config.AwaitsImages(&c) })
}

func (s *Sync) judge(ctx context.Context, record *history.History, b *build.Build) ([]diff.Catalog, []gate.Reason, error) {
	baseline := s.history.Baseline()
	changes, err := record.State().Since(baseline)
	if err != nil {
		return nil, nil, err
	}
	s.review(ctx, changes, upgrade.Between(s.history.PackagesIn(baseline), s.unpolled, b))
	if len(s.codes) == 0 {
		return changes, nil, nil
	}
	unpublished, unread := s.changesToImages(ctx, b)
	all := slices.Concat(changes, unpublished)
	gate.MarkApproved(all, b)
	reasons := slices.Concat(unread, s.codes.Changes(all, s.scope), s.codes.Status(s.Described(), s.scope))
	if slices.Contains(s.codes, string(review.Unreviewed)) {
		reasons = append(reasons, s.codes.Risks(gate.FailedReviews(b))...)
	}

	// To a new store every package is new. What a reader wants to know is how the image changes.
	told := lists.Distinct(slices.Concat(unpublished, changes), func(c diff.Catalog) string { return c.Name })
	told = slices.DeleteFunc(told, func(c diff.Catalog) bool { return c.Kind == diff.Updated && len(c.Packages) == 0 })
	slices.SortFunc(told, func(a, b diff.Catalog) int { return cmp.Compare(a.Name, b.Name) })
	return told, lists.Distinct(reasons, func(reason gate.Reason) gate.Reason { return reason }), nil
}

// Pass makes what has been polled count as served.
func (s *Sync) Pass(ctx context.Context) error {
	if s.record != s.history {
		s.record = s.history
		s.served.RecordIn(s.history)
		s.served.Rebuild(ctx)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.forgetGate()
}
