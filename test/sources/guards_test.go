package sources

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"catalogsync/internal/archive"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// syncOnce runs `sync` on a new store, expects the exit code, and returns what it printed.
func syncOnce(t *testing.T, code int, config string) string {
	t.Helper()
	return harness.Run(t, code, "sync", "--config", harness.WriteConfig(t, config)).Stdout
}

func registryWithAlpha(t *testing.T) *ocitest.Registry {
	r := ocitest.New(t)
	push(t, r, "alpha", "1.0.0")
	return r
}

// publishAlpha returns a config that publishes one bundle from a folder.
func publishAlpha(t *testing.T, r *ocitest.Registry) string {
	return "sources:\n" + folderSource(harness.WriteFiles(t, t.TempDir(), bundle("alpha", "1.0.0")), r.Publish("out/all"))
}

func expectRequests(t *testing.T, requests []string, want int, parts ...string) {
	t.Helper()
	if got := ocitest.Matching(requests, parts...); len(got) != want {
		t.Errorf("want %d requests with %q, got %d: %.1000s", want, parts, len(got), fmt.Sprint(got))
	}
}

func redirectTo(origin string) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, origin+request.URL.Path+"?signature=a-secret", http.StatusTemporaryRedirect)
	}
}

func TestARedirectToPlainHTTPIsRefused(t *testing.T) {
	r, storage := ocitest.Start(t, httptest.NewTLSServer), registryWithAlpha(t)
	push(t, r, "alpha", "1.0.0")
	r.Break("/blobs/", redirectTo(storage.Server.URL))
	ca := harness.WriteFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Server.Certificate().Raw})))
	out := syncOnce(t, 1, "sources:\n"+ocitest.Entry("ops", "type: oci", "endpoint: "+r.Host, "registryNamespace: ops", "caFile: "+ca))
	if harness.Contains(t, out, "plain HTTP needs insecure: true"); strings.Contains(out, "a-secret") {
		t.Errorf("the redirect's signature is shown: %s", out)
	}
	expectRequests(t, storage.TakeRequests(), 0)
}

func TestStorageMayHaveAPrivateAddress(t *testing.T) {
	r, storage := registryWithAlpha(t), registryWithAlpha(t)
	r.Break("/blobs/", redirectTo(storage.Server.URL))
	endpoint := strings.Replace(r.Host, "127.0.0.1", "localhost", 1)
	harness.Contains(t, syncOnce(t, 0, "sources:\n"+ocitest.Entry("ops", "type: oci", "endpoint: "+endpoint, "registryNamespace: ops", "insecure: true")), "serving 1 package")
}

func TestRedirectsEnd(t *testing.T) {
	r := registryWithAlpha(t)
	var redirects atomic.Int32
	r.Break("/blobs/", func(w http.ResponseWriter, request *http.Request) {
		// The redirects end at last, so that a client with no limit fails the test and does not hang it.
		if redirects.Add(1) < 100 {
			redirectTo(r.Server.URL)(w, request)
		}
	})
	harness.Contains(t, syncOnce(t, 1, "sources:\n"+r.Source("ops", "ops")), "stopped after 10 redirects")
}

func TestAnUploadIsNotRedirectedToAnotherOrigin(t *testing.T) {
	r, other := ocitest.New(t), ocitest.New(t)
	r.Break("PUT ", redirectTo(other.Server.URL))
	harness.Contains(t, syncOnce(t, 1, publishAlpha(t, r)), "refused to send a request body to another origin")
	expectRequests(t, other.TakeRequests(), 0)
}

func TestALayersOwnURLsAreNotFollowed(t *testing.T) {
	r, other := ocitest.New(t), ocitest.New(t)
	layer := ocitest.Layer(t, []archive.File{file("manifests/notes.txt", "kept elsewhere")})
	elsewhere := strings.Replace(other.Server.URL, "127.0.0.1", "localhost", 1) + "/layer"
	image, err := mutate.Append(ocitest.Bundle(t, bundle("alpha", "1.0.0")), mutate.Addendum{Layer: layer, URLs: []string{elsewhere}})
	harness.Check(t, err)
	r.Push("ops/alpha:1.0.0", image)
	r.Break(digestOf(t, layer), harness.Reply(http.StatusNotFound, `{"errors": [{"code": "BLOB_UNKNOWN"}]}`))
	harness.Contains(t, syncOnce(t, 1, "sources:\n"+r.Source("ops", "ops")), "BLOB_UNKNOWN")
	expectRequests(t, other.TakeRequests(), 0)
}

func TestAListsBodyCannotLeadToAnotherHost(t *testing.T) {
	r, other := registryWithAlpha(t), ocitest.New(t)
	r.Break("/tags/list", harness.Reply(http.StatusOK, fmt.Sprintf(`{"tags": ["1.0.0"], "next": %q}`, other.Server.URL)))
	syncOnce(t, 0, "sources:\n"+r.Source("ops", "ops"))
	expectRequests(t, other.TakeRequests(), 0)
}

