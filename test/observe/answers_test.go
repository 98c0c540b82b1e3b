package observe

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
)

// scene is one daemon and one browser, for cases that run in turn. Those that change the daemon come last.
type scene struct {
	browser
	*harness.Daemon
	// folder is the path of the source `folder`. config has the rules of prod at its end.
	folder, config string
}

const longSummary = "Watches a mesh, and tells which services talk to which, how often, how slowly and with how many errors. "

// described gives each bundle a name, a summary and a description that tell its version.
func described(pkg *fbctest.Package, provider string) *fbctest.Package {
	for i, bundle := range pkg.Bundles {
		version := strings.TrimPrefix(bundle.Name, pkg.Name+".v")
		metadata, _ := json.Marshal(map[string]any{
			"displayName": "Name of " + version, "provider": map[string]string{"name": provider},
			"annotations": map[string]string{"description": strings.Repeat(longSummary, 4) + "Summary of " + version},
			"description": "## Text of " + version + "\n\n- [a link](https://example.com)\n- ![a picture](https://example.com/a.png)\n\n" + hostileText,
		})
		pkg.Bundles[i].Properties = append(pkg.Bundles[i].Properties, fbctest.Property("olm.csv.metadata", string(metadata)))
	}
	return pkg
}

func writeBundles(t *testing.T, dir, name string, versions ...string) {
	operator := sample.New(name, versions...)
	for _, version := range operator.Versions {
		harness.WriteFiles(t, filepath.Join(dir, name, version.Version), operator.Bundle(version, "stable"))
	}
}

func newScene(t *testing.T) scene {
	sail := described(fbctest.New("sail", "1.27.1", "1.27.2", "1.28.2", "1.28.3", "1.29.0", "1.30.0"), "Blue Hat")
	all := sail.Channels[0].Entries
	sail.Channels = append(sail.Channels, fbctest.Channel{Name: "stable-1.27", Entries: all[:2]}, fbctest.Channel{Name: "stable-1.28", Entries: all[2:4]},
		fbctest.Channel{Name: "hotfix", Entries: []fbctest.Entry{{Name: sail.CSV("1.28.3")}}})
	for i := range 12 {
		sail.Channels = append(sail.Channels, fbctest.Channel{Name: fmt.Sprint("preview-", i), Entries: all[5:]})
	}
	sail.Deprecate(fbctest.SchemaChannel, "stable-1.27", "No more fixes.").Deprecate(fbctest.SchemaBundle, sail.CSV("1.27.2"), "It leaks.")
	var many []string
	for i := range 170 {
		many = append(many, fmt.Sprintf("%d.0.1", i+1))
	}
	index := harness.WriteFiles(t, t.TempDir(), fbctest.Files(sail, fbctest.New("key-cloak", many...), fbctest.New("shared", "1.0.0"),
		fbctest.New("unchosen", "1.0.0"), fbctest.New("excluded", "1.0.0")))

	folder := t.TempDir()
	for i := range 30 {
		writeBundles(t, folder, fmt.Sprintf("bulk-%02d", i), "1.0.0", "1.1.0")
	}
	writeBundles(t, folder, "shared", "2.0.0")
	writeBundles(t, folder, "pinned", "1.0.0", "2.0.0")
	writeBundles(t, folder, "broken", "1.0.0")
	harness.WriteFile(t, filepath.Join(folder, "broken/1.0.0/manifests/csv.yaml"), "kind: ClusterServiceVersion\n\tbroken: [")
	harness.WriteFile(t, filepath.Join(folder, "shared/2.0.0/manifests/extra.yaml"), "\tbroken: [")

	config := "webhookTokenFile: " + harness.WriteFile(t, filepath.Join(t.TempDir(), "the token"), "secret") + "\nsources:\n" +
		fbctest.PathSource("index", index, "exclude: [excluded]") +
		"  - {name: folder, type: directory, path: " + folder + ", pins: 'pinned:1.0.0'}\n" + `catalogs:
  - {name: lean, sources: [index], rules: [{package: "*", latest: 3}]}
  - {name: gated, sources: [folder], packages: [bulk-00], rules: [{package: "*", approval: always}]}
  - {name: later, sources: [gated]}
  - name: prod
    sources: [index, folder]
    packages: [sail, shared, pinned, broken, excluded]
    rules:
      - {package: sail, block: [1.28.3]}
`
	d := harness.StartDaemon(t, config)
	d.Settle("index")
	d.Settle("folder")
	return scene{newBrowser(t), d, folder, config}
}

