package observe

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/report/doctor"
	"catalogsync/test/harness"
)

// subscribe returns a document. The lines follow those of the spec, with their own indentation.
func subscribe(namespace, pkg string, lines ...string) string {
	return fmt.Sprintf("---\napiVersion: operators.coreos.com/v1alpha1\nkind: Subscription\nmetadata: {name: %s, namespace: %s}\nspec:\n  name: %[1]s\n  source: main\n  sourceNamespace: olm\n%[3]s\n",
		pkg, namespace, strings.Join(lines, "\n"))
}

func installed(csv string) string { return "status: {installedCSV: " + csv + "}" }

// examine runs doctor, and wants just these codes and the exit status that goes with them.
func examine(t *testing.T, codes []string, args ...string) (report doctor.Report) {
	t.Helper()
	output := harness.Run(t, min(len(codes), 1), append([]string{"doctor", "-o", "json"}, args...)...)
	harness.Check(t, json.Unmarshal([]byte(output.Stdout), &report))
	var got []string
	for _, risk := range report.Risks {
		if got = append(got, risk.Code); risk.Object == "" || risk.Problem == "" || risk.Consequence == "" || risk.Fix == "" {
			t.Errorf("incomplete: %+v", risk)
		}
	}
	if !slices.Equal(got, codes) {
		t.Fatalf("got %q, want %q\n%s", got, codes, output.Stdout)
	}
	return report
}

func writeManifest(t *testing.T, text string) string {
	return harness.WriteFile(t, filepath.Join(t.TempDir(), "subscriptions.yaml"), text)
}

func startForDoctor(t *testing.T) *harness.Daemon {
	registry := harness.NewRegistry(t)
	db := sample.Operator{
		Name: "db", Channels: []sample.Channel{{Name: "stable", Head: "1.3.0"}, {Name: "fast", Head: "2.0.0"}},
		Versions: []sample.Version{
			{Version: "1.1.0", Replaces: "1.0.0"}, {Version: "1.2.0", Replaces: "1.1.0", Skips: []string{"1.1.1"}},
			{Version: "1.3.0", Replaces: "1.2.0"}, {Version: "2.0.0", SkipRange: ">=0.5.0 <1.0.0"},
		},
	}
	// Only a version that is skipped replaces 1.0.0, and OLM never upgrades to one of those.
	stranded := sample.New("stranded", "1.0.0", "1.1.0", "1.2.0")
	stranded.Versions[2].Skips = []string{"1.1.0"}
	twin := sample.New("twin", "1.0.0")
	twin.ServiceAccount = "db"
	for _, operator := range []sample.Operator{db, stranded, twin, sample.New("web", "1.0.0")} {
		registry.PushOperator("main", "1.0.0", operator)
	}
	d := harness.StartDaemon(t, "kubernetes: {catalogNamespace: olm}\nsources:\n"+registry.Source("main")+registry.Source("idle", "paused: true"))
	d.Settle("main")
	return d
}

