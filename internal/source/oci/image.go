package oci

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/bundleformat"
	"catalogsync/internal/fbc"
	"catalogsync/internal/limit"
	"catalogsync/internal/source"
	"catalogsync/internal/source/image"
)

// pullBundle reads layers only once the labels have shown the image to be a bundle.
func pullBundle(ctx context.Context, from image.Repository, digest string, into source.Receiver) error {
	search := image.Search{Repository: from, Accept: func(digest string, labels map[string]string) error {
		// The last image that the receiver hears of is the one that was judged.
		into.Image(from.Client.Reference(from.Name, digest))
		switch {
		case labels[bundleformat.Package]+labels[bundleformat.MediaType] != "":
			return nil
		case labels[fbc.ConfigsLabel]+labels[fbc.DatabaseLabel] != "":
			return source.ErrCatalogImage
		}
		return source.ErrNotOperator
	}}
	layers, err := search.Find(ctx, digest)
	if err != nil {
		return err
	}
	return PullFiles(ctx, from, layers, into)
}

// Files takes the files of a bundle's image, as a source.Receiver does.
type Files interface {
	File(path string, size int64, content io.Reader) error
	Copy(path, from string)
}

// PullFiles passes on the manifests and the metadata that a container with those layers would see, and then bundleformat.HazardsFile.
func PullFiles(ctx context.Context, from image.Repository, layers []v1.Descriptor, into Files) error {
	files := &flattener{from: from, into: into, overlay: image.NewOverlay(), survey: survey{highestEntry: map[string]int{}, lowestLink: map[string]int{}}}
	files.budget.Limits = from.Limits
	left := int64(from.Limits.BlobSize)
	for i, layer := range slices.Backward(layers) {
		if max(layer.Size, 0) > left {
			return fmt.Errorf("the size of the layers %w", limit.Exceeded("blobSize", from.Limits.BlobSize))
		}
		size, err := from.Pull(ctx, layer, func(stream io.Reader) error { return files.readLayer(i, stream) })
		if err != nil {
			return err
		}
		left -= size
	}
	if err := pullLinked(ctx, layers, files); err != nil {
		return err
	}
	hazards := files.survey.finish()
	return into.File(bundleformat.HazardsFile, int64(len(hazards)), strings.NewReader(hazards))
}

// pullLinked downloads the layers that links lead into a second time. Keeping every file in case a link names it would take memory.
func pullLinked(ctx context.Context, layers []v1.Descriptor, files *flattener) error {
	targets, err := files.linkTargets()
	if err != nil {
		return image.Invalid(err)
	}
	for i, layer := range layers {
		if len(targets[i]) == 0 {
			continue
		}
		if _, err := files.from.Pull(ctx, layer, func(stream io.Reader) error { return files.readTargets(stream, targets[i]) }); err != nil {
			return err
		}
	}
	return nil
}
