package artifact

import "google.golang.org/protobuf/encoding/protowire"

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
}

// Append appends the encoded api.Bundle. The manifests go from the store straight into it, and are never decoded.
func (m Message) Append(dst []byte, from Reader, withManifests bool) ([]byte, error) {
	dst, err := from.Append(dst, m.Header)
	if err != nil || !withManifests {
		return dst, err
	}
	for i, manifest := range m.Manifests {
		dst = protowire.AppendVarint(protowire.AppendTag(dst, objectField, protowire.BytesType), uint64(manifest.Size))
		if dst, err = from.Append(dst, manifest); err != nil {
			return nil, err
		}
		if i == 0 {
			csv := dst[len(dst)-manifest.Size:]
			dst = protowire.AppendBytes(protowire.AppendTag(dst, csvJSONField, protowire.BytesType), csv)
		}
	}
	return dst, nil
}

// Size is the number of bytes that Append appends.
func (m Message) Size(withManifests bool) int {
	size := m.Header.Size
	if !withManifests {
		return size
	}
	for i, manifest := range m.Manifests {
		if size += protowire.SizeTag(objectField) + protowire.SizeBytes(manifest.Size); i == 0 {
			size += protowire.SizeTag(csvJSONField) + protowire.SizeBytes(manifest.Size)
		}
	}
	return size
}
