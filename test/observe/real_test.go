package observe

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
)

// wholeSet makes the tests on real packages take all of the 2026 set, as `make soak` does.
var wholeSet = os.Getenv("CATALOGSYNC_SOAK") == "full"

// awkwardPackages have the most channels or the most tangled graphs. The last is a small one, for a rule to keep out.
var awkwardPackages = []string{"grafana-operator", "project-quay", "strimzi-kafka-operator", "kube-green"}

// startReal serves the 2026 set as `main`, both of the corpus's indexes, and a curated catalog.
func startReal(t *testing.T) *harness.Daemon {
	folders := awkwardPackages
	if wholeSet {
		folders = nil
	}
	d := harness.StartDaemon(t, "sources:\n  - {name: main, type: directory, path: "+harness.Operators2026(t, folders...)+"}\n"+
		fbctest.PathSource("index", harness.WriteFiles(t, t.TempDir(), fbctest.Corpus(t, fbctest.Catalog421)))+
		fbctest.PathSource("older-index", harness.WriteFiles(t, t.TempDir(), fbctest.Corpus(t, fbctest.Catalog416)))+`
catalogs:
  - name: prod
    sources: [main]
    packages: [grafana-operator, kube-green, strimzi-kafka-operator]
    rules:
      - {package: grafana-operator, block: [5.10.0, 5.24.0]}
      - {package: kube-green, versions: ">=99.0.0"}
      - {package: strimzi-kafka-operator, channels: [stable], latest: 5}
  - {name: gated, sources: [main], packages: [kube-green], rules: [{package: "*", approval: risky}]}
`)
	// On a busy machine this takes longer than the harness waits for anything.
	for slices.ContainsFunc(d.Status().Sources, func(s status.Source) bool { return s.Polling || s.Phase == status.Pending }) {
		time.Sleep(200 * time.Millisecond)
	}
	return d
}

func TestRealPackages(t *testing.T) {
	d := startReal(t)
	t.Run("one answer", func(t *testing.T) { checkAgreement(t, d) })
	for name, test := range map[string]func(browser, *harness.Daemon){
		"stuck versions": checkStuckVersions, "many channels": checkManyChannels, "search": checkSearch, "every look": checkEveryLook,
		"a version": checkVersionPage,
	} {
		t.Run(name, func(t *testing.T) { test(newBrowser(t), d) })
	}
}

func checkStuckVersions(b browser, d *harness.Daemon) {
	b.open(d.URL + "/catalogs/main/packages/grafana-operator?channel=v5")
	outlooks := evaluate[map[string]string](b, `Object.fromEntries([...document.querySelectorAll(".versions > li")].map(
		row => [row.querySelector(".version").textContent, row.className + ": " + [...row.querySelectorAll(".outlook")].map(e => e.textContent).join("; ")]))`)
	harness.Contains(b.t, outlooks["5.8.0"], "stuck: under OLM v0, it is stuck: grafana-operator.v5.8.0 leads on to", "under OLM v1, it upgrades to")
	harness.Equal(b.t, "the head's row", outlooks["5.24.0"], "head: is the head")
	if lines := evaluate[int](b, `Math.max(...[...document.querySelectorAll(".gutter")].map(row => row.querySelectorAll("line").length))`); lines > 6 {
		b.t.Errorf("%d lines run through one row", lines)
	}

	b.search(".below input[name=version]", "5.8.0")
	said := harness.Run(b.t, 0, "explain", "--server", d.URL, "main/grafana-operator@5.8.0").Stdout
	for _, line := range b.texts(".answer .stuck") {
		harness.Contains(b.t, said, line)
	}
	harness.Contains(b.t, b.texts(".answer")[0], "v5, under OLM v0: no upgrade", "It is stuck: grafana-operator.v5.8.0 leads on to")
}

func checkVersionPage(b browser, d *harness.Daemon) {
	b.open(d.URL + "/catalogs/prod/packages/grafana-operator?channel=v5")
	b.unfold()
	b.click(`.versions a[href$="v5.11.0"]`)
	b.expect("h1 .tag, #state, .against", "5.11.0", "served", "grafana-operator.v5.9.2")
	b.search(".compare input", "5.0.0")
	b.expect("h1 .tag, .against", "5.11.0", "grafana-operator.v5.0.0")
	said := harness.Run(b.t, 0, "review", "--server", d.URL, "prod/grafana-operator@5.11.0", "--from", "5.0.0").Stdout
	harness.Equal(b.t, "the risks on the page", len(b.texts(".risk")), strings.Count(said, "\n  ["))
	harness.Contains(b.t, said, b.texts(".risk .pill, .risk li")...)

	b.open(d.URL + "/pending?catalog=gated")
	b.click(`.names a[href$="v0.7.0"]`)
	b.expect("h1 .tag, #state", "0.7.0", "waiting")
	harness.Contains(b.t, b.text(), "It is waiting for a person", "ServiceAccount kube-green", "failure policy Fail", "AllNamespaces", "checks no signature")
	harness.Contains(b.t, harness.Run(b.t, 0, "pending", "--approvals", "--server", d.URL).Stdout, b.texts("#entry")[0])
}

