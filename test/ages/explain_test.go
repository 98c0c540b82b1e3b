package ages

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/report/explain"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestExplainNamesWhatKeepsEachThingOut(t *testing.T) {
	t.Parallel()
	app := fbctest.New("app", "1.0.0", "1.1.0", "1.2.0")
	app.Bundles[2].Properties = append(app.Bundles[2].Properties, fbctest.Property("olm.package.required", `{"packageName":"lib","versionRange":">=1.0.0"}`))
	broken := fbctest.New("broken", "1.0.0")
	broken.DefaultChannel = "none"
	index := harness.WriteFiles(t, t.TempDir(), fbctest.Files(app, broken, fbctest.New("lib", "1.0.0"), fbctest.New("other", "1.0.0"),
		fbctest.New("emptied", "1.0.0", "2.0.0"), fbctest.New("held", "1.0.0", "2.0.0"), fbctest.New("unwanted", "1.0.0")))

	images := ocitest.New(t)
	images.Push("team/app:9.0.0", ocitest.Bundle(t, bundleOf("app", "9.0.0")))
	images.Push("team/tool-bundle:v1.0.0", ocitest.Bundle(t, bundleOf("tool", "1.0.0")))
	images.Push("team/tool-bundle:v1.1.0", ocitest.Bundle(t, append(bundleOf("tool", "1.0.0", "1.1.0"), file("metadata/dependencies.yaml", "dependencies: [1]"))))
	images.Push("team/tool-bundle:v3.0.0", ocitest.Bundle(t, bundleOf("tool", "1.0.0", "3.0.0")))
	images.Push("team/tool-bundle:1.5.0", ocitest.Bundle(t, bundleOf("tool", "1.0.0", "1.5.0")))
	images.Push("team/loose:v1.0.0", ocitest.Bundle(t, bundleOf("loose", "1.0.0")))
	images.Push("team/loose:v2.0.0", ocitest.Bundle(t, bundleOf("loose", "2.0.0")))

	old := harness.NewRegistry(t)
	stray := sample.New("stray", "1.0.0")
	stray.Versions = append(stray.Versions, sample.Version{Version: "2.0.0"})
	for _, operator := range []sample.Operator{stray, sample.New("whole", "1.0.0"), sample.New("gone", "1.0.0"), sample.New("spoilt", "1.0.0")} {
		old.PushOperator("old", "1.0.0", operator)
	}
	old.PushOperator("old", "2.0.0", sample.New("whole", "1.0.0", "2.0.0"))
	old.Push("old/spoilt", "2.0.0", []byte("no archive"))

	d := start(t, "sources:\n"+fbctest.PathSource("up", index, "exclude: [unwanted]", "pins: ['held:1.0.0']")+
		images.Source("team", "team", "tags: ['v*', '9*']", "pins: ['tool-bundle:2.0.0']", "inferEdges: false")+
		old.Source("old", "pins: ['whole:1.0.0']")+old.Source("idle", "paused: true")+`
catalogs:
  - name: prod
    sources: [up, team]
    packages: [app, emptied, held, broken, tool, unwanted]
    dependencies: include
    rules: [{package: app, block: [1.1.0]}, {package: emptied, versions: ">5.0.0"}]
`)
	d.Settle("team")
	d.Settle("old")
	old.Delete("old/gone")
	d.Sync("old")

	for subject, want := range map[string]string{
		"prod/app@1.0.0":      "served",
		"prod/app@v1.2.0":     "served",
		"prod/app@app.v1.2.0": "served",
		"prod/app":            "served; block rules[0].block",
		"prod/app@1.1.0":      "block rules[0].block",
		"prod/app@9.0.0":      "clash sources",
		"prod/app@7.0.0":      "notInSource",
		"prod/emptied":        "versions rules[1].versions; versions rules[1].versions",
		"prod/other":          "filter packages",
		"prod/unwanted":       "filter exclude",
		"prod/held@2.0.0":     "pin pins",
		"up/held@2.0.0":       "pin pins",
		"up/held":             "served; pin pins",
		"prod/broken":         "rejected",
		"prod/tool@1.1.0":     "rejected",
		"prod/tool@1.5.0":     "filter tags",
		"prod/tool@3.0.0":     "pin pins",
		"prod/tool@0.1.0":     "notInSource",
		"prod/nothing":        "notInSource",
		"team/loose@1.0.0":    "notJoined",
		"old/whole@2.0.0":     "pin pins",
		"old/stray@2.0.0":     "finding",
		"old/spoilt@2.0.0":    "rejected",
		"old/gone":            "removed",
		"idle/any":            "notSynced",
	} {
		answer := d.Explain(subject)
		var got []string
		if answer.Served {
			got = append(got, "served")
		}
		for _, cause := range answer.KeptOut {
			got = append(got, strings.TrimSpace(string(cause.Reason)+" "+cause.Rule))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q, want %q\n%+v", subject, got, want, answer.KeptOut)
		}
	}
	if added := d.Explain("prod/lib").Included; added == nil || added.ForBundle != "app.v1.2.0" {
		t.Errorf("lib is there for %+v", added)
	}
	harness.Contains(t, harness.Run(t, 0, "explain", "prod/lib", "--server", d.URL).Stdout, "prod/lib is served, from source up.", "app.v1.2.0")
	harness.Contains(t, harness.Run(t, 0, "explain", "prod/emptied", "--server", d.URL).Stdout, "\n  2.0.0, 1.0.0, from stable: versions\n")
	for series, want := range map[string]float64{`"prod",reason="block"`: 1, `"prod",reason="versions"`: 2, `"prod",reason="minAge"`: 0, `"up",reason="pin"`: 1} {
		if got := d.Metric("catalogsync_catalog_bundles_kept_out{catalog=" + series + "}"); got != want {
			t.Errorf("kept out of %s: %v, want %v", series, got, want)
		}
	}
}

