// Package ociclient reads from and writes to OCI registries, for oci sources and for publishing.
//
// go-containerregistry's remote package moves the manifests and blobs. It runs on a transport
// of ours, which remote.go sets up. Lists are read without it, for the reasons given in list.go.
package ociclient

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"golang.org/x/sync/singleflight"

	"catalogsync/config"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/redact"
	"catalogsync/internal/source/credentials"
)

// Options says which registry to use, and how.
type Options struct {
	// Endpoint is host[:port], with or without a scheme.
	Endpoint string
	// Namespace selects the login when a Docker config has several for the host.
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
	login    authn.AuthConfig
	// base sends a request as it is, and adds no credentials.
	base http.RoundTripper
	// challenge is how the registry wants clients to log in.
	challenge *transport.Challenge
	// sessions holds an *http.Client for each scope for which logging in has succeeded.
	sessions       sync.Map
	loginsInFlight singleflight.Group
}

// Connect reads the credentials and the CA file afresh, and asks the registry how to log in.
func Connect(ctx context.Context, options Options) (*Client, error) {
	scheme, host, explicit := strings.Cut(strings.TrimRight(options.Endpoint, "/"), "://")
	if !explicit {
		if scheme, host = "https", scheme; options.Insecure {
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
	c := &Client{options: options, registry: registry, origin: url.URL{Scheme: strings.ToLower(scheme), Host: registry.RegistryStr()}}
	c.base = transport.NewUserAgent(schemeGuard{bodyRewinder{options.Transport}, c.origin, options.Insecure}, "catalogsync")
	dockerConfig, err := options.Credentials.Read(ctx, options.Token, ".dockerconfigjson")
	if dockerConfig != "" {
		c.login, err = findLogin(dockerConfig, c.origin.Host, options.Namespace)
	}
	if options.LoginOptional && errors.Is(err, errNoLogin) {
		err = nil
	}
	if err = errors.Join(err, options.Transport.Refresh()); err != nil {
		return nil, err
	}
	if c.challenge, err = transport.Ping(ctx, registry, c.base); err != nil {
		return nil, c.redact(err)
	}
	return c, nil
}

// Reference returns the name by which an image is pulled.
func (c *Client) Reference(repository, digest string) string {
	return c.origin.Host + "/" + repository + "@" + digest
}

// get requests a path on the registry. Any status other than 200 is an error.
func (c *Client) get(ctx context.Context, session *http.Client, pathAndQuery string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.origin.String()+pathAndQuery, nil)
	if err != nil {
		return nil, c.redact(err)
	}
	response, err := session.Do(request)
	if err != nil {
		return nil, c.redact(err)
	}
	if err := transport.CheckError(response, http.StatusOK); err != nil {
		response.Body.Close()
		return nil, c.redact(asRegistryError(err))
	}
	return response, nil
}

func (c *Client) redact(err error) error {
	return redact.Error(err, c.login.Password, c.login.Auth, c.login.IdentityToken, c.login.RegistryToken)
}
