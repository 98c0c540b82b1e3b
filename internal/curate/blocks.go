package curate

import (
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
)

// This file applies blocks outside a curation, as an output must for the packages that it keeps.

// BlocksOn returns the blocks that bear on a package of a source.
func BlocksOn(blocks []catalog.Block, source, pkg string) []catalog.Block {
	return slices.DeleteFunc(slices.Clone(blocks), func(b catalog.Block) bool {
		return !(config.Names{b.Package}).Match(pkg) || slices.Contains(b.NotFor, source)
	})
}

// BlockOf returns the first of one package's blocks that keeps a version out of every channel, or nil.
func BlockOf(blocks []catalog.Block, version string) *catalog.Block {
	for i, r := range rulesOfBlocks(blocks) {
		if len(r.InChannels) == 0 && blockedBy([]*rule{r}, parseVersion(version)).reason != "" {
			return &blocks[i]
		}
	}
	return nil
}

// WithoutBlocked returns a package without what its blocks name, and with its graphs repaired:
// the package itself if nothing goes, and nil if all does.
func WithoutBlocked(pkg *catalog.Package, blocks []catalog.Block) *catalog.Package {
	return curatePackage(request{offer: offer{Member: catalog.Member{Package: pkg}}, rules: rulesOfBlocks(blocks)}, nil, nil).served
}