func TestDoctorOnFiles(t *testing.T) {
	const (
		manual = "  installPlanApproval: Manual"
		plan   = "{apiVersion: operators.coreos.com/v1alpha1, kind: InstallPlan, metadata: {name: p, namespace: a}, spec: {clusterServiceVersionNames: %s, approved: %t}}"
		oldCSV = "---\n{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: db-old, namespace: a}, spec: {version: 0.9.0}}"
	)
	d := startForDoctor(t)
	for _, test := range []struct{ name, text, codes, says string }{
		{"healthy", subscribe("a", "db", "  channel: stable", "  config: {env: [{name: A, value: b}], resources: {limits: {cpu: 1}}}") + subscribe("a", "web"), "", ""},
		{"Manual alone", subscribe("a", "db", manual) + subscribe("b", "web"), "", ""},
		{"one object twice", subscribe("a", "db", manual) + subscribe("a", "db", manual), "", ""},
		{"Manual beside Automatic", subscribe("a", "db", manual) + subscribe("a", "web"), "shared-approval", "db (Manual) and web (Automatic)"},
		{"two Manual", subscribe("a", "db", manual) + subscribe("a", "web", manual), "shared-approval", "web (Manual)"},
		{"plan of two", fmt.Sprintf(plan, "[x, w]", false), "plan-moves-several", "w and x"},
		{"plan of one", fmt.Sprintf(plan, "[x]", false), "", ""},
		{"approved plan", fmt.Sprintf(plan, "[x, w]", true), "", ""},
		{"malformed plan", fmt.Sprintf(plan, "x", false), "unreadable", "must be a list"},

		{"config as a list", subscribe("a", "db", "  config:", "  - env: [{name: A, value: b}]"), "config-shape", "spec.config is a list, and must be a mapping"},
		{"env beside config", subscribe("a", "db", "  config:", "  env: [{name: A, value: b}]"), "config-shape", "spec.env is beside spec.config"},
		{"config beside spec", subscribe("a", "db", "config: {env: []}"), "config-shape", "config is beside spec"},
		{"env as a mapping", subscribe("a", "db", "  config: {env: {A: b}}"), "config-shape", "spec.config.env is a mapping, and must be a list"},
		{"number as a value", subscribe("a", "db", "  config: {env: [{name: A, value: 1}]}"), "config-shape", "env.value is a number, and must be text"},
		{"misspelt key", subscribe("a", "db", "  config: {nodeselector: {a: b}}"), "config-shape", `unknown field "nodeselector"`},
		{"bad quantity", subscribe("a", "db", "  config: {resources: {limits: {cpu: lots}}}"), "config-shape", "spec.config.resources"},
		{"selector", subscribe("a", "db", "  config: {selector: {matchLabels: {a: b}}}"), "ignored-selector", "ignores"},
		{"one proxy variable", subscribe("a", "db", "  config: {env: [{name: HTTP_PROXY, value: p}]}"), "partial-proxy", "not HTTPS_PROXY and NO_PROXY"},
		{"all proxy variables", subscribe("a", "db", "  config: {env: [{name: HTTP_PROXY}, {name: HTTPS_PROXY}, {name: NO_PROXY}]}"), "", ""},
		{"channel as a number", subscribe("a", "db", "  channel: 4.10", manual) + subscribe("a", "web"), "malformed shared-approval", "spec.channel is a number"},
		{"wrong shape and gone", subscribe("a", "none", "  config: []"), "config-shape package-gone", "a list"},

		{"shared account", subscribe("a", "db") + subscribe("a", "twin"), "shared-service-account", "db and twin"},
		{"same account apart", subscribe("a", "db") + subscribe("b", "twin"), "", ""},
		{"package gone", subscribe("a", "none"), "package-gone", "no package none"},
		{"channel gone", subscribe("a", "db", "  channel: beta"), "channel-gone", "no channel beta"},
		{"startingCSV of another channel", subscribe("a", "db", "  channel: stable", "  startingCSV: db.v2.0.0"), "starting-csv-gone", "db.v2.0.0"},
		{"startingCSV in any channel", subscribe("a", "db", "  startingCSV: db.v2.0.0"), "", ""},
		{"startingCSV that has done its job", subscribe("a", "db", "  startingCSV: db.v0.1.0", installed("db.v1.3.0")), "", ""},
		{"way by a dangling replaces", subscribe("a", "db", "  channel: stable", installed("db.v1.0.0")), "", ""},
		{"way by skips", subscribe("a", "db", "  channel: stable", installed("db.v1.1.1")), "", ""},
		{"way by skipRange", subscribe("a", "db", "  channel: fast", installed("db.v0.9.0")), "", ""},
		{"way by the CSV's own version", subscribe("a", "db", "  channel: fast", installed("db-old")) + oldCSV, "", ""},
		{"no way", subscribe("a", "db", "  channel: fast", installed("db.v1.2.0")), "no-upgrade-path", "from db.v1.2.0 to the head, db.v2.0.0"},
		{"no way but through a skipped version", subscribe("a", "stranded", installed("stranded.v1.0.0")), "no-upgrade-path", "stranded.v1.0.0"},
		{"another project's kind", "{apiVersion: messaging.knative.dev/v1, kind: Subscription, spec: {channel: {name: a}}}", "", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			report := examine(t, strings.Fields(test.codes), "--server", d.URL, "-f", writeManifest(t, test.text))
			if len(report.Skipped) > 0 {
				t.Errorf("skipped %q", report.Skipped)
			}
			if test.codes != "" {
				harness.Contains(t, report.Risks[0].Problem, test.says)
			}
		})
	}
}

