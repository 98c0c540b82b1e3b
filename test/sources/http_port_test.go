package sources

import (
	"html"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/yaml"

	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// folderWith returns a folder with one bundle of the package kettle, and its entry of `sources`.
func folderWith(t *testing.T) (dir, entry string) {
	dir = t.TempDir()
	harness.WriteFiles(t, filepath.Join(dir, "kettle", "1.0.0"), bundle("kettle", "1.0.0"))
	return dir, ocitest.Entry("ops", "type: directory", "path: "+dir)
}

// askAs sends "METHOD PATH" to the daemon under another Host, with headers given as name, value.
func askAs(t *testing.T, d *harness.Daemon, route, host string, headers ...string) int {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, d.URL+path, nil)
	harness.Check(t, err)
	request.Host = host
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	harness.Check(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestAWebPageOrAProxyIsNoLoopbackCaller(t *testing.T) {
	t.Parallel()
	_, entry := folderWith(t)
	d := start(t, entry)
	for _, route := range []string{
		"POST /api/v1/sources/ops/sync?allowRemovals=true", "POST /api/v1/plan",
		"GET /api/v1/catalogs/ops/archives", "GET /api/v1/catalogs/ops/export/archives",
	} {
		for _, refused := range [][]string{
			{"page.example.com:8080", "Origin", "http://page.example.com:8080"},
			{"localhost.example.com"},
			{"intranet"},
			{"192.0.2.1:8080"},
			{"localhost:8080", "Origin", "http://page.example.com"},
			{"localhost:8080", "Origin", "http://localhost:3000"},
			{"localhost:8080", "Origin", "null"},
			{"localhost:8080", "X-Forwarded-For", "192.0.2.1"},
			{"page.example.com", "Via", "1.1 proxy"},
		} {
			if code := askAs(t, d, route, refused[0], refused[1:]...); code != http.StatusForbidden {
				t.Errorf("%s as %q got %d", route, refused, code)
			}
		}
		for _, allowed := range [][]string{{"localhost:9000", "Origin", "http://localhost:9000"}, {"127.0.0.1"}, {"[::1]:8080"}} {
			if askAs(t, d, route, allowed[0], allowed[1:]...) == http.StatusForbidden {
				t.Errorf("%s as %q was refused", route, allowed)
			}
		}
	}
}

func TestAWebPageCannotReadALoopbackPortUnderItsOwnName(t *testing.T) {
	t.Parallel()
	const page = "page.example.com:8080"
	_, entry := folderWith(t)
	d := start(t, entry, "webhookTokenFile: "+harness.WriteFile(t, filepath.Join(t.TempDir(), "token"), "sesame")+"\n")
	for _, route := range []string{"GET /", "GET /metrics", "GET /api/v1/status", "GET /catalogs/ops/api/v1/all", "GET /api/v1/catalogs/ops/export/fbc"} {
		harness.Equal(t, route+" from a page", askAs(t, d, route, page, "X-Forwarded-For", "192.0.2.1"), http.StatusForbidden)
		harness.Equal(t, route+" with a wrong token", askAs(t, d, route, page, "Authorization", "Bearer barley"), http.StatusForbidden)
		for _, allowed := range [][]string{
			{"localhost"}, {"192.0.2.1:8080"}, {"catalogsync:8080"}, {"catalogsync.catalogsync.svc:8080"}, {"a.b.svc.cluster.local."},
			{page, "Via", "1.1 proxy"}, {page, "Authorization", "Bearer sesame"},
		} {
			harness.Equal(t, route+" as "+allowed[0], askAs(t, d, route, allowed[0], allowed[1:]...), http.StatusOK)
		}
	}
	harness.Equal(t, "a probe", askAs(t, d, "GET /healthz", page), http.StatusOK)
}

func TestTheFBCIsSentAgainOnlyIfItWasModified(t *testing.T) {
	t.Parallel()
	dir, entry := folderWith(t)
	d := start(t, entry)
	get := func(headers ...string) (code int, modified string) {
		code, header, _ := d.Do(http.MethodGet, "/catalogs/ops/api/v1/all", headers...)
		return code, header.Get("Last-Modified")
	}
	expect := func(what string, want int, headers ...string) {
		t.Helper()
		code, _ := get(headers...)
		harness.Equal(t, what, code, want)
	}
	// These changes are likely to fall within one second.
	for _, version := range []string{"1.1.0", "1.2.0", "1.3.0"} {
		_, modified := get()
		d.Sync("ops")
		expect("after an idle poll", http.StatusNotModified, "If-Modified-Since", modified)
		expect("with another ETag", http.StatusOK, "If-Modified-Since", modified, "If-None-Match", `"other"`)
		expect("with no date", http.StatusOK, "If-Modified-Since", "yesterday")
		harness.WriteFiles(t, filepath.Join(dir, "kettle", version), bundle("kettle", version))
		d.Sync("ops")
		expect("after a change", http.StatusOK, "If-Modified-Since", modified)
		expect("unless it changed", http.StatusPreconditionFailed, "If-Unmodified-Since", modified)
	}
}

func TestThePagesClusterExtensionSelectsItsOwnCatalog(t *testing.T) {
	t.Parallel()
	_, entry := folderWith(t)
	d := start(t, entry, "catalogs: [{name: prod, sources: [ops]}]\n")
	text := regexp.MustCompile(`(?s)<pre id="extension"[^>]*>(.*?)</pre>`).FindStringSubmatch(d.Get("/catalogs/prod/packages/kettle"))[1]
	var extension struct {
		Spec struct {
			Source struct {
				Catalog struct {
					Selector struct{ MatchLabels map[string]string }
				}
			}
		}
	}
	harness.Check(t, yaml.Unmarshal([]byte(html.UnescapeString(text)), &extension))
	want := map[string]string{"olm.operatorframework.io/metadata.name": "prod"}
	harness.Equal(t, "the selector", extension.Spec.Source.Catalog.Selector.MatchLabels, want)
}

func TestCallsToThePodsOwnAPIServerPassByTheProxy(t *testing.T) {
	t.Parallel()
	// Go sends nothing for localhost to a proxy, but does not know it in this spelling.
	const host = "LocalHost"
	for serviceHost, want := range map[string]string{host: "the API server", "": "the proxy"} {
		var reached atomic.Pointer[string]
		listen := func(name string) string {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				reached.Store(&name)
				w.WriteHeader(http.StatusForbidden)
			}))
			t.Cleanup(server.Close)
			return server.URL
		}
		kubeconfig := harness.WriteKubeconfig(t, strings.Replace(listen("the API server"), "127.0.0.1", host, 1))
		_, entry := folderWith(t)
		d := harness.StartDaemon(t, "kubernetes: {enabled: true}\nsources:\n"+entry,
			"KUBECONFIG="+kubeconfig, "KUBERNETES_SERVICE_HOST="+serviceHost, "HTTP_PROXY="+listen("the proxy"), "NO_PROXY=", "no_proxy=")
		harness.Eventually(t, "the daemon calls", func() bool { return reached.Load() != nil })
		d.Stop()
		harness.Equal(t, "what the call reached", *reached.Load(), want)
	}
}

