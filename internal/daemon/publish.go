package daemon

import (
	"context"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/output/publish"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// Publish pushes the images of each catalog that asks for it, once. It returns the status, with the outcomes.
func (c *Core) Publish(ctx context.Context, cfg *config.Config) status.Status {
	service, targets := publish.NewService(c, c.credentials, c.log), publish.Targets(cfg, c.opened)
	service.PublishOnce(ctx, targets)
	c.served.Rebuild(ctx) // The bundle images that were pushed may now be served.
	state := c.Status()
	service.Describe(targets, &state)
	return state
}

// SourceStates returns the status of each source.
func (c *Core) SourceStates() []status.Source { return c.engine.Statuses() }

// SourcesOf returns the names of a catalog's sources.
func (c *Core) SourcesOf(name string) []string {
	if served := c.Catalog(name); served != nil {
		return served.Config.Sources
	}
	return nil
}

// Served returns what a catalog serves, or nil if there is no such catalog.
func (c *Core) Served(name string) *catalog.Snapshot {
	if served := c.Catalog(name); served != nil {
		return served.Snapshot
	}
	return nil
}

// publishing is the edge that pushes the config's catalogs while this replica leads, and otherwise looks for their bundle images.
type publishing struct {
	*publish.Service
	daemon *daemon
}

func (d *daemon) newPublishing() edge {
	return publishing{publish.NewService(&d.Core, d.credentials, d.log), d}
}

// startLeading polls every source, since the last leader may have published more than this replica has seen.
func (d *daemon) startLeading() {
	d.leadingSince.Store(new(time.Now().UTC()))
	for _, source := range d.SourceStates() {
		_ = d.engine.Trigger(source.Name, sync.Request{}) // A source that is paused or gone has nothing newer.
	}
}

func (p publishing) targets() []publish.Target {
	return publish.Targets(p.daemon.config.Load(), *p.daemon.leadingSince.Load())
}

func (p publishing) Run(ctx context.Context) { p.Service.Run(ctx, p.targets) }

func (p publishing) Describe(into *status.Status) { p.Service.Describe(p.targets(), into) }