func TestDoctorReadsFilesAsPeopleSaveThem(t *testing.T) {
	const item = `{"metadata": {"name": "listed", "namespace": "d"}, "spec": {"name": "x", "source": "s", "sourceNamespace": "olm", "config": []}}`
	typed := `{"apiVersion": "operators.coreos.com/v1alpha1", "kind": "SubscriptionList", "items": [7, ` + item + `]}`
	dir := harness.WriteFiles(t, t.TempDir(), []archive.File{
		{Path: "a.yaml", Data: []byte("\ufeff" + strings.ReplaceAll(subscribe("a", "db")+"---\nkind: [unclosed\n"+subscribe("b", "db", "  config: []"), "\n", "\r\n"))},
		{Path: "deep/list.json", Data: []byte(`{"kind": "ConfigMap", "apiVersion": "v1"} {"apiVersion": "v1", "kind": "List", "items": [` + typed + `]}`)},
		{Path: "empty.yml", Data: []byte("# nothing\n---\n")},
		{Path: "._a.yaml", Data: []byte("\x00\x05")},
		{Path: "notes.txt", Data: []byte("kind: [")},
	})
	report := examine(t, []string{"unreadable", "config-shape", "malformed", "config-shape"}, "-f", dir)
	harness.Contains(t, report.Risks[0].Object, "a.yaml, document 2")
	harness.Contains(t, report.Risks[3].Object, "Subscription d/listed", "list.json")
	if report := examine(t, nil, "-f", writeManifest(t, subscribe("b", "db", "  config: []")), "-f", writeManifest(t, subscribe("a", "db")), "-n", "a"); report.Subscriptions != 1 {
		t.Errorf("-n leaves %d Subscriptions", report.Subscriptions)
	}
}

func TestDoctorPrintsPlainTextFromStdin(t *testing.T) {
	command := exec.CommandContext(t.Context(), harness.Binary(), "doctor", "-f", "-")
	command.Stdin = strings.NewReader(subscribe("a", `"db\e[2J\nforged"`, "  config: []"))
	output, _ := command.Output()
	harness.Contains(t, string(output), "Subscription a/db [2J forged (stdin): config-shape", "Consequence:", "Fix:", "  config:\n", "    env:\n",
		"Skipped the checks of packages", "give --server or --config", "1 risk found in 1 Subscription")
	if code := command.ProcessState.ExitCode(); code != 1 {
		t.Errorf("exit status %d", code)
	}
}

func TestDoctorJudgesOnlyByCatalogsThatItHas(t *testing.T) {
	d, gone := startForDoctor(t), subscribe("a", "none")
	for source, says := range map[string]string{
		"source: other\n  sourceNamespace: olm": "olm/other, which is not one of our catalogs",
		"source: main\n  sourceNamespace: else": "else/main, which is not one of our catalogs",
	} {
		report := examine(t, nil, "--server", d.URL, "-f", writeManifest(t, strings.Replace(gone, "source: main\n  sourceNamespace: olm", source, 1)))
		harness.Contains(t, strings.Join(report.Skipped, "\n"), says)
	}

	// A catalog of ours that has never been synced can judge nothing, and a pipeline must not pass on that.
	unsynced := writeManifest(t, strings.Replace(gone, "source: main", "source: idle", 1))
	emptyStore := harness.WriteConfig(t, "sources:\n  - {name: idle, type: directory, path: absent}\n")
	for _, from := range [][]string{{"--server", d.URL}, {"--config", emptyStore}} {
		output := harness.Run(t, 1, append([]string{"doctor", "-f", unsynced}, from...)...)
		harness.Contains(t, output.Stdout, "never been synced")
		harness.Contains(t, output.Stderr, "Subscriptions to idle were not checked")
	}

	file := writeManifest(t, gone)
	examine(t, []string{"package-gone"}, "--config", d.Config, "--server", d.URL, "-f", file)
	d.Stop()
	examine(t, []string{"package-gone"}, "--config", d.Config, "-f", file)

	broken := httptest.NewServer(harness.Reply(http.StatusServiceUnavailable, "down"))
	defer broken.Close()
	output := harness.Run(t, 1, "doctor", "--server", broken.URL, "-f", file)
	harness.Contains(t, output.Stdout, "Skipped the checks of packages", "No risks found")
	harness.Contains(t, output.Stderr, "read the catalogs", "503")

	missing := filepath.Join(t.TempDir(), "missing")
	harness.Run(t, 2, "doctor", "-f", missing)
	harness.Run(t, 2, "doctor", "--kubeconfig", missing)
	harness.Run(t, 2, "doctor", "--config", missing, "-f", file)
}

func TestLintWarnsOfAShippedServiceAccount(t *testing.T) {
	for account, warned := range map[string]bool{"db": true, "helper": false} {
		operator := sample.New("db", "1.0.0")
		operator.Extra = []archive.File{{Path: "1.0.0/account.yaml", Data: []byte("{apiVersion: v1, kind: ServiceAccount, metadata: {name: " + account + "}}")}}
		output := harness.Run(t, 0, "lint", "-o", "json", harness.WriteFiles(t, t.TempDir(), operator.Files())).Stdout
		if strings.Contains(output, "duplicate-service-account") != warned {
			t.Errorf("with the account %s:\n%s", account, output)
		}
	}
}
