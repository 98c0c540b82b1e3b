package httpserver

import (
	"context"
	"net/http"

	"catalogsync/internal/serve/pages"
)

type audienceKey struct{}

// noteAudience lets MaySeeNamespaces answer for a request.
func (a access) noteAudience(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		maySee := func() bool { return !pages.IsProxied(request) || a.holdsToken(request) }
		next.ServeHTTP(w, request.WithContext(context.WithValue(request.Context(), audienceKey{}, maySee)))
	})
}

// MaySeeNamespaces reports whether a request's caller may learn which namespaces run an operator.
// A NetworkPolicy chooses the direct callers, such as Prometheus. An Ingress that was made for webhooks lets in anybody,
// so those who come through a proxy need the token.
func MaySeeNamespaces(ctx context.Context) bool {
	maySee, isRequest := ctx.Value(audienceKey{}).(func() bool)
	return isRequest && maySee()
}
