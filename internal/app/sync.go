package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"catalogsync/config"
	"catalogsync/internal/daemon"
	"catalogsync/internal/diff"
	"catalogsync/internal/lists"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
	"catalogsync/sync"
)

// SyncOptions says how Sync polls.
type SyncOptions struct {
	sync.Request
	// DryRun neither stores nor publishes.
	DryRun bool
	// Progress, if set, is told of items as they are found and done.
	Progress func(found, done int)
	// Copying, if set, is told how far the mirrors have come.
	Copying func(done, total int, bytes int64)
}

// SyncReport is the result of Sync.
type SyncReport struct {
	DryRun   bool             `json:"dryRun"`
	Sources  []SyncedSource   `json:"sources"`
	Catalogs []status.Catalog `json:"catalogs"`
	// Changes has every catalog that changed, down to its bundles and edges.
	Changes []diff.Catalog `json:"changes"`
	// Failed is set if a poll, a recall, a copy or a push failed, wholly or in part.
	Failed bool `json:"-"`
}

// ChangesTo returns the changes to one catalog.
func (r SyncReport) ChangesTo(catalog string) []diff.Package {
	return lists.First(r.Changes, func(c diff.Catalog) bool { return c.Name == catalog }).Packages
}

// SyncedSource is a source's state after its poll, and the packages that the poll changed.
type SyncedSource struct {
	status.Source
	Changes []diff.Package `json:"changes"`
}

// Sync polls every source of a config once, and publishes the catalogs that ask for it.
func Sync(ctx context.Context, cfg *config.Config, options SyncOptions, log *slog.Logger) (SyncReport, error) {
	core, err := daemon.Open(cfg, log, daemon.OpenOptions{
		Dry: options.DryRun, PollsFirst: true, Progress: options.Progress, Copying: options.Copying, Lifetime: ctx,
	})
	if errors.Is(err, store.ErrLocked) {
		return SyncReport{}, fmt.Errorf("%w; to have a running daemon poll now, use `catalogsync trigger SOURCE`", err)
	} else if err != nil {
		return SyncReport{}, err
	}
	defer core.Close()
	unpolled := core.Build()
	results := core.PollAll(ctx, options.Request)
	if ctx.Err() != nil {
		return SyncReport{}, errors.New("interrupted; what was not finished was not stored")
	}

	state, published := core.Status(), true
	if !options.DryRun {
		state, published = core.Publish(ctx)
	}
	changes, err := core.ChangesSinceOpen(ctx, unpolled)
	if err != nil {
		return SyncReport{}, err
	}
	report := SyncReport{DryRun: options.DryRun, Catalogs: state.Catalogs, Changes: append([]diff.Catalog{}, changes...)}
	report.Failed = !published ||
		slices.ContainsFunc(results, func(r sync.Result) bool { return r.Err != nil || r.Incomplete }) ||
		slices.ContainsFunc(state.Catalogs, func(c status.Catalog) bool { return c.AwaitsMemory })
	for _, source := range state.Sources {
		briefs := lists.Map(report.ChangesTo(source.Name), diff.Package.Brief)
		report.Sources = append(report.Sources, SyncedSource{source, append([]diff.Package{}, briefs...)})
	}
	return report, nil
}
