package sync

import (
	"errors"
	"fmt"
	"slices"

	"catalogsync/internal/ingest"
	"catalogsync/internal/source"
)

// keepUntilReplaced turns the removal of an item into a failure if what took its place does not serve in its stead.
// A stray package file makes one item of all the folders under it, and must not take their content away.
func keepUntilReplaced(gone ingest.Outcome, next *revision) ingest.Outcome {
	replaced, isReplaced := errors.AsType[*source.ReplacedError](gone.Gone)
	if !isReplaced || gone.Artifact == nil {
		return gone
	}
	var packages []string
	for _, key := range replaced.By {
		record, changed := next.update.Put[key]
		if !changed {
			record = next.base[key]
		}
		if artifact := next.ArtifactOf(record); artifact != nil && record.Retired.IsZero() {
			packages = append(packages, artifact.PackageNames()...)
		}
	}
	lost := slices.ContainsFunc(gone.Artifact.PackageNames(), func(name string) bool { return !slices.Contains(packages, name) })
	if lost && (len(packages) == 0 || replaced.StillThere) {
		gone.Gone, gone.Record.Fingerprint, gone.Record.ReadFailed = nil, "", true
		gone.Err = fmt.Errorf("the folder %q has taken its place and does not serve its package, so the last good content stays; mend that folder or its package file", replaced.By[0])
	}
	return gone
}
