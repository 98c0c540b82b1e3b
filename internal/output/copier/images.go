package copier

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/bundles"
	"catalogsync/internal/copies"
	"catalogsync/internal/imageref"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/redact"
	"catalogsync/internal/transfer"
)

// repository connects to an image's place in the mirror.
func (b *batch) repository(name string, writes bool) (transfer.Repository, error) {
	connect := b.round.Mirror
	if writes {
		connect = b.round.Destination
	}
	client, path, err := connect(b.shift.ctx, name)
	if err != nil {
		return transfer.Repository{}, unreachable{err}
	}
	return transfer.Repository{Client: client, Path: path}, nil
}

// unreachable hides its cause, since a mirror that turns everything down says nothing about one image.
type unreachable struct{ cause error }

func (e unreachable) Error() string { return "at the destination: " + e.cause.Error() }

// look asks for an image that somebody else puts there. That may have been given only some of its platforms, so its manifest is enough.
func (b *batch) look(t task) {
	at, err := b.repository(t.name.Repository(), false)
	var digest string
	if err == nil {
		digest, err = at.Digest(b.shift.ctx, t.name.Tag()+t.name.Digest())
	}
	b.finish(&t.of.attempt, func() error {
		switch {
		case errors.Is(err, ociclient.ErrMissing):
			b.noteLacking(t.of)
			return errAbsent
		case err == nil:
			b.noteWhole(t, transfer.Copy{Digest: digest, Tag: t.name.Tag()})
		}
		return err
	})
}

// verify asks the mirror alone for every manifest and blob of a copy.
func (b *batch) verify(t task) {
	at, err := b.repository(t.name.Repository(), true)
	if err == nil {
		err = transfer.Check(b.shift.ctx, at, t.record.Copy)
	}
	b.finish(&t.of.attempt, func() error {
		switch {
		case errors.Is(err, transfer.ErrLost):
			b.env.Log.Warn("the mirror has lost a part of an image, which is copied again", "image", t.name, "error", redact.Error(err))
			b.noteLacking(t.of)
			return nil
		case err == nil:
			t.of.inDoubt, t.of.mustReadTag = false, t.name.Tag() != ""
		}
		return err
	})
}

func (b *batch) copyAll(host string, tasks []task) {
	var jobs []transfer.Job
	tasks = slices.DeleteFunc(tasks, func(t task) bool {
		to, err := b.repository(t.name.Repository(), b.leads)
		if err != nil {
			b.noteCopy(t, transfer.Copy{}, err)
		} else {
			jobs = append(jobs, b.jobFor(t, to))
		}
		return err != nil
	})
	if b.leads && len(jobs) > 0 {
		once, _ := b.shift.remembered.LoadOrStore(host, new(sync.Once))
		once.(*sync.Once).Do(func() { b.remember(host) })
	}
	b.shift.copier.CopyAll(b.shift.ctx, jobs, func(i int, record transfer.Copy, err error) { b.noteCopy(tasks[i], record, err) })
}

// remember lets the copier mount the layers of earlier copies.
func (b *batch) remember(host string) {
	for _, record := range b.ledger.Records() {
		if !imageref.IsUnder(record.Repository, host) || len(record.Parts) == 0 {
			continue
		}
		if at, err := b.repository(record.Repository, true); err == nil {
			b.shift.copier.Remember(at, record.Copy)
		}
	}
}

func (b *batch) jobFor(t task, to transfer.Repository) transfer.Job {
	if !b.leads {
		// A copy of the mirror onto itself writes nothing, unless a part is lacking.
		return transfer.Job{Image: t.name.String(), From: transfer.Only(to), To: readOnly{to}, Tag: t.name.Tag()}
	}
	return transfer.Job{
		Image: t.label(), From: b.placesOf(t, to), To: to, Tag: t.name.Tag(),
		// Only the source can restore a lost signature. Every other try does without it, in case it has lost the image too.
		Refresh: t.record != nil && t.record.Lost && t.failures%2 == 0,
		Update:  t.readsSignatures(),
		Creating: func(record transfer.Copy) error {
			b.ledger.Put(t.recordOf(record))
			_ = b.ledger.Save() // The loop reports it. Without the record, a crash only leaves an image that is never pruned.
			return nil
		},
	}
}

// placesOf tries each name of an image, since catalogs may know one digest from several registries.
func (b *batch) placesOf(t task, to transfer.Repository) transfer.Places {
	return func(ctx context.Context, read func(transfer.Source) error) (first error) {
		for _, from := range t.origins {
			err := transfer.FromRegistries(b.round.Round, from.source, from.image.String())(ctx, read)
			if err == nil {
				return nil
			} else if first == nil {
				first = err
			}
		}
		// A new store has no record to keep, and the mirror may have the only copy that is left.
		if t.record == nil && hasCopyUnder(ctx, to, t.name.Tag()) && read(to) == nil {
			b.warnOfTag(t, first)
			return nil
		}
		return first
	}
}

