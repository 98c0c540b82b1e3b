// Package fbc is the format of file-based catalogs: the blobs that they consist of, and how files hold those.
//
// The types mirror opm's declcfg, whose package would link a container runtime's libraries into the daemon.
package fbc

import (
	"encoding/json"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/bundleformat"
)

// The schemas that OLM knows. A blob of any other passes through.
const (
	SchemaPackage      = "olm.package"
	SchemaChannel      = "olm.channel"
	SchemaBundle       = "olm.bundle"
	SchemaDeprecations = "olm.deprecations"
)

const (
	// ConfigsLabel is the label of an index image that names the catalog's folder.
	ConfigsLabel = "operators.operatorframework.io.index.configs.v1"
	// DatabaseLabel marks the older kind of index image, which holds a SQLite database.
	DatabaseLabel = "operators.operatorframework.io.index.database.v1"
	// BlocksLabel is where our images list their catalog's blocks.
	BlocksLabel = "catalogsync/blocks"
	// SourcesLabel is where they list the digests of its sources.
	SourcesLabel = "catalogsync/sources"
	// IgnoreFile lists the files that are no part of the catalog, as a .gitignore would.
	IgnoreFile = ".indexignore"
	// OriginsField is the field of an olm.package in which our outputs record where the package came from. Unlike a
	// property or a blob of its own, opm drops it. Unlike a file of its own, it is written in one step with the package.
	OriginsField = "catalogsyncOrigins"
	// Extras stands in for a package's name for the blobs that belong to no package. No package can be named so.
	Extras = "_catalog"
)

// Package is a blob of schema olm.package.
type Package struct {
	Schema         string              `json:"schema"`
	Name           string              `json:"name"`
	DefaultChannel string              `json:"defaultChannel"`
	Icon           *Icon               `json:"icon,omitempty"`
	Description    string              `json:"description,omitempty"`
	Properties     []property.Property `json:"properties,omitempty"`
}

// Icon is a package's picture.
type Icon struct {
	Data      []byte `json:"base64data"`
	MediaType string `json:"mediatype"`
}

// Channel is a blob of schema olm.channel.
type Channel struct {
	Schema     string              `json:"schema"`
	Name       string              `json:"name"`
	Package    string              `json:"package"`
	Entries    []Entry             `json:"entries"`
	Properties []property.Property `json:"properties,omitempty"`
}

// Entry is a bundle with its edges in one channel.
type Entry struct {
	Name string `json:"name"`
	bundleformat.Edges
	SkipRange string `json:"skipRange,omitempty"`
}

// Bundle is a blob of schema olm.bundle.
type Bundle struct {
	Schema        string                  `json:"schema"`
	Name          string                  `json:"name"`
	Package       string                  `json:"package"`
	Image         string                  `json:"image"`
	Properties    []property.Property     `json:"properties"`
	RelatedImages []v1alpha1.RelatedImage `json:"relatedImages,omitempty"`
}

// Deprecations is a blob of schema olm.deprecations.
type Deprecations struct {
	Schema  string        `json:"schema"`
	Package string        `json:"package"`
	Entries []Deprecation `json:"entries"`
}

// Deprecation is about the package, or about one of its channels or bundles.
type Deprecation struct {
	Reference Reference `json:"reference"`
	Message   string    `json:"message"`
}

// Reference names a blob of the same package. That of the package itself has no name.
type Reference struct {
	Schema string `json:"schema"`
	Name   string `json:"name,omitempty"`
}

// Authored is what an author wrote of a package, apart from its bundles and deprecations. It is stored, so its JSON must stay readable.
type Authored struct {
	Package  Package   `json:"package"`
	Channels []Channel `json:"channels"`
	// Others are the package's blobs of unknown schemas.
	Others []json.RawMessage `json:"others,omitempty"`
}
