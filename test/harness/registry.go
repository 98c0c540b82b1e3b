package harness

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"catalogsync/internal/demo/cnrserver"
	"catalogsync/internal/demo/sample"
)

// Fault may answer a request itself, or pass it on to the registry.
type Fault func(w http.ResponseWriter, request *http.Request, registry http.Handler)

// Registry is the embedded CNR registry on loopback, with a record of requests and a place for faults.
type Registry struct {
	*cnrserver.Registry
	Server *httptest.Server

	mu       sync.Mutex
	fault    Fault
	requests []string
}

// NewRegistry starts a registry that answers as Quay does.
func NewRegistry(t testing.TB) *Registry {
	return StartRegistry(t, cnrserver.New(), httptest.NewServer)
}

// StartRegistry serves a registry through httptest.NewServer or httptest.NewTLSServer.
func StartRegistry(t testing.TB, registry *cnrserver.Registry, serve func(http.Handler) *httptest.Server) *Registry {
	r := &Registry{Registry: registry}
	handler := registry.Handler()
	r.Server = serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		fault := r.fault
		r.requests = append(r.requests, request.Method+" "+request.URL.RequestURI())
		r.mu.Unlock()
		if fault == nil {
			handler.ServeHTTP(w, request)
		} else {
			fault(w, request, handler)
		}
	}))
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

// SetFault sets the fault, or with nil clears it.
func (r *Registry) SetFault(fault Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = fault
}

// Break has handler answer the requests whose URI holds the text.
func (r *Registry) Break(text string, handler http.HandlerFunc) {
	r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if strings.Contains(request.URL.RequestURI(), text) {
			handler(w, request)
		} else {
			registry.ServeHTTP(w, request)
		}
	})
}

// Reply returns a handler with a fixed answer.
func Reply(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = w.Write([]byte(body))
	}
}

// TakeRequests returns the requests since the last call, as "GET /path?query".
func (r *Registry) TakeRequests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	requests := r.requests
	r.requests = nil
	return requests
}
