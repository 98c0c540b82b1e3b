package ociclient

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"catalogsync/internal/httpclient"
)

// An upload that has failed is cancelled, if the registry answers within this time.
const cancelTimeout = 2 * time.Second

// UploadBlob gives a repository a blob. It mounts the blob if holder names a repository that has it, and the registry allows.
// Otherwise it streams what open returns, in one request that is not tried again.
//
// The remote package needs a further request for each blob, and cannot go on with the upload that a refused mount begins.
func (c *Client) UploadBlob(ctx context.Context, repository string, blob v1.Descriptor, holder string, open func() (io.Reader, error)) error {
	begun, err := c.beginUpload(ctx, repository, blob.Digest, holder)
	if holder != "" && Answered(err) {
		begun, err = c.beginUpload(ctx, repository, blob.Digest, "")
	}
	if err != nil || begun.status == http.StatusCreated {
		return err
	}
	location, err := url.Parse(begun.location)
	if err != nil || begun.location == "" {
		return errors.New("the registry named no place for the upload")
	}
	// A registry behind a proxy may not know that it is reached by HTTPS.
	if location.Host == c.origin.Host {
		location.Scheme = c.origin.Scheme
	}
	body, err := open()
	if err == nil {
		err = c.finishUpload(ctx, repository, *location, blob, body)
	}
	if err != nil {
		c.cancelUpload(ctx, repository, location)
	}
	return err
}

func (c *Client) beginUpload(ctx context.Context, repository string, digest v1.Hash, holder string) (reply, error) {
	target, session := c.origin.String()+"/v2/"+repository+"/blobs/uploads/", c.repositorySession(repository)
	statuses := []int{http.StatusAccepted}
	if holder != "" {
		target += "?" + url.Values{"mount": {digest.String()}, "from": {holder}}.Encode()
		access := c.registry.Repo(repository).Scope(transport.PushScope) + " " + c.registry.Repo(holder).Scope(transport.PullScope)
		session = c.session(scope{path: repository, isRepository: true, access: access})
		statuses = append(statuses, http.StatusCreated)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, nil)
	if err != nil {
		return reply{}, c.redact(err)
	}
	return c.do(session, request, statuses...)
}

func (c *Client) finishUpload(ctx context.Context, repository string, location url.URL, blob v1.Descriptor, body io.Reader) error {
	query := location.Query()
	query.Set("digest", blob.Digest.String())
	location.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(httpclient.Streaming(ctx), http.MethodPut, location.String(), http.NoBody)
	if err != nil {
		return c.redact(err)
	}
	if blob.Size > 0 {
		request.Body, request.ContentLength = io.NopCloser(body), blob.Size
	}
	request.Header.Set("Content-Type", "application/octet-stream")
	_, err = c.do(c.repositorySession(repository), request, http.StatusCreated, http.StatusNoContent)
	return err
}

// cancelUpload frees the space of an upload. If it fails, the registry does that by itself in some days.
func (c *Client) cancelUpload(ctx context.Context, repository string, location *url.URL) {
	ctx, cancel := context.WithTimeout(ctx, cancelTimeout)
	defer cancel()
	if request, err := http.NewRequestWithContext(ctx, http.MethodDelete, location.String(), nil); err == nil {
		_, _ = c.do(c.repositorySession(repository), request)
	}
}

// HasBlob reports whether a repository has a blob. Unlike LacksBlob, it fails if the registry does not say.
func (c *Client) HasBlob(ctx context.Context, repository, digest string) (bool, error) {
	response, err := c.send(ctx, c.repositorySession(repository), http.MethodHead, "/v2/"+repository+"/blobs/"+digest, nil)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	// The storage behind a redirect may allow GET alone. A registry redirects only for a blob that it knows.
	if response.Request.Response != nil && response.Request.URL.Host != c.origin.Host && response.StatusCode == http.StatusForbidden {
		return true, nil
	}
	return response.StatusCode == http.StatusOK, c.check(response, http.StatusOK, http.StatusNotFound)
}
