package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/finding"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// maxBuffered bounds the bytes of files that one source's downloads hold in memory together.
// Each source has its own bound, so that one whose downloads hang holds up no other.
const maxBuffered = 32 << 20

// download stores a release's original and compiles it. It tries again if the content is cut off or corrupt.
func (b *Batch) download(ctx context.Context, item source.Item, ref source.Ref, release store.Release) (obtained, error) {
	for attempt := 1; ; attempt++ {
		got, err := b.downloadOnce(ctx, item, ref, &release)
		if err == nil {
			return got, nil
		}
		if attempt == httpclient.DownloadAttempts || (!errors.Is(err, source.ErrCorrupt) && !errors.Is(err, httpclient.ErrCutOff)) {
			return b.rejectIfPermanent(release, err)
		}
	}
}

// downloadOnce notes in judged which image the source read, even if it fails.
func (b *Batch) downloadOnce(ctx context.Context, item source.Item, ref source.Ref, judged *store.Release) (got obtained, err error) {
	received := &receiver{ctx: ctx, batch: b, release: judged, files: map[string]store.TreeFile{}}
	defer func() { b.buffered.Release(received.reserved) }()
	if err := b.view.Fetch(ctx, item, ref, received); err != nil {
		return obtained{}, err
	}
	release := *judged
	if !received.isArchive {
		if release.Original, err = b.writes.PutTree(slices.Collect(maps.Values(received.files))); err != nil {
			return obtained{}, err
		}
		return b.compileOriginal(ctx, release)
	}

	free, err := b.Slots.acquire(ctx, archive.DeclaredSize(received.blob))
	if err != nil {
		return obtained{}, err
	}
	defer free()
	unpacked, err := received.unpack()
	if err != nil {
		return obtained{}, fmt.Errorf("download %s:%s: %w", item.Repository, release.Name, err)
	}
	if release.Original, err = b.writes.PutArchive(received.blob); err != nil {
		return obtained{}, err
	}
	return b.compile(release, unpacked)
}

// rejectIfPermanent turns a failure that every later try would repeat into a rejection, so that the content is not fetched again.
func (b *Batch) rejectIfPermanent(release store.Release, err error) (obtained, error) {
	release.Options = b.optionsKey(release)
	switch {
	case errors.Is(err, source.ErrNotOperator):
		release.CatalogImage = errors.Is(err, source.ErrCatalogImage)
	case errors.Is(err, source.ErrUnparsed):
		release.Findings = []catalog.Finding{catalog.Findingf(finding.InvalidFBC, "%v", err)}
	case errors.Is(err, source.ErrInvalid), limit.IsExceeded(err):
		release.Findings = unreadable(err)
	default:
		return obtained{}, err
	}
	return obtained{release: release}, nil
}

// receiver stores each file as it arrives. It holds an archive until a slot is free to unpack it in.
type receiver struct {
	ctx     context.Context
	batch   *Batch
	release *store.Release
	files   map[string]store.TreeFile

	// reserved is the share of batch.buffered that is held for the archive.
	reserved  int64
	isArchive bool
	blob      []byte
	expected  *archive.Expected
}

func (r *receiver) File(path string, size int64, content io.Reader) error {
	weight := min(size, maxBuffered)
	if err := r.batch.buffered.Acquire(r.ctx, weight); err != nil {
		return err
	}
	defer r.batch.buffered.Release(weight)
	data, giveBack := fileBuffers.borrow(size)
	defer giveBack()
	if _, err := io.ReadFull(content, data); err != nil {
		return fmt.Errorf("read %q: %w", path, err)
	}
	file, err := r.batch.writes.PutFile(path, data)
	r.files[path] = file
	return err
}

func (r *receiver) Cached(path string, size int64, id source.CacheID) {
	r.files[path] = r.batch.writes.TakeFromCache(path, size, id)
}

func (r *receiver) Copy(path, from string) {
	file := r.files[from]
	file.Path = path
	r.files[path] = file
}

func (r *receiver) Image(name string) { r.release.Image = name }

func (r *receiver) Reserve(size int64) error {
	weight := min(size, maxBuffered)
	if err := r.batch.buffered.Acquire(r.ctx, weight); err != nil {
		return err
	}
	r.reserved += weight
	return nil
}

func (r *receiver) Archive(blob []byte, expected *archive.Expected) {
	r.isArchive, r.blob, r.expected = true, blob, expected
}

// unpack fails if the archive is not the one that the source announced.
func (r *receiver) unpack() (unpacked archive.Unpacked, err error) {
	if r.expected == nil {
		unpacked.Files, unpacked.Err = archive.Unpack(r.blob, r.batch.Limits)
		return unpacked, nil
	}
	switch unpacked, err = r.expected.Unpack(r.blob, r.batch.Limits); {
	case errors.Is(err, archive.ErrPushedDamaged):
		err = source.Mark(err, source.ErrInvalid)
	case errors.Is(err, archive.ErrMismatch):
		err = source.Mark(err, source.ErrCorrupt)
	}
	return unpacked, err
}
