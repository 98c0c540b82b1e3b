package changes

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"catalogsync/internal/history"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

// expectNewest checks a catalog's newest revision, and returns it.
func expectNewest(t *testing.T, d *h.Daemon, catalog string, kind history.CauseKind, cause string, changes ...string) history.Revision {
	t.Helper()
	newest := revisions(t, d, catalog)[0]
	equal(t, "the cause in "+catalog, []string{string(newest.Cause.Kind), newest.Cause.Message}, []string{string(kind), cause})
	h.Contains(t, lines(newest.Packages), changes...)
	return newest
}

func TestTheHistoryNamesBundlesEdgesAndCauses(t *testing.T) {
	t.Parallel()
	dir := writeCatalog(t, t.TempDir(), fbctest.New("db", "1.0.0", "2.0.0"), fbctest.New("web", "1.0.0"))
	d := start(t, upstream(dir)+prod())
	expectNewest(t, d, "up", history.Poll, "a poll of source up", "+ bundle db.v1.0.0", "+ edge in stable: db.v1.0.0 → db.v2.0.0", "+ package web")

	writeCatalog(t, dir, fbctest.New("db", "2.0.0", "3.0.0", "4.0.0"))
	d.Sync("up")
	for _, catalog := range []string{"up", "prod"} {
		newest := expectNewest(t, d, catalog, history.Poll, "a poll of source up", "- bundle db.v1.0.0", "+ bundle db.v4.0.0", "- edge in stable: db.v1.0.0 → db.v2.0.0")
		lacks(t, lines(newest.Packages), "web")
	}

	rules := prod(`{package: web, latest: 1}`, `{package: db, block: ["3.0.0"]}`)
	d.Reload(upstream(dir) + rules)
	expectNewest(t, d, "prod", history.Config, "the config changed rules[1]", "- bundle db.v3.0.0 (rules[1].block)", "db.v2.0.0 → db.v4.0.0 (replaces, bridged)")
	h.Contains(t, d.Get("/history?catalog=prod"), "the config changed rules[1]", "bundle db.v3.0.0", "db.v1.0.0 loses its way")
	h.Contains(t, d.Get("/history?catalog=prod&package=db"), "bundle db.v3.0.0", "bridged", "db.v1.0.0 loses its way")

	before := d.Get("/api/v1/history?catalog=prod")
	d = d.Restart()
	settle(d)
	equal(t, "the history after a restart", d.Get("/api/v1/history?catalog=prod"), before)

	d.Stop()
	h.WriteFile(t, d.Config, upstream(dir, "exclude: web")+prod())
	d = d.Restart()
	settle(d)
	expectNewest(t, d, "up", history.Config, "the config changed exclude of source up", "- bundle web.v1.0.0")
	expectNewest(t, d, "prod&package=web", history.Config, "the config changed the former rules[0]", "- bundle web.v1.0.0")
	expectNewest(t, d, "prod&package=db", history.Config, "the config changed the former rules[1]", "+ bundle db.v3.0.0")
	equal(t, "the revisions within a limit", len(revisions(t, d, "prod&limit=2")), 2)

	for query, want := range map[string]int{"": http.StatusBadRequest, "?catalog=none": http.StatusNotFound, "?catalog=up&limit=0": http.StatusBadRequest} {
		code, _, _ := d.Do(http.MethodGet, "/api/v1/history"+query)
		equal(t, "the status of "+query, code, want)
	}
}

