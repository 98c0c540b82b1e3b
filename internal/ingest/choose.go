package ingest

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// offer is a release that might be served.
type offer struct {
	item source.Item
	name string
	// stored is set if the release comes from a record, and the source is not to be asked.
	stored *store.Release
}

func storedOffer(key, repository string, release store.Release) offer {
	return offer{item: source.Item{Key: key, Repository: repository}, name: release.Name, stored: &release}
}

// choose serves the first offer that is accepted, and notes the ones before it as rejected.
// If none is accepted, or one cannot be had, the item's last good release stays.
func (b *Batch) choose(ctx context.Context, key string, record store.Record, offers []offer) Outcome {
	old := b.records[key]
	record.Served, record.Withheld, record.WithheldPackages, record.SignaturesDue, record.Rejected = nil, nil, nil, false, nil
	record.HeldAtPin = old.HeldAtPin
	outcome := Outcome{Key: key, Record: record}
	// undecided is set if some offer could not be judged, in which case the earlier judgements of it still hold.
	undecided := false
	// digestInSource is what the source has under the item's name now. It stays empty if the source was not asked, or did not say.
	digestInSource := ""
	for i, offered := range offers {
		got, err := b.judge(ctx, key, offered)
		if errors.Is(err, source.ErrGone) {
			outcome.ReleaseMissing = true
			if i == 0 {
				outcome.Gone = err
			}
			continue
		}
		outcome.Gone = nil
		outcome.NewContent = outcome.NewContent || got.isNew
		if offered.stored == nil {
			digestInSource = got.offeredDigest
		}
		if errors.Is(err, errNeedsDownload) {
			undecided, outcome.Record.Fingerprint = true, ""
			continue
		}
		if err != nil {
			undecided, outcome.Err = true, err
			// With nothing to keep, an older release is better than none for as long as this one stays corrupt.
			if errors.Is(err, source.ErrCorrupt) && (old.Served == nil || b.opened[old.Served.Artifact] == nil) {
				continue
			}
			break
		}
		if i == 0 && got.artifact != nil && len(got.release.Findings) == 0 {
			got.release.Findings, outcome.Record.HeldAtPin = b.withdrawsPinned(ctx, key, got.artifact), ""
			if got.release.Findings != nil {
				outcome.Record.HeldAtPin = b.Config.Pin(record.Repository)
			}
		}
		if got.artifact != nil && len(got.release.Findings) == 0 {
			outcome.Record.Served, outcome.Artifact = &got.release, got.artifact
			break
		}
		outcome.Record.Rejected = append(outcome.Record.Rejected, got.release)
	}
	if undecided {
		outcome.keepRejections(old)
	}
	if outcome.Artifact == nil && old.LastGood() != nil {
		b.keepLastGood(ctx, &outcome, *old.LastGood(), digestInSource)
	}
	return outcome
}

// judge obtains a release, and gives it findings if `strict` or `verify` rejects it.
func (b *Batch) judge(ctx context.Context, key string, offered offer) (obtained, error) {
	got, err := b.obtain(ctx, offered)
	if err != nil {
		return got, err
	}
	got.release.Evidence = b.storedEvidence(key, got.release.Digest)
	if got.artifact != nil && b.Config.Strict {
		got.release.Findings = got.artifact.Findings()
	}
	if got.artifact != nil && len(got.release.Findings) == 0 {
		err = b.verify(ctx, offered.item.Repository, &got.release)
	}
	return got, err
}

// keepLastGood serves the last good release again, or withholds it. Unlike `strict`, `verify` does take away what is served.
func (b *Batch) keepLastGood(ctx context.Context, outcome *Outcome, last store.Release, digestInSource string) {
	release, artifact, err := b.lastGood(ctx, outcome.Key, last)
	wasReplaced := digestInSource != "" && digestInSource != last.Digest
	if err == nil && wasReplaced && b.imageIsLost(ctx, outcome.Key, release) {
		release, artifact, err = b.inline(ctx, release, artifact)
	}
	if artifact == nil {
		outcome.Record.Fingerprint = ""
	}
	release.Evidence = last.Evidence
	outcome.Err = cmp.Or(outcome.Err, err, b.verify(ctx, b.records[outcome.Key].Repository, &release))
	if len(release.Findings) > 0 {
		outcome.Record.Withheld, outcome.Record.SignaturesDue = &release, release.Evidence.Predates(b.Keys)
		if artifact != nil {
			outcome.Record.WithheldPackages = artifact.PackageNames()
		}
	} else {
		outcome.Record.Served, outcome.Artifact = &release, artifact
	}
}

// keepRejections carries over the old record's rejections of the releases that were not judged again.
func (o *Outcome) keepRejections(old store.Record) {
	judged := o.Record.Releases()
	for _, rejected := range old.Rejected {
		if !slices.ContainsFunc(judged, func(r store.Release) bool {
			return r.Name == rejected.Name && (r.Digest == rejected.Digest || len(r.Findings) > 0)
		}) {
			o.Record.Rejected = append(o.Record.Rejected, rejected)
		}
	}
}

// lastGood returns a release that was served, compiled under today's settings if it can be, and else as it was compiled before.
// `strict` does not apply, since it must not take away what is served. With both stored forms damaged, there is no artifact.
func (b *Batch) lastGood(ctx context.Context, key string, served store.Release) (store.Release, *catalog.Artifact, error) {
	got, err := b.obtain(ctx, storedOffer(key, b.records[key].Repository, served))
	if got.artifact != nil {
		return got.release, got.artifact, nil
	}
	if errors.Is(err, errNeedsDownload) {
		err = nil
	}
	previous, openErr := b.open(served.Artifact)
	if errors.Is(openErr, store.ErrDamaged) {
		openErr = nil
	}
	return served, previous, cmp.Or(err, openErr)
}
