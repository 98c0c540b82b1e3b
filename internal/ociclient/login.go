package ociclient

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"catalogsync/internal/httpclient"
)

// scope says what a session is for.
type scope struct {
	// path is the repository or the namespace that chooses the logins.
	path         string
	isRepository bool
	// access is what a token is asked for.
	access string
	// basic sends the password itself, although the registry has asked for tokens.
	basic bool
}

const (
	noAccess      = ""
	catalogAccess = "registry:catalog:*"
)

func (c *Client) repositorySession(repository string) *http.Client {
	actions := transport.PullScope
	if c.options.Push {
		actions = transport.PushScope
	}
	return c.session(scope{path: repository, isRepository: true, access: c.registry.Repo(repository).Scope(actions)})
}

// CheckLogin logs in again with each login that the client has relied on, and fails if the registry no longer accepts one.
func (c *Client) CheckLogin(ctx context.Context) error {
	for _, used := range c.loginsInUse() {
		if err := c.checkLogin(ctx, used.login); err != nil {
			return fmt.Errorf("check the credentials for %s: %w", used.path, err)
		}
	}
	return nil
}

func (c *Client) checkLogin(ctx context.Context, login authn.AuthConfig) error {
	authorized, err := c.logIn(ctx, login, scope{})
	if err != nil {
		return err
	}
	response, err := c.get(ctx, httpclient.NewClient(authorized), "/v2/", nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// loginsInUse returns each login once, with the first path that it is used for.
func (c *Client) loginsInUse() []entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	byPath := map[string]authn.AuthConfig{}
	for scope, session := range c.sessions {
		// Being allowed to list says nothing about a repository, which has a session of its own if it was asked about.
		if !scope.isRepository && scope.path != c.options.Namespace {
			continue
		}
		// A namespace whose catalog scope was refused has a second session. The one that was accepted counts.
		current, wasAccepted := session.current()
		if _, known := byPath[scope.path]; wasAccepted || !known {
			byPath[scope.path] = current.login
		}
	}
	var used []entry
	seen := map[authn.AuthConfig]bool{{}: true}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		if login := byPath[path]; !seen[login] {
			seen[login] = true
			used = append(used, entry{path: path, login: login})
		}
	}
	return used
}

// LoginUnverifiable reports whether CheckLogin could pass although access has been lost. That is so if the registry
// asks for no credentials, or if only some repositories have a login, since another may just have lost its entry.
func (c *Client) LoginUnverifiable() bool {
	return c.keyring != nil && (c.challenge.Scheme == "" || !c.keyring.covers(c.options.Namespace))
}

func (c *Client) isQuay() bool {
	realm, err := url.Parse(c.challenge.Parameters["realm"])
	return err == nil && strings.HasSuffix(realm.Path, "/v2/auth")
}

// session returns an HTTP client that logs in for a scope at its first request.
func (c *Client) session(wanted scope) *http.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sessions[wanted] == nil {
		s := &session{host: c.origin.Host}
		for _, login := range c.keyring.loginsFor(wanted.path) {
			logIn := func(ctx context.Context) (http.RoundTripper, error) { return c.logIn(ctx, login, wanted) }
			s.candidates = append(s.candidates, &candidate{login: login, logIn: logIn})
		}
		c.sessions[wanted] = s
	}
	return httpclient.NewClient(c.sessions[wanted])
}

// catalogWantsBasic asks the catalog how to log in. Harbor uses tokens everywhere else, and a password there.
func (c *Client) catalogWantsBasic(ctx context.Context, path string) bool {
	login := c.keyring.loginsFor(path)[0]
	if !strings.EqualFold(c.challenge.Scheme, "bearer") || c.isQuay() || login.Password+login.Auth == "" {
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

// logIn returns a transport that sends credentials to the registry's own host and to no other.
func (c *Client) logIn(ctx context.Context, login authn.AuthConfig, wanted scope) (http.RoundTripper, error) {
	auth := authn.Anonymous
	if login != (authn.AuthConfig{}) {
		auth = authn.FromConfig(login)
	}
	challenge := c.challenge
	if wanted.basic {
		challenge = &transport.Challenge{Scheme: "basic"}
	}
	token := &transport.Token{Token: login.RegistryToken}
	if strings.EqualFold(challenge.Scheme, "bearer") && token.Token == "" {
		var err error
		if token, err = transport.Exchange(ctx, c.registry, auth, c.base, strings.Fields(wanted.access), challenge); err != nil {
			return nil, c.redact(fmt.Errorf("log in: %w", explainRealm(err)))
		}
		token.Token = cmp.Or(token.Token, token.AccessToken)
	}
	authorized, err := transport.FromToken(c.registry, auth, keepScope(c.base, wanted.access), challenge, token)
	return authorized, c.redact(err)
}
