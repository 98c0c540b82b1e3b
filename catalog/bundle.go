package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// ErrDamaged means that a compiled file no longer holds what was written to it.
var ErrDamaged = errors.New("the compiled file is damaged")

// Field numbers of api.Bundle.
const (
	csvJSONField protowire.Number = 4
	objectField  protowire.Number = 5
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Bundle is one version of an operator. Its manifests are read from disk on demand.
type Bundle struct {
	Name        string `json:"name"`
	Version     string `json:"version"`
	DisplayName string `json:"displayName,omitempty"`
	Summary     string `json:"summary,omitempty"`
	SkipRange   string `json:"skipRange,omitempty"`
	// Image is what OLM pulls. If it is empty, the manifests are served inline.
	Image           string   `json:"image,omitempty"`
	Provides        []GVK    `json:"provides,omitempty"`
	ServiceAccounts []string `json:"serviceAccounts,omitempty"`
	// RefusedByOLMv1 says why OLM v1 would not install the bundle, if it would not.
	RefusedByOLMv1 string `json:"refusedByOLMv1,omitempty"`

	digest string
	file   io.ReaderAt
	// header is the encoded api.Bundle without its manifests, channel and edges.
	header span
	// objects are JSON, the CSV first.
	objects []span
}

// span is a checksummed range of a compiled file.
type span struct {
	Offset int64  `json:"o"`
	Size   int    `json:"n"`
	CRC    uint32 `json:"c"`
}

func (s span) appendTo(dst []byte, file io.ReaderAt) ([]byte, error) {
	dst = slices.Grow(dst, s.Size)
	data := dst[len(dst) : len(dst)+s.Size]
	if _, err := file.ReadAt(data, s.Offset); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if crc32.Checksum(data, castagnoli) != s.CRC {
		return nil, ErrDamaged
	}
	return dst[:len(dst)+s.Size], nil
}

// Digest depends on the bundle's served content alone.
func (b *Bundle) Digest() string { return b.digest }

// CSV returns the ClusterServiceVersion as JSON.
func (b *Bundle) CSV() ([]byte, error) { return b.objects[0].appendTo(nil, b.file) }

// Manifests returns the objects as JSON, the CSV first. A bundle with an Image has only its CSV.
func (b *Bundle) Manifests() ([][]byte, error) {
	manifests := make([][]byte, len(b.objects))
	for i, object := range b.objects {
		var err error
		if manifests[i], err = object.appendTo(nil, b.file); err != nil {
			return nil, err
		}
	}
	return manifests, nil
}

// Properties returns what OLM's resolver knows of the bundle.
func (b *Bundle) Properties() ([]property.Property, error) {
	data, err := b.header.appendTo(nil, b.file)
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
	dst, err := b.header.appendTo(dst, b.file)
	if err != nil || !withManifests {
		return dst, err
	}
	for i, object := range b.objects {
		dst = protowire.AppendVarint(protowire.AppendTag(dst, objectField, protowire.BytesType), uint64(object.Size))
		if dst, err = object.appendTo(dst, b.file); err != nil {
			return nil, err
		}
		if i == 0 {
			csv := dst[len(dst)-object.Size:]
			dst = protowire.AppendBytes(protowire.AppendTag(dst, csvJSONField, protowire.BytesType), csv)
		}
	}
	return dst, nil
}

// MessageSize is the number of bytes that AppendMessage appends.
func (b *Bundle) MessageSize(withManifests bool) int {
	size := b.header.Size
	if withManifests {
		size += protowire.SizeTag(csvJSONField) + protowire.SizeBytes(b.objects[0].Size)
		for _, object := range b.objects {
			size += protowire.SizeTag(objectField) + protowire.SizeBytes(object.Size)
		}
	}
	return size
}
