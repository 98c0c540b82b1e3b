package observe

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/harness"
)

func TestTheVerdictIsNeverGreenOverAnEmptyCatalog(t *testing.T) {
	b, registry := newBrowser(t), harness.NewRegistry(t)
	registry.PushOperator("main", "1.0.0", sample.New("db", "1.0.0"))
	registry.PushOperator("down", "1.0.0", sample.New("db", "1.0.0"))
	registry.Break("/down/db/", harness.Reply(http.StatusTeapot, "no"))
	for name, test := range map[string]struct{ source, config, headline, cause string }{
		"namespace": {"mian", registry.Source("mian"), "Source mian serves nothing", "check its spelling"},
		"packages":  {"main", registry.Source("main", "packages: [bd]"), "Source main serves nothing", `"bd", which matches no repository`},
		"in part":   {"main", registry.Source("main", "packages: [db, bd]"), "Source main lacks what its config names", "nothing matches bd"},
		"downloads": {"down", registry.Source("down"), "Source down serves nothing", "418"},
		"paused":    {"main", registry.Source("main") + registry.Source("idle", "paused: true"), "Source idle serves nothing", "paused before the first poll"},
		"rule":      {"main", registry.Source("main") + "catalogs: [{name: team, sources: [main], rules: [{package: bd, block: [1.0.0]}]}]", "1 problem to look at", "In catalog team: rules[0]"},
		"derived":   {"main", registry.Source("main") + "catalogs: [{name: team, sources: [main], packages: [bd]}]", "1 problem to look at", "Catalog team serves nothing: nothing matches bd"},
	} {
		d := harness.StartDaemon(t, "sources:\n"+test.config)
		d.Settle(test.source)
		b.open(d.URL)
		b.expect(".verdict:not(.good) h1", test.headline)
		harness.Contains(t, b.texts(".verdict ul")[0], test.cause)
		if name == "downloads" {
			b.expect(".source dl div:first-child dd", "never; every download failed")
		}
		b.checkLayout("verdict-" + strings.ReplaceAll(name, " ", "-"))
		d.Stop()
	}
}

func TestTheFrontPageKeepsItselfTrue(t *testing.T) {
	t.Parallel()
	b, registry := newBrowser(t), harness.NewRegistry(t)
	registry.PushOperator("main", "1.0.0", sample.New("db", "1.0.0"))
	config := "sources:\n" + registry.Source("main", "registryPoll: {interval: 2h}")
	d := harness.StartDaemon(t, config)
	d.Settle("main")
	b.open(d.URL)
	harness.Contains(t, b.text(), "Every catalog is fresh", "in 2 hours", " UTC, refreshed every 30 seconds")
	harness.Contains(t, harness.Run(t, 0, "status", "--server", d.URL).Stdout, "in 2 hours")

	registry.Break("main", harness.Reply(http.StatusOK, "<html>Down for maintenance</html>"))
	d.Sync("main")
	d.Reload(config + "dataDir: elsewhere\n")
	b.awaitRefresh()
	b.expect(".verdict h1", "Source main is failing")
	harness.Contains(t, b.text(), "Restart needed: the config has changed dataDir")
	harness.Contains(t, harness.Run(t, 0, "status", "--server", d.URL).Stdout, "A restart is needed for the changes to: dataDir")

	d.Reload(config)
	b.click(".verdict .small a")
	if b.expect("meta[http-equiv]"); strings.Contains(b.text(), "Restart needed") {
		t.Error("the notice outlives the change")
	}
}

func TestHeldRemovalsCanBeReadWhole(t *testing.T) {
	b, registry := newBrowser(t), harness.NewRegistry(t)
	var gone []string
	for i := range 70 {
		name := fmt.Sprintf("an-operator-with-a-long-name-%d", i)
		if registry.PushOperator("main", "1.0.0", sample.New(name, "1.0.0")); i < 67 {
			gone = append(gone, name)
		}
	}
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("main"))
	d.Settle("main")

	d.Reload("sources:\n" + strings.Replace(registry.Source("main"), "registryNamespace: main", "registryNamespace: mian", 1))
	d.Settle("main")
	b.open(d.URL + "/sources/main")
	harness.Contains(t, strings.Join(b.texts(".held > div"), " "), "70 packages would go", "mian is spelled as you meant it")
	d.Reload("sources:\n" + registry.Source("main"))
	d.Settle("main")
	b.open(d.URL + "/sources/main")
	b.expect(".source .pill, .held", "Succeeded")

	for _, name := range gone {
		registry.Delete("main/" + name)
	}
	d.Sync("main")

	b.open(d.URL)
	b.expect(".verdict.warning h1", "Source main has 67 removals held")
	b.click(".source .note a")
	b.expect(".held li a", gone...)
	b.checkLayout("held")
	b.unfold()
	b.click(".held details li:last-child a")
	harness.Contains(t, b.texts("#held")[0], "Its removal is held.", gone[66])
	if b.open(d.URL + "/catalogs/main/packages/an-operator-with-a-long-name-69"); len(b.texts("#held")) > 0 {
		t.Error("a package that is still there is marked")
	}
	listed := harness.Run(t, 0, "status", "--server", d.URL).Stdout
	d.Stop()
	synced := harness.Run(t, 0, "sync", "--config", d.Config).Stdout
	harness.WriteFile(t, d.Config, "sources:\n"+registry.Source("main", "paused: true"))
	for _, output := range []string{listed, synced, harness.Run(t, 0, "status", "--server", d.Restart().URL).Stdout} {
		harness.Contains(t, output, "  held: "+strings.Join(gone, "\n  held: ")+"\n")
	}
}

func TestALongFirstPollShowsItsProgress(t *testing.T) {
	t.Parallel()
	b, registry := newBrowser(t), harness.NewRegistry(t)
	for _, name := range []string{"a", "b", "slow"} {
		registry.PushOperator("main", "1.0.0", sample.New(name, "1.0.0"))
	}
	release := make(chan struct{})
	registry.SetFault(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if strings.Contains(request.URL.Path, "/slow/") {
			select {
			case <-release:
			case <-request.Context().Done():
			}
		}
		next.ServeHTTP(w, request)
	})
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("main"))
	harness.Eventually(t, "two are read", func() bool { return d.Source("main").Progress.Done == 2 })
	for _, path := range []string{"/", "/sources/main", "/catalogs/main", "/search?q=slow", "/not-served", "/catalogs/main/packages/slow"} {
		b.open(d.URL + path)
		if harness.Contains(t, b.texts(".loading")[0], "2 of 3 items read"); strings.Contains(b.text(), "credentials") || strings.Contains(b.text(), "removed") {
			t.Errorf("%s blames something else:\n%s", path, b.text())
		}
	}
	b.checkLayout("loading")
	harness.Contains(t, harness.Run(t, 0, "status", "--server", d.URL).Stdout, "still loading: 2 of 3 items read")
	close(release)
	d.Settle("main")
	b.awaitRefresh()
	b.expect(".version", "1.0.0")
}