func TestEndlessListsAreStopped(t *testing.T) {
	r := ocitest.New(t)
	var pages atomic.Int32
	r.Break("_catalog", func(w http.ResponseWriter, request *http.Request) {
		// The pages end at last, so that a client with no limit fails the test and does not hang it.
		if page := pages.Add(1); page < 20_000 {
			linkTo(fmt.Sprint("/v2/_catalog?last=", page), harness.Reply(http.StatusOK, `{"repositories": []}`))(w, request)
		}
	})
	harness.Contains(t, syncOnce(t, 1, "limits: {listSize: 1KiB}\nsources:\n"+r.Source("ops", "ops")), "exceeds limits.listSize")
	harness.Contains(t, syncOnce(t, 1, "sources:\n"+r.Source("ops", "ops")), "do not end")
}

func TestAnOversizedManifestIsRejectedOnce(t *testing.T) {
	r := registryWithAlpha(t)
	padding := map[string]string{"padding": strings.Repeat("x", 4<<20)}
	r.Push("ops/alpha:2.0.0", mutate.Annotations(ocitest.Bundle(t, bundle("alpha", "2.0.0")), padding).(v1.Image))
	d := start(t, r.Source("ops", "ops"))
	expect(t, d, status.Degraded, "alpha.v1.0.0")
	harness.Contains(t, findings(d), "limit-exceeded alpha:2.0.0", "the manifest is larger than 4.0 MiB")
	r.TakeRequests()
	d.Sync("ops")
	expectRequests(t, r.TakeRequests(), 0, "GET", "/manifests/")
}

func TestABlobThatIsLargerThanItsManifestSays(t *testing.T) {
	r := registryWithAlpha(t)
	r.Break("/blobs/", harness.Reply(http.StatusOK, strings.Repeat("x", 128<<10)))
	harness.Contains(t, syncOnce(t, 1, "limits: {blobSize: 64KiB}\nsources:\n"+r.Source("ops", "ops")), "exceeds limits.blobSize")
}

func TestBadRepliesForAManifest(t *testing.T) {
	r := registryWithAlpha(t)
	r.Break("GET /v2/ops/alpha/manifests/", harness.Reply(http.StatusOK, `{"schemaVersion": 2}`))
	harness.Contains(t, syncOnce(t, 1, "sources:\n"+r.Source("ops", "ops")), "does not match its digest")
	r.Break("/manifests/", harness.Reply(http.StatusOK, "<html>"))
	harness.Contains(t, syncOnce(t, 1, "sources:\n"+r.Source("ops", "ops")), "is not a manifest")
}

func TestARegistryThatTellsLittleInReplyToHEAD(t *testing.T) {
	for name, code := range map[string]int{"no digest": http.StatusOK, "forbidden": http.StatusForbidden} {
		t.Run(name, func(t *testing.T) {
			r := registryWithAlpha(t)
			r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
				if request.Method == http.MethodHead && (code != http.StatusOK || strings.Contains(request.URL.Path, "/manifests/")) {
					registry = harness.Reply(code, "")
				}
				registry.ServeHTTP(w, request)
			})
			harness.Contains(t, syncOnce(t, 0, "sources:\n"+r.Source("ops", "ops", r.Publish("out/all"))), "serving 1 package", "published")
			harness.Contains(t, publishedFBC(r), "alpha.v1.0.0")
		})
	}
}

func TestManifestsOfAnyTypeAreAccepted(t *testing.T) {
	r := registryWithAlpha(t)
	r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if strings.Contains(request.URL.Path, "/manifests/") && !strings.Contains(strings.Join(request.Header.Values("Accept"), ","), "*/*") {
			registry = harness.Reply(http.StatusNotFound, `{"errors": [{"code": "MANIFEST_UNKNOWN"}]}`)
		}
		registry.ServeHTTP(w, request)
	})
	harness.Contains(t, syncOnce(t, 0, "sources:\n"+r.Source("ops", "ops")), "serving 1 package")
}

func TestAStalledRegistryTimesOut(t *testing.T) {
	for _, route := range []string{"/tags/list", "/manifests/", "/blobs/"} {
		t.Run(strings.Trim(route, "/"), func(t *testing.T) {
			r := registryWithAlpha(t)
			r.Break(route, func(w http.ResponseWriter, request *http.Request) {
				if request.Method == http.MethodGet {
					_, _ = w.Write([]byte("{"))
					w.(http.Flusher).Flush()
				}
				select {
				case <-request.Context().Done():
				case <-time.After(10 * time.Second):
				}
			})
			harness.Contains(t, syncOnce(t, 1, "sources:\n"+r.Source("ops", "ops", "requestTimeout: 500ms")), "within requestTimeout")
		})
	}
}