func TestThePagesGiveTheWholeAnswer(t *testing.T) {
	t.Parallel() // It waits for a page to refresh itself.
	s := newScene(t)
	for _, test := range []struct {
		name  string
		check func(*testing.T, scene)
	}{
		{"the bad news about a version", checkBadNews}, {"a version that waits", checkWhatWaits},
		{"one version to a page", checkOneVersion}, {"the channel stays", checkChannelStays},
		{"search finds what was meant", checkWhatWasMeant}, {"not served agrees with explain", checkNotServed}, {"long pages", checkLongPages},
		{"one count and whole messages", checkCounts}, {"what a rule said", checkRuleInHistory}, {"held removals", checkHeldRemovals},
	} {
		t.Run(test.name, func(t *testing.T) {
			s.t = t
			test.check(t, s)
		})
	}
}

func (s scene) visit(path string) {
	s.t.Helper()
	s.open(s.URL + path)
}

// runAsPrinted gives a command to a shell that has the binary on its path.
func runAsPrinted(t *testing.T, text string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "sh", "-c", text)
	command.Env = append(command.Environ(), "PATH="+filepath.Dir(harness.Binary())+string(os.PathListSeparator)+os.Getenv("PATH"))
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", text, err, output)
	}
}

func checkBadNews(t *testing.T, s scene) {
	for subject, want := range map[string][]string{
		"prod/sail@1.28.3": {`rules[0].block has "1.28.3"`, "stable-1.28: no upgrade", "It is stuck: sail.v1.28.3 is above", "hotfix: no upgrade, since"},
		"lean/sail@1.27.2": {"rules[0].latest keeps only the newest 3", "It leaks.", "No more fixes."},
	} {
		harness.Contains(t, harness.Run(t, 0, "explain", "--server", s.URL, subject).Stdout, want...)
		name, version, _ := strings.Cut(subject, "/sail@")
		for _, page := range []string{"?version=" + version, "/versions/" + version} {
			s.visit("/catalogs/" + name + "/packages/sail" + page)
			harness.Contains(t, evaluate[string](s.browser, `[...document.querySelectorAll(".answer, .note")].map(e => e.innerText).join()`), want...)
		}
	}
}

func checkWhatWaits(t *testing.T, s scene) {
	const caveat = "It is waiting, so the upgrades below hold only for a cluster that runs it already."
	said := harness.Run(t, 0, "explain", "--server", s.URL, "later/bulk-00@1.1.0").Stdout
	harness.Contains(t, said, caveat)
	runAsPrinted(t, regexp.MustCompile(`catalogsync review gated/.*`).FindAllString(said, 1)[0])
	s.visit("/search?q=later/bulk-00@1.1.0")
	harness.Contains(t, s.texts(".answer li")[0], caveat)
	s.click("#for-a-person a")
	s.expect(".crumbs, #upgrades", "Overview / gated / bulk-00 / 1.1.0")
	runAsPrinted(t, s.texts("aside .command")[0])
	s.visit("/pending?catalog=gated")
	runAsPrinted(t, s.texts("kbd")[0])
}

func checkOneVersion(t *testing.T, s scene) {
	for query, want := range map[string][2]string{
		"": {"1.30.0", "the head of stable"}, "?channel=stable-1.28": {"1.28.2", "the head of stable-1.28"}, "?version=1.27.1": {"1.27.1", "served"},
	} {
		s.visit("/catalogs/prod/packages/sail" + query)
		s.expect("h1 > bdi, h1 .tag, #which, .description h4", "Name of "+want[0], want[0], want[1], "Text of "+want[0])
		harness.Contains(t, strings.Join(s.texts(".hero p, .facts"), " "), "Summary of "+want[0], "bundles/sail:v"+want[0])
	}
	s.visit("/catalogs/prod/packages/sail?version=1.28.3")
	s.expect("h1 .tag, #which, .description, .facts code", "1.28.3", "not served")
	s.visit("/catalogs/prod/packages/sail?version=V1.29")
	s.expect("h1 .tag, #answer bdi, .answer > :nth-child(2)", "1.29.0", "1.29.0", "stable: 1.29.0 → 1.30.0, the head")
	s.visit("/catalogs/prod/packages/pinned")
	s.expect(".facts dt", "Source", "Repository", "Provider", "Provides")
}

