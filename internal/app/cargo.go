package app

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/url"

	"catalogsync/internal/output/airgap"
)

// ReadCargo returns all that a save needs of a catalog. It leaves the store free while the images are copied, which may take hours.
func ReadCargo(ctx context.Context, target Target, catalog string, log *slog.Logger) (*airgap.Cargo, error) {
	backend, err := Open(ctx, target, log)
	if err != nil {
		return nil, err
	}
	defer backend.Close()
	stream, err := backend.Cargo(ctx, catalog)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return airgap.ReadCargo(stream)
}

func (l local) Cargo(ctx context.Context, catalog string) (io.ReadCloser, error) {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(l.Core.Cargo(ctx, writer, catalog)) }()
	return reader, nil
}

// Cargo implements Backend.
func (c *Client) Cargo(ctx context.Context, catalog string) (io.ReadCloser, error) {
	return c.send(ctx, http.MethodGet, "/api/v1/catalogs/"+url.PathEscape(catalog)+"/export/cargo", nil, slowReply)
}
