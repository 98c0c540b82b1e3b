package ingest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"catalogsync/catalog"
	"catalogsync/internal/lists"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// errNeedsDownload means that the store alone cannot say what becomes of a release.
var errNeedsDownload = errors.New("the release must be downloaded again")

// obtained is a release with its artifact, or with none if it was rejected.
type obtained struct {
	release  store.Release
	artifact *catalog.Artifact
	// isNew is set if no record knew the release's digest.
	isNew bool
	// offeredDigest is set whenever the offer could be resolved, even if its content could not be had.
	offeredDigest string
}

// knownDigest is what earlier downloads of one digest came to, under any name in the source.
// Images share only within a repository, since OLM pulls from there, and another repository may lack their blobs.
type knownDigest struct {
	// The lock is held while the digest is obtained, so that tags which share it share one download.
	sync.Mutex
	// releases has the most recent last.
	releases []store.Release
	inRecord bool
}

// downloadKey is the same for the releases that can share one download.
type downloadKey struct{ repository, digest string }

func downloadKeyOf(release *store.Release) downloadKey {
	repository, _, _ := strings.Cut(release.Image, "@")
	return downloadKey{repository, release.Digest}
}

// known returns the one entry that all who want a digest share.
func (b *Batch) known(wanted store.Release) *knownDigest {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.digests == nil {
		b.recorded, b.digests = byDownload(b.records), map[downloadKey]*knownDigest{}
		for _, noted := range b.Store.Journal(b.Config.Name) {
			known := b.entry(downloadKeyOf(&noted.Release))
			known.releases = append(known.releases, noted.Release)
		}
	}
	return b.entry(downloadKeyOf(&wanted))
}

// entry needs b.mu to be held.
func (b *Batch) entry(key downloadKey) *knownDigest {
	if b.digests[key] == nil {
		releases := lists.Map(b.recorded[key], func(release *store.Release) store.Release { return *release })
		b.digests[key] = &knownDigest{releases: releases, inRecord: len(releases) > 0}
	}
	return b.digests[key]
}

// byDownload copies no release, since a batch as a rule asks for very few of a source's digests.
func byDownload(records map[string]store.Record) map[downloadKey][]*store.Release {
	index := make(map[downloadKey][]*store.Release, len(records))
	add := func(release *store.Release) {
		key := downloadKeyOf(release)
		index[key] = append(index[key], release)
	}
	for _, record := range records {
		for i := range record.Rejected {
			add(&record.Rejected[i])
		}
		if last := record.LastGood(); last != nil {
			add(last)
		}
	}
	return index
}

// obtain finds out what an offered release comes to, by the cheapest way that is open:
// an earlier result under the same options, else compiling a stored original, else a download.
func (b *Batch) obtain(ctx context.Context, offered offer) (obtained, error) {
	ref, err := b.resolve(ctx, offered)
	release := store.Release{Name: offered.name, Digest: ref.Digest, Image: ref.Image}
	if err != nil {
		return b.rejectIfPermanent(release, err)
	}
	// A release that was refused before its digest was known has nothing in common with others like it.
	known := new(knownDigest)
	if ref.Digest != "" {
		known = b.known(release)
	} else if offered.stored != nil {
		known.releases = []store.Release{*offered.stored}
	}
	known.Lock()
	defer known.Unlock()

	earlier := b.applicable(known.releases, offered, ref)
	if ref.IsIndex {
		// An earlier download has found out which of the index's images is the bundle, unless it names the index itself.
		earlier = slices.DeleteFunc(slices.Clone(earlier), func(r store.Release) bool { return r.Image == ref.Image })
		if len(earlier) > 0 {
			release.Image = earlier[len(earlier)-1].Image
		}
	}
	got, found, err := b.reuse(release, earlier, offered.stored == nil)
	if !found && err == nil {
		got, err = b.compileStored(ctx, release, earlier)
		if errors.Is(err, errNeedsDownload) && offered.stored == nil {
			got, err = b.download(ctx, offered.item, ref, release)
		}
		if err == nil {
			known.releases = append(known.releases, got.release)
			b.Store.AddToJournal(b.Config.Name, store.JournalEntry{Key: offered.item.Key, Repository: offered.item.Repository, Release: got.release})
		}
	}
	got.isNew = err == nil && !known.inRecord
	got.offeredDigest = ref.Digest
	return got, err
}

func (b *Batch) resolve(ctx context.Context, offered offer) (source.Ref, error) {
	if offered.stored != nil {
		return source.Ref{Release: offered.name, Digest: offered.stored.Digest, Image: offered.stored.Image}, nil
	}
	return b.view.Resolve(ctx, offered.item, offered.name)
}

// reuse looks for an earlier result that still holds. While the source is at hand, it passes over one
// whose original is damaged, so that the original is downloaded again before the source loses its copy.
func (b *Batch) reuse(release store.Release, earlier []store.Release, sourceAtHand bool) (got obtained, found bool, err error) {
	for _, result := range slices.Backward(earlier) {
		result.Name, result.Image = release.Name, release.Image
		notOperator := result.Original == (store.Original{}) && result.Findings == nil
		switch {
		case !notOperator && result.Options != b.optionsKey(result):
			continue
		case result.Artifact == "":
			return obtained{release: result}, true, nil
		}
		artifact, err := b.open(result.Artifact)
		if err == nil && sourceAtHand {
			err = b.Store.CheckOriginal(result.Original)
		}
		if !errors.Is(err, store.ErrDamaged) {
			result.Findings = nil // They were `strict`'s, which judges the artifact afresh.
			return obtained{release: result, artifact: artifact}, true, err
		}
		b.Log.Warn("stored content is damaged, and will be made or downloaded again", "release", release.Name, "digest", release.Digest, "error", err)
	}
	return obtained{}, false, nil
}

func (b *Batch) open(name string) (*catalog.Artifact, error) {
	if artifact := b.opened[name]; artifact != nil {
		return artifact, nil
	}
	return b.Store.OpenArtifact(name)
}

// compileStored compiles the first of the earlier originals that is sound.
func (b *Batch) compileStored(ctx context.Context, release store.Release, earlier []store.Release) (obtained, error) {
	for _, result := range slices.Backward(earlier) {
		release.Original = result.Original
		if release.Original == (store.Original{}) {
			continue
		}
		if got, err := b.compileOriginal(ctx, release); !errors.Is(err, store.ErrDamaged) {
			return got, err
		}
	}
	return obtained{}, errNeedsDownload
}
