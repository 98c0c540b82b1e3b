package transfer

import (
	"cmp"
	"encoding/json"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
)

const (
	// A runtime takes 127 layers, but cosign has one for each signature.
	maxEntries              = 1000
	maxBlobSize limit.Bytes = 1 << 40
)

// parsed is a manifest whose descriptors have been checked.
type parsed struct {
	Manifest
	digest  string
	content ociclient.Manifest
}

func parse(manifest Manifest) (parsed, error) {
	p := parsed{Manifest: manifest, digest: manifest.Digest()}
	if err := json.Unmarshal(manifest.Data, &p.content); err != nil {
		return p, invalidf("%s is not a manifest: %v", p.digest, err)
	}
	if p.content.SchemaVersion != 2 {
		return p, invalidf("%s has schema version %d, and only version 2 can be copied with its digest", p.digest, p.content.SchemaVersion)
	}
	// The digest covers only the type that the manifest gives itself.
	isIndex, implied := p.content.Manifests != nil, types.OCIManifestSchema1
	if isIndex {
		implied = types.OCIImageIndex
	}
	p.MediaType = cmp.Or(p.content.MediaType, implied)
	switch {
	case p.MediaType.IsIndex() && p.content.Layers == nil, p.MediaType.IsImage() && !isIndex:
	default:
		return p, invalidf("%s, of the type %q, is neither an image nor an index", p.digest, p.MediaType)
	}
	entries := slices.Concat(p.blobs(), p.content.Manifests)
	if len(entries) > maxEntries {
		return p, invalidf("%s has more than %d entries", p.digest, maxEntries)
	}
	for _, entry := range entries {
		if entry.Digest.Algorithm != "sha256" || entry.Size < 0 || entry.Size > int64(maxBlobSize) {
			return p, invalidf("%s has an entry that lacks a SHA-256 digest, or a size of up to %s", p.digest, maxBlobSize)
		}
	}
	return p, nil
}

// blobs leaves out the layers that registries may not hold, such as the bases of Windows. A runtime fetches those from their URLs.
func (p parsed) blobs() []v1.Descriptor {
	if p.MediaType.IsIndex() {
		return nil
	}
	isForeign := func(layer v1.Descriptor) bool { return len(layer.URLs) > 0 && !layer.MediaType.IsDistributable() }
	return append(slices.DeleteFunc(slices.Clone(p.content.Layers), isForeign), p.content.Config)
}

// asReferrer returns the entry for a list of referrers.
func (p parsed) asReferrer() v1.Descriptor {
	digest, _ := v1.NewHash(p.digest) // It was computed here.
	var own struct{ ArtifactType string }
	_ = json.Unmarshal(p.Data, &own) // A type that is no string is as good as none.
	return v1.Descriptor{
		MediaType: p.MediaType, Digest: digest, Size: int64(len(p.Data)), Annotations: p.content.Annotations,
		ArtifactType: cmp.Or(own.ArtifactType, string(p.content.Config.MediaType)),
	}
}

func encode[T v1.Manifest | v1.IndexManifest](content T) (parsed, error) {
	data, err := json.Marshal(content)
	if err != nil {
		return parsed{}, err
	}
	return parse(Manifest{Data: data})
}
