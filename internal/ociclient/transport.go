package ociclient

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// schemeGuard refuses plain HTTP unless the config allows it, wherever a redirect or a login leads.
// It also keeps transport.Ping, which tries both schemes on loopback and private addresses, to the configured one.
type schemeGuard struct {
	next     http.RoundTripper
	origin   url.URL
	insecure bool
}

func (g schemeGuard) RoundTrip(r *http.Request) (*http.Response, error) {
	switch {
	case r.URL.Scheme != "https" && !g.insecure:
		return nil, errors.New("plain HTTP needs insecure: true")
	case r.URL.Host == g.origin.Host && r.URL.Scheme != g.origin.Scheme && r.Response == nil && r.URL.Path == "/v2/":
		return nil, fmt.Errorf("not tried, as the config asks for %s", g.origin.Scheme)
	}
	return g.next.RoundTrip(r)
}

// bodyRewinder gives each request a fresh body. After renewing an expired token,
// go-containerregistry sends the request again with the body that it has already read.
type bodyRewinder struct{ next http.RoundTripper }

func (b bodyRewinder) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.GetBody != nil {
		r = r.Clone(r.Context())
		var err error
		if r.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
	}
	return b.next.RoundTrip(r)
}

// bodyBounder cuts a reply's body short, since transport.Ping would read to the end of one that has none.
type bodyBounder struct{ next http.RoundTripper }

func (b bodyBounder) RoundTrip(r *http.Request) (*http.Response, error) {
	const kept = 32 << 10
	response, err := b.next.RoundTrip(r)
	if err == nil {
		response.Body = readCloser{io.LimitReader(response.Body, kept), response.Body}
	}
	return response, err
}

// scopeKeeper adds the session's scope to a challenge that names none. A transport from transport.FromToken
// learns scopes only from challenges, so it would otherwise renew an expired token with no access at all.
type scopeKeeper struct {
	next  http.RoundTripper
	scope string
}

func (k scopeKeeper) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := k.next.RoundTrip(r)
	if err != nil || k.scope == noAccess {
		return response, err
	}
	if challenge := response.Header.Get("WWW-Authenticate"); challenge != "" && !strings.Contains(challenge, "scope=") {
		response.Header.Set("WWW-Authenticate", fmt.Sprintf("%s,scope=%q", challenge, k.scope))
	}
	return response, nil
}
