package export

import (
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/guard"
	"catalogsync/internal/signature"
	"catalogsync/internal/store"
)

// Content is all that an output needs of a catalog, taken at one moment.
type Content struct {
	*catalog.Snapshot
	// Curated is the Snapshot before serveImages, so its bundles are inline wherever their sources have them so.
	// BeforeRewrite is the step between the two, whose bundles name the places that a mirror copies from.
	Curated, BeforeRewrite *catalog.Snapshot
	// AwaitsAges is set while a new replica may hold bundles back only because the others have not told it their ages.
	AwaitsAges bool
	// Publish and Rewrites are from the config that the snapshots were made under.
	Publish  config.Publish
	Rewrites []config.Rewrite
	Known    guard.Catalog
	// Origins has the items that each package is made of, by the package's name.
	Origins map[string][]guard.Item
	// Originals are those of all that a source stores, or of what a derived catalog serves.
	Originals []Original
	Retention time.Duration
	// Keys has those of each source that checks signatures, by its name. They judge what retention keeps.
	Keys map[string]*signature.Keys
	// removedSince is set once removed originals are added, to the time before which retention keeps none.
	removedSince time.Time
}

// Original is a stored original, with the items that it holds.
type Original struct {
	guard.Release
	store.Original
	Items []guard.Item
}
