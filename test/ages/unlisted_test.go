package ages

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAFreshCheckoutMakesNothingYoungThatAFilterLeftOut(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{"a", "b"} {
		harness.WriteFiles(t, filepath.Join(dir, name, "1.0.0"), bundleOf(name, "1.0.0"))
	}
	d := start(t, cooling("1h", ocitest.Entry("up", "type: directory", "path: "+dir, "packages: [a]")))
	for _, f := range bundleOf("b", "1.0.0") {
		harness.Check(t, os.Chtimes(filepath.Join(dir, "b", "1.0.0", f.Path), time.Time{}, time.Now().Add(time.Hour)))
	}
	d.Sync("up")
	reload(d, cooling("1h", ocitest.Entry("up", "type: directory", "path: "+dir)))
	expectServed(t, d, "a.v1.0.0", "b.v1.0.0")
}

func TestExplainKnowsWhatACatalogHasLostOrMayHide(t *testing.T) {
	t.Parallel()
	dir := harness.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("a", "1.0.0", "2.0.0")))
	d := start(t, cooling("1h", fbctest.PathSource("up", dir)))
	ask := func(question string) string { return harness.Run(t, 0, "explain", question, "--server", d.URL).Stdout }
	harness.WriteFiles(t, dir, fbctest.Files(fbctest.New("a", "1.0.0")))
	d.Sync("up")
	harness.Contains(t, ask("prod/a@2.0.0"), "removed", "has not had it since")
	harness.Contains(t, ask("prod/a@1.0"), "That is the bundle a.v1.0.0.")
	harness.WriteFile(t, filepath.Join(dir, "b", "catalog.json"), "{")
	d.Sync("up")
	harness.Contains(t, ask("prod/b"), "invalid-fbc", "b/catalog.json cannot be parsed")
}

func TestTheHistoryNamesAnAgeBesideAnotherCause(t *testing.T) {
	t.Parallel()
	const minAge = 4 * time.Second
	dir := harness.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("a", "1.0.0", "2.0.0")))
	text := "sources:\n" + fbctest.PathSource("up", dir) + "catalogs:\n  - name: prod\n    sources: [up]\n    rules:\n      - {package: a, minAge: " + minAge.String() + "}\n"
	config := harness.WriteConfig(t, text)
	harness.Run(t, 0, "sync", "--config", config)
	harness.WriteFiles(t, dir, fbctest.Files(fbctest.New("a", "1.0.0", "2.0.0", "3.0.0")))
	harness.Run(t, 0, "sync", "--config", config)
	time.Sleep(minAge)
	// A source that is polled would have the bundle come of age only after that.
	text = strings.Replace(text, fbctest.PathSource("up", dir), fbctest.PathSource("up", dir, "paused: true"), 1)
	d := start(t, "dataDir: "+filepath.Join(filepath.Dir(config), "data")+"\n"+text+"      - {package: a, block: [1.0.0]}\n")
	expectServed(t, d, "a.v2.0.0", "a.v3.0.0")
	harness.Contains(t, d.Get("/api/v1/history?catalog=prod&limit=1"), "the config changed rules[1], and a bundle came of age")
}
