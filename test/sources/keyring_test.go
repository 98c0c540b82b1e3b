package sources

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// grants has the repositories that each password opens. The empty one is for strangers.
type grants map[string][]string

// fault gives a token that is the password itself, if there is a realm. Without one it takes the password with each request.
func (g grants) fault(realm string) harness.Fault {
	return func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		_, password, _ := request.BasicAuth()
		challenge := `Basic realm="registry"`
		if realm != "" {
			challenge = fmt.Sprintf(`Bearer realm=%q,service="registry"`, realm)
		}
		if token, isToken := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer for:"); isToken {
			password = token
		}
		open, known := g[password]
		opens := slices.ContainsFunc(open, func(repository string) bool { return strings.HasPrefix(request.URL.Path, "/v2/"+repository+"/") })
		switch {
		case known && request.URL.Path == "/token":
			fmt.Fprintf(w, `{"token": "for:%s"}`, password)
		case known && request.URL.Path == "/v2/_catalog":
			_ = json.NewEncoder(w).Encode(map[string][]string{"repositories": open})
		case opens, known && password != "" && request.URL.Path == "/v2/":
			registry.ServeHTTP(w, request)
		default:
			w.Header().Set("WWW-Authenticate", challenge)
			harness.Reply(http.StatusUnauthorized, unauthorized)(w, request)
		}
	}
}

// auths returns the entries of a Docker config for a registry, from pairs of a path and a password.
func auths(r *ocitest.Registry, pairs ...string) string {
	var entries []string
	for pair := range slices.Chunk(pairs, 2) {
		entries = append(entries, fmt.Sprintf(`%q: {"username": "robot", "password": %q}`, r.Host+pair[0], pair[1]))
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

func tokenFile(t *testing.T, content string) (path, setting string) {
	path = harness.WriteFile(t, filepath.Join(t.TempDir(), "config.json"), content)
	return path, "authorizationToken: {file: " + path + "}"
}

func withPasswordsAndWithTokens(t *testing.T, test func(t *testing.T, r *ocitest.Registry, realm string)) {
	t.Parallel()
	for _, kind := range []string{"passwords", "tokens"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r := registryWithAlpha(t)
			push(t, r, "beta", "1.0.0")
			test(t, r, map[string]string{"tokens": r.Server.URL + "/token"}[kind])
		})
	}
}

func TestEachRepositoryGetsItsOwnLogin(t *testing.T) {
	withPasswordsAndWithTokens(t, func(t *testing.T, r *ocitest.Registry, realm string) {
		r.SetFault(grants{"a-secret": {"ops/alpha"}, "b-secret": {"ops/beta"}, "all-secret": {"ops/alpha", "ops/beta"}}.fault(realm))
		for _, content := range []string{
			`{"auths": ` + auths(r, "", "a-secret", "/ops/beta", "b-secret") + `}`,
			`{"auths": ` + auths(r, "/ops/alpha", "a-secret", "/ops/beta", "b-secret") + `}`,
			// As on a node, the next entry is tried if one is stale, or lacks the right.
			`{"auths": ` + auths(r, "", "all-secret", "/ops", "stale", "/ops/beta", "a-secret") + `}`,
			// This is the form of a .dockercfg.
			auths(r, "", "all-secret"),
		} {
			_, token := tokenFile(t, content)
			harness.Contains(t, syncOnce(t, 0, "sources:\n"+r.Source("ops", "ops", token)), "serving 2 packages")
			harness.Contains(t, syncOnce(t, 0, "sources:\n"+r.Source("ops", "ops", token, "repositories: [alpha, beta]")), "serving 2 packages")
		}
	})
}

func TestLosingARepositorysLoginRemovesNothing(t *testing.T) {
	withPasswordsAndWithTokens(t, func(t *testing.T, r *ocitest.Registry, realm string) {
		working := grants{"": nil, "a-secret": {"ops/alpha"}, "b-secret": {"ops/beta"}}
		r.SetFault(working.fault(realm))
		path, token := tokenFile(t, auths(r, "", "a-secret", "/ops/beta", "b-secret"))
		d := start(t, r.Source("ops", "ops", token))
		expect(t, d, status.Succeeded, "alpha.v1.0.0", "beta.v1.0.0")

		r.SetFault(grants{"a-secret": {"ops/alpha"}}.fault(realm))
		harness.Contains(t, d.Sync("ops").Message, "ops/beta", "UNAUTHORIZED")
		harness.Equal(t, "the packages", d.Packages("ops"), []string{"alpha", "beta"})

		r.SetFault(working.fault(realm))
		harness.WriteFile(t, path, auths(r, "/ops/alpha", "a-secret"))
		harness.Equal(t, "held removals", d.Sync("ops").RemovalsHeld, 1)
		if strings.Contains(d.Log(), "-secret") {
			t.Error("a password is in the log")
		}
	})
}

