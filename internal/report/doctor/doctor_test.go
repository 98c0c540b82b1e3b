package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"catalogsync/catalog"
	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
	"catalogsync/internal/status"
)

// object returns a YAML document in namespace ns. The body is further top-level keys, in flow style.
func object(kind, name, body string) string {
	return fmt.Sprintf("---\n{kind: %s, metadata: {name: %s, namespace: ns}, %s}\n", kind, name, body)
}

// subscribe returns a Subscription to a package of catalog ns/main. spec and state are further keys of its spec and its status.
func subscribe(pkg, spec, state string) string {
	return object("Subscription", pkg, fmt.Sprintf("spec: {name: %s, source: main, sourceNamespace: ns, %s}, status: {%s}", pkg, spec, state))
}

func holds(condition string) string {
	return fmt.Sprintf("conditions: [{type: %s, status: 'True', message: the cause}]", condition)
}

func job(name, created, conditions string) string {
	return fmt.Sprintf("---\n{kind: Job, metadata: {name: %s, namespace: ns, creationTimestamp: '%sT00:00:00Z'}, status: {%s}, "+
		"spec: {template: {spec: {initContainers: [{image: example.com/db, command: [/util/cpb]}]}}}}\n", name, created, conditions)
}

// twoChannels has 1.0.0 and 2.0.0 in its default channel stable, and 3.0.0 alone in fast.
func twoChannels(t *testing.T, name, account string, deprecations ...catalog.Deprecation) *catalog.Package {
	t.Helper()
	draft := catalog.Package{Name: name, DefaultChannel: "stable", Deprecations: deprecations, Channels: []catalog.Channel{
		{Name: "stable", Entries: []catalog.Entry{{Name: name + ".v1.0.0"}, {Name: name + ".v2.0.0", Replaces: name + ".v1.0.0"}}},
		{Name: "fast", Entries: []catalog.Entry{{Name: name + ".v3.0.0"}}},
	}}
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		draft.Bundles = append(draft.Bundles, &catalog.Bundle{Name: name + ".v" + version, Version: version, ServiceAccounts: []string{account}})
	}
	pkg, err := catalog.NewPackage(draft)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

func mainCatalog(t *testing.T) status.Graphs {
	t.Helper()
	return catalogOf("main",
		twoChannels(t, "db", "shared"),
		twoChannels(t, "twin", "shared"),
		twoChannels(t, "web", "default"),
		twoChannels(t, "api", "default"),
		twoChannels(t, "retired", "retired", catalog.Deprecation{Message: "gone"}),
		twoChannels(t, "aging", "aging", catalog.Deprecation{Channel: "fast", Message: "closed"}, catalog.Deprecation{Bundle: "aging.v1.0.0", Message: "old"}),
	)
}

func catalogOf(name string, packages ...*catalog.Package) status.Graphs {
	slices.SortFunc(packages, func(a, b *catalog.Package) int { return strings.Compare(a.Name, b.Name) })
	return status.Graphs{Name: name, Namespace: "ns", Synced: true, Packages: packages, KeptOut: &status.KeptOut{}}
}

// declarations stands in for a backend. It has what is declared by bundle, and any other bundle supports every install mode.
type declarations map[string]status.Declared

func (d declarations) Declared(_ context.Context, _, _, bundle string) (status.Declared, error) {
	declared, found := d[bundle]
	if !found {
		declared.InstallModes = modes("OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces")
	}
	declared.Bundle = bundle
	return declared, nil
}

func (declarations) ServiceAccounts(context.Context, string, string, string) ([]string, error) {
	return nil, nil
}

func modes(names ...v1alpha1.InstallModeType) []v1alpha1.InstallMode {
	return lists.Map(names, func(name v1alpha1.InstallModeType) v1alpha1.InstallMode {
		return v1alpha1.InstallMode{Type: name, Supported: true}
	})
}

