package observe

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"catalogsync/catalog"
	"catalogsync/internal/report/doctor"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
)

func serveGraphs(t *testing.T, reply string) string {
	routes := http.NewServeMux()
	routes.Handle("/", harness.Reply(http.StatusOK, reply))
	routes.Handle("/api/v1/declared", harness.Reply(http.StatusOK, "{}"))
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}

func TestDoctorTakesTheSkipRangeThatOLMIsGiven(t *testing.T) {
	current := func(onEntry, onBundle string) string {
		reply, err := json.Marshal([]status.Graphs{{Name: "main", Synced: true, KeptOut: &status.KeptOut{}, Packages: []*catalog.Package{{
			Name: "db", DefaultChannel: "stable",
			Channels: []catalog.Channel{{Name: "stable", Entries: []catalog.Entry{{Name: "db.v2.0.0", SkipRange: onEntry}}}},
			Bundles:  []*catalog.Bundle{{Name: "db.v2.0.0", Version: "2.0.0", SkipRange: onBundle}},
		}}}})
		harness.Check(t, err)
		return string(reply)
	}
	file := writeManifest(t, subscribe("a", "db", installed("db.v1.0.0")))
	for name, test := range map[string]struct{ reply, codes string }{
		"on the entry alone":  {current("<2.0.0", ""), ""},
		"on the bundle alone": {current("", "<2.0.0"), "no-upgrade-path"},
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
