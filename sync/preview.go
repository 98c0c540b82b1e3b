package sync

import (
	"context"
	"log/slog"

	"catalogsync/config"
	"catalogsync/internal/age/ledger"
	"catalogsync/internal/signature"
	"catalogsync/internal/store"
)

// Preview returns the states that a config gives in a fork of the store, and polls nothing. earlier is the engine's
// own sources, or the result of the last preview in that fork.
//
// Once the engine follows a config, a preview opens no file that its own config names. That config may come from a caller
// over HTTP, who must not be able to make the daemon read a file or reach a host.
func (e *Engine) Preview(ctx context.Context, fork *store.Store, ages *ledger.Ledger, cfg *config.Config, earlier Sources) (Sources, error) {
	readKeys := signature.ReadKeys
	if inUse := e.Sources(); inUse.Config != nil {
		readKeys = keysInUse(inUse)
	}
	ages.Configure(cfg)
	preview := Sources{Config: cfg}
	for _, each := range cfg.Sources {
		state := earlier.Source(each.Name)
		settings, err := settingsFor(each, cfg.Limits, state, readKeys)
		if err != nil {
			return Sources{}, err
		}
		if state == nil || state.store != fork || !state.equal(settings) {
			from := e.options.NewSource(each, cfg.Limits)
			k := newKeeper(settings, from, fork, ages, e.slots, slog.New(slog.DiscardHandler))
			from.Close()
			if err := k.load(ctx, state); err != nil {
				return Sources{}, err
			}
			state = k.state.Load()
		}
		preview.States = append(preview.States, state)
	}
	return preview, nil
}
