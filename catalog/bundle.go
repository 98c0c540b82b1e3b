package catalog

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/proto"

	"catalogsync/internal/artifact"
	"catalogsync/internal/graph"
)

// Bundle is one version of an operator. Its manifests are read from disk on demand.
type Bundle struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Release orders the builds of one version. It is the CSV's spec.release, and not the release of a source's repository.
	Release     string `json:"release,omitempty"`
	DisplayName string `json:"displayName,omitempty"`
	Summary     string `json:"summary,omitempty"`
	// SkipRange is what the CSV declares. OLM is given Entry.SkipRange.
	SkipRange string `json:"skipRange,omitempty"`
	// Image is what OLM pulls. If it is empty, the manifests are served inline.
	Image           string   `json:"image,omitempty"`
	Provides        []GVK    `json:"provides,omitempty"`
	ServiceAccounts []string `json:"serviceAccounts,omitempty"`
	// RefusedByOLMv1 says why OLM v1 would not install the bundle, if it would not.
	RefusedByOLMv1 string `json:"refusedByOLMv1,omitempty"`

	digest    string
	contentID string
	// isRecalled is artifact.Bundle.Recalled.
	isRecalled bool
	needs      artifact.Needs
	message    artifact.Message
	// blob is the olm.bundle as it was written, if the bundle came from a file-based catalog.
	blob   *artifact.Piece
	pieces artifact.Reader
	// compiled is the bundle before WithImages gave it its Image, or nil.
	compiled *Bundle
}

// GVK names an API.
type GVK = property.GVK

// Digest depends on the bundle's served content alone.
func (b *Bundle) Digest() string { return b.digest }

// ContentID changes when the bundle's author changes it. Unlike Digest, it does not depend on how or from where the bundle is served.
//
// For an index's bundle that is named by digest, it is that digest. OLM installs what the image holds, and the
// properties beside it change whenever the index is rendered by another tool or for another cluster.
func (b *Bundle) ContentID() string {
	_, digest, _ := strings.Cut(b.AsCompiled().Image, "@")
	if b.blob != nil && !b.isRecalled && IsImageDigest(digest) {
		return digest
	}
	return b.ContentSum()
}

// ContentSum sums up all that the source says of the bundle. Earlier releases stored it as the content ID of every bundle.
func (b *Bundle) ContentSum() string { return cmp.Or(b.contentID, b.digest) }

// ContentDigest is what an approval names: the digest of an index's bundle image, and a sum of any other bundle's manifests.
// Users keep it in their configs, so it must never change. It is empty for a bundle that is named by tag, until AtDigest gives it one.
func (b *Bundle) ContentDigest() string {
	switch id := b.ContentID(); {
	case b.IsNamedByTag():
		_, digest, _ := strings.Cut(b.Image, "@")
		return digest
	case IsImageDigest(id):
		return id
	default:
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(id)))
	}
}

// IsOfIndex reports whether the bundle came from a file-based catalog.
func (b *Bundle) IsOfIndex() bool { return b.blob != nil }

// IsNamedByTag reports whether an index names the bundle's image by a tag, so that its content can change unseen.
func (b *Bundle) IsNamedByTag() bool {
	image := b.AsCompiled().Image
	return b.blob != nil && image != "" && !strings.Contains(image, "@")
}

// IsImageDigest reports whether a content ID is an image's digest.
func IsImageDigest(contentID string) bool { return strings.HasPrefix(contentID, "sha256:") }

// Needs returns what the bundle asks of its catalog and its cluster, without reading from disk. The caller must not change it.
func (b *Bundle) Needs() artifact.Needs { return b.needs }

// Node returns the bundle as an upgrade graph knows it.
func (b *Bundle) Node() graph.Node {
	return graph.Node{Name: b.Name, Version: b.Version, Release: b.Release}
}

// CSV returns the ClusterServiceVersion as JSON, or nil if the bundle has no manifests.
func (b *Bundle) CSV() ([]byte, error) {
	if len(b.message.Manifests) == 0 {
		return nil, nil
	}
	return b.message.Manifests[0].Append(nil, b.pieces)
}

// Manifests returns the objects as JSON, the CSV first. A bundle with an Image may have only its CSV, or nothing.
// They are whole, even where gRPC sends the CRDs without their descriptions.
func (b *Bundle) Manifests() ([][]byte, error) {
	manifests := make([][]byte, len(b.message.Manifests))
	for i, piece := range b.message.Manifests {
		var err error
		if manifests[i], err = piece.Append(nil, b.pieces); err != nil {
			return nil, err
		}
	}
	return manifests, nil
}

// Properties returns what OLM's resolver knows of the bundle.
func (b *Bundle) Properties() ([]property.Property, error) {
	data, err := b.message.Header.Append(nil, b.pieces)
	if err != nil {
		return nil, err
	}
	var header api.Bundle
	if err := proto.Unmarshal(data, &header); err != nil {
		return nil, err
	}
	properties := make([]property.Property, len(header.Properties))
	for i, p := range header.Properties {
		properties[i] = property.Property{Type: p.Type, Value: json.RawMessage(p.Value)}
	}
	return properties, nil
}

// AppendMessage appends an encoded api.Bundle that lacks only the package, channel and edges.
// Protobuf messages merge when joined, so a server adds those and never decodes a manifest.
func (b *Bundle) AppendMessage(dst []byte, withManifests bool) ([]byte, error) {
	dst, err := b.message.Append(dst, b.pieces, withManifests)
	if err != nil {
		return nil, err
	}
	return b.appendImage(dst), nil
}

// MessageSize is the number of bytes that AppendMessage appends.
func (b *Bundle) MessageSize(withManifests bool) int {
	return b.message.Size(withManifests) + b.appendedImageSize()
}
