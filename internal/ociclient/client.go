// Package ociclient speaks the OCI distribution API, for oci sources and for publishing.
//
// go-containerregistry does the logging in. Its remote package is left out: it retries
// on top of our transport, falls back to plain HTTP, and reads past our limits.
package ociclient

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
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
	// Namespace picks among a Docker config's entries for the host.
	Namespace string
	// Insecure allows plain HTTP, and chooses it if Endpoint has no scheme.
	Insecure    bool
	Push        bool
	Token       config.Token
	Credentials credentials.Reader
	Transport   *httpclient.Transport
	Limits      config.Limits
}

// Client lasts for one poll or one push, so that a revoked login is noticed at the next.
type Client struct {
	options   Options
	origin    url.URL
	registry  name.Registry
	login     authn.AuthConfig
	wire      http.RoundTripper
	challenge *transport.Challenge
	scopes    sync.Map // Of scope to func() (http.RoundTripper, error).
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
	c.wire = transport.NewUserAgent(schemeGuard{options.Transport, c.origin, options.Insecure}, "catalogsync")
	dockerConfig, err := options.Credentials.Read(ctx, options.Token, ".dockerconfigjson")
	if dockerConfig != "" {
		c.login, err = findLogin(dockerConfig, c.origin.Host, options.Namespace)
	}
	if err = errors.Join(err, options.Transport.Refresh()); err != nil {
		return nil, err
	}
	if c.challenge, err = transport.Ping(ctx, registry, c.wire); err != nil {
		return nil, c.redact(err)
	}
	return c, nil
}

// Reference returns the name by which an image is pulled.
func (c *Client) Reference(repository, digest string) string {
	return c.origin.Host + "/" + repository + "@" + digest
}

// CheckLogin logs in again, and fails if the registry no longer takes the credentials.
func (c *Client) CheckLogin(ctx context.Context) error {
	if c.anonymous() {
		return nil
	}
	c.scopes.Delete("")
	response, err := c.do(ctx, request{method: http.MethodGet, target: "/v2/"}, http.StatusOK)
	if err != nil {
		return fmt.Errorf("check the credentials: %w", err)
	}
	return response.Body.Close()
}

// LoginUnverifiable reports whether CheckLogin would pass with any credentials, as the registry asks for none.
func (c *Client) LoginUnverifiable() bool { return !c.anonymous() && c.challenge.Scheme == "" }

func (c *Client) anonymous() bool { return c.login == authn.AuthConfig{} }

func (c *Client) scope(repository string) string {
	if c.options.Push {
		return "repository:" + repository + ":" + transport.PushScope
	}
	return "repository:" + repository + ":" + transport.PullScope
}

// authorized returns a transport that adds credentials for the registry's own host, and no other.
func (c *Client) authorized(ctx context.Context, scope string) (http.RoundTripper, error) {
	once, _ := c.scopes.LoadOrStore(scope, sync.OnceValues(func() (http.RoundTripper, error) {
		auth := authn.Anonymous
		if !c.anonymous() {
			auth = authn.FromConfig(c.login)
		}
		token := &transport.Token{Token: c.login.RegistryToken}
		if strings.EqualFold(c.challenge.Scheme, "bearer") && token.Token == "" {
			var err error
			if token, err = transport.Exchange(ctx, c.registry, auth, c.wire, strings.Fields(scope), c.challenge); err != nil {
				return nil, fmt.Errorf("log in: %w", err)
			}
			token.Token = cmp.Or(token.Token, token.AccessToken)
		}
		return transport.FromToken(c.registry, auth, scopeKeeper{c.wire, scope}, c.challenge, token)
	}))
	return once.(func() (http.RoundTripper, error))()
}

type request struct {
	method string
	// target is a path with its query, or a URL that the registry gave.
	target string
	scope  string
	// public requests carry no credentials.
	public bool
	header http.Header
	body   []byte
}

// do returns a response with one of the expected codes, or else an error that is safe to show.
func (c *Client) do(ctx context.Context, r request, expected ...int) (*http.Response, error) {
	client := http.Client{Transport: c.wire, CheckRedirect: httpclient.CheckRedirect}
	target, err := c.origin.Parse(r.target)
	if err == nil && !r.public {
		client.Transport, err = c.authorized(ctx, r.scope)
	}
	if err != nil {
		return nil, c.redact(err)
	}
	outgoing, err := http.NewRequestWithContext(ctx, r.method, target.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, c.redact(err)
	}
	if r.header != nil {
		outgoing.Header = r.header
	}
	response, err := client.Do(outgoing)
	if err != nil {
		return nil, c.redact(err)
	}
	if err := transport.CheckError(response, expected...); err != nil {
		response.Body.Close()
		return nil, c.redact(explain(err))
	}
	return response, nil
}

func (c *Client) redact(err error) error {
	return redact.Error(err, c.login.Password, c.login.Auth, c.login.IdentityToken, c.login.RegistryToken)
}
