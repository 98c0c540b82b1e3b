package blackbox

import (
	"fmt"
	"io"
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

const password = "first-s3cret"

// withToken returns the setting for a user named robot, and the token's file.
func withToken(t *testing.T, registry *h.Registry) (setting, path string) {
	registry.SetPassword("robot", password)
	path = h.WriteFile(t, filepath.Join(t.TempDir(), "token"), cnrtest.Token("robot", password)+"\n")
	return "authorizationToken: {file: " + path + "}", path
}

func TestARevokedTokenRemovesNothing(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	registry.MakePrivate(ns+"/b", "robot")
	setting, tokenFile := withToken(t, registry)
	daemon := start(t, registry, setting)
	wantPackages(t, daemon, "a", "b")

	registry.SetPassword("robot", "second-s3cret")
	registry.PushOperator(ns, "1.1.0", sample.New("a", "1.1.0"))
	wantPhase(t, daemon.Sync(ns), status.Failed, "credentials")
	wantPackages(t, daemon, "a", "b")
	wantHead(t, daemon, "a", "1.1.0")

	h.WriteFile(t, tokenFile, "")
	wantPhase(t, daemon.Sync(ns), status.Failed, "credentials", "empty")
	wantPackages(t, daemon, "a", "b")

	registry.PushOperator(ns, "1.1.0", sample.New("b", "1.1.0"))
	h.WriteFile(t, tokenFile, "\uFEFF"+cnrtest.Token("robot", "second-s3cret")+"\r\n")
	wantPhase(t, daemon.Sync(ns), status.Succeeded)
	wantHead(t, daemon, "b", "1.1.0")
}

func TestATokenRevokedDuringThePollRemovesNothing(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	registry.MakePrivate(ns+"/b", "robot")
	setting, _ := withToken(t, registry)
	daemon := start(t, registry, setting)
	registry.SetFault(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if strings.Contains(request.URL.Path, "/b/") {
			registry.SetPassword("robot", "other")
		}
		next.ServeHTTP(w, request)
	})
	wantPhase(t, daemon.Sync(ns), status.Failed, "credentials")
	wantPackages(t, daemon, "a", "b")
}

func TestAForbiddenPackageIsHeldIfTheTokenCannotBeChecked(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	daemon := h.StartDaemon(t, configFor(registry, "authorizationToken: {env: QUAY_TOKEN}"), "QUAY_TOKEN=Bearer opaque")
	wantPhase(t, daemon.Settle(ns), status.Succeeded)
	wantFinding(t, daemon.Source(ns).Findings, catalog.Warning, "token-unusual", "basic")
	registry.Break("/ops/b/", h.Reply(403, `{"error": {"code": "forbidden"}}`))
	equal(t, "held while it is listed", daemon.Sync(ns).RemovalsHeld, 1)
	daemon = daemon.Restart()
	equal(t, "held after a restart", daemon.Settle(ns).RemovalsHeld, 1)
	registry.Delete(ns + "/b")
	wantPhase(t, daemon.Sync(ns), status.Degraded, "cannot be checked", "--allow-removals")
	wantPackages(t, daemon, "a", "b")
	h.Run(t, 0, "trigger", ns, "--server", daemon.URL, "--allow-removals")
	wantPhase(t, daemon.Settle(ns), status.Succeeded)
	wantPackages(t, daemon, "a")
}

// PROJQUAY-170
func TestAListCutAt100(t *testing.T) {
	t.Parallel()
	registry := h.NewRegistry(t)
	setting, _ := withToken(t, registry)
	name := func(i int) string { return fmt.Sprintf("p%03d", i) }
	for i := range 130 {
		registry.PushOperator(ns, "1.0.0", sample.New(name(i), "1.0.0"))
		if i%10 == 0 {
			registry.MakePrivate(ns+"/"+name(i), "robot")
		}
	}
	// Of the private ones past the cut, p100 is listed at first, p110 is named, and p120 cannot be known.
	registry.MakePrivate(ns + "/p001")
	daemon := start(t, registry, setting, `packages: "p*,p110"`)
	wantFinding(t, daemon.Source(ns).Findings, catalog.Warning, "list-capped", "100")
	wantHead(t, daemon, "p100", "1.0.0")

	registry.MakePrivate(ns+"/p001", "robot")
	registry.PushOperator(ns, "2.0.0", sample.New("p100", "2.0.0"))
	wantPhase(t, daemon.Sync(ns), status.Succeeded, "100")
	var want []string
	for i := range 130 {
		if i != 120 {
			want = append(want, name(i))
		}
	}
	wantPackages(t, daemon, want...)
	wantHead(t, daemon, "p100", "2.0.0")

	daemon.Reload(configFor(registry, setting, "pins: p100:1.0.0"))
	daemon.Settle(ns)
	registry.PushOperator(ns, "1.0.0", sample.New("p100", "1.0.1"))
	daemon.Sync(ns)
	wantHead(t, daemon, "p100", "1.0.1")

	registry.Delete(ns + "/p100")
	daemon.Sync(ns)
	equal(t, "the deleted one", daemon.Head(ns, "p100"), "")
}

