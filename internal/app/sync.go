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
	"catalogsync/internal/report/gate"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
	"catalogsync/sync"
)

// SyncOptions says how Sync polls.
type SyncOptions struct {
	sync.Request
	// DryRun neither stores nor publishes.
	DryRun bool
	// NoPublish stores, and neither mirrors nor publishes.
	NoPublish bool
	// FailOn has the codes that keep anything from being mirrored or published.
	FailOn gate.Codes
	// Progress, if set, is told of items as they are found and done.
	Progress func(found, done int)
	// Copying, if set, is told how far the mirrors have come.
	Copying func(done, total int, bytes int64)
}

// SyncReport is the result of Sync.
type SyncReport struct {
	DryRun    bool             `json:"dryRun"`
	NoPublish bool             `json:"noPublish,omitempty"`
	Sources   []SyncedSource   `json:"sources"`
	Catalogs  []status.Catalog `json:"catalogs"`
	// Changes has every catalog that changed, down to its bundles and edges.
	Changes []diff.Catalog `json:"changes"`
	// FailedOn has what FailOn has found, and Refused is set if nothing was published for that.
	FailedOn []gate.Reason `json:"failedOn,omitempty"`
	Refused  bool          `json:"refused,omitempty"`
	// Failed is set if a poll, a recall, a copy or a push failed, wholly or in part, or if FailOn has found something.
	Failed bool       `json:"-"`
	Scope  gate.Scope `json:"-"`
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

var errInterrupted = errors.New("interrupted; what was not finished was not stored")

// Sync polls every source of a config once, and publishes the catalogs that ask for it.
func Sync(ctx context.Context, cfg *config.Config, options SyncOptions, log *slog.Logger) (SyncReport, error) {
	run, err := daemon.OpenSync(cfg, options.FailOn, log, daemon.OpenOptions{
		Dry: options.DryRun, Progress: options.Progress, Copying: options.Copying, Lifetime: ctx,
	})
	if errors.Is(err, store.ErrLocked) {
		return SyncReport{}, fmt.Errorf("%w; to have a running daemon poll now, use `catalogsync trigger SOURCE`", err)
	} else if err != nil {
		return SyncReport{}, err
	}
	defer run.Close()
	results := run.PollAll(ctx, options.Request)
	if ctx.Err() != nil {
		return SyncReport{}, errInterrupted
	}

	report := SyncReport{DryRun: options.DryRun, NoPublish: options.NoPublish, Scope: run.Scope()}
	publishes := !options.DryRun && !options.NoPublish
	if err := report.judge(ctx, run, options.FailOn, publishes); ctx.Err() != nil {
		return SyncReport{}, errInterrupted
	} else if err != nil {
		return SyncReport{}, err
	}
	report.Refused = len(report.FailedOn) > 0
	if !report.Refused {
		if err := run.Pass(ctx); err != nil {
			return SyncReport{}, err
		}
	}
	state := run.Status()
	if publishes && !report.Refused {
		report.Failed = !run.Publish(ctx)
		state = run.Described()
		// A few findings come only from a push.
		report.FailedOn = options.FailOn.Status(state, report.Scope)
	}
	report.Failed = report.Failed || len(report.FailedOn) > 0 ||
		slices.ContainsFunc(results, func(r sync.Result) bool { return r.Err != nil || r.Incomplete }) ||
		slices.ContainsFunc(state.Catalogs, func(c status.Catalog) bool { return c.AwaitsMemory })
	report.Catalogs, report.Changes = state.Catalogs, append([]diff.Catalog{}, report.Changes...)
	for _, source := range state.Sources {
		briefs := lists.Map(report.ChangesTo(source.Name), diff.Package.Brief)
		report.Sources = append(report.Sources, SyncedSource{source, append([]diff.Package{}, briefs...)})
	}
	return report, nil
}

// judge finds the changes and what the gate has against them, and fills the mirrors if it may.
// With a mirror it looks twice, since an image that cannot be copied leaves a catalog other than it was foreseen.
func (r *SyncReport) judge(ctx context.Context, run *daemon.Sync, codes gate.Codes, mirrors bool) (err error) {
	if len(codes) > 0 {
		r.Changes, r.FailedOn, err = run.JudgeAhead(ctx)
		if err != nil || len(r.FailedOn) > 0 || !run.AwaitsImages() {
			return err
		}
	}
	if mirrors {
		run.FillMirrors(ctx)
	}
	r.Changes, r.FailedOn, err = run.Judge(ctx)
	return err
}
