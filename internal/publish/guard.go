package publish

import (
	"context"
	"errors"
	"fmt"
	"path"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/status"
)

// content is what a source serves.
type content struct {
	*catalog.Snapshot
	// Doubts say whether the source lacks something only because of a failure.
	Doubts status.Doubts
}

// checkNothingIsLost keeps a failed download on a new store, as in a CI job, from becoming a removal in the published catalog.
func (p *publisher) checkNothingIsLost(ctx context.Context, client *ociclient.Client, content content) error {
	doubt, missing := content.Doubts.Missing()
	if !missing || p.last != "" {
		return nil
	}
	published, err := p.publishedPackages(ctx, client)
	if err != nil {
		return fmt.Errorf("read the published catalog: %w", err)
	}
	for _, name := range published {
		if _, served := content.Package(name); !served {
			return fmt.Errorf("package %s would leave the catalog while %s; mend that, or list the repository under `exclude`", name, doubt)
		}
	}
	return nil
}

func (p *publisher) publishedPackages(ctx context.Context, client *ociclient.Client) ([]string, error) {
	digest, err := client.Digest(ctx, p.repository, catalogTag)
	if errors.Is(err, ociclient.ErrNotFound) || errors.Is(err, ociclient.ErrDenied) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	manifest, err := client.Manifest(ctx, p.repository, digest)
	if err != nil || len(manifest.Layers) != 1 {
		return nil, err
	}
	layer, err := client.Blob(ctx, p.repository, manifest.Layers[0].Digest)
	if err != nil {
		return nil, err
	}
	files, err := archive.Unpack(layer, p.options.Limits)
	var names []string
	for _, file := range files {
		if name := path.Base(path.Dir(file.Path)); file.Path == fbcPath(name) {
			names = append(names, name)
		}
	}
	return names, err
}
