package ociclient

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"catalogsync/internal/limit"
)

// remoteOptions returns options that make the remote package use a repository's session.
//
// Left to itself, remote would request /v2/ again for each repository, remember a failed login,
// and retry on top of httpclient. It does none of these when its transport is a *transport.Wrapper.
func (c *Client) remoteOptions(ctx context.Context, repository string) []remote.Option {
	// A Wrapper has no constructor. With no credentials and no challenge, this returns one that changes nothing, and cannot fail.
	wrapper, _ := transport.FromToken(c.registry, authn.Anonymous, remoteTransport{c.repositorySession(repository), c.origin}, &transport.Challenge{}, nil)
	// Uploads have a retry loop of their own, which the Wrapper does not turn off.
	neverRetry := remote.WithRetryPredicate(func(error) bool { return false })
	return []remote.Option{remote.WithContext(ctx), remote.WithTransport(wrapper), neverRetry}
}

// remoteTransport sends the remote package's requests through a session. The session follows
// redirects itself, because remote would follow them without end, and would refuse
// one to blob storage that has a private address.
type remoteTransport struct {
	session *http.Client
	origin  url.URL
}

func (t remoteTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	// remote chooses plain HTTP for every loopback or private address, whatever the config says.
	if request.URL.Host == t.origin.Host && t.origin.Scheme == "https" {
		request.URL.Scheme = "https"
	}
	resource := path.Base(path.Dir(request.URL.Path))
	if resource == "manifests" {
		// A registry answers 404 for a manifest whose type is not accepted, which would look like a deletion.
		request.Header.Add("Accept", "*/*")
	}
	response, err := t.session.Do(request)
	if err != nil {
		return nil, err
	}
	switch {
	case resource == "manifests":
		response.Body = readCloser{limit.Reader(response.Body, "manifestSize", maxManifestReply), response.Body}
	case resource == "blobs" && request.Method == http.MethodHead && isRefusalStatus(response.StatusCode):
		// Some registries forbid reading a repository that does not exist yet, and remote would give up.
		// If the upload is forbidden too, its reply has a body that says why.
		response.StatusCode = http.StatusNotFound
	}
	return response, nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

// remoteError turns an error of the remote package into one of ours.
func (c *Client) remoteError(err error) error {
	// The request got no reply, or the session could not log in. Neither is the registry's word on an image.
	// The session has already put the URL in the message, so remote's copy of it is dropped.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return c.redact(failed.Err)
	}
	return c.redact(asRegistryError(err))
}
