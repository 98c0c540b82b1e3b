package observe

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
)

func TestWhatFoundAPackageFindsItsRemoval(t *testing.T) {
	b, registry := newBrowser(t), harness.NewRegistry(t)
	registry.Push("main/kiali", "1.0.0", harness.CorpusBlobs(t, harness.Set2020)["kiali"])
	registry.PushOperator("main", "1.0.0", sample.New("db", "1.0.0"))
	config := "sources:\n" + registry.Source("main")
	d := harness.StartDaemon(t, config)
	d.Settle("main")
	searches := []string{"Kiali Operator", "MonitoringDashboard", "kialis.kiali.io", d.Head("main", "kiali")}
	for _, words := range searches {
		b.open(d.URL)
		b.search(".bar input", words)
		b.expect(".package .name", "kiali")
	}
	registry.Delete("main/kiali")
	d.Sync("main")
	// That is more than the history keeps revisions.
	for i := range 201 {
		registry.PushOperator("main", fmt.Sprint("1.1.", i), sample.New("db", fmt.Sprint("1.1.", i)))
		d.Sync("main")
	}
	d = d.Restart()
	d.Settle("main")
	for _, words := range searches {
		b.open(d.URL + "/catalogs/main")
		b.search(".filter input", words)
		b.expect(".removals a", "kiali")
		harness.Contains(t, b.text(), "Cause: source main no longer offered it.")
	}
	b.checkLayout("removed")
	b.click(".removals a")
	b.expect(".empty", "No change to this package is among the revisions that are kept.")
	harness.Contains(t, b.text(), "The history of main has dropped 3 revisions from before", "Cause: source main no longer offered it.")
	b.open(d.URL + "/search?q=db.v1.0.0")
	harness.Contains(t, b.texts(".removals li")[0], "1 version removed", "db.v1.0.0")

	registry.PushOperator("main", "2.0.0", sample.New("db", "1.0.0"))
	d.Sync("main")
	b.open(d.URL + "/search?q=db.v1.0.0")
	b.expect(".removals a")
	d.Reload(config + "retention: 1ms\n")
	b.open(d.URL + "/search?q=kiali")
	b.expect(".removals a")
}

// withBrokenCSVs returns an operator's archive in which the CSVs of some versions do not parse.
func withBrokenCSVs(operator sample.Operator, versions ...string) []byte {
	files := operator.Files()
	for i, file := range files {
		if slices.ContainsFunc(versions, func(version string) bool { return strings.HasPrefix(file.Path, version+"/") }) && strings.Contains(string(file.Data), "ClusterServiceVersion") {
			files[i] = archive.File{Path: file.Path, Data: append(file.Data, "\n\tbroken: ["...)}
		}
	}
	return sample.Pack("top", files)
}

func TestNotServedGroupsByPackage(t *testing.T) {
	b, registry := newBrowser(t), harness.NewRegistry(t)
	registry.PushOperator("main", "1.0.0", sample.New("db", "1.0.0", "2.0.0"))
	warned := sample.New("warned", "1.0.0", "2.0.0", "3.0.0", "4.0.0")
	warned.Versions[3].Skips = []string{"3.0.0"}
	registry.PushOperator("main", "1.0.0", warned)
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("main")+"catalogs: [{name: team, sources: [main], packages: [db]}]")
	d.Settle("main")
	next := sample.New("db", "1.0.0", "2.0.0", "3.0.0")
	next.Channels = append(next.Channels, sample.Channel{Name: "fast", Head: "3.0.0"})
	registry.Push("main/db", "1.1.0", withBrokenCSVs(next, "1.0.0", "3.0.0"))
	registry.Push("main/web", "1.0.0", withBrokenCSVs(sample.New("web", "1.0.0"), "1.0.0"))
	d.Sync("main")

	b.open(d.URL)
	b.click(`.bar a[href="/not-served"]`)
	b.expect(".gaps h3", "web", "db", "warned")
	b.expect(".gaps .instead", "Nothing of it is served", "Served: 2 versions. The head of stable is 2.0.0.", "Nothing of it is served")
	b.expect(".gaps .code", "missing-head", "missing-head", "unreadable-file")
	b.expect(".gaps summary", "1 more like it")
	if message := b.texts(".gaps .message")[1]; !strings.Contains(message, "; 3.0.0/") || strings.Contains(message, "1.0.0/") {
		t.Errorf("the head's own file is not the one that is named: %s", message)
	}
	b.checkLayout("not-served")

	harness.Check(t, chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS(".warnings summary"))))
	b.click(`.counts a[href$="stuck-version"]`)
	b.expect(".gaps h3", "warned")
	b.expect(".gaps summary", "1 more like it")
	b.open(d.URL + "/not-served")
	b.search(".filter input", "web")
	b.click(".gaps h3 a")
	b.expect("h1", "web not served")
	b.expect(".findings .code", "missing-head")

	b.open(d.URL + "/not-served?catalog=team")
	b.expect(".gaps h3", "db", "warned")
	b.click(".gaps h3 a")
	harness.Contains(t, b.text(), "source: team", "missing-head")
}

