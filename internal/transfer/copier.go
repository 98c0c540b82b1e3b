package transfer

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Copier copies images, and knows where it has put their blobs. It lasts for one round of work, as the clients of its
// destinations do. It is safe for concurrent use, and the zero value is ready.
type Copier struct {
	sent  atomic.Int64
	locks locks

	mu      sync.Mutex
	holders map[blobKey]holder
	// placed has the blobs that each repository has been given, or was seen to have.
	placed  map[itemKey]bool
	created map[itemKey]bool
	lanes   map[string]*lane
}

// blobKey is a blob anywhere on a host, and itemKey a blob or a manifest in one repository.
type (
	blobKey struct{ host, digest string }
	itemKey struct{ host, path, digest string }
)

func keyOf(to Destination, digest string) itemKey {
	host, path := to.Name()
	return itemKey{host, path, digest}
}

// Sent returns how many bytes of blobs have been read from sources.
func (c *Copier) Sent() int64 { return c.sent.Load() }

// Remember tells the copier of an earlier copy. Its blobs are then mounted and not fetched, and what it created stays created.
func (c *Copier) Remember(at Destination, earlier Copy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prepare()
	host, _ := at.Name()
	for _, digest := range earlier.Blobs {
		if key := (blobKey{host, digest}); c.holders[key].Destination == nil {
			c.holders[key] = holder{Destination: at}
		}
	}
	for _, part := range earlier.Parts {
		if part.Created {
			c.created[keyOf(at, part.Digest)] = true
		}
	}
}

// Foresee takes the record of a copy elsewhere, and returns it with Created set as a copy to the destination would set it.
// The copier remembers that, so a caller can store the records of many images before it copies any.
func (c *Copier) Foresee(ctx context.Context, to Destination, record Copy) (Copy, error) {
	record.Parts = slices.Clone(record.Parts)
	for i, part := range record.Parts {
		_, err := to.Digest(ctx, cmp.Or(part.Tag, part.Digest))
		if err != nil && !isAbsent(err) {
			return Copy{}, atDestination(err)
		}
		record.Parts[i].Created = err != nil || c.hasCreated(to, part.Digest)
	}
	c.Remember(to, Copy{Parts: record.Parts})
	return record, nil
}

// prepare needs the mutex.
func (c *Copier) prepare() {
	if c.holders == nil {
		c.holders, c.placed, c.created, c.lanes = map[blobKey]holder{}, map[itemKey]bool{}, map[itemKey]bool{}, map[string]*lane{}
	}
}

func (c *Copier) hasCreated(at Destination, digest string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.created[keyOf(at, digest)]
}

// Copy copies one image. If the image is named by digest and the destination has all of an earlier copy, the source is asked only for a Refresh or an Update.
func (c *Copier) Copy(ctx context.Context, job Job) (Copy, error) {
	_, digest, isPinned := strings.Cut(job.Image, "@")
	var found finding
	if isPinned {
		var err error
		if found, err = c.find(ctx, job, digest); err != nil || (found.isWhole && !job.Update) {
			return found.record, err
		}
	}
	var record Copy
	var fatal error
	err := job.From(ctx, func(from Source) (err error) {
		if !isPinned {
			if digest, err = from.Digest(ctx, tagOf(job.Image)); err != nil {
				return err
			}
			found, err = c.find(ctx, job, digest)
		}
		mustCopy := !found.isWhole
		if err == nil && found.isWhole && job.Update {
			mustCopy, err = hasMoreAttached(ctx, from, found.record)
		}
		if record = found.record; err == nil && mustCopy {
			record, err = c.copyFrom(ctx, job, from, digest, found.isAbsent)
		}
		// Another source would fare no better.
		if AtDestination(err) {
			fatal, err = err, nil
		}
		return err
	})
	if fatal != nil {
		err = fatal
	}
	if err != nil {
		return Copy{}, err
	}
	return record, nil
}

func tagOf(image string) string {
	if _, tag, hasTag := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":"); hasTag {
		return tag
	}
	return "latest"
}

// finding is what a destination has of an image before the copy.
type finding struct {
	isAbsent, isWhole bool
	// record is set if it is whole.
	record Copy
}

// find looks for a finished copy, and gives it the job's tag.
func (c *Copier) find(ctx context.Context, job Job, digest string) (finding, error) {
	if job.Refresh {
		return finding{}, nil
	}
	for _, reference := range []string{digest, OwnTag(digest)} {
		if current, err := job.To.Digest(ctx, reference); isAbsent(err) {
			return finding{isAbsent: reference == digest}, nil
		} else if err != nil || current != digest {
			return finding{}, atDestination(err)
		}
	}
	// A copy from the destination to itself sends nothing, and fails if a part is lost.
	record, err := c.copyFrom(ctx, job, withoutBlobs{job.To}, digest, false)
	if err != nil && !AtDestination(err) {
		return finding{}, ctx.Err()
	}
	return finding{isWhole: err == nil, record: record}, err
}

func (c *Copier) copyFrom(ctx context.Context, job Job, from Source, digest string, isRootAbsent bool) (Copy, error) {
	root, err := readTree(ctx, from, digest)
	if err != nil {
		return Copy{}, err
	}
	p, err := c.plan(ctx, job, root, isRootAbsent)
	if err != nil {
		return Copy{}, err
	}
	if err := c.sendBlobs(ctx, job, from, p); err != nil {
		return Copy{}, err
	}
	if err := p.writeManifests(ctx, job.Creating); err != nil {
		return Copy{}, err
	}
	return p.record, nil
}
