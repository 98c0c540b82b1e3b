package blackbox

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"catalogsync/catalog"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/cnrtest"
	h "catalogsync/test/harness"
)

func hang(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }

func cutOff(body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(body)))
		_, _ = w.Write(body[:len(body)/2])
	}
}

// community-operators 1759
func TestAnOutageEmptiesNothing(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		handler http.HandlerFunc
		cause   string
	}{
		"503":            {h.Reply(503, "down"), "503"},
		"404":            {h.Reply(404, `{"message":"no route"}`), "404"},
		"HTML":           {h.Reply(200, "<html>Sign in</html>"), "HTML"},
		"null":           {h.Reply(200, "null"), "null"},
		"an object":      {h.Reply(200, "{}"), "not what CNR sends"},
		"nothing":        {h.Reply(200, ""), "not what CNR sends"},
		"nameless items": {h.Reply(200, "[{}]"), "not a repository"},
		"half a body":    {cutOff([]byte(`[{"name":"ops/a","releases":["1.0.0"]}]`)), "unexpected EOF"},
		"a hang":         {hang, "requestTimeout"},
		"a hang in the body": {func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write([]byte("["))
			_ = http.NewResponseController(w).Flush()
			hang(w, r)
		}, "requestTimeout"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, daemon := startAB(t, "requestTimeout: 2s")
			before, digest := daemon.Source(ns).LastSuccess, daemon.Catalog(ns).Digest
			registry.Break("?namespace=", fault.handler)
			check := func(source status.Source) {
				wantPhase(t, source, status.Failed, fault.cause)
				wantPackages(t, daemon, "a", "b")
				equal(t, "the last success", source.LastSuccess, before)
				equal(t, "its metric", daemon.Metric(`catalogsync_last_success_timestamp_seconds{source="ops"}`), float64(before.Unix()))
				equal(t, "the digest", daemon.Catalog(ns).Digest, digest)
			}
			check(daemon.Sync(ns))
			daemon = daemon.Restart()
			daemon.Get("/readyz")
			check(daemon.Settle(ns))
		})
	}
}

func TestARestartWithTheRegistryDownServesAll(t *testing.T) {
	t.Parallel()
	registry, daemon := startAB(t)
	before := daemon.Dial(ns).Bundles()
	registry.Server.Close()
	daemon = daemon.Restart()
	equal(t, "the bundles", daemon.Dial(ns).Bundles(), before)
	wantPhase(t, daemon.Settle(ns), status.Failed, "connection refused")
}

func TestAFailedBlobHoldsBackOnlyItsPackage(t *testing.T) {
	t.Parallel()
	next := sample.New("b", "1.0.0", "1.1.0")
	flipped := next.Blob()
	flipped[len(flipped)/2] ^= 1
	for name, handler := range map[string]http.HandlerFunc{
		"500":            h.Reply(500, ""),
		"404":            h.Reply(404, `{"message":"no blob"}`),
		"cut off":        cutOff(next.Blob()),
		"other content":  h.Reply(200, string(sample.New("b", "6.6.6").Blob())),
		"a flipped bit":  h.Reply(200, string(flipped)),
		"a proxy's page": h.Reply(200, "<html>Sign in</html>"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, daemon := startAB(t)
			registry.Break("/b/blobs/", handler)
			registry.PushOperator(ns, "1.1.0", sample.New("a", "1.0.0", "1.1.0"))
			registry.PushOperator(ns, "1.1.0", next)
			source := daemon.Sync(ns)
			wantPhase(t, source, status.Degraded, "b:1.1.0")
			wantFinding(t, source.Findings, catalog.Error, "fetch-failed")
			wantHead(t, daemon, "a", "1.1.0")
			wantHead(t, daemon, "b", "1.0.0")

			// The interval is an hour, so only the retry can bring this.
			registry.SetFault(nil)
			h.Eventually(t, "b is tried again", func() bool { return daemon.Source(ns).Phase == status.Succeeded })
			wantHead(t, daemon, "b", "1.1.0")
		})
	}
}

