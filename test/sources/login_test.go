package sources

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

const unauthorized = `{"errors": [{"code": "UNAUTHORIZED", "message": "access is not authorized"}]}`

func dockerConfig(key, password string) string {
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, key, base64.StdEncoding.EncodeToString([]byte("robot:"+password)))
}

func writeLogin(t *testing.T, key, password string) string {
	return harness.WriteFile(t, filepath.Join(t.TempDir(), "config.json"), dockerConfig(key, password))
}

// quay logs in and lists as Quay does: it knows no catalog scope, has only granted
// repositories in its catalog, and answers 401 for a repository that does not exist.
type quay struct {
	mu              sync.Mutex
	password        string
	public, private []string
	// epoch is part of each token, so that raising it expires them.
	epoch int
	// expireOnUpload expires the tokens once, as a blob arrives.
	expireOnUpload bool
}

func (q *quay) change(edit func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	edit()
}

func (q *quay) serve(w http.ResponseWriter, request *http.Request, registry http.Handler) {
	q.mu.Lock()
	handler := q.route(w, request, registry)
	q.mu.Unlock()
	handler.ServeHTTP(w, request)
}

func (q *quay) route(w http.ResponseWriter, request *http.Request, registry http.Handler) http.Handler {
	reply := func(value any) http.Handler {
		data, _ := json.Marshal(value)
		return harness.Reply(http.StatusOK, string(data))
	}
	if q.expireOnUpload && request.ContentLength > 0 {
		_, _ = io.Copy(io.Discard, request.Body)
		q.epoch, q.expireOnUpload = q.epoch+1, false
	}
	token := func(user bool, scope string) string { return fmt.Sprintf("%d,%t,%s", q.epoch, user, scope) }
	holds := func(user bool, scope string) bool {
		return request.Header.Get("Authorization") == "Bearer "+token(user, scope)
	}
	challenge := fmt.Sprintf(`Bearer realm="http://%s/v2/auth",service="quay"`, request.Host)
	switch query := request.URL.Query(); request.URL.Path {
	case "/v2/auth":
		_, password, user := request.BasicAuth()
		if scope := query.Get("scope"); strings.HasPrefix(scope, "registry:") {
			return harness.Reply(http.StatusBadRequest, `{"errors": [{"code": "INVALID_REQUEST"}]}`)
		} else if (user && password == q.password) || (!user && scope != "") {
			return reply(map[string]string{"token": token(user, scope)})
		}
	case "/api/v1/repository":
		from, _ := strconv.Atoi(query.Get("next_page"))
		page := map[string]any{"repositories": []any{}}
		if from < len(q.public) && query.Get("namespace") == "ops" && query.Get("public") == "true" {
			page["repositories"] = []any{map[string]string{"namespace": "ops", "name": strings.TrimPrefix(q.public[from], "ops/")}}
			page["next_page"] = strconv.Itoa(from + 1)
		}
		return reply(page)
	case "/v2/", "/v2/_catalog":
		if holds(true, "") {
			return reply(map[string][]string{"repositories": q.private})
		}
	default:
		for _, repository := range slices.Concat(q.public, q.private) {
			if !strings.HasPrefix(request.URL.Path, "/v2/"+repository+"/") {
				continue
			}
			pull, push := "repository:"+repository+":pull", "repository:"+repository+":push,pull"
			reads := request.Method == http.MethodGet || request.Method == http.MethodHead
			if holds(true, push) || (reads && (holds(true, pull) || (holds(false, pull) && slices.Contains(q.public, repository)))) {
				return registry
			}
			challenge += fmt.Sprintf(",scope=%q", map[bool]string{true: pull, false: push}[reads])
		}
	}
	w.Header().Set("WWW-Authenticate", challenge)
	return harness.Reply(http.StatusUnauthorized, unauthorized)
}

func startQuay(t *testing.T) (*ocitest.Registry, *quay) {
	r, q := ocitest.New(t), &quay{password: "first-secret", public: []string{"ops/alpha", "ops/beta"}, private: []string{"ops/secret"}}
	for _, name := range []string{"alpha", "beta", "secret"} {
		push(t, r, name, "1.0.0")
	}
	r.SetFault(q.serve)
	return r, q
}

func TestQuayWithoutALogin(t *testing.T) {
	r, q := startQuay(t)
	// A login that happens to lie about must not be used.
	home := t.TempDir()
	harness.WriteFile(t, filepath.Join(home, ".docker", "config.json"), dockerConfig(r.Host, q.password))
	d := harness.StartDaemon(t, "sources:\n"+r.Source("ops", "ops"), "HOME="+home, "DOCKER_CONFIG="+filepath.Join(home, ".docker"))
	d.Settle("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0", "beta.v1.0.0")

	q.change(func() { q.public = q.public[:1] })
	d.Sync("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0")
}

