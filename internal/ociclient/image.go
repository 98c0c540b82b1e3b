package ociclient

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"catalogsync/internal/archive"
)

// Image is an image or an index, built in memory. It has no dates of its own, so the same input always gives the same digest.
type Image struct {
	mediaType types.MediaType
	manifest  []byte
	// blobs are the config and the new layers. The layers of a base must be copied with CopyBlob.
	blobs [][]byte
	// children are the images of an index.
	children []Image
}

// Layer is a tar.gz that is to go on top of an image.
type Layer struct {
	descriptor v1.Descriptor
	// diffID is the SHA-256 of the tar, in hex.
	diffID string
	// blob is nil if the repository has it already.
	blob []byte
}

// NewLayer packs files as a layer.
func NewLayer(files []archive.File, annotations map[string]string) (Layer, error) {
	blob, diffID, err := archive.Pack(files)
	layer := LayerOf(blob, diffID)
	layer.descriptor.Annotations = annotations
	return layer, err
}

// LayerOf takes what archive.PackWith returned.
func LayerOf(blob []byte, diffID string) Layer {
	return Layer{describe(types.OCILayer, blob), diffID, blob}
}

// Digest returns the digest of the layer's blob.
func (l Layer) Digest() string { return l.descriptor.Digest.String() }

// Sent returns the layer without its content, for later images in a repository that has it.
func (l Layer) Sent() Layer {
	l.blob = nil
	return l
}

// Base is what an image starts from.
type Base struct {
	Config v1.ConfigFile
	Layers []v1.Descriptor
	// Platform is what an index says of the image.
	Platform *v1.Platform
}

// NewImage builds an image of one layer.
func NewImage(files []archive.File, labels map[string]string) (Image, error) {
	layer, err := NewLayer(files, nil)
	if err != nil {
		return Image{}, err
	}
	return Scratch(labels).Extend(layer)
}

// Scratch returns the base of an image that holds files alone.
func Scratch(labels map[string]string) Base {
	// Nothing in it is ever run, but runtimes refuse an image that names no platform.
	return Base{Config: v1.ConfigFile{OS: "linux", Architecture: "amd64", Config: v1.Config{Labels: labels}, RootFS: v1.RootFS{Type: "layers"}}}
}

// WithLabels returns the base with some labels set. One that is empty is removed.
func (b Base) WithLabels(labels map[string]string) Base {
	merged := map[string]string{}
	maps.Copy(merged, b.Config.Config.Labels)
	for key, value := range labels {
		merged[key] = value
		if value == "" {
			delete(merged, key)
		}
	}
	b.Config.Config.Labels = merged
	return b
}

// Extend builds the image that has some layers on top of the base.
func (b Base) Extend(layers ...Layer) (Image, error) {
	config, descriptors := b.Config.DeepCopy(), slices.Clone(b.Layers)
	// Tools refuse a history that has entries for only some of the layers.
	hasHistory := len(config.History) > 0 || len(b.Layers) == 0
	image := Image{mediaType: types.OCIManifestSchema1}
	for _, layer := range layers {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, v1.Hash{Algorithm: "sha256", Hex: layer.diffID})
		if hasHistory {
			config.History = append(config.History, v1.History{CreatedBy: "catalogsync", Created: config.Created})
		}
		descriptors = append(descriptors, layer.descriptor)
		if layer.blob != nil {
			image.blobs = append(image.blobs, layer.blob)
		}
	}
	encoded, err := json.Marshal(config)
	if err != nil {
		return Image{}, err
	}
	image.blobs = append(image.blobs, encoded)
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: image.mediaType, Config: describe(types.OCIConfigJSON, encoded), Layers: descriptors}
	image.manifest, err = json.Marshal(manifest)
	return image, err
}

// NewIndex builds the index that has the same layers on top of each base.
func NewIndex(bases []Base, layers ...Layer) (Image, error) {
	index := Image{mediaType: types.OCIImageIndex}
	manifest := v1.IndexManifest{SchemaVersion: 2, MediaType: index.mediaType}
	for _, base := range bases {
		child, err := base.Extend(layers...)
		if err != nil {
			return Image{}, err
		}
		descriptor := describe(child.mediaType, child.manifest)
		descriptor.Platform = base.Platform
		index.children = append(index.children, child)
		manifest.Manifests = append(manifest.Manifests, descriptor)
	}
	var err error
	index.manifest, err = json.Marshal(manifest)
	return index, err
}

func describe(mediaType types.MediaType, data []byte) v1.Descriptor {
	algorithm, sum, _ := strings.Cut(digestOf(data), ":")
	return v1.Descriptor{MediaType: mediaType, Size: int64(len(data)), Digest: v1.Hash{Algorithm: algorithm, Hex: sum}}
}

// Digest returns the digest of the image's manifest.
func (i Image) Digest() string { return digestOf(i.manifest) }

// Content returns the image's manifests, its configs and its new layers, by their digests.
func (i Image) Content() map[string][]byte {
	content := map[string][]byte{i.Digest(): i.manifest}
	for _, blob := range i.blobs {
		content[digestOf(blob)] = blob
	}
	for _, child := range i.children {
		maps.Copy(content, child.Content())
	}
	return content
}

// BundleBlobs returns the digests of the one layer and the config of an image that NewImage has built.
func (i Image) BundleBlobs() (layer, config string) {
	return digestOf(i.blobs[0]), digestOf(i.blobs[1])
}

// RawManifest implements remote.Taggable.
func (i Image) RawManifest() ([]byte, error) { return i.manifest, nil }

// MediaType is what the remote package asks a remote.Taggable for.
func (i Image) MediaType() (types.MediaType, error) { return i.mediaType, nil }
