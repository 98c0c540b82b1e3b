package layout

import (
	"encoding/json"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/redact"
)

const (
	// IndexFile is written last, so a folder that has it is whole.
	IndexFile                = "index.json"
	maxIndexSize limit.Bytes = 128 << 20
	refName                  = "org.opencontainers.image.ref.name"
)

// Annotations checks the manifests that the index lists, and returns its annotations.
func (l *Layout) Annotations() (map[string]string, error) {
	size, err := l.sizeOf(IndexFile)
	if err != nil {
		return nil, err
	}
	if size > int64(maxIndexSize) {
		return nil, damagedf("%s is larger than %s", IndexFile, maxIndexSize)
	}
	data, err := l.root.ReadFile(IndexFile)
	if err != nil {
		return nil, err
	}
	var index v1.IndexManifest
	if err := json.Unmarshal(data, &index); err != nil {
		return nil, damagedf("%s: %s", IndexFile, redact.Line(err.Error()))
	}
	isChecked := map[v1.Hash]bool{}
	for _, entry := range index.Manifests {
		if !isChecked[entry.Digest] {
			if _, err := l.ReadBlob(entry.Digest.String(), maxManifestSize); err != nil {
				return nil, err
			}
		}
		isChecked[entry.Digest] = true
	}
	return index.Annotations, nil
}

// Commit writes the index, with an entry for each name, and then removes the blobs that are not among those to keep.
// names has a manifest's digest for each.
func (l *Layout) Commit(names, annotations map[string]string, keep map[string]bool) error {
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{}, Annotations: annotations}
	keep = maps.Clone(keep)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		entries, err := l.entriesFor(names[name])
		if err != nil {
			return err
		}
		for _, entry := range entries {
			entry.Annotations = map[string]string{refName: name}
			index.Manifests = append(index.Manifests, entry)
			keep[entry.Digest.String()] = true
		}
	}
	data, err := json.Marshal(index)
	if err != nil {
		return err
	}
	if err := l.WriteFile("oci-layout", []byte(`{"imageLayoutVersion":"1.0.0"}`)); err != nil {
		return err
	}
	l.syncFolder(blobsFolder)
	if err := l.WriteFile(IndexFile, data); err != nil {
		return err
	}
	l.syncFolder(".")
	return l.sweep(keep)
}

// entriesFor describes a manifest. One in Docker's format also gets an OCI index of the same images, since older tools pass over all else.
func (l *Layout) entriesFor(digest string) ([]v1.Descriptor, error) {
	data, err := l.ReadBlob(digest, maxManifestSize)
	if err != nil {
		return nil, err
	}
	var manifest ociclient.Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return nil, err
	}
	own := describe(manifest.MediaType, data)
	listed := manifest.Manifests
	switch {
	case own.MediaType == types.DockerManifestSchema2:
		listed = []v1.Descriptor{own}
	case own.MediaType == types.DockerManifestList:
	case listed != nil:
		return []v1.Descriptor{describe(types.OCIImageIndex, data)}, nil
	default:
		return []v1.Descriptor{describe(types.OCIManifestSchema1, data)}, nil
	}
	wrapper, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: listed})
	if err == nil {
		_, err = l.WriteBlob(wrapper)
	}
	return []v1.Descriptor{own, describe(types.OCIImageIndex, wrapper)}, err
}

func describe(mediaType types.MediaType, data []byte) v1.Descriptor {
	digest, _ := v1.NewHash(digestOf(data)) // It was computed here.
	return v1.Descriptor{MediaType: mediaType, Size: int64(len(data)), Digest: digest}
}

func (l *Layout) sweep(keep map[string]bool) error {
	files, err := fs.ReadDir(l.root.FS(), blobsFolder)
	if err != nil {
		return err
	}
	for _, file := range files {
		sum, _, _ := strings.Cut(file.Name(), ".")
		if keep["sha256:"+sum] && !strings.HasSuffix(file.Name(), unfinished) {
			continue
		}
		if err := l.root.RemoveAll(path.Join(blobsFolder, file.Name())); err != nil {
			return err
		}
	}
	l.syncFolder(blobsFolder)
	return nil
}
