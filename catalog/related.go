package catalog

import (
	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"catalogsync/internal/artifact"
)

// ListedImages returns the related images that a file-based catalog lists for the bundle, which its CSV need not name.
// A bundle from any other kind of source has none.
func (b *Bundle) ListedImages() ([]v1alpha1.RelatedImage, error) {
	if b.blob == nil {
		return nil, nil
	}
	type listing struct {
		RelatedImages []v1alpha1.RelatedImage `json:"relatedImages"`
	}
	written, err := decodeStored[listing](&storedJSON{artifact.Blobs{Piece: *b.blob}, b.pieces})
	return written.RelatedImages, err
}
