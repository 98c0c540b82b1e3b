package daemon

import (
	"context"

	"catalogsync/internal/report/installs"
	"catalogsync/internal/serve/httpserver"
)

// Installs returns what the daemon's own cluster has installed from our catalogs, as far as the caller of a request may see it.
func (d *daemon) Installs(ctx context.Context) installs.Live {
	if d.installed == nil {
		return installs.Live{}
	}
	live := d.installed.Live()
	if !httpserver.MaySeeNamespaces(ctx) {
		return live.WithoutNamespaces()
	}
	return live
}
