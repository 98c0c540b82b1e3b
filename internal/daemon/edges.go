package daemon

import (
	"context"

	"catalogsync/internal/status"
)

// edge is a part of the daemon that follows the catalogs, and can never hold them up.
type edge interface {
	Run(ctx context.Context)
	// Wake follows a change to the catalogs, the config or the leadership. It must not block.
	Wake()
	// Describe adds the edge's state to the status.
	Describe(*status.Status)
}

func (d *daemon) newEdges() []edge { return []edge{d.newPublishing()} }

func (d *daemon) wakeEdges() {
	for _, e := range d.edges {
		e.Wake()
	}
}
