package ingest

import (
	"context"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/signature"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// verify replaces a release's findings with the reason why the keys refuse it, if they do. Every release passes here before it is served.
// While the source is at hand, it first brings the evidence up to date. If that fails, the stored evidence is judged.
func (b *Batch) verify(ctx context.Context, repository string, release *store.Release) (err error) {
	if view, isSigned := b.view.(source.SignedView); isSigned && b.Keys != nil {
		release.Evidence, err = view.Evidence(ctx, repository, release.Digest, release.Evidence)
	}
	release.Findings = nil
	if refusal := b.Keys.Refusal(release.Evidence); refusal != nil {
		release.Findings = []catalog.Finding{catalog.Findingf(refusal.Code, "%s", refusal.Message)}
	}
	return err
}

// storedEvidence returns what an item's own record knows about some content. The last good release has the latest.
func (b *Batch) storedEvidence(key, digest string) signature.Evidence {
	for _, release := range slices.Backward(b.records[key].Releases()) {
		if release.Digest == digest {
			return release.Evidence
		}
	}
	return signature.Evidence{}
}

// AwaitsSignature reports whether a signature that has arrived since the record was made could change what it serves.
func (in *Ingester) AwaitsSignature(record store.Record) bool {
	return record.Withheld != nil || slices.ContainsFunc(record.Rejected, func(rejected store.Release) bool {
		refusal := in.Keys.Refusal(rejected.Evidence)
		return refusal != nil && slices.ContainsFunc(rejected.Findings, func(found catalog.Finding) bool { return found.Code == refusal.Code })
	})
}
