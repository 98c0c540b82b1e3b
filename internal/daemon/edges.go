package daemon

import (
	"context"

	"catalogsync/internal/output"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// edge is a part of the daemon that follows the catalogs, and can never hold them up.
type edge interface {
	Run(ctx context.Context)
	// Wake follows a change to the catalogs, the config or the leadership. It must not block.
	Wake()
	// Describe adds the edge's state to the status.
	Describe(*status.Status)
}

// poll is for a poll that an admin or another replica has asked for. A re-check covers the outputs too.
func (d *daemon) poll(source string, request sync.Request) error {
	for _, e := range d.edges {
		if written, isOutput := e.(output.Service); isOutput && request.Recheck {
			written.Recheck(source)
		}
	}
	if request.Recheck {
		d.reviewer.Recheck(source)
	}
	return d.engine.Trigger(source, request)
}

func (d *daemon) wakeEdges() {
	d.reviewer.Wake()
	for _, e := range d.edges {
		e.Wake()
	}
}
