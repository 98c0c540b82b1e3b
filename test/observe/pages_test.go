package observe

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/harness"
)

func TestBrowseDemoFromFrontPageToGraph(t *testing.T) {
	b := newBrowser(t)
	command := exec.CommandContext(t.Context(), harness.Binary(), "demo")
	command.Env = append(command.Environ(), "CATALOGSYNC_LISTEN_GRPC=127.0.0.1:0", "CATALOGSYNC_LISTEN_HTTP=127.0.0.1:0", "TMPDIR="+t.TempDir())
	url := harness.Start(t, command).Await(`Status pages +(\S+)\n`)[1]
	harness.Eventually(t, "the front page says all is well", func() bool {
		b.open(url)
		return strings.Contains(b.text(), "Every catalog is fresh")
	})
	b.expect(".source .pill", "Succeeded", "Succeeded", "Succeeded")
	// Any source may end its first poll first.
	harness.Equal(t, "the changes", slices.Compact(slices.Sorted(slices.Values(b.texts(".changes a")))), []string{"backup", "cache", "ledger-db", "message-queue", "tracer"})
	b.checkLayout("demo-front")

	b.search(".bar input", "SQL backups")
	b.expect(".package h3", "Ledger DB", "Ledger DB")
	b.click(".package")
	b.expect(".channels bdi", "stable", "fast")
	b.expect(".versions .name", "ledger-db.v1.2.0", "ledger-db.v1.1.1", "ledger-db.v1.1.0", "ledger-db.v1.0.0")
	b.expect(".outlook", "is the head", "upgrades to 1.2.0, the head", "upgrades to 1.2.0, the head", "upgrades to 1.1.0, and to the head in 2 steps")
	b.expect(".head .declares", "ledger-db.v1.2.0 · replaces ledger-db.v1.1.0 · skips ledger-db.v1.1.1")
	b.expect(".lacking")
	b.checkLayout("demo-package")
	strokes := `new Set([...document.querySelectorAll(".legend .edge")].map(e => getComputedStyle(e).strokeDasharray)).size`
	if got := evaluate[int](b, strokes); got != 4 {
		t.Errorf("the four kinds of edge have %d patterns, so only colour tells them apart", got)
	}

	b.click(`.channels tr:last-child a`)
	b.expect(".range", "skipRange >=1.0.0 <2.0.0")
	harness.Check(t, chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS("#subscription"))))
	harness.Contains(t, evaluate[string](b, `getSelection().toString()`), "kind: Subscription\n", "  name: ledger-db\n  channel: fast\n  source: demo\n")

	b.open(url + "catalogs/demo")
	b.search(".filter input", "tracer")
	b.click(".package")
	b.expect(".absent .name", "tracer.v3.0.0")
	b.expect(".findings code", "dangling-replaces")
	b.checkLayout("demo-dangling")

	b.open(url + "catalogs/index")
	b.click(".package")
	b.click(".channels tr:has(.warning) a")
	b.expect(".note.deprecation", "This channel is deprecated. It gets no more fixes. Move to the channel stable.")
	b.expect("li.deprecation code", "message-queue.v1.4.0")
	b.checkLayout("demo-deprecated")

	b.open(url + "catalogs/prod/packages/backup")
	b.click("#for-a-person a")
	b.expect("h1 .tag, #state, .stuck", "1.2.0", "waiting")
	b.checkLayout("demo-review")
}

