package publish

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/klauspost/compress/gzip"

	"catalogsync/internal/export"
	"catalogsync/internal/guard"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
)

// maxCatalogSize bounds a published catalog, packed and unpacked. The limits on a source's downloads are far too low for one.
const maxCatalogSize limit.Bytes = 2 << 30

// published is a catalog image in the registry. The zero value stands for none.
type published struct {
	digest string
	files  guard.Files
	// assumed is set if the registry denied the read, so that this is only what was pushed last.
	assumed bool
}

// readPublished returns what the catalog's tag points to now, which another process may have pushed.
func (p *publisher) readPublished(ctx context.Context, client *ociclient.Client) (published, error) {
	digest, err := client.Digest(ctx, p.repository, catalogTag)
	switch {
	case errors.Is(err, ociclient.ErrNotFound):
		return published{}, nil
	case errors.Is(err, ociclient.ErrDenied):
		// Some registries answer so for a repository that does not exist. confirm asks again once it does.
		p.pushed = nil
		return published{p.last.digest, p.last.files, true}, nil
	case err != nil:
		return published{}, err
	case digest == p.last.digest:
		return p.last, nil
	}
	found := published{digest: digest, files: guard.Files{}}
	return found, p.walk(ctx, client, digest, func(name string, file io.Reader) (err error) {
		found.files[name], err = export.ReadOrigins(packageOf(name), file)
		return err
	})
}

// confirm fails unless the catalog's tag is as it was assumed to be, or is absent.
func (p *publisher) confirm(ctx context.Context, client *ociclient.Client, before published) error {
	if !before.assumed {
		return nil
	}
	digest, err := client.Digest(ctx, p.repository, catalogTag)
	switch {
	case errors.Is(err, ociclient.ErrNotFound):
		return nil
	case err != nil:
		return fmt.Errorf("read the published catalog: %w", err)
	case digest != before.digest:
		return errors.New("the published catalog could not be read at first, so it is judged at the next try")
	}
	return nil
}

// previousForms downloads some files of a catalog image.
func (p *publisher) previousForms(ctx context.Context, client *ociclient.Client, from published, wanted map[string]bool) (map[string][]byte, error) {
	forms := map[string][]byte{}
	if len(wanted) == 0 {
		return forms, nil
	}
	err := p.walk(ctx, client, from.digest, func(name string, file io.Reader) (err error) {
		if wanted[name] {
			forms[name], err = io.ReadAll(file)
		}
		return err
	})
	if err == nil && len(forms) < len(wanted) {
		err = fmt.Errorf("the image %s lacks a package that it had", from.digest)
	}
	return forms, err
}

// walk visits each package's file in a catalog image. An image of another shape is not ours, and has none.
func (p *publisher) walk(ctx context.Context, client *ociclient.Client, digest string, visit func(name string, file io.Reader) error) error {
	manifest, err := client.Manifest(ctx, p.repository, digest)
	if err != nil || len(manifest.Layers) != 1 {
		return err
	}
	blob, err := client.OpenBlob(ctx, p.repository, manifest.Layers[0].Digest)
	if err != nil {
		return err
	}
	defer blob.Close()
	unzipped, err := gzip.NewReader(blob)
	if err != nil {
		return err
	}
	stream := limit.Reader(unzipped, "catalogSize", maxCatalogSize)
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// The layer's digest is checked at its end.
			_, err = io.Copy(io.Discard, stream)
			return err
		}
		if err == nil && header.Name == fbcPath(packageOf(header.Name)) {
			err = visit(header.Name, entries)
		}
		if err != nil {
			return err
		}
	}
}

func fbcPath(pkg string) string { return "configs/" + pkg + "/catalog.json" }

func packageOf(file string) string { return path.Base(path.Dir(file)) }