func TestQuayWithALogin(t *testing.T) {
	r, q := startQuay(t)
	login := writeLogin(t, "https://"+r.Host+"/ops", q.password)
	d := start(t, r.Source("ops", "ops", "authorizationToken: {file: "+login+"}"))
	all := []string{"alpha.v1.0.0", "beta.v1.0.0", "secret.v1.0.0"}
	expect(t, d, status.Succeeded, all...)

	q.change(func() { q.password = "second-secret" })
	d.Sync("ops")
	expect(t, d, status.Failed, all...)

	for content, message := range map[string]string{
		dockerConfig("registry.example.com", "second-secret"): "has no login for " + r.Host,
		dockerConfig(r.Host+"/op", "second-secret"):           "has no login for " + r.Host,
		"robot:second-secret":                                 "not a Docker config",
	} {
		harness.WriteFile(t, login, content)
		harness.Contains(t, d.Sync("ops").Message, message)
		expect(t, d, status.Failed, all...)
	}

	harness.WriteFile(t, login, dockerConfig(r.Host, "second-secret"))
	q.change(func() { q.private = nil })
	d.Sync("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0", "beta.v1.0.0")
	if strings.Contains(d.Log(), "-secret") {
		t.Error("a password is in the log")
	}
}

func TestALoginRevokedDuringAPollRemovesNothing(t *testing.T) {
	r := ocitest.New(t)
	push(t, r, "alpha", "1.0.0")
	var revokeAtCatalog, revoked atomic.Bool
	r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		_, password, _ := request.BasicAuth()
		switch {
		case revoked.Load() || password != "a-secret":
			w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
			registry = harness.Reply(http.StatusUnauthorized, strings.Replace(unauthorized, "access", password, 1))
		case revokeAtCatalog.Load() && strings.Contains(request.URL.Path, "_catalog"):
			registry = harness.Reply(http.StatusOK, `{"repositories": []}`)
		case revokeAtCatalog.Load() && strings.Contains(request.URL.Path, "/manifests/"):
			revoked.Store(true)
			registry = harness.Reply(http.StatusUnauthorized, unauthorized)
		}
		registry.ServeHTTP(w, request)
	})
	d := harness.StartDaemon(t, "sources:\n"+r.Source("ops", "ops", "authorizationToken: {env: LOGIN}"), "LOGIN="+dockerConfig(r.Host, "a-secret"))
	d.Settle("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0")
	revokeAtCatalog.Store(true)
	harness.Contains(t, d.Sync("ops").Message, "[redacted] is not authorized")
	expect(t, d, status.Failed, "alpha.v1.0.0")
}

func TestStorageGetsNoCredentials(t *testing.T) {
	r := ocitest.New(t)
	push(t, r, "alpha", "1.0.0")
	var blobs atomic.Pointer[http.Handler]
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "" {
			t.Error("storage was sent the credentials")
		}
		(*blobs.Load()).ServeHTTP(w, request)
	}))
	defer storage.Close()
	r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if blobs.Store(&registry); strings.Contains(request.URL.Path, "/blobs/sha256:") {
			http.Redirect(w, request, storage.URL+request.URL.Path, http.StatusTemporaryRedirect)
		} else {
			registry.ServeHTTP(w, request)
		}
	})
	token := "authorizationToken: {file: " + writeLogin(t, r.Host, "a-secret") + "}"
	config := harness.WriteConfig(t, "sources:\n"+r.Source("ops", "ops", token, r.Publish("out/all", token)))
	harness.Contains(t, harness.Run(t, 0, "sync", "--config", config).Stdout, "serving 1 package", "published")
}

func TestPlainHTTPNeedsInsecure(t *testing.T) {
	r := ocitest.New(t)
	push(t, r, "alpha", "1.0.0")
	folder := harness.WriteFiles(t, t.TempDir(), bundle("alpha", "1.0.0"))
	config := harness.WriteConfig(t, "sources:\n"+ocitest.Entry("ops", "type: oci", "endpoint: "+r.Host, "registryNamespace: ops")+
		ocitest.Entry("local", "type: directory", "path: "+folder, "publish: {repository: "+r.Host+"/out/all}"))
	out := harness.Run(t, 1, "sync", "--config", config).Stdout
	if requests := r.TakeRequests(); len(requests) > 0 || strings.Count(out, "plain HTTP needs insecure: true") != 2 {
		t.Errorf("sent %v, and said:\n%s", requests, out)
	}
}

func TestAPrivateCA(t *testing.T) {
	r := ocitest.Start(t, httptest.NewTLSServer)
	push(t, r, "alpha", "1.0.0")
	ca := harness.WriteFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Server.Certificate().Raw})))
	sync := func(code int, settings ...string) string {
		entry := ocitest.Entry("ops", append(settings, "type: oci", "endpoint: "+r.Host, "registryNamespace: ops")...)
		return harness.Run(t, code, "sync", "--config", harness.WriteConfig(t, "sources:\n"+entry)).Stdout
	}
	harness.Contains(t, sync(1), "set caFile")
	harness.Contains(t, sync(0, "caFile: "+ca, "publish: {repository: "+r.Host+"/out/all, caFile: "+ca+"}"), "serving 1 package", "published")
}
