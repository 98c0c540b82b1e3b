package daemon

import (
	"context"
	"errors"
	"slices"
	"time"

	"catalogsync/internal/bundles"
	"catalogsync/internal/output"
	"catalogsync/internal/output/copier"
	"catalogsync/internal/output/publish"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// newOutputs returns every output that a config can ask for. Both the daemon and `sync` run them.
func (c *Core) newOutputs(leadingSince func() time.Time) []output.Service {
	env := output.Env{
		Build: c.served.Current, Content: c.Content, Polls: c.engine.Statuses, LeadingSince: leadingSince,
		Damaged: c.Repair, BundleImages: c.ledgers.Images, Credentials: c.credentials, Log: c.log,
		Copies: c.ledgers.Copies, Bundles: c.library, Copying: c.copying,
	}
	c.copier = copier.NewService(env)
	return []output.Service{c.copier, publish.NewService(env)}
}

// maxMirrorRounds is far more than any chain of dependencies needs.
const maxMirrorRounds = 200

// fillMirrors copies until the catalogs ask for nothing more. A bundle that gets ready may bring dependencies, or reach a later stage.
func (c *Core) fillMirrors(ctx context.Context) {
	for range maxMirrorRounds {
		before := c.Catalogs()
		c.copier.Once(ctx)
		c.served.Rebuild(ctx)
		if slices.Equal(before, c.Catalogs()) {
			return
		}
		c.reviewer.Settle(ctx, bundles.Fetch, func() { c.served.Rebuild(ctx) })
	}
}

// Prune lists or deletes the images of a catalog's mirror that nothing needs.
func (c *Core) Prune(ctx context.Context, request copier.PruneRequest) (*copier.PruneReport, error) {
	if err := c.checkPassed(); err != nil {
		return nil, err
	}
	if c.copier == nil {
		c.newOutputs(func() time.Time { return c.opened })
	}
	report, err := c.copier.Prune(ctx, request)
	if errors.Is(err, status.ErrUnknownCatalog) {
		err = c.UnknownCatalog(request.Catalog)
	}
	return report, err
}

// startLeading polls every source, since the last leader may have published more than this replica has seen.
func (d *daemon) startLeading() {
	d.leadingSince.Store(new(time.Now().UTC()))
	for _, source := range d.engine.Statuses() {
		_ = d.engine.Trigger(source.Name, sync.Request{}) // A source that is paused or gone has nothing newer.
	}
}
