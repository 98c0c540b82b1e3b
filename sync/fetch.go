package sync

import (
	"context"
	"errors"
	"slices"
	stdsync "sync"

	"catalogsync/catalog"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// outcome is what became of one artifact.
type outcome struct {
	key      string
	record   store.Record
	artifact *catalog.Artifact
	// gone holds the source's word that the artifact is not there.
	gone error
	// listed is set if the list showed the artifact, and fresh if it had a digest that we had not seen.
	listed, fresh bool
	// disputed is set if the list showed a release that could not be found.
	disputed bool
	err      error
}

// fetcher brings artifacts up to date, for one commit.
type fetcher struct {
	*worker
	batch *store.Batch
	old   *content
	// known maps a source's digest to the key of a record that has met it, which may be another tag's or repository's.
	known     map[string]string
	downloads stdsync.Map // Of digest to func() (string, error).
}

func (w *worker) newFetcher() *fetcher {
	f := &fetcher{worker: w, batch: w.engine.options.Store.NewBatch(), old: w.content.Load()}
	f.known = make(map[string]string, len(f.old.records))
	for key, record := range f.old.records {
		for release := range record.Releases() {
			f.known[release.Digest] = key
		}
	}
	return f
}

// before returns what came of a digest when it was last met.
func (f *fetcher) before(digest string) (store.Release, bool) {
	for release := range f.old.records[f.known[digest]].Releases() {
		if release.Digest == digest {
			return release, true
		}
	}
	return store.Release{}, false
}

// listedItem updates an artifact of the list. The list may be stale, so one with no readable release is looked up.
func (f *fetcher) listedItem(ctx context.Context, item source.Item) outcome {
	result := f.item(ctx, item)
	if result.gone != nil {
		result = f.unlistedKey(ctx, item.Key)
		result.record.Repository, result.record.Bundle = item.Repository, item.Bundle
		if result.err == nil {
			result.record.Stamp = item.Stamp
		}
	}
	result.listed = true
	return result
}

func (f *fetcher) unlistedKey(ctx context.Context, key string) outcome {
	kept := outcome{key: key, record: f.old.records[key], artifact: f.old.artifacts[key]}
	item, err := f.source.Lookup(ctx, key)
	if errors.Is(err, source.ErrGone) {
		kept.gone = err
		return kept
	} else if err != nil {
		kept.err = err
		return kept
	}
	// A direct read shows the highest release, which says nothing of a pinned one.
	pinned := f.config.Pin(item.Repository) != ""
	if item = stamped(f.config, stampSalt(f.config, f.compileOptions("")), item); item.Stamp == kept.record.Stamp && !pinned && !f.damaged(kept.record) {
		return kept
	}
	result := f.item(ctx, item)
	// The repository is there, so whatever is missing, it is no removal.
	if missing := result.gone; missing != nil && pinned {
		result.record.Findings = []catalog.Finding{catalog.NewFinding(catalog.Error, "pin-not-found", "the pinned release cannot be read: %v", missing).In(item.Repository, item.Releases[0])}
	} else if missing != nil {
		result.record.Stamp, result.err = "", missing
	}
	result.gone = nil
	return result
}

// item serves the best release that compiles. If there is none, or a fetch fails, the stored one stays.
func (f *fetcher) item(ctx context.Context, item source.Item) outcome {
	old := f.old.records[item.Key]
	result := outcome{key: item.Key, artifact: f.old.artifacts[item.Key]}
	result.record = store.Record{Repository: item.Repository, Origin: origin(f.config), Bundle: item.Bundle, Stamp: item.Stamp, Served: old.Served}
	for i, name := range item.Releases {
		release, artifact, err := f.release(ctx, item, name)
		if errors.Is(err, source.ErrGone) {
			if result.disputed = true; i == 0 {
				result.gone = err
			}
			continue
		}
		result.gone = nil
		if err != nil {
			result.record.Stamp, result.err = "", err
			// With nothing to keep, an older release is better than none while this one stays corrupt.
			if result.artifact == nil && errors.Is(err, source.ErrCorrupt) {
				continue
			}
			for _, passed := range old.Passed {
				if !slices.ContainsFunc(result.record.Passed, func(r store.Release) bool { return r.Name == passed.Name }) {
					result.record.Passed = append(result.record.Passed, passed)
				}
			}
			break
		}
		if _, seen := f.known[release.Digest]; !seen {
			result.fresh = true
		}
		if artifact != nil {
			result.record.Served, result.artifact = &release, artifact
			break
		}
		result.record.Passed = append(result.record.Passed, release)
	}
	return result
}

// release returns a release with its artifact, or with none if it is rejected or skipped.
func (f *fetcher) release(ctx context.Context, item source.Item, name string) (store.Release, *catalog.Artifact, error) {
	ref, err := f.source.Resolve(ctx, item, name)
	release := store.Release{Name: name, Digest: ref.Digest, Image: ref.Image, Options: f.compileOptions(ref.Image).Key()}
	if err != nil {
		return verdict(release, err)
	}
	old := f.old.records[item.Key]
	known, seen := f.before(ref.Digest)
	if served := old.Served; served != nil && served.Digest == ref.Digest && served.Options == release.Options && !f.damaged(old) && f.old.artifacts[item.Key] != nil {
		release.Archive, release.Compiled = served.Archive, served.Compiled
		return release, f.old.artifacts[item.Key], nil
	}
	if skipped := known.Archive == "" && known.Findings == nil; seen && known.Compiled == "" && (skipped || known.Options == release.Options) {
		release.Archive, release.Findings = known.Archive, known.Findings
		return release, nil, nil
	}
	if release.Archive = known.Archive; release.Archive != "" {
		if compiled, artifact, err := f.compile(ctx, f.batch, release); !errors.Is(err, errArchiveUnreadable) {
			return compiled, artifact, err
		}
	}
	if release.Archive, err = f.download(ctx, item, ref); err != nil {
		return verdict(release, err)
	}
	return f.compile(ctx, f.batch, release)
}

func (f *fetcher) damaged(record store.Record) bool {
	return record.Served != nil && f.damagedArchives[record.Served.Archive]
}

// verdict tells what will fail in the same way every time from what is worth another try.
func verdict(release store.Release, err error) (store.Release, *catalog.Artifact, error) {
	release.Archive = ""
	switch {
	case errors.Is(err, source.ErrSkip):
	case errors.Is(err, source.ErrInvalid), pastLimit(err):
		release.Findings = unreadable(err)
	default:
		return release, nil, err
	}
	return release, nil, nil
}

// download stores the content and returns its name. Tags that share a digest share the download.
func (f *fetcher) download(ctx context.Context, item source.Item, ref source.Ref) (string, error) {
	once, _ := f.downloads.LoadOrStore(ref.Digest, stdsync.OnceValues(func() (string, error) {
		blob, err := f.source.Fetch(ctx, item, ref)
		if err != nil {
			return "", err
		}
		return f.batch.PutArchive(blob)
	}))
	return once.(func() (string, error))()
}
