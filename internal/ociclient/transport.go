package ociclient

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// schemeGuard sits below go-containerregistry, which would try plain HTTP by itself on loopback and private addresses.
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
	r = r.Clone(r.Context())
	// A request is sent again after its token expired, with a body that was already read.
	if r.GetBody != nil {
		var err error
		if r.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
	}
	return g.next.RoundTrip(r)
}

// scopeKeeper adds the scope to a challenge that has none, since FromToken would renew the token without.
type scopeKeeper struct {
	next  http.RoundTripper
	scope string
}

func (k scopeKeeper) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := k.next.RoundTrip(r)
	if err != nil || k.scope == "" {
		return response, err
	}
	if challenge := response.Header.Get("WWW-Authenticate"); challenge != "" && !strings.Contains(challenge, "scope=") {
		response.Header.Set("WWW-Authenticate", fmt.Sprintf("%s,scope=%q", challenge, k.scope))
	}
	return response, nil
}
