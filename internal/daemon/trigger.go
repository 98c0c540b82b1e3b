package daemon

import (
	"context"
	"slices"

	"catalogsync/internal/build"
	"catalogsync/sync"
)

// Trigger has a source polled now, or the sources of a derived catalog. It fails if none can be, as when all are paused.
func (d *daemon) Trigger(_ context.Context, name string, request sync.Request) error {
	sources := []string{name}
	if c := d.Catalog(name); c != nil && c.Derived {
		sources = sourcesToTrigger(c, request)
	}
	failure := sync.ErrUnknownSource
	for _, source := range sources {
		err := d.poll(source, request)
		if err == nil && d.cluster != nil {
			d.cluster.ShareTrigger(source, request)
		}
		if failure != nil {
			failure = err
		}
	}
	return failure
}

// sourcesToTrigger keeps a permission to remove from reaching a source that has no part in what the catalog holds.
func sourcesToTrigger(c *build.Catalog, request sync.Request) []string {
	if !request.AllowRemovals || len(c.Curation.Held) == 0 {
		return c.Roots
	}
	var sources []string
	for _, name := range c.Curation.Held {
		source := c.Curation.SourceOf(name)
		if !slices.Contains(c.Roots, source) {
			// The package's source has left the catalog, so a permission for any of the others counts.
			return c.Roots
		}
		if !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	return sources
}
