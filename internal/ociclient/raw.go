package ociclient

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"catalogsync/internal/httpclient"
)

// RawManifest is a manifest or an index, byte for byte.
type RawManifest struct {
	MediaType types.MediaType
	Data      []byte
}

// Digest returns the digest of the bytes.
func (m RawManifest) Digest() string { return digestOf(m.Data) }

// A registry answers 404 for a manifest whose type is not accepted, or converts it, which changes its digest.
var acceptManifests = http.Header{"Accept": {strings.Join([]string{
	string(types.OCIImageIndex), string(types.OCIManifestSchema1), string(types.DockerManifestList), string(types.DockerManifestSchema2), "*/*",
}, ", ")}}

// RawManifest reads a manifest by a tag or a digest, and leaves it to the caller to check the digest.
// The error for an oversized manifest matches *limit.Error.
func (c *Client) RawManifest(ctx context.Context, repository, reference string) (RawManifest, error) {
	response, err := c.get(ctx, c.repositorySession(repository), manifestPath(repository, reference), acceptManifests)
	if err != nil {
		return RawManifest{}, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, int64(maxManifestSize)+1))
	if err != nil {
		return RawManifest{}, c.redact(err)
	}
	if len(data) > int(maxManifestSize) {
		return RawManifest{}, errManifestSize
	}
	mediaType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	return RawManifest{types.MediaType(mediaType), data}, nil
}

// ManifestDigest returns the digest that a tag or a digest stands for. Unlike Digest, it takes a 404 at its word, and so needs one request.
func (c *Client) ManifestDigest(ctx context.Context, repository, reference string) (string, error) {
	response, err := c.send(ctx, c.repositorySession(repository), http.MethodHead, manifestPath(repository, reference), acceptManifests)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	digest, err := v1.NewHash(response.Header.Get("Docker-Content-Digest"))
	switch {
	case response.StatusCode == http.StatusOK && err == nil && digest.Algorithm == "sha256":
		return digest.String(), nil
	case response.StatusCode == http.StatusNotFound, response.StatusCode >= http.StatusInternalServerError:
		return "", c.check(response)
	}
	// Only the reply to a GET says why it is refused.
	manifest, err := c.RawManifest(ctx, repository, reference)
	if err != nil {
		return "", err
	}
	return manifest.Digest(), nil
}

// PutManifest stores a manifest under a tag, or under its digest.
func (c *Client) PutManifest(ctx context.Context, repository, reference string, manifest RawManifest) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, c.origin.String()+manifestPath(repository, reference), bytes.NewReader(manifest.Data))
	if err != nil {
		return c.redact(err)
	}
	request.Header.Set("Content-Type", string(manifest.MediaType))
	_, err = c.do(c.repositorySession(repository), request, http.StatusCreated, http.StatusOK, http.StatusAccepted)
	return err
}

// DeleteManifest deletes a tag, or a manifest with all its tags. It succeeds if there is none.
func (c *Client) DeleteManifest(ctx context.Context, repository, reference string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodDelete, c.origin.String()+manifestPath(repository, reference), nil)
	if err != nil {
		return c.redact(err)
	}
	// A registry that wants the right to delete asked for by name says so in its challenge, which the session follows.
	_, err = c.do(c.repositorySession(repository), request, http.StatusAccepted, http.StatusOK, http.StatusNoContent)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// ReferrersAPI is Referrers, and also reports whether the registry has the API. One that refuses the request counts as having none.
func (c *Client) ReferrersAPI(ctx context.Context, repository, digest string) (referrers []v1.Descriptor, hasAPI bool, err error) {
	referrers, pagesRead, err := readList[v1.Descriptor](ctx, c, c.repositorySession(repository), "/v2/"+repository+"/referrers/"+digest, "manifests")
	answer, isReply := errors.AsType[registryError](err)
	isRefused := isReply && (Refused(err) || slices.Contains(noReferrersAPI, answer.reply.StatusCode))
	if pagesRead == 0 && (isRefused || errors.Is(err, errNotList)) {
		return nil, false, nil
	}
	return referrers, err == nil, err
}

// StreamBlob is OpenBlob with no limit on the size. It leaves it to the caller to check the digest.
func (c *Client) StreamBlob(ctx context.Context, repository, digest string) (io.ReadCloser, error) {
	ctx = httpclient.Streaming(ctx)
	body, err := httpclient.Download(ctx, func(header http.Header) (*http.Response, error) {
		return c.get(ctx, c.repositorySession(repository), "/v2/"+repository+"/blobs/"+digest, header)
	})
	if err != nil {
		return nil, err
	}
	return readCloser{redactingReader{c, body}, body}, nil
}

type redactingReader struct {
	client *Client
	from   io.Reader
}

func (r redactingReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if errors.Is(err, httpclient.ErrCutOff) {
		err = r.client.redact(err)
	}
	return n, err
}

// Host returns the registry's host and port.
func (c *Client) Host() string { return c.origin.Host }

func manifestPath(repository, reference string) string {
	return "/v2/" + repository + "/manifests/" + reference
}

// reply is what is left of a response once its body is closed.
type reply struct {
	status int
	// location is empty if the response names none.
	location string
}

// do sends a request whose reply has no body worth reading, and fails unless the status is one of those given.
func (c *Client) do(session *http.Client, request *http.Request, statuses ...int) (reply, error) {
	response, err := session.Do(request)
	if err != nil {
		return reply{}, c.redact(err)
	}
	defer response.Body.Close()
	answer := reply{status: response.StatusCode}
	if location, err := response.Location(); err == nil {
		answer.location = location.String()
	}
	return answer, c.check(response, statuses...)
}

func (c *Client) check(response *http.Response, statuses ...int) error {
	return c.redact(asRegistryError(transport.CheckError(response, statuses...)))
}
