// Package bundleformat names the annotations of a registry+v1 bundle, which are also its image's labels.
package bundleformat

// The standard annotations.
const (
	Package        = "operators.operatorframework.io.bundle.package.v1"
	Channels       = "operators.operatorframework.io.bundle.channels.v1"
	DefaultChannel = "operators.operatorframework.io.bundle.channel.default.v1"
	MediaType      = "operators.operatorframework.io.bundle.mediatype.v1"
	Manifests      = "operators.operatorframework.io.bundle.manifests.v1"
	Metadata       = "operators.operatorframework.io.bundle.metadata.v1"
)

// EdgelessIn lists the channels that reach a bundle only through skips, where its own edges do not count.
// A CSV has one set of edges for all channels, so a published bundle needs this to keep its graph.
const EdgelessIn = "catalogsync/edgeless-in"

// AnnotationsFile is where a bundle keeps its annotations.
const AnnotationsFile = "metadata/annotations.yaml"
