package artifact

import (
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"catalogsync/internal/bundleformat"
)

const (
	// MaxMessage is gRPC's default. One message past it ends OLM's ListBundles, and with it the whole catalog.
	MaxMessage = 4 << 20
	// JoinAllowance is the room that every compiled bundle has left in each channel. It is enough for a channel's name
	// and fourteen more edges with the longest names. Whoever adds more must hold SentSize against MaxMessage.
	JoinAllowance = 4 << 10
)

// Field numbers of api.Bundle.
const (
	csvJSONField protowire.Number = 4
	objectField  protowire.Number = 5
)

// Message has the pieces of a bundle's gRPC message.
type Message struct {
	// Header is an encoded api.Bundle without its manifests, package, channel and edges.
	Header Piece `json:"header"`
	// Manifests are JSON, and start with the CSV. A bundle that is served by its image may have none.
	Manifests []Piece `json:"objects"`
	// Trimmed, if it is set, is sent in place of Manifests, which would not fit in an InstallPlan. Its CRDs have no descriptions.
	Trimmed []Piece `json:"trimmed,omitempty"`
}

// sent returns the manifests that go over gRPC.
func (m Message) sent() []Piece {
	if len(m.Trimmed) > 0 {
		return m.Trimmed
	}
	return m.Manifests
}

// SentSize is the size of the largest message that carries the bundle in one channel.
// ListBundles has the edges, and the manifests only of an inline bundle. GetBundle has the manifests, and no edges.
func (m Message) SentSize(pkg, channel string, edges bundleformat.Edges, inline bool) int {
	listed := m.Size(inline) + proto.Size(&api.Bundle{Replaces: edges.Replaces, Skips: edges.Skips})
	return proto.Size(&api.Bundle{PackageName: pkg, ChannelName: channel}) + max(listed, m.Size(true))
}

// Append appends the encoded api.Bundle. The manifests go from the store straight into it, and are never decoded.
func (m Message) Append(dst []byte, from Reader, withManifests bool) ([]byte, error) {
	dst, err := m.Header.Append(dst, from)
	if err != nil || !withManifests {
		return dst, err
	}
	for i, manifest := range m.sent() {
		dst = protowire.AppendVarint(protowire.AppendTag(dst, objectField, protowire.BytesType), uint64(manifest.Size))
		if dst, err = manifest.Append(dst, from); err != nil {
			return nil, err
		}
		if i == 0 {
			csv := dst[len(dst)-int(manifest.Size):]
			dst = protowire.AppendBytes(protowire.AppendTag(dst, csvJSONField, protowire.BytesType), csv)
		}
	}
	return dst, nil
}

// Size is the number of bytes that Append appends.
func (m Message) Size(withManifests bool) int {
	size := int(m.Header.Size)
	if !withManifests {
		return size
	}
	for i, manifest := range m.sent() {
		size += protowire.SizeTag(objectField) + protowire.SizeBytes(int(manifest.Size))
		if i == 0 {
			size += protowire.SizeTag(csvJSONField) + protowire.SizeBytes(int(manifest.Size))
		}
	}
	return size
}
