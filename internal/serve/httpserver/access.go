package httpserver

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"catalogsync/internal/serve/pages"
)

// access decides who may call a route.
type access struct {
	token func(ctx context.Context) (string, error)
	log   *slog.Logger
}

// privileged requires the webhook token, or a loopback caller if there is no token.
func (a access) privileged(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		token, err := a.token(request.Context())
		switch {
		case err != nil:
			a.log.Error("cannot read webhookTokenFile", "error", err)
			http.Error(w, "the daemon cannot read its webhookTokenFile", http.StatusInternalServerError)
		case token == "" && !isLoopbackCaller(request):
			http.Error(w, "set webhookTokenFile to allow callers other than loopback, which must ask for localhost or a loopback address, "+
				"through no proxy and from no other site", http.StatusForbidden)
		case token != "" && !hasToken(request, token):
			w.Header().Set("WWW-Authenticate", `Basic realm="catalogsync"`)
			http.Error(w, "this needs the webhook token, as a bearer token or a basic password", http.StatusUnauthorized)
		default:
			next(w, request)
		}
	}
}

func hasToken(request *http.Request, want string) bool {
	_, given, isBasic := request.BasicAuth()
	scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if !isBasic && strings.EqualFold(scheme, "Bearer") {
		given = token
	}
	wantSum, givenSum := sha256.Sum256([]byte(want)), sha256.Sum256([]byte(given))
	return subtle.ConstantTimeCompare(wantSum[:], givenSum[:]) == 1
}

// isLoopbackCaller needs more than the peer's address, since a browser and a proxy connect from loopback on behalf of others.
func isLoopbackCaller(request *http.Request) bool {
	peer, _ := netip.ParseAddrPort(request.RemoteAddr)
	origin := request.Header.Get("Origin")
	isForeign := origin != "" && !strings.EqualFold(origin, "http://"+request.Host)
	return peer.Addr().IsLoopback() && arrivedOnLoopback(request) && isLoopbackHost(hostOf(request)) && !isForeign && !pages.IsProxied(request)
}

// refuseRebinding keeps a web page from reading a loopback port, or a port-forward, by pointing its own name at that address.
func (a access) refuseRebinding(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		// A page can set most headers, but browsers forbid it to set Via.
		mayBePage := arrivedOnLoopback(request) && isPublicName(hostOf(request)) && request.Header.Get("Via") == ""
		isProbe := request.URL.Path == "/healthz" || request.URL.Path == "/readyz"
		if mayBePage && !isProbe && !a.holdsToken(request) {
			http.Error(w, "on loopback, ask for localhost or an IP address; a proxy that passes on another name must add a Via header", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, request)
	})
}

func (a access) holdsToken(request *http.Request) bool {
	token, err := a.token(request.Context())
	return err == nil && token != "" && hasToken(request, token)
}

func arrivedOnLoopback(request *http.Request) bool {
	local, isTCP := request.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return isTCP && local.IP.IsLoopback()
}

func hostOf(request *http.Request) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: request.Host}).Hostname()), ".")
}

// isLoopbackHost takes the unspecified address too, which a client gets from a `listen.http` such as 0.0.0.0:8080.
func isLoopbackHost(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || host == "" || (err == nil && (address.IsLoopback() || address.IsUnspecified()))
}

// privateSuffixes end names that cannot be registered in public DNS.
var privateSuffixes = []string{".localhost", ".svc", ".cluster.local", ".internal"}

// isPublicName reports whether a public DNS server could answer for a host.
func isPublicName(host string) bool {
	_, err := netip.ParseAddr(host)
	isPrivate := slices.ContainsFunc(privateSuffixes, func(suffix string) bool { return strings.HasSuffix(host, suffix) })
	return err != nil && strings.Contains(host, ".") && !isPrivate
}
