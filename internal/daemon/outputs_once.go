package daemon

import (
	"context"
	"time"

	"catalogsync/internal/output"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// Outputs are those of a command, which drives each of them once.
type Outputs struct {
	core     *Core
	services []output.Service
}

// NewOutputs returns outputs that have written nothing yet.
func (c *Core) NewOutputs() *Outputs {
	return &Outputs{c, c.newOutputs(func() time.Time { return c.opened })}
}

// FillMirrors copies the images that bundles wait for.
func (o *Outputs) FillMirrors(ctx context.Context) { o.core.fillMirrors(ctx) }

// Publish brings each output up to date, once, and reports whether all went well. The mirrors must have been filled.
func (o *Outputs) Publish(ctx context.Context) bool {
	succeeded := true
	for _, each := range o.services {
		succeeded = each.Once(ctx) && succeeded
	}
	notes := store.Notes{}
	for _, outcome := range o.Described().Publishings() {
		if outcome.Error == "" && outcome.Image != "" {
			notes[publishedNote+outcome.Catalog] = publishedAs(outcome.Image, o.core.History().Digest(outcome.Catalog))
		}
	}
	if err := o.core.store.SetNotes(notes); err != nil {
		o.core.log.Warn("cannot store what was published, so the next gate will read it from the registry", "error", err)
	}
	o.core.served.Rebuild(ctx) // The bundle images that were pushed may now be served.
	return succeeded
}

// Described is Status with what the outputs have to say.
func (o *Outputs) Described() status.Status {
	state := o.core.Status()
	for _, each := range o.services {
		each.Describe(&state)
	}
	return state
}