func checkChannelStays(t *testing.T, s scene) {
	s.visit("/catalogs/prod/packages/sail")
	expectInSight := func() {
		t.Helper()
		selected, heading := s.topOf(".channels .selected"), s.topOf(".channels th")
		if selected < heading+20 || selected > heading+320 {
			t.Errorf("the selected channel is %.0f pixels below the heading of its list, and out of sight", selected-heading)
		}
	}
	expectInSight()
	s.click(".channels tr:last-child a")
	s.search("input[name=version]", "V1.28.2")
	expectInSight()
	s.expect("#versions bdi, #which", "served", "stable-1.28")
	harness.Contains(t, s.texts("#subscription")[0], "channel: stable-1.28")
	s.load(focusAndEnter(".channels a"))
	s.expect("h1 .tag, #versions bdi", "1.28.2", "stable")
}

func checkWhatWasMeant(t *testing.T, s scene) {
	for words, want := range map[string][]string{
		"key-cloak@7.0.1":       {"key-cloak", "Matches the version key-cloak.v7.0.1", "7.0.1"},
		"key-cloak@7.0.2":       {"key-cloak", "Matches the package's name, but 7.0.2 is not served here", "170.0.1"},
		"keycloak":              {"key-cloak", "Matches the package's name", "170.0.1"},
		"blue hat":              {"sail", "Matches the provider Blue Hat", "1.30.0"},
		"shared.example.com/v1": {"shared", "Matches the API Widget of shared.example.com/v1", "1.0.0"},
	} {
		s.visit("/catalogs/index?q=" + url.QueryEscape(words))
		s.expect(".package .name, .package .matched, .package .tag", want...)
	}
	s.search(".bar input", "prod/sail@1.28.2")
	s.expect(".crumbs, h1 .tag, #which", "Overview / prod / sail", "1.28.2", "served")
	s.visit("/search?q=sail@1.28.3")
	s.click(".kept-out a")
	s.expect("h1 .tag, #which", "1.28.3", "not served")
	s.visit("/search?q=excluded")
	harness.Contains(t, s.text(), "exclude of source index leaves out excluded")
	harness.Contains(t, harness.Run(t, 0, "explain", "--server", s.URL, "prod/sail@V1.28.2").Stdout, "is served")
}

func checkNotServed(t *testing.T, s scene) {
	want := map[string][]string{}
	for _, subject := range []string{"broken", "excluded", "key-cloak", "pinned@2.0.0", "sail@1.28.3", "shared@2.0.0", "unchosen", "bulk-07"} {
		reason := string(s.Explain("prod/" + subject).KeptOut[0].Reason)
		want[reason] = append(want[reason], strings.Split(subject, "@")[0])
	}
	harness.Equal(t, "how many reasons explain gives", len(want), 5)
	for reason, packages := range want {
		s.visit("/not-served?catalog=prod&cause=" + reason)
		listed := slices.DeleteFunc(s.texts(".gaps h3 a, .names a"), func(name string) bool { return strings.HasPrefix(name, "bulk-") && name != "bulk-07" })
		harness.Equal(t, "the packages with the cause "+reason, slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(packages)))
	}
	s.visit("/not-served?catalog=prod")
	s.expect(".together h3, .together .message", "32 packages", "packages of catalog prod leaves them out")
	s.visit("/not-served?catalog=index")
	s.expect(".gaps .message", "exclude of source index leaves out excluded")
}

