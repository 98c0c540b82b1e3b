package daemon

import (
	"context"
	"errors"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/output/export"
	"catalogsync/internal/output/mirror"
)

// ImagesUnder lists the images that a catalog needs. The config is the one that the catalog is served under.
func (c *Core) ImagesUnder(ctx context.Context, cfg *config.Config, request mirror.Request) (*mirror.Report, error) {
	content := c.Content(request.Catalog)
	if content == nil {
		return nil, export.ErrUnknownCatalog
	}
	report, err := mirror.List(ctx, request, content, cfg)
	if errors.Is(err, catalog.ErrDamaged) {
		c.Repair()
	}
	return report, err
}

func (d *daemon) Images(ctx context.Context, request mirror.Request) (*mirror.Report, error) {
	return d.ImagesUnder(ctx, d.config.Load(), request)
}
