package harness

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/cnrtest"
)

// Registry is the embedded CNR registry on loopback, behind an Interceptor.
type Registry struct {
	*cnrtest.Registry
	Interceptor
	Server *httptest.Server
}

// NewRegistry starts a registry that answers as Quay does.
func NewRegistry(t testing.TB) *Registry {
	return StartRegistry(t, cnrtest.New(), httptest.NewServer)
}

// StartRegistry serves a registry through httptest.NewServer or httptest.NewTLSServer.
func StartRegistry(t testing.TB, registry *cnrtest.Registry, serve func(http.Handler) *httptest.Server) *Registry {
	r := &Registry{Registry: registry}
	r.Server = serve(r.Intercept(registry.Handler()))
	t.Cleanup(func() {
		r.Server.CloseClientConnections()
		r.Server.Close()
	})
	return r
}

// Endpoint is the value for a source's `endpoint`.
func (r *Registry) Endpoint() string { return r.Server.URL + "/cnr" }

// Source returns an entry of `sources` for the namespace of the same name, polled hourly unless the settings say otherwise.
func (r *Registry) Source(name string, settings ...string) string {
	entry := fmt.Sprintf("  - name: %s\n    endpoint: %s\n    registryNamespace: %[1]s\n", name, r.Endpoint())
	if !strings.Contains(strings.Join(settings, ""), "registryPoll") {
		entry += "    registryPoll: {interval: 1h}\n"
	}
	for _, setting := range settings {
		entry += "    " + setting + "\n"
	}
	return entry
}

// PushOperator pushes an operator to the repository of its name.
func (r *Registry) PushOperator(namespace, release string, operator sample.Operator) {
	r.Push(namespace+"/"+operator.Name, release, operator.Blob())
}

// PushCorpus pushes a set of the corpus.
func (r *Registry) PushCorpus(t testing.TB, namespace, release, set string) {
	for name, blob := range CorpusBlobs(t, set) {
		r.Push(namespace+"/"+name, release, blob)
	}
}