func TestADerivedCatalogHasOnlyTheFindingsThatHoldThere(t *testing.T) {
	registry, dir := harness.NewRegistry(t), t.TempDir()
	stuck := sample.New("stuck", "1.0.0", "2.0.0", "3.0.0")
	stuck.Versions[2].Skips = []string{"2.0.0"}
	registry.PushOperator("main", "1.0.0", stuck)
	registry.Push("main/db", "1.0.0", []byte("not a gzip"))
	registry.Push("main/unchosen", "1.0.0", []byte("not a gzip"))
	writeBundle := func(broken string) {
		operator := sample.New("web", "1.0.0")
		for _, file := range operator.Bundle(operator.Versions[0], "stable") {
			harness.WriteFile(t, dir+"/web/1.0.0/"+file.Path, strings.Replace(string(file.Data), "kind: ClusterServiceVersion", "kind: ClusterServiceVersion"+broken, 1))
		}
	}
	writeBundle("")
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("main")+fbctest.PathSource("index", harness.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("db", "1.0.0"))))+
		"  - {name: folder, type: directory, path: "+dir+"}\n"+
		"catalogs: [{name: team, sources: [index, main], packages: [db, stuck], rules: [{package: stuck, block: [3.0.0]}]}]")
	for _, source := range []string{"main", "index", "folder"} {
		d.Settle(source)
	}
	harness.Contains(t, d.Get("/not-served?catalog=main"), "bad-archive", "stuck-version")
	for _, path := range []string{"/not-served?catalog=team", "/catalogs/team/packages/db", "/catalogs/team/packages/stuck"} {
		if page := d.Get(path); strings.Contains(page, "bad-archive") || strings.Contains(page, "stuck-version") {
			t.Errorf("%s has a finding that holds only in a source", path)
		}
	}
	harness.Contains(t, d.Get("/not-served?q=3.0.0"), "block: 1 bundle")
	harness.Contains(t, harness.Run(t, 0, "explain", "--server", d.URL, "team/unchosen").Stdout, "does not choose unchosen", "bad-archive")

	writeBundle("\n\tbroken: [")
	d.Sync("folder")
	harness.Contains(t, d.Get("/search?q=web.v1.0.0"), "invalid-bundle", "its last good form is still served")
}

func TestTheHistoryNamesEachBundle(t *testing.T) {
	b, dir := newBrowser(t), t.TempDir()
	harness.WriteFiles(t, dir, fbctest.Files(fbctest.New("db", "1.0.0", "2.0.0", "3.0.0")))
	other := fbctest.PathSource("other", harness.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("web", "1.0.0"))))
	d := harness.StartDaemon(t, "sources:\n"+other+fbctest.PathSource("main", dir))
	d.Settle("main")
	harness.WriteFiles(t, dir, fbctest.Files(fbctest.New("db", "2.0.0", "3.0.0")))
	d.Sync("main")
	d.Reload("sources:\n" + other)
	for _, path := range []string{"/", "/history"} {
		b.open(d.URL + path)
		harness.Contains(t, b.text(), "main was removed from the config", "- bundle db.v1.0.0")
	}
	b.open(d.URL + "/sources/main")
	b.click(".empty a")
	harness.Contains(t, b.text(), "- bundle db.v3.0.0", "+ bundle db.v1.0.0")
}

func TestPagesDoWhatAReaderExpects(t *testing.T) {
	b, registry, dir := newBrowser(t), harness.NewRegistry(t), t.TempDir()
	const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">`
	for name, icon := range map[string]string{
		"cut-short": svg + "<rect", "prefixed": svg + `<use xlink:href="#a"/></svg>`, "bitmap": "\x89PNG\r\n\x1a\nand no more", "spaced": "\n<?xml version=\"1.0\"?>" + svg + "</svg>",
	} {
		operator := sample.New(name, "1.0.0")
		operator.IconSVG = icon
		registry.PushOperator("main", "1.0.0", operator)
	}
	blank := fbctest.New("blank", "1.0.0")
	blank.Description = "Counts giraffes."
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("main")+fbctest.PathSource("index", harness.WriteFiles(t, dir, fbctest.Files(blank)))+
		"catalogs: [{name: team, sources: [main, index]}]")
	d.Settle("main")
	d.Settle("index")

	b.open(d.URL + "/catalogs/team/")
	b.checkLayout("icons-that-do-not-load")
	harness.Contains(t, d.Get("/catalogs/main/packages/cut-short/icon"), ">C</text>")
	harness.Contains(t, d.Get("/catalogs/main/packages/spaced/icon"), svg)
	b.search(".filter input", "giraffes")
	b.expect(".package .summary", blank.Description)
	b.click(".package")
	for _, link := range evaluate[[]string](b, `[...document.querySelectorAll("main a")].map(a => a.pathname)`) {
		if strings.HasPrefix(link, "/catalogs/") && !strings.HasPrefix(link, "/catalogs/team") {
			t.Errorf("a derived catalog's page links to %s", link)
		}
	}

	b.open(d.URL + "/catalogs/team/packages/blank?channel=nope")
	harness.Contains(t, b.texts("#no-channel")[0], "has no channel “nope”")
	b.expect("#subscription, .versions")
	b.click(".channels a")
	b.expect(".version", "1.0.0")
	for path, want := range map[string]int{"/sources/main/": http.StatusOK, "/catalogs/team/packages/blank/": http.StatusOK,
		"/catalogs": http.StatusOK, "/sources/team": http.StatusOK, "/catalogs/team/blank": http.StatusOK, "/nope": http.StatusNotFound} {
		if code, _, body := d.Do(http.MethodGet, path); code != want || !strings.Contains(body, `class="bar"`) {
			t.Errorf("GET %s: %d %.100s", path, code, body)
		}
	}
}