// writeTree writes files into a new folder, and makes that the current one.
func writeTree(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func examinePaths(t *testing.T, options Options, paths ...string) Report {
	t.Helper()
	if options.Bundles == nil {
		options.Bundles = declarations{}
	}
	files, err := ReadFiles(paths, FileOptions{Command: "doctor"})
	if err != nil {
		t.Fatal(err)
	}
	d, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	return Join(files.Report, d.Report(), d.ExamineFiles(t.Context(), files))
}

func examine(t *testing.T, options Options, documents string) Report {
	t.Helper()
	writeTree(t, map[string]string{"all.yaml": documents})
	return examinePaths(t, options, "all.yaml")
}

// expect wants just these codes, and the text somewhere in the report.
func expect(t *testing.T, report Report, codes, says string) {
	t.Helper()
	if got := codesOf(report); got != codes || !strings.Contains(fmt.Sprint(report), says) {
		t.Errorf("got the risks %q, want %q and the text %q: %+v", got, codes, says, report)
	}
}

func codesOf(report Report) string {
	var codes []string
	for _, risk := range report.Risks {
		codes = append(codes, risk.Code)
	}
	return strings.Join(codes, " ")
}

func TestRisks(t *testing.T) {
	const (
		manual    = "installPlanApproval: Manual"
		installed = "installedCSV: db.v1.0.0, currentCSV: db.v1.0.0"
		planned   = "installPlanRef: {name: plan}"
		running   = "status: {phase: Succeeded}"
		twoCSVs   = "spec: {clusterServiceVersionNames: [a, b], approved: %t}, status: {phase: %s}"
	)
	db := subscribe("db", "", "")
	for _, test := range []struct {
		name, documents, codes string
		// says is a part of the first risk's problem or fix.
		says string
	}{
		{"a sound Subscription", db, "", ""},
		{"broken YAML hides no other document", "---\n{a: [\n" + subscribe("none", "", ""), "unreadable package-gone", ""},
		{"another project's Subscription", object("Subscription", "x", "apiVersion: messaging.knative.dev/v1"), "", ""},

		{"a channel that YAML reads as a number", subscribe("db", "channel: 4.10", ""), "malformed", "spec.channel is a number"},
		{"no source", object("Subscription", "db", "spec: {name: db}"), "malformed", "required"},
		{"a version that the API lacks", strings.Replace(db, "{kind:", "{apiVersion: operators.coreos.com/v1, kind:", 1), "malformed", "v1alpha1"},
		{"a misspelled group", strings.Replace(db, "{kind:", "{apiVersion: operator.coreos.com/v1alpha1, kind:", 1), "malformed", "apiVersion must be"},
		{"a misspelled kind", strings.Replace(db, "Subscription", "subscription", 1), "malformed", "kind must be"},
		{"no name", strings.Replace(db, "{name: db, namespace", "{namespace", 1), "malformed", "metadata.name"},
		{"config as a list", subscribe("db", "config: [{env: []}]", ""), "config-shape", "must be a mapping"},
		{"env beside config", subscribe("db", "env: []", ""), "config-shape", "Indent env under config"},
		{"a misspelled key of config", subscribe("db", "config: {envs: []}", ""), "config-shape", "envs"},
		{"a misspelled key of spec", subscribe("db", "startingCsv: db.v1.0.0", ""), "ignored-field", "startingCsv"},
		{"manual in lower case", subscribe("db", "installPlanApproval: manual", ""), "ignored-field", "takes for Automatic"},
		{"automatic in lower case", subscribe("db", "installPlanApproval: automatic", ""), "", ""},
		{"a selector", subscribe("db", "config: {selector: {matchLabels: {a: b}}}", ""), "ignored-selector", ""},
		{"an empty selector", subscribe("db", "config: {selector: {}}", ""), "", ""},
		{"one proxy variable", subscribe("db", "config: {env: [{name: HTTP_PROXY}]}", ""), "partial-proxy", "not HTTPS_PROXY and NO_PROXY"},
		{"all proxy variables", subscribe("db", "config: {env: [{name: HTTP_PROXY}, {name: HTTPS_PROXY}, {name: NO_PROXY}]}", ""), "", ""},

		{"no such package", subscribe("none", "", ""), "package-gone", "has no package none"},
		{"no such channel", subscribe("db", "channel: beta", ""), "channel-gone", "fast, stable"},
		{"a startingCSV of another channel", subscribe("db", "channel: stable, startingCSV: db.v3.0.0", ""), "starting-csv-gone", "db.v2.0.0"},
		{"a startingCSV with no channel may be in any", subscribe("db", "startingCSV: db.v3.0.0", ""), "", ""},
		{"a startingCSV is ignored once installed", subscribe("db", "startingCSV: db.v0.1.0", installed), "", ""},
		{"a channel that does not lead on", subscribe("db", "channel: fast", installed), "no-upgrade-path", "leads on from it: stable"},
		{"a version that no channel knows", subscribe("db", "", "installedCSV: db.v0.1.0"), "no-upgrade-path", "Publish a version"},

		{"a deprecated package", subscribe("retired", "", ""), "deprecated-package", "gone"},
		{"a deprecated channel", subscribe("aging", "channel: fast", ""), "deprecated-channel", "not deprecated: stable"},
		{"a deprecated bundle that is installed", subscribe("aging", "", "installedCSV: aging.v1.0.0"), "deprecated-bundle", "The installed"},
		{"a deprecated bundle to start from", subscribe("aging", "startingCSV: aging.v1.0.0", ""), "deprecated-bundle", "would install"},
		{"deprecations that do not apply", subscribe("aging", "", ""), "", ""},

		{"Manual beside Automatic", subscribe("web", manual, "") + db, "shared-approval", "db (Automatic) and web (Manual)"},
		{"two variants of one Manual Subscription", subscribe("db", manual, "") + subscribe("db", manual, ""), "", ""},
		{"one account for two packages", db + subscribe("twin", "", ""), "shared-service-account", "db and twin"},
		{"the default account is shared freely", subscribe("web", "", "") + subscribe("api", "", ""), "", ""},
		{"two OperatorGroups", db + object("OperatorGroup", "a", "") + object("OperatorGroup", "b", ""), "operator-group", "2 OperatorGroups"},
		{"a waiting plan of two CSVs", object("InstallPlan", "plan", fmt.Sprintf(twoCSVs, false, "RequiresApproval")), "plan-moves-several", "a and b"},
		{"an approved plan of two CSVs", object("InstallPlan", "plan", fmt.Sprintf(twoCSVs, true, "Installing")), "", ""},

		{"a failed resolution is told once", subscribe("db", "", holds("ResolutionFailed")) + subscribe("web", "", holds("ResolutionFailed")),
			"resolution-failed", "the cause"},
		{"an unhealthy catalog", subscribe("db", "", holds("CatalogSourcesUnhealthy")), "catalog-unhealthy", ""},
		{"a plan that is awaited and gone", subscribe("db", "", holds("InstallPlanMissing")), "plan-missing", ""},
		{"a plan that was pruned", subscribe("db", "", installed+", "+holds("InstallPlanMissing")), "", ""},
		{"a failed plan", subscribe("db", "", planned) + object("InstallPlan", "plan", "status: {phase: Failed, message: refused}"), "plan-failed", "refused"},
		{"a failed plan of the past", db + object("InstallPlan", "plan", "status: {phase: Failed}"), "", ""},
		{"a stuck plan", subscribe("db", "", planned) + object("InstallPlan", "plan", "status: {phase: Installing, message: refused}"), "plan-stuck", "refused"},
		{"a failed CSV", subscribe("db", "", installed) + object("ClusterServiceVersion", "db.v1.0.0", "status: {phase: Failed, reason: R, message: M}"),
			"csv-failed", "R: M"},

		{"a CSV with no Subscription", db + object("ClusterServiceVersion", "web.v1.0.0", running), "unowned-csv", ""},
		{"OLM's own CSV", db + object("ClusterServiceVersion", "packageserver", running), "", ""},
		{"a copied CSV", db + object("ClusterServiceVersion", "web.v1.0.0", "status: {phase: Succeeded, reason: Copied}"), "", ""},
		{"a CSV that blocks its Subscription", subscribe("db", "", holds("ResolutionFailed")) + object("ClusterServiceVersion", "db.v1.0.0", running),
			"left-over-csv resolution-failed", ""},

		{"a CSV that will block a new Subscription",
			db + "---\n{kind: ClusterServiceVersion, metadata: {name: db.v1.0.0, namespace: ns, uid: a}, " + running + "}", "left-over-csv", ""},

		{"a catalog that OLM cannot reach", db + object("CatalogSource", "main", "status: {connectionState: {lastObservedState: TRANSIENT_FAILURE}}"),
			"catalog-unreachable", ""},
		{"an idle connection", db + object("CatalogSource", "main", "status: {connectionState: {lastObservedState: IDLE}}"), "", ""},
		{"a failed unpack Job", db + job("a", "2026-01-01", holds("Failed")), "unpack-job-failed", "example.com/db"},
		{"a failed Job that was retried", db + job("a", "2026-01-01", holds("Failed")) + job("b", "2026-01-02", ""), "", ""},
		{"a failed Job that nobody awaits", subscribe("db", "", installed) + job("a", "2026-01-01", holds("Failed")), "", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			report := examine(t, Options{Catalogs: []status.Graphs{mainCatalog(t)}}, test.documents)
			if got := codesOf(report); got != test.codes {
				t.Fatalf("got the risks %q, want %q: %+v", got, test.codes, report.Risks)
			}
			if test.says != "" && !strings.Contains(report.Risks[0].Problem+report.Risks[0].Fix, test.says) {
				t.Errorf("the risk does not say %q: %+v", test.says, report.Risks[0])
			}
		})
	}
}

