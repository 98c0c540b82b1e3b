package daemon

import (
	"context"
	"time"

	"catalogsync/internal/output"
	"catalogsync/internal/output/publish"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// newOutputs returns every output that a config can ask for. Both the daemon and `sync` run them.
func (c *Core) newOutputs(leadingSince func() time.Time) []output.Service {
	env := output.Env{
		Build: c.served.Current, Content: c.Content, Polls: c.engine.Statuses, LeadingSince: leadingSince,
		Damaged: c.Repair, BundleImages: c.ledgers.Images, Credentials: c.credentials, Log: c.log,
	}
	return []output.Service{publish.NewService(env)}
}

// Publish brings each output up to date, once. It returns the status, with the outcomes, and whether all went well.
func (c *Core) Publish(ctx context.Context) (status.Status, bool) {
	succeeded := true
	outputs := c.newOutputs(func() time.Time { return c.opened })
	for _, each := range outputs {
		succeeded = each.Once(ctx) && succeeded
	}
	c.served.Rebuild(ctx) // The bundle images that were pushed may now be served.
	state := c.Status()
	for _, each := range outputs {
		each.Describe(&state)
	}
	return state, succeeded
}

// startLeading polls every source, since the last leader may have published more than this replica has seen.
func (d *daemon) startLeading() {
	d.leadingSince.Store(new(time.Now().UTC()))
	for _, source := range d.engine.Statuses() {
		_ = d.engine.Trigger(source.Name, sync.Request{}) // A source that is paused or gone has nothing newer.
	}
}