func checkLongPages(t *testing.T, s scene) {
	for _, name := range []string{"index", "lean"} {
		s.visit("/catalogs/" + name + "/packages/key-cloak")
		if top := s.topOf(".revisions"); top > 1600 {
			t.Errorf("in %s, what follows the versions starts %.0f pixels down", name, top)
		}
		harness.Contains(t, strings.Join(s.texts(".version, .causes .tag"), " ")+" ", " 5.0.1 ")
	}
	s.look(phone, "light")
	defer s.look(desktop, "light")
	s.visit("/catalogs/prod/packages/sail")
	if evaluate[bool](s.browser, `(e => e.scrollHeight > e.clientHeight)(document.querySelector(".hero p"))`) {
		t.Error("the summary is cut off")
	}
	s.expect(".description li a", "a link", "a picture")
	s.expect(".description img, script, .planted")
	harness.Contains(t, s.text(), hostileText)
	s.checkLayout("description")
}

func checkCounts(t *testing.T, s scene) {
	s.visit("/")
	harness.Contains(t, s.texts(".verdict li")[0], s.Source("folder").Message)
	onFront := s.texts(`.source a[href$="folder&cause=warning"]`)
	s.click(`.source a[href$="folder&cause=warning"]`)
	s.expect(".warnings summary", onFront...)
	harness.Contains(t, s.text(), "extra.yaml")
	s.visit("/not-served?catalog=prod")
	harness.Contains(t, s.texts(".warnings summary")[0], "with those of its sources")
	for _, path := range []string{"/", "/not-served", "/catalogs/prod", "/sources/folder", "/history", "/catalogs/prod?q=unchosen"} {
		s.visit(path)
		if s.unfold(); strings.Contains(s.text(), "`") {
			t.Errorf("%s has a backtick:\n%s", path, s.text())
		}
		for _, text := range s.texts("time") {
			if !regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d`).MatchString(text) {
				t.Errorf("%s says only %q", path, text)
			}
		}
	}
}

func checkRuleInHistory(_ *testing.T, s scene) {
	s.Reload(s.config + "      - {package: sail, block: [1.29.0]}\n")
	s.Reload(strings.Replace(s.config, "    rules:\n", "    rules:\n      - {package: sail, block: [1.27.1]}\n", 1) + "      - {package: sail, block: [1.29.0]}\n")
	s.visit("/history?catalog=prod")
	s.expect(".rule", `rules[0] {package: "sail", block: ["1.27.1"]}`, `rules[1] {package: "sail", block: ["1.29.0"]}`)
}

func checkHeldRemovals(t *testing.T, s scene) {
	for i := range 29 {
		harness.Check(t, os.RemoveAll(filepath.Join(s.folder, fmt.Sprintf("bulk-%02d", i+1))))
	}
	harness.Check(t, os.RemoveAll(filepath.Join(s.folder, "bulk-00/1.1.0")))
	s.Do("POST", "/api/v1/sources/folder/sync", "Authorization", "Bearer secret")
	s.Settle("folder")
	s.Reload(strings.Replace(s.config, "type: directory", "type: directory, paused: true", 1))
	s.visit("/sources/folder")
	harness.Contains(t, s.texts("#release")[0], "first take paused out of the source's config")
	s.Reload(s.config)
	s.Settle("folder")

	s.visit("/not-served?cause=removals-held")
	inFinding := s.texts(".gaps .message kbd")[0]
	s.visit("/sources/folder#held")
	s.expect(".held strong", "29 packages would go, and 1 package would lose versions.", "If that is a mistake,", "If it is meant,")
	s.expect(".held > div > ul > li:first-child, .held details li:last-child, #mend code", "bulk-01 2 versions", "bulk-00 1 of 2 versions", s.folder)
	if top := s.topOf("#release pre"); top > 800 {
		t.Errorf("the command starts %.0f pixels down", top)
	}
	s.expect("#release pre", inFinding)
	runAsPrinted(t, inFinding)
	s.Settle("folder")
	s.awaitRefresh()
	s.expect("h1, #held", "folder")
	harness.Contains(t, s.Get("/history?catalog=folder"), "an admin allowed removals from source folder")
	harness.Contains(t, s.Get("/search?q=bulk-07"), "an admin allowed its removal")
}
