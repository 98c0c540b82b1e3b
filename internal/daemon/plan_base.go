package daemon

import (
	"context"
	"log/slog"
	"os"

	"catalogsync/config"
	"catalogsync/internal/bundles"
	"catalogsync/internal/output"
	"catalogsync/internal/output/publish"
	"catalogsync/internal/recall"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/plan"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// Rehearsal is a change from one config to another, made in a store of its own. It has no outputs, so it only ever reads from a registry.
type Rehearsal struct {
	*Core
	folder string
	// unreadImages says why each published image could not be read, by its repository.
	unreadImages map[string]error
	before       plan.Side
}

// Rehearse reads the sources of a base config into a new store, and then follows the next config as a daemon would at a reload.
// The store is on disk, since a large catalog would not fit in memory. The caller must close the result, which removes it.
func Rehearse(ctx context.Context, base, next config.Config, log *slog.Logger) (*Rehearsal, error) {
	folder, err := os.MkdirTemp("", "catalogsync-plan-")
	if err != nil {
		return nil, err
	}
	base.DataDir, next.DataDir = folder, folder
	// Either config may take credentials from a Secret.
	opening := &next
	if !next.Kubernetes.Enabled {
		opening = &base
	}
	core, err := Open(opening, log, OpenOptions{AsLastServed: true, Lifetime: ctx})
	if err != nil {
		_ = os.RemoveAll(folder)
		return nil, err
	}
	r := &Rehearsal{Core: core, folder: folder, unreadImages: map[string]error{}}
	r.served.AssumeCopies()
	// The search is made only after the polls, so it has none to wait for.
	r.search = recall.NewSearch(recall.Options{
		Ledger: r.ledgers.Recalls, Store: r.store, Build: r.served.Current, Polls: func() []status.Source { return nil }, OpenImage: r.openImage, Log: log,
	})
	if err = r.follow(ctx, &base); err == nil {
		r.before = r.side()
		err = r.follow(ctx, &next)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close removes the store.
func (r *Rehearsal) Close() {
	r.Core.Close()
	if err := os.RemoveAll(r.folder); err != nil {
		r.log.Warn("cannot remove the plan's store", "error", err)
	}
}

// follow polls only the sources that can bring something new, so that what happens upstream meanwhile does not pass for an effect of the config.
func (r *Rehearsal) follow(ctx context.Context, cfg *config.Config) error {
	r.config.Store(cfg)
	if err := r.Apply(cfg); err != nil {
		return err
	}
	r.engine.PollSome(ctx, func(state *sync.State) bool { return plan.NeedsPoll(state, r.before.Served) })
	r.search.Once(ctx)
	r.served.Rebuild(ctx)
	r.reviewer.Settle(ctx, bundles.Fetch, func() { r.served.Rebuild(ctx) })
	return context.Cause(ctx)
}

// openImage takes an image that it cannot read for none, since the runner of a pull request seldom has what production publishes with.
func (r *Rehearsal) openImage(ctx context.Context, to config.Publish) (recall.Image, error) {
	if _, err := r.credentials.ReadDockerConfig(ctx, to.AuthorizationToken); err != nil {
		to.AuthorizationToken = config.Token{}
	}
	image, err := publish.OpenImage(ctx, to, output.Env{Credentials: r.credentials}, true)
	r.unreadImages[to.Repository] = redact.Error(err)
	return image, nil
}

func (r *Rehearsal) side() plan.Side {
	return plan.Side{Build: r.Build(), Served: r.History(), Polls: r.engine.Statuses()}
}

// Report says how the catalogs have changed. With everyReview, it has no bound on the upgrades that it reviews.
func (r *Rehearsal) Report(ctx context.Context, everyReview bool) (plan.Outcome, error) {
	reader := r.NewBundleReader(bundles.Fetch)
	defer reader.Close()
	addRisks := upgrade.AddRisks
	if everyReview {
		addRisks = upgrade.AddEveryRisk
	}
	after := r.side()
	changes, err := after.Served.Since(r.before.Served)
	if err != nil {
		return plan.Outcome{}, err
	}
	addRisks(ctx, changes, upgrade.Between(r.history.PackagesIn(r.before.Served), r.before.Build, after.Build), reader)
	return plan.Between(r.before, after, changes, r.unreadImages), context.Cause(ctx)
}