func checkManyChannels(b browser, d *harness.Daemon) {
	b.open(d.URL + "/catalogs/main/packages/project-quay")
	channels := b.texts(".channels bdi")
	if early, late := slices.Index(channels, "stable-3.6"), slices.Index(channels, "stable-3.16"); early < 0 || late < early {
		b.t.Errorf("the channels come as %q", channels)
	}
	b.look(phone, "light")
	for _, pkg := range []string{"project-quay", "strimzi-kafka-operator"} {
		b.open(d.URL + "/catalogs/main/packages/" + pkg)
		harness.Equal(b.t, "the channels listed", len(b.texts(".channels bdi")), len(d.Explain("main/"+pkg).Channels))
		if top := b.topOf("#subscription"); top > 800 {
			b.t.Errorf("the Subscription of %s starts %.0f pixels down, past the first screen", pkg, top)
		}
		last := b.texts(".channels tr:last-child bdi")[0]
		b.load(focusAndEnter(".channels tbody tr:last-child a"))
		harness.Contains(b.t, b.texts("#subscription")[0], "channel: "+last)
		harness.Contains(b.t, b.texts("#extension")[0], "packageName: "+pkg, "- "+last)
		b.expect("#versions bdi", last)
		if versions := strings.Join(b.texts(".version, .name"), " "); strings.Contains(versions, "…") {
			b.t.Errorf("versions are cut: %s", versions)
		}
	}
}

func checkSearch(b browser, d *harness.Daemon) {
	for words, want := range map[string][]string{
		"kafkas.kafka.strimzi.io":  {"strimzi-kafka-operator", "Matches the API Kafka of kafka.strimzi.io"},
		"grafana-operator.v5.24.0": {"grafana-operator", "Matches the version grafana-operator.v5.24.0"},
		"GrafanaDataSource":        {"grafana-operator", "Matches the API GrafanaDatasource of grafana.integreatly.org"},
		"Kube-Green":               {"kube-green", "Matches the package's name"},
	} {
		b.open(d.URL + "/catalogs/main")
		b.search(".filter input", words)
		harness.Equal(b.t, "the first card for "+words, b.texts(".package:first-child .name, .package:first-child .matched"), want)
	}
	b.open(d.URL + "/search?q=grafana-operator.v5.10.0")
	harness.Contains(b.t, b.texts(".kept-out li")[0], "in prod", `rules[0].block has "5.10.0"`)
	b.open(d.URL + "/catalogs/prod?q=SleepInfo")
	b.expect(".kept-out a", "kube-green")
	b.open(d.URL + "/catalogs/prod?q=project-quay")
	harness.Contains(b.t, b.text(), "and packages does not choose it")
}

func checkEveryLook(b browser, d *harness.Daemon) {
	pages := map[string]string{
		"front": "/", "not-served": "/not-served", "warnings": "/not-served?cause=stuck-version", "history": "/history", "source": "/sources/main",
		"catalog": "/catalogs/main", "derived": "/catalogs/prod", "search": "/search?q=grafana", "kept-out": "/catalogs/prod/packages/kube-green",
		"curated": "/catalogs/prod/packages/grafana-operator", "version": "/catalogs/main/packages/grafana-operator?version=5.8.0", "indexed": "/catalogs/index/packages/sailoperator",
	}
	pages["review"], pages["waiting"] = "/catalogs/main/packages/strimzi-kafka-operator/versions/0.46.0", "/catalogs/gated/packages/kube-green/versions/0.7.0"
	for _, pkg := range awkwardPackages[:3] {
		pages[pkg] = "/catalogs/main/packages/" + pkg
	}
	for _, width := range []int64{desktop, phone} {
		for _, scheme := range []string{"light", "dark"} {
			b.look(width, scheme)
			for name, path := range pages {
				b.open(d.URL + path)
				b.checkLayout(fmt.Sprintf("real-%s-%d-%s", name, width, scheme))
			}
		}
	}
	// This draws every icon.
	for _, c := range d.Status().Catalogs {
		for page := range (c.Packages + 59) / 60 {
			b.open(fmt.Sprintf("%s/catalogs/%s?page=%d", d.URL, c.Name, page+1))
			b.checkLayout("icons")
		}
	}
}
