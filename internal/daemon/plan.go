package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"catalogsync/config"
	"catalogsync/internal/diff"
	"catalogsync/internal/serve/httpserver"
)

// PlanStored says how the catalogs under the config would differ from those that the store last served. The core must be opened AsLastServed.
func (c *Core) PlanStored(ctx context.Context) (diff.Report, error) {
	cfg := c.config.Load()
	report, err := c.Plan(ctx, c.legacy.Extend(cfg))
	if !c.History().Begun() && len(c.store.SourceNames()) == 0 {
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

	needsRestart, raised := len(keepUntilRestart(next, current)) > 0, keepWithin(&next.Limits, current.Limits)
	unreadKeys := keepToKeysInUse(next, current)
	report, err := d.Plan(ctx, objects.Extend(next))
	if needsRestart {
		report.Unknowns = append(report.Unknowns, diff.Unknown{Message: restartWarning + ", so they are not planned"})
	}
	if len(raised) > 0 {
		report.Changed = true
		report.Unknowns = append(report.Unknowns, diff.Unknown{Message: "a daemon makes no plan past its own limits, so what a higher " + strings.Join(raised, ", ") + " lets in is not known"})
	}
	for _, name := range unreadKeys {
		report.Changed = true
		report.Unknowns = append(report.Unknowns, diff.Unknown{Catalog: name, Message: "a daemon reads no new key file or trusted root for a plan, " +
			"so the change to `verify` of source " + name + " is not planned; plan against a copy of the store"})
	}
	return report, err
}

// keepToKeysInUse gives its current keys to each source that names a key file or a root which is not in use, and returns the names of those sources.
func keepToKeysInUse(next, current *config.Config) (sources []string) {
	var keyFiles, roots config.Paths
	bySource := map[string]config.Verify{}
	for _, s := range current.Sources {
		keyFiles = append(keyFiles, s.Verify.PublicKeys...)
		roots = append(roots, s.Verify.TrustedRoot)
		bySource[s.Name] = s.Verify
	}
	for i, s := range next.Sources {
		hasNewKey := slices.ContainsFunc(s.Verify.PublicKeys, func(file string) bool { return !slices.Contains(keyFiles, file) })
		hasNewRoot := s.Verify.TrustedRoot != "" && !slices.Contains(roots, s.Verify.TrustedRoot)
		if hasNewKey || hasNewRoot {
			next.Sources[i].Verify, sources = bySource[s.Name], append(sources, s.Name)
		}
	}
	return sources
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