func TestAnAbsentObjectIsARiskOnlyIfItsKindWasListed(t *testing.T) {
	const subscription = `{"apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription", "metadata": {"name": "db", "namespace": "ns"},
		"spec": {"name": "db", "source": "main", "sourceNamespace": "ns"}, "status": {"installedCSV": "db.v1.0.0"}}`
	for listed, code := range map[string]string{"": "", "clusterserviceversions": "csv-missing", "operatorgroups": "operator-group",
		"catalogsources": "catalog-missing"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			switch path.Base(request.URL.Path) {
			case "subscriptions":
				fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "List", "items": [%s]}`, subscription)
			case listed:
				fmt.Fprint(w, `{"apiVersion": "v1", "kind": "List", "items": []}`)
			case "db.v1.0.0":
				w.WriteHeader(map[bool]int{true: http.StatusNotFound, false: http.StatusForbidden}[code == "csv-missing"])
			default:
				w.WriteHeader(http.StatusForbidden)
			}
		}))
		t.Cleanup(server.Close)
		writeTree(t, map[string]string{"kubeconfig": fmt.Sprintf(
			"{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", server.URL)})
		d, err := New(Options{})
		if err != nil {
			t.Fatal(err)
		}
		reports, failures := cluster.Each(t.Context(), []cluster.Target{{}}, cluster.Options{Kubeconfig: "kubeconfig", Surroundings: true},
			func(c *cluster.Cluster) (Report, error) { return d.ExamineCluster(t.Context(), c, nil, 0), nil })
		if failures != nil {
			t.Fatal(failures)
		}
		expect(t, reports[0], code, "")
	}
}

func TestACatalogThatCannotJudgeIsSkipped(t *testing.T) {
	for _, test := range []struct {
		name        string
		served      status.Graphs
		unavailable error
		skipped     string
		unsynced    []string
	}{
		{"of another name", status.Graphs{Name: "other", Synced: true}, nil, "not one of our catalogs", nil},
		{"in another namespace", status.Graphs{Name: "main", Namespace: "other", Synced: true}, nil, "not one of our catalogs", nil},
		{"never synced", status.Graphs{Name: "main"}, nil, "never been synced", []string{"main"}},
		{"of an earlier daemon", status.Graphs{Name: "other", Synced: true}, nil, "blocked versions", nil},
		{"unreadable", status.Graphs{Name: "main", Synced: true}, errors.New("no daemon"), "no daemon", nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			report := examine(t, Options{Catalogs: []status.Graphs{test.served}, Unavailable: test.unavailable}, subscribe("db", "", ""))
			if len(report.Risks) > 0 || !strings.Contains(strings.Join(report.Skipped, "\n"), test.skipped) || !slices.Equal(report.Unsynced, test.unsynced) {
				t.Errorf("got %+v, want no risk, a skip that says %q, and unsynced %q", report, test.skipped, test.unsynced)
			}
		})
	}
}
