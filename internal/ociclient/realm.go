package ociclient

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"

	"catalogsync/internal/httpclient"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// tokenServiceMark is a URL's fragment, which is never sent.
const tokenServiceMark = "token-service"

// routeToTokenService allows a token service on another port of the registry's own address.
//
// go-containerregistry refuses a realm at a private address unless the port is the registry's too. So it is
// given a challenge that names the registry's port, and a transport that sends those requests to the real one.
// Any other private address stays refused, since a registry must not direct us at other hosts of our network.
func routeToTokenService(challenge *transport.Challenge, origin url.URL, next http.RoundTripper) (*transport.Challenge, http.RoundTripper) {
	realm, err := url.Parse(challenge.Parameters["realm"])
	if err != nil || realm.Host == origin.Host || realm.Hostname() != origin.Hostname() || net.ParseIP(realm.Hostname()) == nil {
		return challenge, next
	}
	service := realm.Host
	realm.Host, realm.Fragment = origin.Host, tokenServiceMark
	routed := *challenge
	routed.Parameters = maps.Clone(challenge.Parameters)
	routed.Parameters["realm"] = realm.String()
	return &routed, httpclient.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if r.URL.Host != origin.Host || r.URL.Fragment != tokenServiceMark {
			return next.RoundTrip(r)
		}
		r = r.Clone(r.Context())
		r.Host, r.URL.Host, r.URL.Fragment = service, service, ""
		response, err := next.RoundTrip(r)
		if err != nil {
			// The client above names the registry's port in its message.
			return nil, fmt.Errorf("the token service at %s: %w", service, err)
		}
		return response, nil
	})
}

// explainRealm adds the way out to go-containerregistry's refusal of a realm, which has no type of its own.
func explainRealm(err error) error {
	if strings.Contains(err.Error(), "is a private or link-local address") {
		return fmt.Errorf("%w; a token service needs a DNS name, or the same address as the registry has in the config", err)
	}
	return err
}