func TestAPushUsesTheLoginThatMayWrite(t *testing.T) {
	t.Parallel()
	r := ocitest.New(t)
	r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		_, password, _ := request.BasicAuth()
		reads := request.Method == http.MethodGet || request.Method == http.MethodHead
		if password != "writer" && (password != "reader" || !reads) {
			w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
			registry = harness.Reply(http.StatusUnauthorized, unauthorized)
		}
		registry.ServeHTTP(w, request)
	})
	_, token := tokenFile(t, `{"auths": `+auths(r, "", "writer", "/out", "reader")+`}`)
	folder := harness.WriteFiles(t, t.TempDir(), bundle("alpha", "1.0.0"))
	syncOnce(t, 0, "sources:\n"+folderSource(folder, r.Publish("out/all", token)))
	harness.Contains(t, publishedFBC(r), "alpha.v1.0.0")
}

func TestCredentialHelpersRunOnlyForAWorkstationsFile(t *testing.T) {
	t.Parallel()
	r := registryWithAlpha(t)
	r.SetFault(grants{"a-secret": {"ops/alpha"}}.fault(""))
	programs := t.TempDir()
	asked := filepath.Join(programs, "asked")
	script := fmt.Sprintf("#!/bin/sh\ncat > %s\necho '{\"Username\": \"robot\", \"Secret\": \"a-secret\"}'\n", asked)
	harness.Check(t, os.Chmod(harness.WriteFile(t, filepath.Join(programs, "docker-credential-vault"), script), 0o755))
	// sync returns what the command printed, and what the helper was asked.
	sync := func(code int, token string, env ...string) (out, question string) {
		harness.Check(t, os.RemoveAll(asked))
		config := harness.WriteConfig(t, "sources:\n"+r.Source("ops", "ops", token))
		args := slices.Concat([]string{"PATH=" + programs + ":" + os.Getenv("PATH"), "KUBERNETES_SERVICE_HOST="}, env)
		out = harness.Exec(t, "env", append(args, harness.Binary(), "sync", "--config", config)...).Expect(t, code).Stdout
		text, _ := os.ReadFile(asked)
		return out, string(text)
	}
	for _, content := range []string{fmt.Sprintf(`{"credHelpers": {%q: "vault"}}`, r.Host), fmt.Sprintf(`{"credsStore": "vault", "auths": {%q: {}}}`, r.Host)} {
		_, token := tokenFile(t, content)
		_, question := sync(0, token)
		harness.Equal(t, "what the helper was asked", question, r.Host)
		for setting, env := range map[string]string{token: "KUBERNETES_SERVICE_HOST=127.0.0.1", "authorizationToken: {env: LOGIN}": "LOGIN=" + content} {
			out, question := sync(1, setting, env)
			harness.Contains(t, out, "never in a pod")
			harness.Equal(t, "what the helper was asked", question, "")
		}
	}
	for helper, message := range map[string]string{"absent": "docker-credential-absent", "x/../docker-credential-vault": "not the name of a credential helper"} {
		_, token := tokenFile(t, fmt.Sprintf(`{"credsStore": %q}`, helper))
		out, _ := sync(1, token)
		harness.Contains(t, out, message)
	}
}

func TestATokenServiceMayHaveAnotherPortOfTheRegistrysAddress(t *testing.T) {
	t.Parallel()
	r, allowed := registryWithAlpha(t), grants{"a-secret": {"ops/alpha"}}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		allowed.fault("")(w, request, http.NotFoundHandler())
	}))
	defer service.Close()
	// The first token for the tags has expired, so it is renewed.
	var expired atomic.Bool
	r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/tags/list") && expired.CompareAndSwap(false, true) {
			request.Header.Del("Authorization")
		}
		allowed.fault(service.URL+"/token")(w, request, registry)
	})
	token := "authorizationToken: {file: " + writeLogin(t, r.Host, "a-secret") + "}"
	harness.Contains(t, syncOnce(t, 0, "sources:\n"+r.Source("ops", "ops", token)), "serving 1 package")
	expectRequests(t, r.TakeRequests(), 0, "/token")

	byName := ocitest.Entry("ops", "type: oci", "endpoint: "+strings.Replace(r.Host, "127.0.0.1", "localhost", 1), "registryNamespace: ops", "insecure: true")
	harness.Contains(t, syncOnce(t, 1, "sources:\n"+byName), "a token service needs a DNS name")
}
