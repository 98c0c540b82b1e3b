package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"strings"

	"catalogsync/config"
	"catalogsync/internal/diff"
	"catalogsync/internal/serve/httpserver"
)

// PlanAgainstStore says how the catalogs under a config would differ from those that its store last served. It only reads the store.
func PlanAgainstStore(ctx context.Context, cfg *config.Config, log *slog.Logger) (diff.Report, error) {
	core := &Core{log: log}
	if err := core.open(cfg, OpenOptions{Dry: true}, nobody{}); err != nil {
		return diff.Report{}, err
	}
	defer core.Close()
	report, err := core.Plan(ctx, nil, core.legacy.Extend(cfg))
	if !core.History().Begun() && len(core.store.SourceNames()) == 0 {
		report.Unknowns = append(report.Unknowns, diff.Unknown{Message: "nothing is stored in " + cfg.DataDir + "; if a daemon runs elsewhere, name it with --server"})
	}
	return report, err
}

// PlanReload says what a reload would change if the config file had that content. One plan is made at a time.
func (d *daemon) PlanReload(ctx context.Context, content io.Reader) (diff.Report, error) {
	if d.watcher == nil {
		return diff.Report{}, errors.New("this daemon has no config file to reload")
	}
	next, err := d.watcher.Preview(content)
	if err != nil {
		return diff.Report{}, fmt.Errorf("%w: %w", httpserver.ErrBadConfig, err)
	}
	select {
	case d.planning <- struct{}{}:
		defer func() { <-d.planning }()
	case <-ctx.Done():
		return diff.Report{}, context.Cause(ctx)
	}
	d.configuring.Lock()
	current, objects := d.config.Load(), d.legacy
	d.configuring.Unlock()

	needsRestart, raised := keepUntilRestart(next, current), keepWithin(&next.Limits, current.Limits)
	report, err := d.Plan(ctx, objects.Extend(current), objects.Extend(next))
	if needsRestart {
		report.Unknowns = append(report.Unknowns, diff.Unknown{Message: restartWarning + ", so they are not planned"})
	}
	if len(raised) > 0 {
		report.Changed = true
		report.Unknowns = append(report.Unknowns, diff.Unknown{Message: "a daemon makes no plan past its own limits, so what a higher " + strings.Join(raised, ", ") + " lets in is not known"})
	}
	return report, err
}

// keepWithin lowers the limits that are above the bounds, and returns their keys. Otherwise a caller could have the daemon unpack what it has refused.
func keepWithin(limits *config.Limits, bounds config.Limits) (raised []string) {
	for field, value := range reflect.ValueOf(limits).Elem().Fields() {
		if bound := reflect.ValueOf(bounds).FieldByIndex(field.Index); value.Int() > bound.Int() {
			value.Set(bound)
			raised = append(raised, "limits."+field.Tag.Get("mapstructure"))
		}
	}
	return raised
}