func TestCorpusPagesInEveryLook(t *testing.T) {
	b, registry := newBrowser(t), harness.NewRegistry(t)
	registry.PushCorpus(t, "community", "1.0.0", harness.Set2020)
	registry.PushOperator("partners", "1.0.0", sample.New("mailer", "1.0.0"))
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("community", "displayName: Community Operators")+registry.Source("partners")+
		"catalogs:\n  - {name: team-a, sources: [community, partners], packages: 'etcd,jaeger,mailer,vault'}\n")
	d.Settle("community")
	d.Settle("partners")
	registry.Delete("community/aqua")
	registry.Push("community/etcd", "1.1.0", []byte("not a gzip"))
	d.Sync("community")
	registry.Break("partners", harness.Reply(http.StatusOK, "<html>Down for maintenance</html>"))
	d.Sync("partners")

	backgrounds := map[string]bool{}
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"light", "light", desktop}, {"dark", "dark", desktop}, {"phone", "light", phone}} {
		b.look(look.width, look.scheme)
		for _, page := range []struct{ name, path, says string }{
			{"front", "/", "2 sources need attention"},
			{"catalog", "/catalogs/community", "Page 1 of 2"},
			{"package", "/catalogs/community/packages/etcd", "bad-archive"},
			{"source", "/sources/community", "Degraded"},
			{"history", "/history", "1\u00a0removed"},
			{"search", "/search?q=aqua", "removed"},
		} {
			b.open(d.URL + page.path)
			harness.Contains(t, b.text(), page.says)
			b.checkLayout("corpus-" + page.name + "-" + look.name)
		}
		backgrounds[evaluate[string](b, `getComputedStyle(document.body).backgroundColor`)] = true
	}
	if len(backgrounds) != 2 {
		t.Errorf("light and dark have the backgrounds %v", backgrounds)
	}

	b.look(desktop, "light")
	b.open(d.URL + "/catalogs/community?page=2")
	b.checkLayout("corpus-catalog-page-2")
	for _, graphs := range getGraphs(t, d) {
		for _, pkg := range graphs.Packages {
			harness.Contains(t, d.Get("/catalogs/"+graphs.Name+"/packages/"+pkg.Name), `<li class="head">`)
		}
	}
}

func TestThousandPackagesComeInPages(t *testing.T) {
	b, registry := newBrowser(t), harness.NewRegistry(t)
	for i := range 1000 {
		registry.PushOperator("large", "1.0.0", sample.New(fmt.Sprintf("operator-%04d", i), "1.0.0"))
	}
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("large"))
	d.Settle("large")

	b.open(d.URL)
	harness.Contains(t, b.text(), "1,000 packages", "and 994 more")
	b.checkLayout("thousand-front")
	b.click(".catalog")
	b.checkLayout("thousand-catalog")
	b.click("a[rel=next]")
	harness.Contains(t, b.text(), "Page 2 of 17", "operator-0060", "operator-0119")
	b.search(".filter input", "0999")
	b.expect(".package h3", "operator-0999")

	listed := 0
	for page := 1; page <= 17; page++ {
		listed += strings.Count(d.Get(fmt.Sprint("/catalogs/large?page=", page)), `class="card package"`)
	}
	if listed != 1000 {
		t.Errorf("the pages list %d packages", listed)
	}
	harness.Contains(t, d.Get("/catalogs/large?page=99999"), "Page 17 of 17")
	harness.Contains(t, d.Get("/catalogs/large?page=-3"), "Page 1 of 17")
}

func TestPagesSayWhyAnOperatorIsMissing(t *testing.T) {
	registry := harness.NewRegistry(t)
	registry.PushOperator("main", "1.0.0", sample.New("kept", "1.0.0"))
	registry.PushOperator("main", "1.0.0", sample.New("gone", "1.0.0"))
	registry.Push("main/broken", "1.0.0", []byte("not a gzip"))
	config := "sources:\n" + registry.Source("main") + registry.Source("idle", "paused: true") +
		"catalogs:\n  - {name: team, sources: [main], packages: 'kept,typo', targetNamespace: team-a}\n"
	d := harness.StartDaemon(t, config)
	d.Settle("main")
	registry.Delete("main/gone")
	d.Sync("main")
	d.Reload(config + "nonsense: true\n")

	harness.Contains(t, d.Get("/"), "2 sources need attention", "The config was not reloaded", "Nothing matches typo", ">Paused<")
	harness.Contains(t, d.Get("/search?q=broken"), "No package that is served matches", "broken:1.0.0", "bad-archive")
	harness.Contains(t, d.Get("/catalogs/main?q=gone"), "No package that is served matches", ">removed<")
	harness.Contains(t, d.Get("/catalogs/team/packages/kept"), "source: team\n  sourceNamespace: team-a")
	for path, says := range map[string]string{
		"/catalogs/main/packages/gone": `class="kind removed"`, "/catalogs/main/packages/broken": "bad-archive",
		"/catalogs/none": "No catalog named", "/sources/none": "No source named", "/history?source=none": "No source named", "/other": "No page named",
	} {
		code, _, body := d.Do(http.MethodGet, path)
		if harness.Contains(t, body, says); code != http.StatusNotFound {
			t.Errorf("GET %s: %d", path, code)
		}
	}
	if code, _, _ := d.Do(http.MethodPost, "/"); code != http.StatusMethodNotAllowed {
		t.Errorf("POST /: %d", code)
	}
}
