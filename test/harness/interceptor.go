package harness

import (
	"net/http"
	"strings"
	"sync"
)

// Fault may answer a request itself, or pass it on to the registry.
type Fault func(w http.ResponseWriter, request *http.Request, registry http.Handler)

// Interceptor stands in front of a test registry. It records each request, and lets a test inject a fault.
// The zero value is ready to use.
type Interceptor struct {
	mu       sync.Mutex
	fault    Fault
	requests []string
}

// Intercept returns a handler that records each request, and hands it to the fault if one is set, or else to the registry.
func (i *Interceptor) Intercept(registry http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		i.mu.Lock()
		fault := i.fault
		i.requests = append(i.requests, requestLine(request))
		i.mu.Unlock()
		if fault == nil {
			registry.ServeHTTP(w, request)
		} else {
			fault(w, request, registry)
		}
	})
}

// SetFault sets the fault, or with nil clears it.
func (i *Interceptor) SetFault(fault Fault) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.fault = fault
}

// Break has handler answer each request that holds the text when written as "GET /path?query".
func (i *Interceptor) Break(text string, handler http.HandlerFunc) {
	i.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if strings.Contains(requestLine(request), text) {
			handler(w, request)
		} else {
			registry.ServeHTTP(w, request)
		}
	})
}

// TakeRequests returns the requests since the last call, as "GET /path?query".
func (i *Interceptor) TakeRequests() []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	requests := i.requests
	i.requests = nil
	return requests
}

func requestLine(request *http.Request) string {
	return request.Method + " " + request.URL.RequestURI()
}

// Reply returns a handler with a fixed answer.
func Reply(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = w.Write([]byte(body))
	}
}