func TestACatalogThatWasNeverSyncedIsNotSentAsEmpty(t *testing.T) {
	t.Parallel()
	r := registryWithAlpha(t)
	r.Break("/", harness.Reply(http.StatusBadRequest, ""))
	d := harness.StartDaemon(t, "sources:\n"+r.Source("ops", "ops"))
	d.Settle("ops")
	code, _, _ := d.Do(http.MethodGet, "/catalogs/ops/api/v1/all")
	harness.Equal(t, "the status", code, http.StatusServiceUnavailable)
	r.SetFault(nil)
	d.Sync("ops")
	harness.Contains(t, d.Get("/catalogs/ops/api/v1/all"), "alpha")
}

func TestAProxyThatAddsNoHeaderIsToldByItsProtocol(t *testing.T) {
	t.Parallel()
	_, entry := folderWith(t)
	address := strings.TrimPrefix(start(t, entry).URL, "http://")
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	harness.Check(t, err)
	defer conn.Close()
	// This is what nginx sends by default.
	_, err = io.WriteString(conn, "POST /api/v1/sources/ops/sync HTTP/1.0\r\nHost: "+address+"\r\nConnection: close\r\n\r\n")
	harness.Check(t, err)
	reply, err := io.ReadAll(conn)
	harness.Check(t, err)
	harness.Contains(t, string(reply), "403 Forbidden")
}
