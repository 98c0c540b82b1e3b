package export

import (
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/guard"
	"catalogsync/internal/store"
)

// Content is all that an output needs of a catalog, taken at one moment.
type Content struct {
	*catalog.Snapshot
	// BeforeRewrite is the Snapshot before rewriteImages, so its bundles name the places that a mirror copies from.
	BeforeRewrite *catalog.Snapshot
	Known         guard.Catalog
	// Origins has the items that each package is made of, by the package's name.
	Origins map[string][]guard.Item
	// Originals are those of all that a source stores, or of what a derived catalog serves.
	Originals []Original
	Retention time.Duration
	// removedSince is set once removed originals are added, to the time before which retention keeps none.
	removedSince time.Time
}

// Original is a stored original, with the items that it holds.
type Original struct {
	guard.Release
	store.Original
	Items []guard.Item
}