func TestTokensNeverShow(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	setting, _ := withToken(t, registry)
	daemon := start(t, registry, setting)
	registry.PushOperator(ns, "1.1.0", sample.New("a", "1.1.0"))
	closed := httptest.NewServer(nil)
	closed.Close()

	shown := ""
	echo := func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		h.Reply(400, fmt.Sprintf(`{"message": %q}`, "echo "+request.Header.Get("Authorization")+string(body)))(w, request)
	}
	for route, handler := range map[string]http.HandlerFunc{
		"?namespace=": echo, "/login": echo, "/helm": echo,
		"/blobs/": http.RedirectHandler(closed.URL+"/blob?X-Amz-Signature=s1gnature", http.StatusFound).ServeHTTP,
	} {
		registry.PushOperator(ns, "1.1.0", sample.New("a", fmt.Sprintf("1.1.%d", len(shown))))
		registry.Break(route, handler)
		if source := daemon.Sync(ns); source.Phase == status.Succeeded {
			t.Fatalf("breaking %s went unnoticed", route)
		}
		shown += daemon.Get("/api/v1/status") + daemon.Get("/metrics") + h.Run(t, 0, "status", "--findings", "--server", daemon.URL).Stdout
	}
	shown += daemon.Log()
	h.Contains(t, shown, "echo [redacted]", closed.URL+"/blob")
	lacks(t, "the output", shown, password, strings.TrimPrefix(cnrtest.Token("robot", password), "basic "), "s1gnature")
}

func TestARedirectToStorageCarriesNoToken(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	var withHeader, downloads atomic.Int64
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		downloads.Add(1)
		withHeader.Add(int64(len(request.Header.Values("Authorization"))))
		w.Header().Set("Content-Encoding", "gzip") // As object stores label a .gz.
		registry.Handler().ServeHTTP(w, request)
	}))
	t.Cleanup(storage.Close)
	registry.Break("/blobs/", func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, storage.URL+request.URL.Path, http.StatusFound)
	})
	setting, _ := withToken(t, registry)
	wantPackages(t, start(t, registry, setting), "a", "b")
	equal(t, "downloads, and those with a token", []int64{downloads.Load(), withHeader.Load()}, []int64{2, 0})
}

func TestARedirectThatDropsTheTokenFailsThePoll(t *testing.T) {
	t.Parallel()
	registry, moved := registryWithAB(t), registryWithAB(t)
	registry.Break("/", func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, moved.Server.URL+request.URL.RequestURI(), http.StatusMovedPermanently)
	})
	setting, _ := withToken(t, registry)
	wantPhase(t, start(t, registry, setting).Source(ns), status.Failed, "redirects to "+moved.Server.URL)
	wantPackages(t, start(t, registry), "a", "b")
}

func TestTheWebhookToken(t *testing.T) {
	t.Parallel()
	tokenFile := h.WriteFile(t, filepath.Join(t.TempDir(), "hook"), "hook-s3cret\n")
	daemon := h.StartDaemon(t, "webhookTokenFile: "+tokenFile+"\n"+configFor(registryWithAB(t)))
	daemon.Settle(ns)
	post := func(authorization string) int {
		code, _, _ := daemon.Do(http.MethodPost, "/api/v1/sources/ops/sync", "Authorization", authorization)
		return code
	}
	equal(t, "the replies", []int{post(""), post("Bearer wrong"), post("Bearer hook-s3cret"), post(cnrtest.Token("any", "hook-s3cret"))}, []int{401, 401, 202, 202})
	code, _, _ := daemon.Do(http.MethodGet, "/api/v1/catalogs/ops/archives")
	equal(t, "archives without the token", code, 401)
	h.Contains(t, h.Run(t, 1, "trigger", ns, "--server", daemon.URL).Stderr, "webhook token")
	h.Run(t, 0, "trigger", ns, "--server", daemon.URL, "--token-file", tokenFile)
	h.Run(t, 0, "export", "--config", daemon.Config, "--server", daemon.URL, "--catalog", ns, "--archives", "--dir", t.TempDir())

	h.WriteFile(t, tokenFile, "")
	equal(t, "with an emptied file", post(""), 500)
	lacks(t, "the log", daemon.Log(), "hook-s3cret")
}
