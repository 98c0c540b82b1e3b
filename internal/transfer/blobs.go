package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"catalogsync/internal/httpclient"
	"catalogsync/internal/ociclient"
)

// firstWait comes before the second try of a blob, and each later wait is longer by as much.
const firstWait = 200 * time.Millisecond

// holder is a repository that has a blob, from which the others of its host can take it.
type holder struct {
	Destination
	// isSeen is false if only an earlier copy's record says so.
	isSeen bool
}

// withoutBlobs is a source of manifests alone.
type withoutBlobs struct{ Source }

func (withoutBlobs) Blob(context.Context, string) (io.ReadCloser, error) {
	return nil, ociclient.ErrMissing
}

func (c *Copier) sendBlobs(ctx context.Context, job Job, from Source, p *plan) error {
	meter := &meter{total: p.record.Size, report: job.Progress}
	meter.add(0)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsPerImage)
	for _, blob := range p.blobs {
		group.Go(func() error {
			s := &sending{copier: c, blob: blob, from: from, to: job.To, meter: meter}
			if err := s.run(ctx); err != nil {
				return fmt.Errorf("blob %s: %w", blob.Digest, err)
			}
			s.reach(blob.Size)
			return nil
		})
	}
	return group.Wait()
}

// sending is one blob on its way to one repository.
type sending struct {
	copier *Copier
	blob   v1.Descriptor
	from   Source
	to     Destination
	meter  *meter
	// counted is how much of the blob the meter has been told of.
	counted int64
}

func (s *sending) run(ctx context.Context) error {
	c, here := s.copier, keyOf(s.to, s.blob.Digest.String())
	anywhere := itemKey{here.host, "*", here.digest}
	// docker-registry rewrites a blob's link in place, and meanwhile refuses the manifests that name it.
	unlock, err := c.locks.lock(ctx, here)
	if err != nil {
		return err
	}
	defer unlock()
	// The first to need a blob fetches it. The others wait, and then mount it side by side.
	unlockHost, err := c.locks.lock(ctx, anywhere)
	if err != nil {
		return err
	}
	defer unlockHost()
	known, isPlaced := c.holderOf(here)
	if known.isSeen {
		unlockHost()
	}
	if isPlaced || (known.Destination != nil && keyOf(known, here.digest) == here) {
		known = holder{}
	}
	for attempt := 1; ; attempt++ {
		err = s.try(ctx, known.Destination)
		if err == nil {
			c.noteHolder(s.to, here)
			return nil
		}
		if attempt == httpclient.DownloadAttempts || !isWorthRetrying(err) {
			return err
		}
		// The holder's own copy may be what is damaged.
		if errors.Is(err, ociclient.ErrCorrupt) {
			known = holder{}
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Duration(attempt) * firstWait):
		}
	}
}

func isWorthRetrying(err error) bool {
	return CauseOf(err) == Passing && !errors.Is(err, httpclient.ErrStalled) && !errors.Is(err, httpclient.ErrQuota)
}

func (c *Copier) holderOf(here itemKey) (known holder, isPlaced bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.holders[blobKey{here.host, here.digest}], c.placed[here]
}

func (c *Copier) noteHolder(at Destination, here itemKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prepare()
	c.placed[here] = true
	if key := (blobKey{here.host, here.digest}); !c.holders[key].isSeen {
		c.holders[key] = holder{at, true}
	}
}

// try takes a nil holder too.
func (s *sending) try(ctx context.Context, holder Destination) error {
	if has, err := s.to.HasBlob(ctx, s.blob.Digest.String()); has || (err != nil && !isAbsent(err)) {
		return atDestination(err)
	}
	var holderPath string
	if holder != nil {
		_, holderPath = holder.Name()
	}
	ctx, cancel := context.WithCancel(ctx)
	stream := &checkedStream{blob: s.blob}
	err := s.to.PutBlob(ctx, s.blob, holderPath, func() (io.Reader, error) { return stream, stream.start(s.open(ctx, holder, stream)) })
	// The destination's client may still be reading, and only the end of the context stops that.
	cancel()
	if failure := stream.close(); failure != nil && err != nil && !errors.Is(failure, context.Canceled) {
		return failure
	}
	return atDestination(err)
}

// open prefers the holder, so that a shared blob is fetched once even by a registry that cannot mount.
func (s *sending) open(ctx context.Context, holder Destination, stream *checkedStream) (io.ReadCloser, error) {
	if holder != nil {
		if body, err := holder.Blob(ctx, s.blob.Digest.String()); err == nil {
			stream.onRead = func(_ int, offset int64) { s.reach(offset) }
			return body, nil
		}
	}
	stream.onRead = func(n int, offset int64) {
		s.copier.sent.Add(int64(n))
		s.reach(offset)
	}
	return s.from.Blob(ctx, s.blob.Digest.String())
}

// reach never goes back, although a blob may be started again.
func (s *sending) reach(offset int64) {
	if offset > s.counted {
		s.meter.add(offset - s.counted)
		s.counted = offset
	}
}

// meter adds up the progress of an image's blobs.
type meter struct {
	mu          sync.Mutex
	done, total int64
	report      func(done, total int64)
}

func (m *meter) add(n int64) {
	if m.report == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += n
	m.report(m.done, m.total)
}
