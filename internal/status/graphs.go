package status

import "catalogsync/catalog"

// Graphs is one catalog in the reply of /api/v1/graphs: its packages' channels and bundles, with no manifests.
type Graphs struct {
	Name string `json:"name"`
	// Namespace is where its CatalogSource is, if that is known.
	Namespace string `json:"namespace,omitempty"`
	// Synced is false until each of its sources has had a successful poll. Till then, what it lacks proves nothing.
	Synced   bool               `json:"synced"`
	Packages []*catalog.Package `json:"packages"`
}
