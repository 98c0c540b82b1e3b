// Package ociclient reads from and writes to OCI registries, for oci sources and for publishing.
//
// go-containerregistry's remote package moves the manifests and uploads the blobs. It runs on a transport
// of ours, which remote.go sets up. Lists and blobs are read without it, for the reasons given in list.go and blob.go.
package ociclient

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"catalogsync/config"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/redact"
	"catalogsync/internal/source/credentials"
)

// Options says which registry to use, and how.
type Options struct {
	// Endpoint is host[:port], with or without a scheme.
	Endpoint string
	// Namespace is the path that the repositories are under. A Docker config must have a login for some of it. If it is empty, it is the whole registry.
	Namespace string
	// Insecure allows plain HTTP, and chooses it if Endpoint has no scheme.
	Insecure bool
	// Push asks for tokens that allow writing as well as reading.
	Push bool
	// LoginOptional allows a Docker config that has no login for this registry.
	LoginOptional bool
	Token         config.Token
	Credentials   credentials.Reader
	Transport     *httpclient.Transport
	Limits        config.Limits
}

// Client lasts for one poll or one push, so that the next one notices a revoked login.
// It is safe for concurrent use, and its errors hold no secrets.
type Client struct {
	options  Options
	origin   url.URL
	registry name.Registry
	// keyring is nil if there is no Docker config.
	keyring keyring
	// base sends a request as it is, and adds no credentials.
	base http.RoundTripper
	// challenge is how the registry wants clients to log in.
	challenge *transport.Challenge

	mu       sync.Mutex
	sessions map[scope]*session
}

// Connect reads the credentials and the CA file afresh, and asks the registry how to log in.
func Connect(ctx context.Context, options Options) (*Client, error) {
	scheme, host, explicit := strings.Cut(strings.TrimRight(options.Endpoint, "/"), "://")
	if !explicit {
		scheme, host = "https", scheme
		if options.Insecure {
			scheme = "http"
		}
	}
	var nameOptions []name.Option
	if scheme == "http" {
		nameOptions = append(nameOptions, name.Insecure)
	}
	registry, err := name.NewRegistry(host, nameOptions...)
	if err != nil {
		return nil, err
	}
	c := &Client{options: options, registry: registry, sessions: map[scope]*session{}}
	c.origin = url.URL{Scheme: strings.ToLower(scheme), Host: registry.RegistryStr()}
	c.base = transport.NewUserAgent(guardScheme(rewindBody(options.Transport), c.origin, options.Insecure), "catalogsync")
	c.keyring, err = readKeyring(ctx, options, c.origin.Host)
	if options.LoginOptional && errors.Is(err, errNoLogin) {
		err = nil
	}
	if err := errors.Join(err, options.Transport.Refresh()); err != nil {
		return nil, err
	}
	if c.challenge, err = transport.Ping(ctx, registry, boundBody(c.base)); err != nil {
		return nil, c.redact(err)
	}
	c.challenge, c.base = routeToTokenService(c.challenge, c.origin, c.base)
	return c, nil
}

// Reference returns the name by which an image is pulled.
func (c *Client) Reference(repository, digest string) string {
	return c.origin.Host + "/" + repository + "@" + digest
}

// send requests a path on the registry, and returns whatever it answers. The header may be nil.
func (c *Client) send(ctx context.Context, session *http.Client, method, pathAndQuery string, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.origin.String()+pathAndQuery, nil)
	if err != nil {
		return nil, c.redact(err)
	}
	maps.Copy(request.Header, header)
	response, err := session.Do(request)
	return response, c.redact(err)
}

// get fails unless the status is 200, or 206 where the header asks for a range.
func (c *Client) get(ctx context.Context, session *http.Client, pathAndQuery string, header http.Header) (*http.Response, error) {
	response, err := c.send(ctx, session, http.MethodGet, pathAndQuery, header)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusPartialContent && header.Get("Range") != "" {
		return response, nil
	}
	if err := transport.CheckError(response, http.StatusOK); err != nil {
		response.Body.Close()
		return nil, c.redact(asRegistryError(err))
	}
	return response, nil
}

func (c *Client) redact(err error) error {
	return redact.Error(err, c.keyring.secrets()...)
}