func TestExplainShowsWhereAVersionUpgradesTo(t *testing.T) {
	t.Parallel()
	chain, fork := fbctest.New("chain", "1.0.0", "1.1.0", "1.2.0", "1.3.0"), fbctest.New("fork", "1.0.0", "1.1.0", "1.2.0", "2.0.0")
	chain.Channels[0].Entries[0].Replaces, chain.Channels[0].Entries[0].SkipRange = "chain.v0.9.0", "<0.5.0"
	// OLM v0 never goes to 1.2.0, which is skipped. OLM v1 prefers it.
	fork.Channels[0].Entries[2].Replaces = "fork.v1.0.0"
	fork.Channels[0].Entries[3] = fbctest.Entry{Name: "fork.v2.0.0", Replaces: "fork.v1.1.0", Skips: []string{"fork.v1.2.0"}}
	fork.Channels = append(fork.Channels, fbctest.Channel{Name: "next", Entries: []fbctest.Entry{{Name: "fork.v2.0.0"}}})
	d := start(t, "sources:\n"+fbctest.PathSource("up", harness.WriteFiles(t, t.TempDir(), fbctest.Files(chain, fork)))+
		"catalogs: [{name: prod, sources: [up], rules: [{package: chain, block: [1.2.0]}]}]\n")
	for subject, want := range map[string]string{
		"prod/chain@1.0.0": "  stable (default): 1.0.0 → 1.1.0 → 1.3.0 (bridged), the head\n",
		"prod/chain@1.2.0": "  stable (default): 1.2.0 → 1.3.0, the head\n",
		"prod/chain@1.3.0": "  stable (default): it is the head\n",
		"up/chain@0.9.0":   "  stable (default): 0.9.0 → 1.0.0 → 1.1.0 → 1.2.0 → 1.3.0, the head\n",
		"up/chain@0.4.0":   "  stable (default): 0.4.0 → 1.0.0 → 1.1.0 → 1.2.0 → 1.3.0, the head\n",
		"up/chain@0.7.0":   "  stable (default): no upgrade\n",
		"up/fork@1.0.0": lines("  stable (default), under OLM v0: 1.0.0 → 1.1.0 → 2.0.0, the head",
			"  stable (default), under OLM v1: 1.0.0 → 1.2.0 → 2.0.0, the head", "  No upgrade in 1 other channel: next"),
	} {
		harness.Contains(t, harness.Run(t, 0, "explain", subject, "--server", d.URL).Stdout, "Upgrades:\n"+want)
	}

	ask := func(args ...string) (answer explain.Answer) {
		harness.Check(t, json.Unmarshal([]byte(harness.Run(t, 0, append([]string{"explain", "prod/chain@1.2.0", "-o", "json"}, args...)...).Stdout), &answer))
		return answer
	}
	want, whileLocked := d.Explain("prod/chain@1.2.0"), ask("--config", d.Config, "--server", d.URL)
	harness.Contains(t, harness.Run(t, 2, "explain", "prud/chain", "--server", d.URL).Stderr, `no such catalog: "prud"; there are: up, prod`)
	for path, code := range map[string]int{"catalog=prod": http.StatusBadRequest, "catalog=prud&package=chain": http.StatusNotFound} {
		if got, _, _ := d.Do(http.MethodGet, "/api/v1/explain?"+path); got != code {
			t.Errorf("%s gives %d, want %d", path, got, code)
		}
	}
	d.Stop()
	if diff := cmp.Diff(want, whileLocked) + cmp.Diff(want, ask("--config", d.Config)); diff != "" {
		t.Error(diff)
	}
	harness.Contains(t, harness.Run(t, 2, "explain", "prud/chain", "--config", d.Config).Stderr, "no such catalog")
	for _, subject := range []string{"chain", "prod/", "prod/chain@", "prod/chain/1.0.0"} {
		harness.Contains(t, harness.Run(t, 2, "explain", subject, "--config", d.Config).Stderr, "CATALOG/PACKAGE@VERSION")
	}
}

func TestExplainKeepsControlCharactersOffTheTerminal(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	operator := sample.New("a", "1.0.0")
	operator.Extra = []archive.File{file("1.0.0/\x1b[2J.yaml", "{")}
	harness.WriteFiles(t, filepath.Join(dir, "a"), operator.Files())
	config := harness.WriteConfig(t, "sources:\n"+ocitest.Entry("up", "type: directory", "path: "+dir))
	harness.Run(t, 0, "sync", "--config", config)
	for subject, want := range map[string]string{"up/a": "unreadable-file", "up/a@\x1b[2J": "is not served"} {
		if text := harness.Run(t, 0, "explain", subject, "--config", config).Stdout; strings.Contains(text, "\x1b") || !strings.Contains(text, want) {
			t.Errorf("%q", text)
		}
	}
}
