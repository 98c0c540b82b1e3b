package daemon

import (
	"context"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/publish"
	"catalogsync/internal/status"
)

// Publish pushes the images of each source that asks for it, once, and adds the outcomes to the status.
func (c *Core) Publish(ctx context.Context, cfg *config.Config, into *status.Status) {
	service := publish.NewService(c, c.credentials, c.log)
	service.PublishOnce(ctx, cfg.Sources, c.opened)
	service.Describe(cfg.Sources, into)
}

// Source returns a source's status and its snapshot, which is nil if there is no such source.
func (c *Core) Source(name string) (status.Source, *catalog.Snapshot) {
	// The status is read first, so that the snapshot is at least as new as what it says.
	for _, state := range c.Engine.Status().Sources {
		if served := c.Catalog(name); state.Name == name && served != nil {
			return state, served.Snapshot
		}
	}
	return status.Source{}, nil
}

// publishing is the edge that publishes the config's sources while this replica leads.
type publishing struct {
	*publish.Service
	daemon *daemon
}

func (d *daemon) newPublishing() edge {
	return publishing{publish.NewService(&d.Core, d.credentials, d.log), d}
}

func (p publishing) Run(ctx context.Context) {
	p.Service.Run(ctx, func() []config.Source {
		if !p.daemon.leader.Load() {
			return nil
		}
		return p.daemon.config.Load().Sources
	})
}

func (p publishing) Describe(into *status.Status) {
	p.Service.Describe(p.daemon.config.Load().Sources, into)
}
