package airgap

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"catalogsync/catalog"
	"catalogsync/internal/fbc"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/output/publish"
	"catalogsync/internal/transfer"
)

// relocate builds the catalog's image with each bundle named by its digest, at its place under the prefix.
func (l *loader) relocate(ctx context.Context) (ociclient.Image, error) {
	saved := l.contents.catalogImage()
	opened, err := publish.Open(ctx, withBase{l.inFolder(saved), l}, saved.Copy.Digest)
	if err != nil {
		return ociclient.Image{}, err
	}
	pinned := map[mirror.Reference]mirror.Reference{}
	for _, image := range l.contents.Images {
		pinned[image.Source] = l.places[image.Source].At(image.Copy.Digest)
	}
	for name, file := range opened.Files {
		if opened.Files[name], err = relocateFile(file, pinned); err != nil {
			return ociclient.Image{}, fmt.Errorf("package %.100q: %w", name, err)
		}
	}
	return opened.Image()
}

func relocateFile(file []byte, places map[mirror.Reference]mirror.Reference) ([]byte, error) {
	var moved bytes.Buffer
	for blobs := json.NewDecoder(bytes.NewReader(file)); blobs.More(); {
		var written json.RawMessage
		var blob struct {
			Schema string
			// Other schemas may have anything under this name.
			Image json.RawMessage
		}
		if err := blobs.Decode(&written); err != nil {
			return nil, err
		} else if err := json.Unmarshal(written, &blob); err != nil {
			return nil, err
		}
		var image string
		if blob.Schema != fbc.SchemaBundle || json.Unmarshal(blob.Image, &image) != nil || image == "" {
			moved.Write(append(written, '\n'))
			continue
		}
		source, _ := mirror.ParseReference(image) // What does not parse has no place.
		if places[source].IsZero() {
			return nil, fmt.Errorf("it names the bundle image %.300q, which the folder does not have", image)
		}
		if err := catalog.WriteMoved(&moved, written, image, places[source].String()); err != nil {
			return nil, err
		}
	}
	return moved.Bytes(), nil
}

// withBase reads from the registry the blobs that an update leaves out.
type withBase struct {
	transfer.Source
	loader *loader
}

func (s withBase) Blob(ctx context.Context, digest string) (io.ReadCloser, error) {
	if holder, isLeftOut := s.loader.contents.Base[digest]; isLeftOut {
		return s.loader.registry.at(s.loader.paths[holder]).Blob(ctx, digest)
	}
	return s.Source.Blob(ctx, digest)
}
