package sync

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/finding"
	"catalogsync/internal/history"
	"catalogsync/internal/signature"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// keysFor reads a source's key files. If its settings are those of the follower in use, which may be nil, a file that has
// broken since keeps its keys. A reload reports that file, which must hold up neither the other files nor changes from the cluster.
func (e *Engine) keysFor(cfg config.Source, inUse *follower) (*signature.Keys, error) {
	keys, err := e.readKeys(cfg.Verify.PublicKeys)
	switch {
	case err == nil:
		return keys.SignedAs(cfg.Verify.SignedAs), nil
	case inUse != nil && reflect.DeepEqual(inUse.keeper.Config, cfg):
		return inUse.keeper.Keys.Reread(), nil
	}
	return nil, fmt.Errorf("source %s: %w", cfg.Name, err)
}

// keysInUse stands in for signature.ReadKeys in a trial. It knows the files that the engine has read, and opens none.
func (e *Engine) keysInUse() func(files []string) (*signature.Keys, error) {
	var loaded []*signature.Keys
	for _, f := range e.allFollowers() {
		loaded = append(loaded, f.keeper.Keys)
	}
	return func(files []string) (*signature.Keys, error) { return signature.KeysAmong(loaded, files) }
}

// settings returns the source's settings for the history, where new content in a key file counts as a change to `verify`.
func (k *keeper) settings() history.Settings {
	settings := history.SourceSettings(k.Config, k.Limits)
	if k.Keys != nil {
		settings.Values["verify"] = fmt.Sprintf("%q", k.Keys.ID())
	}
	return settings
}

// keepLastVerified is all that a poll does if the source's one image is refused, and it always fails.
// What is stored came from earlier images, whose signatures may have changed, so those are fetched.
func (p *activePoll) keepLastVerified(ctx context.Context, refusal finding.Note) error {
	p.result.findings = append(p.result.findings, catalog.Findingf(refusal.Code, "%s", refusal.Message))
	served := p.keeper.content.Load()
	var keys []string
	for key, record := range served.records {
		if last := record.LastGood(); last != nil && source.Selects(p.keeper.Config, key, record.Repository) && (record.Withheld != nil || p.keeper.Keys.Outdate(last.Evidence)) {
			keys = append(keys, key)
		}
	}
	batch := p.keeper.NewBatch(p.view, served.records, served.artifacts)
	defer batch.Close()
	if err := p.commit(ctx, batch, fromStore(ctx, batch, keys), false); err != nil {
		return err
	}
	// An admin must be able to empty the outputs of what a withdrawn key signed, even if nothing takes its place.
	if p.request.AllowRemovals {
		p.recordPermission()
		if err := p.keeper.Store.Commit(p.keeper.Config.Name, store.Update{Progress: &p.progress}); err != nil {
			return err
		}
	}
	return errors.New(refusal.Message)
}