// BZ 1920526
func TestRequestsStayBoundedUnderConstantErrors(t *testing.T) {
	t.Parallel()
	for _, code := range []int{500, 429} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			t.Parallel()
			registry := registryWithAB(t)
			registry.Break("/", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Retry-After", "0")
				w.WriteHeader(code)
			})
			h.Contains(t, h.Run(t, 1, "sync", "--config", h.WriteConfig(t, configFor(registry))).Stdout, "Failed", fmt.Sprint(code))
			equal(t, "requests in one poll", len(registry.TakeRequests()), 5)
		})
	}
}

// OLM 3009
func TestADeadSourceDelaysNoOther(t *testing.T) {
	t.Parallel()
	dead, live := h.NewRegistry(t), registryWithAB(t)
	dead.Break("/", hang)
	daemon := h.StartDaemon(t, "sources:\n"+dead.Source("dead", "requestTimeout: 1h")+live.Source(ns))
	daemon.Settle(ns)
	wantPackages(t, daemon, "a", "b")
	wantPhase(t, daemon.Source("dead"), status.Pending)
	equal(t, "its packages", daemon.Packages("dead"), nil)
	equal(t, "its bundles", daemon.Dial("dead").Bundles(), nil)
	code, _, body := daemon.Do(http.MethodGet, "/readyz")
	equal(t, "readiness", code, http.StatusServiceUnavailable)
	h.Contains(t, body, "dead")

	dead.Break("/", h.Reply(400, ""))
	dead.Server.CloseClientConnections()
	wantPhase(t, daemon.Settle("dead"), status.Failed)
	daemon.Get("/readyz")
	daemon.Stop()
}

func TestAnEmptyNamespaceIsHealthy(t *testing.T) {
	t.Parallel()
	registry := h.NewRegistry(t)
	daemon := start(t, registry, "registryPoll: {interval: 1s}")
	wantPhase(t, daemon.Source(ns), status.Succeeded, "private")
	daemon.Get("/readyz")
	pushAB(registry)
	h.Eventually(t, "the first push is served", func() bool { return len(daemon.Packages(ns)) == 2 })
}

// installer 3536
func TestAPrivateCA(t *testing.T) {
	t.Parallel()
	registry := h.StartRegistry(t, cnrtest.New(), httptest.NewTLSServer)
	pushAB(registry)
	daemon := start(t, registry)
	wantPhase(t, daemon.Source(ns), status.Failed, "set caFile")

	caFile := h.WriteFile(t, filepath.Join(filepath.Dir(daemon.Config), "ca.pem"), "not a certificate")
	daemon.Reload(configFor(registry, "caFile: ca.pem"))
	wantPhase(t, daemon.Settle(ns), status.Failed, "no PEM certificate")
	writeCA(t, caFile, registry)
	wantPhase(t, daemon.Sync(ns), status.Succeeded)
	wantPackages(t, daemon, "a", "b")
}

func writeCA(t *testing.T, path string, registry *h.Registry) string {
	return h.WriteFile(t, path, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: registry.Server.Certificate().Raw})))
}

// crc 898
func TestAProxy(t *testing.T) {
	t.Parallel()
	registry := h.StartRegistry(t, cnrtest.New(), httptest.NewTLSServer)
	pushAB(registry)
	var asked atomic.Value
	proxy := httptest.NewServer(tunnel(t, registry.Server.Listener.Addr().String(), func(host string) { asked.Store(host) }))
	t.Cleanup(proxy.Close)
	// Go never uses a proxy for loopback, so the endpoint has a name that only the proxy knows.
	text := configFor(registry, "caFile: "+writeCA(t, filepath.Join(t.TempDir(), "ca.pem"), registry))
	daemon := h.StartDaemon(t, strings.Replace(text, registry.Server.URL, "https://example.com", 1), "HTTPS_PROXY="+proxy.URL, "NO_PROXY=", "no_proxy=")
	wantPhase(t, daemon.Settle(ns), status.Succeeded)
	wantPackages(t, daemon, "a", "b")
	equal(t, "what the proxy was asked for", asked.Load(), any("example.com:443"))
}

// tunnel answers every CONNECT with the one target.
func tunnel(t *testing.T, target string, asked func(host string)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		asked(request.Host)
		upstream, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
		if err != nil {
			return
		}
		defer upstream.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}
}
