package sync

import (
	"context"
	"errors"
	"fmt"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/limit"
	"catalogsync/internal/store"
)

var errArchiveUnreadable = errors.New("cannot read the stored archive")

func (w *worker) compileOptions(image string) catalog.Options {
	return catalog.Options{Strict: w.config.Strict, ConvertCRDs: w.config.ConvertCRDs, Image: image, Limits: w.limits}
}

// current reports whether a release's outcome was reached under today's compiler and options.
func (w *worker) current(release store.Release) bool {
	return release.Options == w.compileOptions(release.Image).Key()
}

// compile makes a release's outcome from its stored archive, with no network.
// A rejected release comes back with findings, no artifact and no error.
func (w *worker) compile(ctx context.Context, batch *store.Batch, release store.Release) (store.Release, *catalog.Artifact, error) {
	return w.compileWith(ctx, batch, release, w.compileOptions(release.Image))
}

func (w *worker) compileWith(ctx context.Context, batch *store.Batch, release store.Release, options catalog.Options) (store.Release, *catalog.Artifact, error) {
	// Compiling is what takes memory and processor, so all sources share these slots.
	if err := w.engine.compileSlots.Acquire(ctx, 1); err != nil {
		return release, nil, err
	}
	defer w.engine.compileSlots.Release(1)
	blob, err := w.engine.options.Store.ReadArchive(release.Archive)
	if err != nil {
		return release, nil, fmt.Errorf("%w: %w", errArchiveUnreadable, err)
	}
	compiled, findings := compileBlob(blob, options)
	release.Options, release.Compiled, release.Findings = options.Key(), "", nil
	if compiled == nil {
		release.Findings = findings
		return release, nil, nil
	}
	var artifact *catalog.Artifact
	release.Compiled, artifact, err = batch.PutCompiled(compiled)
	return release, artifact, err
}

func compileBlob(blob []byte, options catalog.Options) (compiled []byte, findings []catalog.Finding) {
	// A stranger's archive that crashed the compiler would otherwise do so again at every start.
	defer func() {
		if cause := recover(); cause != nil {
			compiled, findings = nil, []catalog.Finding{catalog.NewFinding(catalog.Error, "internal-error", "the compiler failed, which is a bug: %v", cause)}
		}
	}()
	files, err := archive.Unpack(blob, options.Limits)
	if err != nil {
		return nil, unreadable(err)
	}
	return catalog.Compile(files, options)
}

func unreadable(err error) []catalog.Finding {
	code := "bad-archive"
	if pastLimit(err) {
		code = "limit-exceeded"
	}
	return []catalog.Finding{catalog.NewFinding(catalog.Error, code, "%v", err)}
}

func pastLimit(err error) bool {
	_, exceeded := errors.AsType[*limit.Error](err)
	return exceeded
}
