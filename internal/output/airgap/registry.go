package airgap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"catalogsync/config"
	"catalogsync/internal/archive"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/imageref"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/transfer"
)

// Each catalog's receipt is an image with this one file. It is in the repository receiptsPath, with the catalog's name as its tag.
const receiptFile = "receipt.json"

// Access says how to reach the registry behind the gap.
type Access struct {
	// To is the prefix.
	To       string
	Insecure bool
	CAFile   string
	Token    config.Token
}

// registry is all that lies under the prefix.
type registry struct {
	client    *ociclient.Client
	transport *httpclient.Transport
	// prefix has the host, and root is the path that follows it.
	prefix, root string
}

func connect(ctx context.Context, access Access) (r *registry, err error) {
	r = &registry{prefix: imageref.TrimPrefix(access.To)}
	var host string
	host, r.root, _ = strings.Cut(r.prefix, "/")
	r.transport = httpclient.New(httpclient.Options{CAFile: access.CAFile, Timeout: config.DefaultSource().RequestTimeout})
	r.client, err = ociclient.Connect(ctx, ociclient.Options{
		Endpoint: host, Namespace: r.root, Insecure: access.Insecure, Push: true, Token: access.Token, Transport: r.transport, Limits: limit.Default(),
	})
	if err != nil {
		r.close()
		return nil, fmt.Errorf("connect to %s: %w", host, err)
	}
	return r, nil
}

func (r *registry) close() { r.transport.Close() }

// at takes a path under the prefix.
func (r *registry) at(under string) transfer.Repository {
	return transfer.Repository{Client: r.client, Path: path.Join(r.root, under)}
}

// isAbsent takes a denial for absence, as some registries deny reading a repository that does not exist yet.
// That is safe only for a caller that goes on to write there, which fails if the login was to blame.
func isAbsent(err error) bool {
	return errors.Is(err, ociclient.ErrMissing) || errors.Is(err, ociclient.ErrDenied)
}

// receipts returns those of all the catalogs under the prefix, by the catalog's name. The error is isAbsent only if there are none.
func (r *registry) receipts(ctx context.Context, own string) (map[string]*Receipt, error) {
	repository := r.at(receiptsPath)
	names, err := r.client.Tags(ctx, repository.Path)
	if err != nil {
		return nil, err
	}
	receipts := map[string]*Receipt{}
	// A list of tags may lag.
	for _, name := range append(names, own) {
		if receipts[name] != nil || !isCatalogName(name) {
			continue
		}
		manifest, err := r.client.TaggedManifest(ctx, repository.Path, name)
		if errors.Is(err, ociclient.ErrNotFound) {
			continue
		} else if err == nil {
			receipts[name], err = readReceiptImage(ctx, repository, manifest)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s/%s:%s: %v", r.prefix, receiptsPath, name, err.Error())
		}
	}
	return receipts, nil
}

func readReceiptImage(ctx context.Context, from transfer.Source, manifest ociclient.Manifest) (receipt *Receipt, err error) {
	if len(manifest.Layers) == 1 {
		err = transfer.ReadBlob(ctx, from, manifest.Layers[0], func(blob io.Reader) error {
			return archive.EachOfCatalog(blob, limit.Set{CatalogSize: 2 * maxDescription}, func(name string, _ int64, file io.Reader) (err error) {
				if name == receiptFile {
					receipt, err = decodeReceipt(file)
				}
				return err
			})
		})
	}
	if err == nil && receipt == nil {
		err = errors.New("it is not a receipt")
	}
	return receipt, err
}

func (r *registry) putReceipt(ctx context.Context, receipt *Receipt) error {
	image, err := ociclient.NewImage([]archive.File{{Path: receiptFile, Data: receipt.encode()}}, nil)
	if err == nil {
		err = r.client.Push(ctx, r.at(receiptsPath).Path, receipt.Catalog, image)
	}
	if err != nil {
		return fmt.Errorf("write %s/%s:%s: %w", r.prefix, receiptsPath, receipt.Catalog, err)
	}
	return nil
}

// catalogDigest returns "" if the catalog has no image yet.
func (r *registry) catalogDigest(ctx context.Context, catalog string) (string, error) {
	digest, err := r.at(catalogPath(catalog)).Digest(ctx, catalogTag)
	if isAbsent(err) {
		return "", nil
	}
	return digest, err
}