// hasCopyUnder reports whether a tag, which may be empty, leads to a copy that was finished.
func hasCopyUnder(ctx context.Context, at transfer.Repository, tag string) bool {
	if tag == "" {
		return false
	}
	digest, err := at.Digest(ctx, tag)
	if err == nil {
		_, err = at.Digest(ctx, transfer.OwnTag(digest))
	}
	return err == nil
}

func (b *batch) warnOfTag(t task, cause error) {
	b.env.Log.Warn("cannot read a tag again, so the mirror keeps what it has", "image", t.label(), "error", redact.Error(cause))
}

// readOnly is the mirror as a replica that does not lead sees it.
type readOnly struct{ transfer.Repository }

func (readOnly) PutBlob(context.Context, v1.Descriptor, string, func() (io.Reader, error)) error {
	return errAwaited
}

func (readOnly) PutManifest(context.Context, string, transfer.Manifest) error { return errAwaited }

func (b *batch) noteCopy(t task, record transfer.Copy, err error) {
	b.finish(&t.of.attempt, func() error {
		_, isUnreachable := errors.AsType[unreachable](err)
		if t.readsSignatures() && b.shift.ctx.Err() == nil {
			t.of.mustReadSignatures = false
		}
		switch {
		case err == nil:
			b.noteWhole(t, record)
		case b.shift.ctx.Err() != nil:
		case !b.leads && (errors.Is(err, errAwaited) || errors.Is(err, ociclient.ErrMissing)):
			b.noteLacking(t.of)
			return errAwaited
		case t.readsSignatures() && !t.mustReadTag:
			b.env.Log.Warn("cannot copy new signatures; the next re-check tries again", "image", t.label(), "error", redact.Error(err))
			return nil
		case t.isWhole() && !t.inDoubt && !isUnreachable && !transfer.AtDestination(err):
			b.warnOfTag(t, err)
			t.of.mustReadTag = false
			return nil
		case t.failures == 0:
			b.env.Log.Error("cannot copy an image; the bundles that need it wait", "image", t.label(), "error", redact.Error(err))
		}
		return err
	})
}

func (t task) recordOf(made transfer.Copy) copies.Record {
	record := copies.Record{Repository: t.name.Repository(), Copy: made, Catalog: t.catalog, NeededBy: t.neededBy}
	if len(t.origins) > 0 {
		record.Source = t.label()
	}
	if t.record != nil && t.record.Digest == made.Digest {
		record.Lost = t.record.Lost
	}
	return record
}

func (b *batch) noteWhole(t task, made transfer.Copy) {
	if earlier := t.of.record; earlier != nil && earlier.Digest != made.Digest {
		moved := *earlier
		moved.Whole, moved.Lost = false, false
		b.ledger.Put(moved)
	}
	record := t.recordOf(made)
	if !b.leads {
		// The copier takes what is lacking for its own, and a replica that only looks has written nothing.
		record.Parts = slices.Clone(record.Parts)
		for i := range record.Parts {
			record.Parts[i].Created = false
		}
	}
	record.Whole, record.Lost = true, false
	t.of.record, t.of.inDoubt, t.of.mustReadTag = b.ledger.Put(record), false, false
}

func (b *batch) noteLacking(each *image) {
	each.inDoubt = false
	if each.isWhole() {
		lost := *each.record
		lost.Whole, lost.Lost = false, true
		each.record = b.ledger.Put(lost)
	}
}

// addReading learns from a bundle's image which images its operator runs.
func (b *batch) addReading(each *bundle) {
	subject, digest, own := each.subject, each.own.record.Digest, each.Own
	if subject.IsNamedByTag() {
		subject.Bundle = subject.AtDigest(digest)
	}
	b.add(subject.OwnImage(), parallelReads, func() {
		manifests, err := b.round.reader.Manifests(b.shift.ctx, subject)
		var needs mirror.Needs
		if err == nil {
			needs, err = mirror.NeedsOf(subject.Bundle, manifests)
		}
		b.finish(&each.attempt, func() error {
			if bundles.IsLasting(err) {
				return fmt.Errorf("%w: %w", errUnreadable, err)
			} else if err != nil {
				return err
			}
			// The bundle is copied under the name by which the catalog is handed it.
			handed, _ := mirror.ParseReference(own) // It has been placed, so it parses.
			needs.Images[slices.Index(needs.Images, needs.Own)] = handed
			each.take(needs)
			each.Read, each.isNew, each.Ready, b.hasNewNeeds = digest, true, false, true
			return nil
		})
	})
}
