package changes

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/diff"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAPlanPutsRisksFirstAndChangesNothing(t *testing.T) {
	t.Parallel()
	dir := writeCatalog(t, t.TempDir(), fbctest.New("db", "1.0.0", "2.0.0", "3.0.0", "4.0.0"), fbctest.New("mail", "1.0.0"), fbctest.New("web", "1.0.0", "2.0.0"))
	d := start(t, upstream(dir)+prod())
	next := beside(t, d.Config, upstream(dir, "exclude: mail")+prod(`{package: db, block: ["3.0.0"]}`, `{package: web, versions: "<2.0.0"}`, `{package: typo, latest: 1}`))
	stored, history, digest := filesIn(t, d.DataDir()), d.Get("/api/v1/history?catalog=prod"), d.Catalog("prod").Digest

	out := h.Run(t, 1, "plan", "--config", next, "--server", d.URL, "--exit-code").Stdout
	risks, rest, _ := strings.Cut(out, "\n\n")
	h.Contains(t, risks, "Risks:\n  ! prod: package mail goes", "! up: package mail goes", "moves down from web.v2.0.0 to web.v1.0.0")
	h.Contains(t, rest, "typo", "~ catalog prod\n    ~ package db 4.0.0\n        - bundle db.v3.0.0 (rules[0].block)\n",
		"- edge in stable: db.v2.0.0 → db.v3.0.0 (replaces)", "+ edge in stable: db.v2.0.0 → db.v4.0.0 (replaces, bridged)",
		"~ channel stable: head web.v2.0.0 → web.v1.0.0", "Plan: packages 2 updated, 2 removed; bundles 4 removed")
	lacks(t, out, "stranded", "Not known")
	equal(t, "the plan of the config in use", h.Run(t, 0, "plan", "--config", d.Config, "--server", d.URL, "--exit-code").Stdout, "No changes.\n")
	equal(t, "the history", d.Get("/api/v1/history?catalog=prod"), history)
	equal(t, "the digest", d.Catalog("prod").Digest, digest)

	// With no --server, the store's lock leads to listen.http.
	listening := beside(t, d.Config, upstream(dir, "exclude: mail")+prod()+"listen: {http: '"+strings.TrimPrefix(d.URL, "http://")+"'}")
	h.Contains(t, h.Run(t, 0, "plan", "--config", listening).Stdout, "- package mail 1.0.0")
	d.Stop()
	h.Contains(t, h.Run(t, 1, "plan", "--config", listening, "--exit-code").Stdout, "- package mail 1.0.0")
	equal(t, "the store", filesIn(t, d.DataDir()), stored)
}

func TestAPlanSaysWhatOnlyAPollCanTell(t *testing.T) {
	t.Parallel()
	dir, registry := writeCatalog(t, t.TempDir(), fbctest.New("db", "1.0.0"), fbctest.New("web", "1.0.0")), h.NewRegistry(t)
	registry.PushOperator("apps", "1.0.0", sample.New("app", "1.0.0"))
	registry.PushOperator("apps", "2.0.0", sample.New("app", "1.0.0", "2.0.0"))
	config := h.WriteConfig(t, upstream(dir, "packages: db")+registry.Source("apps")+prod())
	h.Contains(t, h.Run(t, 1, "plan", "--config", config, "--exit-code").Stdout, "nothing is stored in", "source up has never been polled", "+ catalog prod")
	if _, err := os.Stat(filepath.Join(filepath.Dir(config), "data")); err == nil {
		t.Error("the plan made a store")
	}
	h.Run(t, 0, "sync", "--config", config)
	for says, sources := range map[string]string{
		"source up has a change to packages; ":   upstream(dir) + registry.Source("apps"),
		"is derived from it: prod":               upstream(dir, "packages: [db, web]") + registry.Source("apps"),
		"source up now points at " + dir + "-2;": upstream(dir+"-2", "packages: db") + registry.Source("apps"),
		"source apps has a change to pins; ":     upstream(dir, "packages: db") + registry.Source("apps", `pins: "app:1.0.0"`),
		"source more has never been polled":      upstream(dir, "packages: db") + registry.Source("apps") + fbctest.PathSource("more", dir),
	} {
		out := h.Run(t, 1, "plan", "--config", beside(t, config, sources+prod()), "--exit-code").Stdout
		h.Contains(t, out, "Not known before a poll", says)
		lacks(t, out, "- package")
	}
	h.Contains(t, h.Run(t, 0, "plan", "--config", beside(t, config, "sources:\n"+registry.Source("apps"))).Stdout, "! up: catalog up goes", "- catalog prod")
}

func post(t *testing.T, d *h.Daemon, token, config string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, d.URL+"/api/v1/plan", strings.NewReader(config))
	h.Check(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	h.Check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	h.Check(t, err)
	return response.StatusCode, string(body)
}

