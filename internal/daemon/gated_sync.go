package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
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
	"catalogsync/internal/output"
	"catalogsync/internal/output/publish"
	"catalogsync/internal/recall"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/gate"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/review"
	"catalogsync/internal/store"
)

const (
	// unpassedNote is set from when a sync with a gate begins until any sync has passed.
	unpassedNote = "sync/unpassed"
	// publishedNote, with a catalog's name, says what a sync last published of it, and where.
	publishedNote = "sync/published/"
)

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
		Core: core, codes: codes, record: core.history, releaseFork: func() {},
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

// Changes says how the catalogs differ from those that the store had last served.
func (s *Sync) Changes(ctx context.Context) ([]diff.Catalog, error) {
	return s.changesIn(ctx, s.record, s.Build())
}

func (s *Sync) changesIn(ctx context.Context, record *history.History, b *build.Build) ([]diff.Catalog, error) {
	baseline := s.history.Baseline()
	changes, err := record.State().Since(baseline)
	s.review(ctx, changes, upgrade.Between(s.history.PackagesIn(baseline), s.unpolled, b))
	return changes, err
}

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
	changes, err := s.Changes(ctx)
	return changes, s.reasons(ctx, changes, s.Build()), err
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
	changes, err := s.changesIn(ctx, record, ahead)
	return changes, s.reasons(ctx, changes, ahead), err
}

// AwaitsImages reports whether filling the mirrors can change a catalog.
func (s *Sync) AwaitsImages() bool {
	return slices.ContainsFunc(s.scope.Config.Catalogs, func(c config.Catalog) bool { return s.scope.Config.AwaitsImages(&c) })
}

func (s *Sync) reasons(ctx context.Context, changes []diff.Catalog, b *build.Build) []gate.Reason {
	if len(s.codes) == 0 {
		return nil
	}
	unpublished, unread := s.changesToImages(ctx, b)
	changes = slices.Concat(changes, unpublished)
	risks := slices.Concat(diff.NewReport(changes).Risks, gate.NotReviewed(changes))
	risks = lists.Filter(risks, func(risk diff.Risk) bool { return s.scope.HasRisk(risk) && !isApproved(b, risk) })
	if slices.Contains(s.codes, string(review.Unreviewed)) {
		risks = append(risks, gate.FailedReviews(b)...)
	}
	reasons := slices.Concat(unread, s.codes.Risks(risks), s.codes.Status(s.Described(), s.scope))
	return lists.Distinct(reasons, func(reason gate.Reason) gate.Reason { return reason })
}

// isApproved reports whether a risk is that of a bundle which a person has approved, in its catalog or in an earlier stage.
func isApproved(b *build.Build, risk diff.Risk) bool {
	return risk.Bundle != "" && slices.ContainsFunc(b.Config.Stages(risk.Catalog), func(stage *config.Catalog) bool {
		decision := b.Catalog(stage.Name).Curation.Decision(risk.Package, risk.Bundle)
		return decision != nil && decision.Approved
	})
}

// changesToImages compares catalogs with their published images, unless the history is known to start from those.
// It does not in a new store, or after a sync that did not publish.
func (s *Sync) changesToImages(ctx context.Context, b *build.Build) (changes []diff.Catalog, unread []gate.Reason) {
	for _, c := range b.Catalogs {
		isOnRecord := slices.Equal(s.store.Note(publishedNote+c.Name), publishedAs(c, s.history.Baseline()))
		if c.Config.Publish.Repository == "" || isOnRecord || !s.codes.NeedsChanges() {
			continue
		}
		if err := s.readImage(ctx, c); err != nil {
			message := fmt.Sprintf("what would change in %s is not known, since it cannot be read: %v", c.Config.Publish.Repository, redact.Error(err))
			unread = append(unread, gate.Reason{Code: gate.Unknown, Catalog: c.Name, Message: message})
			continue
		}
		changes = append(changes, diff.Catalog{Name: c.Name, Kind: diff.Updated, Packages: changesFrom(s.published[c.Name], c.Curation.Snapshot)})
	}
	s.review(ctx, changes, upgrade.Between(func(name, pkg string) *catalog.Package { return s.published[name][pkg] }, s.unpolled, b))
	return changes, unread
}

func publishedAs(c *build.Catalog, served history.State) []byte {
	return fmt.Appendf(nil, "%s:%s %s", c.Config.Publish.Repository, c.Config.Publish.Tags, served.Digest(c.Name))
}

func (s *Sync) readImage(ctx context.Context, c *build.Catalog) error {
	if s.published[c.Name] != nil {
		return nil
	}
	image, err := publish.OpenImage(ctx, c.Config.Publish, output.Env{Credentials: s.credentials}, true)
	if image == nil {
		return err
	}
	defer image.Close()
	s.published[c.Name], err = recall.Published(ctx, s.Build(), c, image, s.store, s.writer)
	return err
}

// changesFrom leaves out the packages that are new, which have no risks.
func changesFrom(published map[string]*catalog.Package, now *catalog.Snapshot) (changes []diff.Package) {
	for _, name := range slices.Sorted(maps.Keys(published)) {
		if member, stays := now.Package(name); !stays {
			changes = append(changes, diff.Compare(diff.OutlineOf(published[name]), nil))
		} else if member.Digest() != published[name].Digest() {
			changes = append(changes, diff.Compare(diff.OutlineOf(published[name]), diff.OutlineOf(member.Package)))
		}
	}
	return changes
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
