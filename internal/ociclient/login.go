package ociclient

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"catalogsync/internal/httpclient"
)

// A scope names what a token gives access to.
const (
	noScope      = ""
	catalogScope = "registry:catalog:*"
)

func (c *Client) repositoryScope(repository string) string {
	if c.options.Push {
		return c.registry.Repo(repository).Scope(transport.PushScope)
	}
	return c.registry.Repo(repository).Scope(transport.PullScope)
}

// CheckLogin logs in again, and fails if the registry no longer accepts the credentials.
func (c *Client) CheckLogin(ctx context.Context) error {
	if c.anonymous() {
		return nil
	}
	session, err := c.logIn(ctx, noScope)
	if err != nil {
		return fmt.Errorf("check the credentials: %w", err)
	}
	response, err := c.get(ctx, session, "/v2/")
	if err != nil {
		return fmt.Errorf("check the credentials: %w", err)
	}
	return response.Body.Close()
}

// LoginUnverifiable reports whether CheckLogin would pass with any credentials, because the registry asks for none.
func (c *Client) LoginUnverifiable() bool { return !c.anonymous() && c.challenge.Scheme == "" }

func (c *Client) isQuay() bool { return strings.HasSuffix(c.challenge.Parameters["realm"], "/v2/auth") }

func (c *Client) anonymous() bool { return c.login == authn.AuthConfig{} }

// session returns an HTTP client that is logged in for a scope. Callers that ask at the same time
// share one attempt. Only a success is remembered, so one failure does not spoil the rest of a poll.
func (c *Client) session(ctx context.Context, scope string) (*http.Client, error) {
	session, err, _ := c.loginsInFlight.Do(scope, func() (any, error) {
		if session, ok := c.sessions.Load(scope); ok {
			return session, nil
		}
		session, err := c.logIn(ctx, scope)
		if err == nil {
			c.sessions.Store(scope, session)
		}
		return session, err
	})
	return session.(*http.Client), err
}

// catalogSession returns an HTTP client that is logged in to list the repositories.
func (c *Client) catalogSession(ctx context.Context) (*http.Client, error) {
	if c.catalogWantsBasic(ctx) {
		authorized, err := transport.FromToken(c.registry, authn.FromConfig(c.login), c.base, &transport.Challenge{Scheme: "basic"}, nil)
		return newHTTPClient(authorized), c.redact(err)
	}
	session, err := c.session(ctx, catalogScope)
	if isRefusal(err) {
		// Quay does not know this scope, and accepts a token that has none.
		return c.session(ctx, noScope)
	}
	return session, err
}

// catalogWantsBasic asks the catalog how to log in. Harbor uses tokens everywhere else, and a password there.
func (c *Client) catalogWantsBasic(ctx context.Context) bool {
	if !strings.EqualFold(c.challenge.Scheme, "bearer") || c.isQuay() || c.login.Password+c.login.Auth == "" {
		return false
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.origin.String()+"/v2/_catalog?n=1", nil)
	if err != nil {
		return false
	}
	response, err := c.base.RoundTrip(request)
	if err != nil {
		return false // The request for the list itself will say what is wrong.
	}
	defer response.Body.Close()
	scheme, _, _ := strings.Cut(response.Header.Get("WWW-Authenticate"), " ")
	return response.StatusCode == http.StatusUnauthorized && strings.EqualFold(scheme, "basic")
}

// logIn returns an HTTP client that sends credentials to the registry's own host and to no other.
func (c *Client) logIn(ctx context.Context, scope string) (*http.Client, error) {
	auth := authn.Anonymous
	if !c.anonymous() {
		auth = authn.FromConfig(c.login)
	}
	token := &transport.Token{Token: c.login.RegistryToken}
	if strings.EqualFold(c.challenge.Scheme, "bearer") && token.Token == "" {
		var err error
		if token, err = transport.Exchange(ctx, c.registry, auth, c.base, strings.Fields(scope), c.challenge); err != nil {
			return nil, c.redact(fmt.Errorf("log in: %w", err))
		}
		token.Token = cmp.Or(token.Token, token.AccessToken)
	}
	authorized, err := transport.FromToken(c.registry, auth, scopeKeeper{c.base, scope}, c.challenge, token)
	if err != nil {
		return nil, c.redact(err)
	}
	return newHTTPClient(authorized), nil
}

func newHTTPClient(next http.RoundTripper) *http.Client {
	return &http.Client{Transport: next, CheckRedirect: httpclient.CheckRedirect}
}