func TestRequestsAreRetriedInOneLayer(t *testing.T) {
	const attempts = 5
	for _, route := range []string{"HEAD /v2/ops/alpha/manifests/", "PUT /v2/out/all/manifests/"} {
		t.Run(strings.Fields(route)[0], func(t *testing.T) {
			t.Parallel()
			r := registryWithAlpha(t)
			r.Break(route, harness.Reply(http.StatusServiceUnavailable, ""))
			syncOnce(t, 1, "sources:\n"+r.Source("ops", "ops", r.Publish("out/all")))
			expectRequests(t, r.TakeRequests(), attempts, route)
		})
	}
}

func TestRequestsArePacedAfterA429(t *testing.T) {
	const tags = 40
	r, image := ocitest.New(t), ocitest.Bundle(t, bundle("alpha", "1.0.0"))
	for i := range tags {
		r.Push(fmt.Sprint("ops/alpha:", i), image)
	}
	var throttledAt atomic.Pointer[time.Time]
	r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if throttledAt.CompareAndSwap(nil, new(time.Now())) {
			registry = harness.Reply(http.StatusTooManyRequests, "")
		}
		registry.ServeHTTP(w, request)
	})
	syncOnce(t, 0, "sources:\n"+r.Source("ops", "ops"))
	if took := time.Since(*throttledAt.Load()); took < tags*time.Second/25 {
		t.Errorf("%d tags were read in %s, which is more than 25 a second", tags, took)
	}
}

func TestAnIdlePollTakesOneTokenForEachList(t *testing.T) {
	r, q := startQuay(t)
	config := harness.WriteConfig(t, "sources:\n"+r.Source("ops", "ops", "authorizationToken: {file: "+writeLogin(t, r.Host, q.password)+"}"))
	for range 2 {
		harness.Run(t, 0, "sync", "--config", config)
		expectRequests(t, r.TakeRequests(), 3, "/v2/auth", "scope=repository")
	}
	harness.Run(t, 0, "sync", "--config", config)
	// These are the ping, two token requests and the catalog, three pages of Quay's list, three tag lists with a token each,
	// and a HEAD for each of the three served tags.
	expectRequests(t, r.TakeRequests(), 16)
}

func TestAFailedTokenRequestIsMadeAgain(t *testing.T) {
	r, q := startQuay(t)
	d := start(t, r.Source("ops", "ops"))
	// Beta leaves the list, so its tag is looked up: first with HEAD, and after a refusal with GET.
	var failed atomic.Bool
	r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if strings.Contains(request.URL.Query().Get("scope"), "ops/beta") && failed.CompareAndSwap(false, true) {
			w.WriteHeader(http.StatusBadRequest)
		} else {
			q.serve(w, request, registry)
		}
	})
	q.change(func() { q.public = q.public[:1] })
	d.Sync("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0")
}

func TestAFailedTokenRenewalIsNotARemoval(t *testing.T) {
	r, q := startQuay(t)
	d := start(t, r.Source("ops", "ops"))
	// Beta leaves the list, and the token service refuses every token for it after the first.
	var tokens atomic.Int32
	r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if strings.Contains(request.URL.Query().Get("scope"), "ops/beta") && tokens.Add(1) > 1 {
			harness.Reply(http.StatusUnauthorized, unauthorized)(w, request)
		} else {
			q.serve(w, request, registry)
		}
	})
	q.change(func() { q.public = q.public[:1] })
	d.Sync("ops")
	expect(t, d, status.Degraded, "alpha.v1.0.0", "beta.v1.0.0")
}

func TestErrorRepliesShowNoPassword(t *testing.T) {
	for _, route := range []string{"/tags/list", "GET /v2/ops/alpha/manifests/", "GET /v2/ops/alpha/blobs/", "POST ", "PUT /v2/out/all/manifests/"} {
		r := registryWithAlpha(t)
		r.Break(route, harness.Reply(http.StatusBadRequest, "a-secret is wrong"))
		token := "authorizationToken: {file: " + writeLogin(t, r.Host, "a-secret") + "}"
		config := harness.WriteConfig(t, "sources:\n"+r.Source("ops", "ops", token, r.Publish("out/all", token)))
		output := harness.Run(t, 1, "sync", "--config", config, "--log-level", "debug")
		harness.Contains(t, output.Stdout, "[redacted] is wrong")
		if all := output.Stdout + output.Stderr; strings.Contains(all, "a-secret") {
			t.Errorf("a failure of %s shows the password:\n%s", route, all)
		}
	}
}

func TestACutOffBlobIsNotCalledCorrupt(t *testing.T) {
	r := registryWithAlpha(t)
	r.Break("/blobs/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = w.Write([]byte("{"))
	})
	harness.Contains(t, syncOnce(t, 1, "sources:\n"+r.Source("ops", "ops")), "unexpected EOF")
}
