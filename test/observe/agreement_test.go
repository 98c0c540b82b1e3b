package observe

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"catalogsync/catalog"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/doctor"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
)

var drawnNode = regexp.MustCompile(`(?s)<g class="node [^>]*><title>(.*?)</title>(.*?)</g>`)

func TestPageAndDoctorAgreeOnWhatIsStuck(t *testing.T) {
	// Each package is the chain 1.0.0, 2.0.0, 3.0.0, 4.0.0 with one change.
	tests := map[string]struct {
		change func(v []sample.Version)
		stuck  []string
	}{
		"plain":          {func([]sample.Version) {}, nil},
		"behind-skipped": {func(v []sample.Version) { v[3].Skips = []string{"3.0.0"} }, []string{"1.0.0", "2.0.0"}},
		"saved-by-range": {func(v []sample.Version) { v[3].Skips, v[3].SkipRange = []string{"3.0.0"}, ">=2.0.0 <4.0.0" }, nil},
		"absent": {func(v []sample.Version) {
			v[0].Replaces, v[0].Skips, v[1].Skips, v[3].SkipRange = "0.9.0", []string{"0.1.0"}, []string{"1.0.0"}, "<0.5.0"
		}, []string{"0.9.0"}},
		"range-leads-down": {func(v []sample.Version) { v[0].SkipRange, v[3].Skips = "2.0.0", []string{"3.0.0"} }, []string{"1.0.0", "2.0.0"}},
	}
	registry := harness.NewRegistry(t)
	for name, test := range tests {
		operator := sample.New(name, "1.0.0", "2.0.0", "3.0.0", "4.0.0")
		test.change(operator.Versions)
		registry.PushOperator("main", "1.0.0", operator)
	}
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("main"))
	d.Settle("main")

	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var subscriptions string
			var stuckOnPage, stuckForDoctor []string
			nodes := drawnNode.FindAllStringSubmatch(d.Get("/catalogs/main/packages/"+name), -1)
			if len(nodes) < 4 {
				t.Fatalf("the page draws %d versions", len(nodes))
			}
			for _, node := range nodes {
				// The namespace tells which version a risk is about.
				version := strings.TrimPrefix(node[1], name+".v")
				subscriptions += subscribe(version, name, installed(node[1]))
				if strings.Contains(node[2], "no path to the head under OLM v0") {
					stuckOnPage = append(stuckOnPage, version)
				}
			}
			codes := slices.Repeat([]string{"no-upgrade-path"}, len(test.stuck))
			for _, risk := range examine(t, codes, "--server", d.URL, "-f", writeManifest(t, subscriptions)).Risks {
				version, _, _ := strings.Cut(strings.TrimPrefix(risk.Object, "Subscription "), "/")
				stuckForDoctor = append(stuckForDoctor, version)
			}
			if slices.Sort(stuckOnPage); !slices.Equal(stuckOnPage, test.stuck) || !slices.Equal(stuckForDoctor, test.stuck) {
				t.Errorf("the page marks %q and doctor reports %q, want %q", stuckOnPage, stuckForDoctor, test.stuck)
			}
		})
	}
}

func serveGraphs(t *testing.T, reply string) string {
	server := httptest.NewServer(harness.Reply(http.StatusOK, reply))
	t.Cleanup(server.Close)
	return server.URL
}

func TestDoctorTakesTheSkipRangeThatOLMIsGiven(t *testing.T) {
	current := func(onEntry, onBundle string) string {
		reply, err := json.Marshal([]status.Graphs{{Name: "main", Synced: true, Packages: []*catalog.Package{{
			Name: "db", DefaultChannel: "stable",
			Channels: []catalog.Channel{{Name: "stable", Entries: []catalog.Entry{{Name: "db.v2.0.0", SkipRange: onEntry}}}},
			Bundles:  []*catalog.Bundle{{Name: "db.v2.0.0", Version: "2.0.0", SkipRange: onBundle}},
		}}}})
		harness.Check(t, err)
		return string(reply)
	}
	const older = `[{"name": "main", "synced": true, "packages": [{"name": "db", "defaultChannel": "stable",
		"channels": [{"name": "stable", "entries": [{"name": "db.v2.0.0"}]}], "bundles": [{"name": "db.v2.0.0", "version": "2.0.0", "skipRange": "<2.0.0"}]}]}]`
	file := writeManifest(t, subscribe("a", "db", installed("db.v1.0.0")))
	for name, test := range map[string]struct{ reply, codes string }{
		"on the entry alone":                {current("<2.0.0", ""), ""},
		"on the bundle alone":               {current("", "<2.0.0"), "no-upgrade-path"},
		"on the bundle, by an older daemon": {older, ""},
	} {
		t.Run(name, func(t *testing.T) {
			if report := examine(t, strings.Fields(test.codes), "--server", serveGraphs(t, test.reply), "-f", file); len(report.Skipped) > 0 {
				t.Errorf("skipped %q", report.Skipped)
			}
		})
	}
}

func TestDoctorRefusesABadReply(t *testing.T) {
	db := func(entries, bundles string) string {
		return fmt.Sprintf(`{"name": "db", "defaultChannel": "stable", "channels": [{"name": "stable", "entries": %s}], "bundles": %s}`, entries, bundles)
	}
	file := writeManifest(t, subscribe("a", "db", installed("db.v1.0.0")))
	for says, pkg := range map[string]string{
		"a package is null":             "null",
		"cannot unmarshal":              "7",
		"package db [2J: the default":   `{"name": "db\u001b[2J"}`,
		"no head":                       db(`[]`, `[]`),
		"a bundle is nil":               db(`[{"name": "a"}]`, `[null]`),
		"none of the package's bundles": db(`[{"name": "a"}]`, `[]`),
		"2 heads":                       db(`[{"name": "a"}, {"name": "b"}]`, `[{"name": "a"}, {"name": "b"}]`),
	} {
		server := serveGraphs(t, `[{"name": "main", "synced": true, "packages": [`+pkg+`]}]`)
		output := harness.Run(t, 1, "doctor", "-o", "json", "--server", server, "-f", file)
		harness.Contains(t, output.Stderr, "does not answer as catalogsync does", says)
		var report doctor.Report
		if harness.Check(t, json.Unmarshal([]byte(output.Stdout), &report)); len(report.Risks) > 0 {
			t.Errorf("a bad reply gives the risks %+v", report.Risks)
		}
	}
}
