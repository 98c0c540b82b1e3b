package sync

import (
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/signature"
)

// SignersOf returns who signed the image that a bundle was read from, which for an index's bundle is the index.
// The bundle may be that of a derived catalog. There are no signers if the source checks no signature, or does not hold that content now.
func (s *State) SignersOf(pkg string, bundle *catalog.Bundle) []signature.Signer {
	if s.Keys == nil {
		return nil
	}
	isIt := func(held *catalog.Bundle) bool {
		return held.Name == bundle.Name && held.ContentID() == bundle.ContentID()
	}
	holdsIt := func(part catalog.ArtifactPart) bool {
		return part.Package == pkg && slices.ContainsFunc(part.Bundles, isIt)
	}
	for _, record := range s.Selected() {
		if artifact := s.ArtifactOf(record); artifact != nil && slices.ContainsFunc(artifact.Parts(), holdsIt) {
			return s.Keys.SignersOf(record.Served.Evidence)
		}
	}
	return nil
}
