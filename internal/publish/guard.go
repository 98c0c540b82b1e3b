package publish

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/ociclient"
)

// Content is what a source serves.
type Content struct {
	*catalog.Snapshot
	// Findings are the source's. They tell whether it lacks something only because of a failure.
	Findings []catalog.Finding
}

// unfetched returns a repository of which nothing is served because it could not be read, or "".
func (c Content) unfetched() string {
	for _, finding := range c.Findings {
		if (finding.Code == "fetch-failed" || finding.Code == "store-damaged") &&
			!slices.ContainsFunc(c.Packages(), func(m catalog.Member) bool { return m.Repository == finding.Repository }) {
			return finding.Repository
		}
	}
	return ""
}

// checkNothingIsLost keeps a failed download on a new store, as in a CI job, from becoming a removal in the published catalog.
func (p *Publisher) checkNothingIsLost(ctx context.Context, client *ociclient.Client, content Content) error {
	unfetched := content.unfetched()
	if unfetched == "" || p.last != "" {
		return nil
	}
	published, err := p.publishedPackages(ctx, client)
	if err != nil {
		return fmt.Errorf("read the published catalog: %w", err)
	}
	for _, name := range published {
		if _, served := content.Package(name); !served {
			return fmt.Errorf("package %s would leave the catalog while repository %s cannot be read; mend that, or list it under `exclude`", name, unfetched)
		}
	}
	return nil
}

func (p *Publisher) publishedPackages(ctx context.Context, client *ociclient.Client) ([]string, error) {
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
