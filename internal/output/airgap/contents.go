package airgap

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/internal/limit"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/redact"
	"catalogsync/internal/transfer"
	"catalogsync/internal/transfer/layout"
)

const (
	// format is that of both the contents and the receipt.
	format = 1
	// contentsAnnotation, in the folder's index, has the digest of the blob that describes the save.
	contentsAnnotation = "catalogsync/contents"
	// maxDescription bounds the contents and a receipt. An image takes about 1 KiB of either.
	maxDescription limit.Bytes = 128 << 20
)

// contents describes a folder.
type contents struct {
	Format  int    `json:"format"`
	Catalog string `json:"catalog"`
	// Digest is that of the catalog as it was served.
	Digest  string    `json:"digest"`
	SavedAt time.Time `json:"savedAt"`
	// Runnable is set if the catalog's image has opm.
	Runnable bool `json:"runnable,omitempty"`
	// Images ends with the catalog's own.
	Images []savedImage `json:"images"`
	// Base has the blobs that an update leaves out, each with an image that has it behind the gap.
	Base map[string]mirror.Reference `json:"base,omitempty"`
}

type savedImage struct {
	mirror.Image
	Copy transfer.Copy `json:"copy"`
	// NeededBy names the bundles that need it.
	NeededBy []string `json:"neededBy,omitempty"`
	// InBase is set if an update leaves out all of it.
	InBase bool `json:"inBase,omitempty"`
}

func (c *contents) catalogImage() savedImage { return c.Images[len(c.Images)-1] }

func readContents(folder *layout.Layout) (*contents, error) {
	annotations, err := folder.Annotations()
	switch {
	case !folder.Exists(layout.IndexFile):
		return nil, fmt.Errorf("it has no %s, so it is not the folder of a `save` that has ended", layout.IndexFile)
	case err != nil:
		return nil, err
	case annotations[contentsAnnotation] == "":
		return nil, errors.New("it is an image layout, but `save` did not write it")
	}
	data, err := folder.ReadBlob(annotations[contentsAnnotation], maxDescription)
	if err != nil {
		return nil, err
	}
	var c contents
	err = json.Unmarshal(data, &c)
	if c.Format > format {
		return nil, errors.New("a later release of catalogsync wrote it")
	}
	if err == nil {
		err = c.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: its list of contents: %w", layout.ErrDamaged, redact.Error(err))
	}
	return &c, nil
}

func (c *contents) check() error {
	if !isCatalogName(c.Catalog) {
		return fmt.Errorf("%.100q is not the name of a catalog", c.Catalog)
	}
	for _, image := range c.Images {
		digest := image.Source.Digest()
		if image.Source.IsZero() || !image.Copy.IsWellFormed() || image.Copy.Tag != image.Source.Tag() || (digest != "" && digest != image.Copy.Digest) {
			return fmt.Errorf("the entry of %s is malformed", image.Source)
		}
	}
	if len(c.Images) == 0 || c.catalogImage().InBase || c.catalogImage().Source.Repository() != builtHost+"/"+catalogPath(c.Catalog) {
		return errors.New("it does not end with the catalog")
	}
	for digest, holder := range c.Base {
		if _, err := v1.NewHash(digest); err != nil || holder.IsZero() {
			return fmt.Errorf("the entry of %.100q in its base is malformed", digest)
		}
	}
	return nil
}

func isCatalogName(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }
