package ociclient

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"catalogsync/internal/httpclient"
)

// ErrPlainHTTP means that a registry would have to be asked without TLS, and the config does not allow that.
var ErrPlainHTTP = errors.New("plain HTTP needs insecure: true")

// guardScheme refuses plain HTTP unless the config allows it, wherever a redirect or a login leads.
// It also keeps transport.Ping, which tries both schemes on loopback and private addresses, to the configured one.
func guardScheme(next http.RoundTripper, origin url.URL, insecure bool) httpclient.RoundTripFunc {
	return func(r *http.Request) (*http.Response, error) {
		switch {
		case r.URL.Scheme != "https" && !insecure:
			return nil, ErrPlainHTTP
		case r.URL.Host == origin.Host && r.URL.Scheme != origin.Scheme && r.Response == nil && r.URL.Path == "/v2/":
			return nil, fmt.Errorf("not tried, as the config asks for %s", origin.Scheme)
		}
		return next.RoundTrip(r)
	}
}

// rewindBody gives each request a fresh body. After renewing an expired token,
// go-containerregistry sends the request again with the body that it has already read.
func rewindBody(next http.RoundTripper) httpclient.RoundTripFunc {
	return func(r *http.Request) (*http.Response, error) {
		if r.GetBody != nil {
			r = r.Clone(r.Context())
			var err error
			if r.Body, err = r.GetBody(); err != nil {
				return nil, err
			}
		}
		return next.RoundTrip(r)
	}
}

// boundBody cuts a reply's body short, since transport.Ping would read to the end of one that has none.
func boundBody(next http.RoundTripper) httpclient.RoundTripFunc {
	return func(r *http.Request) (*http.Response, error) {
		const kept = 32 << 10
		response, err := next.RoundTrip(r)
		if err == nil {
			response.Body = readCloser{io.LimitReader(response.Body, kept), response.Body}
		}
		return response, err
	}
}

// keepScope adds the session's scope to a challenge that names none. A transport from transport.FromToken
// learns scopes only from challenges, so it would otherwise renew an expired token with no access at all.
func keepScope(next http.RoundTripper, scope string) httpclient.RoundTripFunc {
	return func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err != nil || scope == noAccess {
			return response, err
		}
		if challenge := response.Header.Get("WWW-Authenticate"); challenge != "" && !strings.Contains(challenge, "scope=") {
			response.Header.Set("WWW-Authenticate", fmt.Sprintf("%s,scope=%q", challenge, scope))
		}
		return response, nil
	}
}