func TestTheRouteOfPlanIsGuarded(t *testing.T) {
	t.Parallel()
	dir, images, apps := writeCatalog(t, t.TempDir(), fbctest.New("db", "1.0.0")), ocitest.New(t), h.NewRegistry(t)
	token := h.WriteFile(t, filepath.Join(t.TempDir(), "token"), "sesame")
	d := start(t, upstream(dir)+"webhookTokenFile: "+token+"\n")
	expect := func(token, config string, code int, says ...string) {
		t.Helper()
		got, body := post(t, d, token, config)
		equal(t, "the status of "+body, got, code)
		h.Contains(t, body, says...)
	}
	expect("wrong", upstream(dir), http.StatusUnauthorized)
	expect("sesame", "sourcez: []", http.StatusBadRequest, "unknown key")
	expect("sesame", upstream(dir)+"#"+strings.Repeat("x", 1<<20), http.StatusBadRequest, "is larger than")
	expect("sesame", upstream(dir)+"limits: {fileSize: 1GiB}", http.StatusOK, "limits.fileSize", `"catalogs":[]`)

	// Whoever opened this pipe would wait for ever.
	pipe := filepath.Join(t.TempDir(), "pipe")
	h.Check(t, syscall.Mkfifo(pipe, 0o600))
	files := []string{"caFile: " + pipe, "authorizationToken: {file: " + pipe + "}"}
	expect("sesame", upstream(pipe)+fbctest.ImageSource("index", images.Host+"/index:v1", files...)+fbctest.ImageSource("open", images.Host+"/index:v1")+
		images.Source("bundles", "ops")+apps.Source("apps")+fmt.Sprintf("webhookTokenFile: %s\ndataDir: %[1]s\n", pipe), http.StatusOK, "source apps has never been polled", "take effect at the next start")
	equal(t, "the requests to the registries", len(images.TakeRequests())+len(apps.TakeRequests()), 0)

	// The config names a token that is only on the daemon's machine.
	elsewhere := h.WriteConfig(t, upstream(dir)+"webhookTokenFile: absent\n")
	h.Contains(t, h.Run(t, 1, "plan", "--config", elsewhere, "--server", d.URL).Stderr, "--token-file")
	h.Run(t, 2, "plan", "--config", elsewhere, "--server", d.URL, "--exit-code")
	h.Run(t, 0, "plan", "--config", elsewhere, "--server", d.URL, "--exit-code", "--token-file", token)
	h.Run(t, 0, "plan", "--config", d.Config, "--server", d.URL, "--exit-code")
}

func TestAnotherServersAnswerIsNoPlan(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	defer other.Close()
	h.Contains(t, h.Run(t, 2, "plan", "--config", h.WriteConfig(t, upstream("absent")), "--server", other.URL, "--exit-code").Stderr, "does not answer as catalogsync does")
}

func TestAPlanThatCompilesLeavesNothingInTheDaemon(t *testing.T) {
	t.Parallel()
	dir := writeCatalog(t, t.TempDir(), fbctest.Inline("db", "1.0.0"))
	d := start(t, upstream(dir))
	stored := filesIn(t, d.DataDir())
	plan := decode[diff.Report](t, h.Run(t, 0, "plan", "--config", beside(t, d.Config, upstream(dir, "convertCRDs: false")), "--server", d.URL, "-o", "json").Stdout)
	equal(t, "the catalogs that change", len(plan.Catalogs), 0)
	equal(t, "the store", filesIn(t, d.DataDir()), stored)
}

func TestSyncShowsBundles(t *testing.T) {
	t.Parallel()
	dir := writeCatalog(t, t.TempDir(), fbctest.New("db", "1.0.0", "2.0.0", "3.0.0"))
	config := h.WriteConfig(t, upstream(dir)+prod())
	h.Run(t, 0, "sync", "--config", config)
	writeCatalog(t, dir, fbctest.New("db", "2.0.0", "3.0.0", "4.0.0", "5.0.0", "6.0.0", "7.0.0", "8.0.0", "9.0.0"))
	h.Contains(t, h.Run(t, 0, "sync", "--config", config, "--dry-run").Stdout, "  ~ db 3.0.0 → 9.0.0\n      ! in channel stable of db, a cluster that runs db.v1.0.0 loses its way",
		"      - bundle db.v1.0.0\n      + bundle db.v4.0.0\n", "and 2 more", "catalog prod:\n  ~ db 3.0.0 → 9.0.0")
	report := decode[struct{ Changes []diff.Catalog }](t, h.Run(t, 0, "sync", "--config", config, "-o", "json").Stdout)
	equal(t, "the catalogs that changed", len(report.Changes), 2)
	h.Contains(t, lines(report.Changes[1].Packages), "+ bundle db.v9.0.0", "- edge in stable: db.v1.0.0 → db.v2.0.0")
	lacks(t, h.Run(t, 0, "sync", "--config", config).Stdout, "db")

	h.WriteFile(t, config, upstream(dir, `pins: "db:7.0.0"`))
	h.Contains(t, h.Run(t, 0, "sync", "--config", config).Stdout, "- bundle db.v8.0.0", "- bundle db.v9.0.0", "catalog prod: no longer in the config")
}
