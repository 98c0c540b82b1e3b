package sync

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	stdsync "sync"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/finding"
	"catalogsync/internal/signature"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// longestWaitForSignatures bounds how long a slow registry can put off a reload that turns `verify` on.
const longestWaitForSignatures = 20 * time.Second

// keyReader reads the files that a policy names.
type keyReader func(policy *signature.Policy) (*signature.Keys, error)

// settingsFor reads a source's key files. If its config is that of the state in use, which may be nil, a file that has
// broken since keeps its keys. A reload reports that file, which must hold up neither the other files nor changes from the cluster.
func settingsFor(cfg config.Source, limits config.Limits, inUse *State, read keyReader) (Settings, error) {
	keys, err := read(cfg.Verify.Policy())
	switch {
	case err == nil:
		return Settings{cfg, limits, keys}, nil
	case inUse != nil && reflect.DeepEqual(inUse.Config, cfg):
		return Settings{cfg, limits, inUse.Keys.Reread()}, nil
	}
	return Settings{}, fmt.Errorf("source %s: %w", cfg.Name, err)
}

// keysInUse returns a reader that knows the files which those sources have read, and opens none.
func keysInUse(sources Sources) keyReader {
	var loaded []*signature.Keys
	for _, state := range sources.States {
		loaded = append(loaded, state.Keys)
	}
	return func(policy *signature.Policy) (*signature.Keys, error) { return signature.KeysAmong(loaded, policy) }
}

// beginsToVerify reports whether the source withholds what its earlier state, which may be nil, served with no check.
// A change of keys does not count, since a withdrawal must not wait for a registry.
func (f *follower) beginsToVerify(earlier *State) bool {
	return earlier != nil && earlier.Keys == nil && len(f.content().Withheld) > 0 && !f.Keys.TrustNobody() && !f.Config.Paused
}

// pollForSignatures polls followers before they take their place, so that what is signed is served with no gap.
func pollForSignatures(ctx context.Context, followers []*follower) {
	ctx, cancel := context.WithTimeout(ctx, longestWaitForSignatures)
	defer cancel()
	var polls stdsync.WaitGroup
	for _, f := range followers {
		polls.Go(func() { f.poll(ctx, Request{}) })
	}
	polls.Wait()
}

// UntrustedArtifact returns the content of a release that was rejected because none of its signers is trusted, or nil.
func (s *State) UntrustedArtifact(rejected store.Release) *catalog.Artifact {
	if rejected.Artifact == "" || len(rejected.Findings) == 0 || rejected.Findings[0].Code != finding.UntrustedSignature {
		return nil
	}
	artifact, _ := s.store.OpenArtifact(rejected.Artifact) // Without it, the release is only known to be rejected.
	return artifact
}

// keepLastVerified is all that a poll does if the source's one image is refused, and it always fails.
// What is stored came from earlier images, whose signatures may have changed, so those are fetched.
func (p *activePoll) keepLastVerified(ctx context.Context, refusal finding.Note) error {
	p.result.findings = append(p.result.findings, catalog.Findingf(refusal.Code, "%s", refusal.Message))
	served := p.content()
	var keys []string
	for key, record := range served.Records {
		last := record.LastGood()
		if last != nil && source.Selects(p.Config, key, record.Repository) && (record.Withheld != nil || last.Evidence.Predates(p.Keys)) {
			keys = append(keys, key)
		}
	}
	batch := p.NewBatch(p.view, served.Records, served.artifacts)
	defer batch.Close()
	if err := p.commit(ctx, batch, fromStore(ctx, batch, keys), false); err != nil {
		return err
	}
	// An admin must be able to empty the outputs of what a withdrawn key signed, even if nothing takes its place.
	if p.request.AllowRemovals {
		p.request.recordPermission(&p.progress)
		if err := p.Store.Commit(p.Config.Name, store.Update{Progress: &p.progress}); err != nil {
			return err
		}
	}
	return errors.New(refusal.Message)
}
