package ingest

import (
	"context"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
)

// withdrawsPinned returns the reason to reject a package of a file-based catalog that has lost its pinned version, or nil.
// The last good content then stays, as it does when a pinned release goes, and the rejected one is at hand once the pin is lifted.
func (b *Batch) withdrawsPinned(ctx context.Context, key string, offered *catalog.Artifact) []catalog.Finding {
	old := b.records[key]
	pin := b.Config.Pin(old.Repository)
	if b.Config.Type != config.TypeFBC || pin == "" || old.Served == nil || withVersion(offered, pin) != nil {
		return nil
	}
	// If both stored forms are damaged, there is nothing to hold.
	_, served, _ := b.lastGood(ctx, key, *old.Served)
	pinned := withVersion(served, pin)
	// A pin that is raised must not bring out a version that was withdrawn before it was ever served.
	if pinned == nil || !graph.AtMost(pinned.Node(), old.HeldAtPin) {
		return nil
	}
	found := catalog.Findingf(finding.PinNotFound,
		"the catalog no longer has the pinned version %s, so the package takes no change until the pin is moved or lifted", pin)
	return []catalog.Finding{found.About(finding.Bundles(old.Repository, pinned.Name))}
}

// withVersion returns a bundle of that version, or nil. The artifact may be nil.
func withVersion(artifact *catalog.Artifact, version string) *catalog.Bundle {
	if artifact == nil {
		return nil
	}
	bundles := lists.FlatMap(artifact.Parts(), func(part catalog.ArtifactPart) []*catalog.Bundle { return part.Bundles })
	return lists.First(bundles, func(b *catalog.Bundle) bool { return graph.HasVersion(b.Node(), version) })
}