func TestTheHistoryOfARemovedSourceStaysUntilRetentionEnds(t *testing.T) {
	t.Parallel()
	dir := writeCatalog(t, t.TempDir(), fbctest.New("db", "1.0.0"))
	other := "sources:\n" + fbctest.PathSource("other", dir)
	d := start(t, other+fbctest.PathSource("up", dir))
	d.Reload(other)
	d = d.Restart()
	expectNewest(t, d, "up", history.Config, "source up was removed from the config", "- bundle db.v1.0.0")
	equal(t, "the revisions", len(revisions(t, d, "up")), 2)
	h.Contains(t, d.Get("/history"), "source up was removed from the config")
	h.Contains(t, d.Get("/history?source=up"), "bundle db.v1.0.0")

	d.Reload(other + fbctest.PathSource("up", dir))
	expectNewest(t, d, "up", history.Config, "source up was added to the config", "+ bundle db.v1.0.0")
	d.Reload(other + "retention: 0s\n")
	hasExpired := func() bool {
		code, _, _ := d.Do(http.MethodGet, "/api/v1/history?catalog=up")
		return code == http.StatusNotFound
	}
	h.Eventually(t, "the history has expired", hasExpired)
	d.Reload(other)
	d = d.Restart()
	equal(t, "whether it has left the store too", hasExpired(), true)
	expectNewest(t, d, "other", history.Poll, "a poll of source other", "+ bundle db.v1.0.0")
}

func TestComingOfAgeIsACause(t *testing.T) {
	t.Parallel()
	dir := writeCatalog(t, t.TempDir(), fbctest.New("db", "1.0.0"))
	d := start(t, upstream(dir)+prod(`{package: db, minAge: 3s}`))
	writeCatalog(t, dir, fbctest.New("db", "1.0.0", "2.0.0"))
	d.Sync("up")
	h.Eventually(t, "the bundle has come of age", func() bool { return len(revisions(t, d, "prod")) == 2 })
	expectNewest(t, d, "prod", history.Age, "a bundle came of age", "+ bundle db.v2.0.0")
}

func TestAReleaseThatARuleKeepsOutChangesNothing(t *testing.T) {
	t.Parallel()
	dir := writeCatalog(t, t.TempDir(), fbctest.New("db", "1.0.0", "2.0.0", "3.0.0"))
	d := start(t, upstream(dir)+prod(`{package: db, versions: "<4.0.0"}`))
	digest := d.Catalog("prod").Digest
	writeCatalog(t, dir, fbctest.New("db", "1.0.0", "2.0.0", "3.0.0", "4.0.0"))
	d.Sync("up")
	equal(t, "the revisions", []int{len(revisions(t, d, "up")), len(revisions(t, d, "prod"))}, []int{2, 1})
	equal(t, "the digest", d.Catalog("prod").Digest, digest)
}

func TestDamageIsInNoHistoryAndNoPlan(t *testing.T) {
	t.Parallel()
	dir := writeCatalog(t, t.TempDir(), fbctest.New("db", "1.0.0"))
	d := start(t, upstream(dir)+prod())
	d.Stop()
	for _, folder := range []string{"archives", "compiled"} {
		h.Check(t, os.RemoveAll(filepath.Join(d.DataDir(), folder)))
	}
	h.Contains(t, h.Run(t, 0, "plan", "--config", d.Config, "--exit-code").Stdout, "package db of source up are damaged", "No changes in what is known")
	d = d.Restart()
	settle(d)
	equal(t, "the head", d.Head("prod", "db"), "db.v1.0.0")
	equal(t, "the revisions", len(revisions(t, d, "up"))+len(revisions(t, d, "prod")), 2)
}

func TestTheHistoryOfAnEarlierReleaseIsKept(t *testing.T) {
	t.Parallel()
	config := h.WriteConfig(t, "sources:\n  - {name: folder, type: directory, path: absent, paused: true}\n")
	recorded := filepath.Join(h.Root(), "test", "blackbox", "testdata", "every-source", "format-1", "data")
	h.Check(t, os.CopyFS(filepath.Join(filepath.Dir(config), "data"), os.DirFS(recorded)))
	out := h.Run(t, 0, "plan", "--config", config).Stdout
	h.Contains(t, out, "an earlier release wrote this store")
	lacks(t, out, "+ package")
	found := revisions(t, h.StartDaemonAt(t, config), "folder")
	if len(found) == 0 {
		t.Fatal("the revisions are lost")
	}
	for _, revision := range found {
		equal(t, "the cause", revision.Cause.Kind, history.Unknown)
	}
}
