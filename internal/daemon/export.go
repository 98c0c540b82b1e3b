package daemon

import (
	"context"
	"errors"
	"io"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/bundles"
	"catalogsync/internal/curate"
	"catalogsync/internal/output"
	"catalogsync/internal/output/airgap"
	"catalogsync/internal/output/export"
)

// Export writes the stream that export.Save takes.
func (c *Core) Export(w io.Writer, request export.Request) error {
	if err := c.checkPassed(); err != nil {
		return err
	}
	content, err := c.exportContent(request.Catalog, request.Removed)
	if err != nil {
		return err
	}
	return export.Send(w, content, c.store, request, func(err error) {
		if errors.Is(err, catalog.ErrDamaged) {
			c.Repair()
		}
	})
}

// Cargo writes the stream that airgap.ReadCargo takes.
func (c *Core) Cargo(ctx context.Context, w io.Writer, name string) error {
	if err := c.checkPassed(); err != nil {
		return err
	}
	content := c.Content(name)
	if content == nil {
		return c.UnknownCatalog(name)
	}
	reader := c.NewBundleReader(bundles.Fetch)
	defer reader.Close()
	return airgap.SendCargo(ctx, w, content, c.config.Load(), func(ctx context.Context, subject curate.Subject) ([][]byte, error) {
		subject, err := c.Pin(ctx, subject, bundles.Fetch)
		if err != nil {
			return nil, err
		}
		return reader.Manifests(ctx, subject)
	})
}

// Archives writes a catalog's originals as a tar.
func (c *Core) Archives(w io.Writer, name string, removed bool) error {
	content, err := c.exportContent(name, removed)
	if err != nil {
		return err
	}
	return export.Archives(w, content, c.store, removed)
}

// exportContent also takes, with removed, the name of a source that only the store still has.
func (c *Core) exportContent(name string, removed bool) (*output.Content, error) {
	if content := c.Content(name); content != nil {
		return content, nil
	} else if removed && slices.Contains(c.store.SourceNames(), name) {
		return output.Unconfigured(name, c.store.Source(name), c.config.Load().Retention), nil
	}
	return nil, c.UnknownCatalog(name)
}
