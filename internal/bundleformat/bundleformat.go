// Package bundleformat names the annotations of a registry+v1 bundle, which are also its image's labels.
package bundleformat

import (
	"slices"
	"strings"
)

// The standard annotations.
const (
	Package        = "operators.operatorframework.io.bundle.package.v1"
	Channels       = "operators.operatorframework.io.bundle.channels.v1"
	DefaultChannel = "operators.operatorframework.io.bundle.channel.default.v1"
	MediaType      = "operators.operatorframework.io.bundle.mediatype.v1"
	Manifests      = "operators.operatorframework.io.bundle.manifests.v1"
	Metadata       = "operators.operatorframework.io.bundle.metadata.v1"
)

// MaxOpenShiftVersion is the property that names the last OpenShift on which a bundle may run.
const MaxOpenShiftVersion = "olm.maxOpenShiftVersion"

// ChannelEdges is a JSON object of Edges by channel, for the channels in which the CSV's own do not count.
// A CSV has one set of edges for all channels, so a published bundle needs this to keep its graph.
const ChannelEdges = "catalogsync/channel-edges"

// Edges lead from a bundle to those that it upgrades.
type Edges struct {
	Replaces string   `json:"replaces,omitempty"`
	Skips    []string `json:"skips,omitempty"`
}

// Equal reports whether both have the same edges.
func (e Edges) Equal(other Edges) bool {
	return e.Replaces == other.Replaces && slices.Equal(e.Skips, other.Skips)
}

// AnnotationsFile is where a bundle keeps its annotations.
const AnnotationsFile = "metadata/annotations.yaml"

// HazardsFile is stored with the files of every bundle image, and is no file of the image. It has a line for each
// thing about the image that could make OLM unpack other files than those.
const HazardsFile = ".hazards"

// Holds reports whether a path is in one of the two folders that make up a bundle.
func Holds(path string) bool {
	return strings.HasPrefix(path, "manifests/") || strings.HasPrefix(path, "metadata/")
}

// RepositoriesNamedAfter returns the usual names of the repository that holds a package's bundles, the most telling first.
func RepositoriesNamedAfter(pkg string) []string {
	// operator-sdk adds -bundle to the name of a bundle's repository.
	return []string{pkg, pkg + "-bundle", pkg + "-operator-bundle"}
}
