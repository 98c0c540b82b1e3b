package ocitest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"catalogsync/test/harness"
)

// Each mode is a fault for SetFault, which makes the registry in memory answer as another kind of registry does.

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"errors": [{"code": %q, "message": "refused"}]}`, code)
}

// ask puts a request of our own to the registry, and decodes the reply's body if it can.
func ask(request *http.Request, registry http.Handler, path string, body any) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	registry.ServeHTTP(reply, httptest.NewRequestWithContext(request.Context(), http.MethodGet, path, nil))
	_ = json.Unmarshal(reply.Body.Bytes(), body)
	return reply
}

func readsManifest(request *http.Request) (prefix, reference string, reads bool) {
	prefix, reference, reads = strings.Cut(request.URL.Path, "/manifests/")
	return prefix, reference, reads && (request.Method == http.MethodGet || request.Method == http.MethodHead)
}

// QuayManifests answers TAG_EXPIRED for a tag that it has served and that is gone.
// It serves a digest only while a tag points to it, or to an index that lists it.
func QuayManifests() harness.Fault {
	var seen sync.Map
	return func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		prefix, reference, reads := readsManifest(request)
		_, wasServed := seen.Load(request.URL.Path)
		switch {
		case !reads:
		case strings.HasPrefix(reference, "sha256:"):
			if !isTagged(request, registry, prefix, reference) {
				refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN")
				return
			}
		case ask(request, registry, request.URL.Path, nil).Code == http.StatusOK:
			seen.Store(request.URL.Path, true)
		case wasServed:
			refuse(w, http.StatusNotFound, "TAG_EXPIRED")
			return
		}
		registry.ServeHTTP(w, request)
	}
}

func isTagged(request *http.Request, registry http.Handler, prefix, digest string) bool {
	var list struct{ Tags []string }
	ask(request, registry, prefix+"/tags/list", &list)
	return slices.ContainsFunc(list.Tags, func(tag string) bool {
		type entry struct{ Digest string }
		var index struct{ Manifests []entry }
		reply := ask(request, registry, prefix+"/manifests/"+tag, &index)
		return reply.Header().Get("Docker-Content-Digest") == digest || slices.Contains(index.Manifests, entry{digest})
	})
}

// Harbor takes tokens everywhere but on its catalog, which it lists for the password of the user `admin` alone.
// It has its own code for what is not there.
func Harbor(password string) harness.Fault {
	const token = "harbor-token"
	return func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		user, given, _ := request.BasicAuth()
		challenge, allowed := `Basic realm="harbor"`, given == password
		switch request.URL.Path {
		case "/service/token":
			registry = harness.Reply(http.StatusOK, fmt.Sprintf(`{"token": %q}`, token))
		case "/v2/_catalog":
			allowed = allowed && user == "admin"
		case "/api/v1/repository":
			allowed, registry = true, http.NotFoundHandler()
		default:
			if allowed = allowed || request.Header.Get("Authorization") == "Bearer "+token; request.Header.Get("Authorization") == "" {
				challenge = fmt.Sprintf(`Bearer realm="http://%s/service/token",service="harbor-registry"`, request.Host)
			}
		}
		if _, _, reads := readsManifest(request); !allowed {
			w.Header().Set("WWW-Authenticate", challenge)
			refuse(w, http.StatusUnauthorized, "UNAUTHORIZED")
		} else if reads && ask(request, registry, request.URL.Path, nil).Code == http.StatusNotFound {
			refuse(w, http.StatusNotFound, "NOT_FOUND")
		} else {
			registry.ServeHTTP(w, request)
		}
	}
}

// Distribution calls a manifest unknown unless the request names its type under Accept, where a wildcard does not count.
func Distribution() harness.Fault {
	return func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if _, _, reads := readsManifest(request); reads {
			stored := ask(request, registry, request.URL.Path, nil)
			if stored.Code == http.StatusOK && !strings.Contains(strings.Join(request.Header.Values("Accept"), ","), stored.Header().Get("Content-Type")) {
				refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN")
				return
			}
		}
		registry.ServeHTTP(w, request)
	}
}

// CutOffOnce drops the connection halfway through the first download of each blob.
func CutOffOnce() harness.Fault {
	var cut sync.Map
	return func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if _, before := cut.LoadOrStore(request.URL.Path, true); before || !strings.Contains(request.URL.Path, "/blobs/") {
			registry.ServeHTTP(w, request)
			return
		}
		whole := ask(request, registry, request.URL.Path, nil)
		maps.Copy(w.Header(), whole.Header())
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}
