package ociclient

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
)

// This much is read past limits.blobSize, and not kept, to tell a blob that is too large from a wrong reply.
const maxExcess = 64 << 20

// OpenBlob streams a config or a layer, and never follows the URLs that a manifest may give for it.
// The digest is checked at the end, so only a caller that reads that far learns of ErrCorrupt.
// Reading fails with a *limit.Error if the digest shows that the blob itself is larger than limits.blobSize.
//
// The remote package cannot resume a download.
func (c *Client) OpenBlob(ctx context.Context, repository string, digest v1.Hash) (io.ReadCloser, error) {
	sum, err := v1.Hasher(digest.Algorithm)
	if err != nil {
		return nil, err
	}
	body, err := httpclient.Download(ctx, func(header http.Header) (*http.Response, error) {
		return c.get(ctx, c.repositorySession(repository), "/v2/"+repository+"/blobs/"+digest.String(), header)
	})
	if err != nil {
		return nil, err
	}
	whole := io.TeeReader(body, sum)
	bounded := limit.Reader(whole, "blobSize", c.options.Limits.BlobSize)
	return readCloser{&blobReader{client: c, digest: digest, sum: sum, whole: whole, bounded: bounded}, body}, nil
}

// LacksBlob reports whether the registry answers that a repository has no such blob.
// Any other refusal tells nothing, since the storage behind a redirect may allow GET alone.
func (c *Client) LacksBlob(ctx context.Context, repository, digest string) (bool, error) {
	response, err := c.send(ctx, c.repositorySession(repository), http.MethodHead, "/v2/"+repository+"/blobs/"+digest, nil)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if isRefusalStatus(response.StatusCode) {
		return response.StatusCode == http.StatusNotFound, nil
	}
	return false, c.remoteError(transport.CheckError(response, http.StatusOK))
}

// blobReader checks a blob against its digest and its limit.
type blobReader struct {
	client *Client
	digest v1.Hash
	// sum has taken all that was read from whole, which bounded reads from.
	sum            hash.Hash
	whole, bounded io.Reader
	err            error
}

func (b *blobReader) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.bounded.Read(p)
	switch {
	case limit.IsExceeded(err):
		b.err = b.judgeExcess(err)
	case errors.Is(err, httpclient.ErrCutOff):
		b.err = b.client.redact(err)
	case err != nil && !b.matches():
		b.err = corrupt("blob", b.digest.String())
	default:
		b.err = err
	}
	return n, b.err
}

func (b *blobReader) matches() bool { return hex.EncodeToString(b.sum.Sum(nil)) == b.digest.Hex }

// judgeExcess passes a limit's error on only if it is true of the blob, since callers remember it for the digest.
func (b *blobReader) judgeExcess(exceeded error) error {
	if _, err := io.Copy(io.Discard, io.LimitReader(b.whole, maxExcess)); err != nil {
		return b.client.redact(err)
	}
	if b.matches() {
		return exceeded
	}
	return fmt.Errorf("%w, and %s", corrupt("blob", b.digest.String()), exceeded.Error())
}
