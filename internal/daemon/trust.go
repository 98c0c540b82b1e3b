package daemon

import (
	"context"
	"errors"
	"slices"

	"catalogsync/config"
	"catalogsync/internal/source"
	"catalogsync/sync"
)

var errKeysInDoubt = errors.New("nothing new is accepted until the config and the files of `verify` load again, " +
	"since a signer may have been withdrawn; to withdraw the last one and all that it signed, write `publicKeys: []` or `identities: []`")

// cautious is a source whose polls fail while its keys are in doubt. What it has accepted stays served,
// so that a file which is half written causes no outage.
type cautious struct {
	source.Source
	keysInDoubt func() bool
}

func (c cautious) View(ctx context.Context, poll source.Poll) (source.View, error) {
	if c.keysInDoubt() {
		return nil, errKeysInDoubt
	}
	return c.Source.View(ctx, poll)
}

// doubtsKeysOf is false while a reload is turning `verify` on for a source, since its keys have only just been read.
func (c *Core) doubtsKeysOf(name string) bool {
	verifies := func(s config.Source) bool { return s.Name == name && s.Verify.IsSet() }
	return c.keysInDoubt.Load() && slices.ContainsFunc(c.config.Load().Sources, verifies)
}

// doubtKeys follows each reload. One that is refused may have been meant to withdraw a key.
func (d *daemon) doubtKeys(refused bool) {
	changed := d.keysInDoubt.Swap(refused) != refused
	inUse := d.config.Load()
	if refused {
		// This reads the key files again, so that a change to one that is sound still applies.
		if err := d.configure(inUse); err != nil {
			d.log.Error("cannot apply the key files", "error", err)
		}
	}
	for _, s := range inUse.Sources {
		if changed && s.Verify.IsSet() {
			// The poll makes the status show the change at once. A paused source refuses it, and accepts nothing anyway.
			_ = d.engine.Trigger(s.Name, sync.Request{})
		}
	}
}
