package observe

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/test/harness"
)

// clusterObject returns a document of one of OLM's kinds. The rest is its further keys.
func clusterObject(kind, namespace, name, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: operators.coreos.com/v1alpha1, kind: %s, metadata: {name: %s, namespace: %s}, %s}\n", kind, name, namespace, rest)
}

func csvIn(namespace, name, status string) string {
	return clusterObject("ClusterServiceVersion", namespace, name, "status: {"+status+"}")
}

func reporting(condition, status string) string {
	return fmt.Sprintf("status: {conditions: [{type: %s, status: %q, reason: Because, message: \"its own\\nwords\"}]}", condition, status)
}

func connection(namespace, name, state string) string {
	return clusterObject("CatalogSource", namespace, name, "status: {connectionState: {address: 'there:50051', lastObservedState: "+state+"}}")
}

func unpackJob(name, day, condition string) string {
	return fmt.Sprintf(`---
{apiVersion: batch/v1, kind: Job, metadata: {name: %s, namespace: olm, creationTimestamp: "2026-01-%sT00:00:00Z"},
 spec: {template: {spec: {initContainers: [{image: util, command: [/bin/cp]}, {image: "r.example.com/db:1", command: [/util/cpb, /bundle]}]}}},
 status: {conditions: [{type: %s, status: "True", reason: DeadlineExceeded}]}}
`, name, day, condition)
}

func TestDoctorUsesWhatTheClusterReports(t *testing.T) {
	t.Parallel()
	healthy := subscribe("team", "db", installed("db.v1.0.0"))
	failedPlan := clusterObject("InstallPlan", "team", "install-1", "status: {phase: Failed, conditions: [{type: Installed, status: 'False', message: too large}]}")
	for _, test := range []struct{ name, objects, codes, says string }{
		{"a CSV that is left over", subscribe("team", "db", reporting("ResolutionFailed", "True")) + csvIn("team", "db.v1.0.0", "phase: Succeeded"),
			"left-over-csv resolution-failed", "ClusterServiceVersion team/db.v1.0.0"},
		{"OLM's words on one line", subscribe("team", "db", reporting("ResolutionFailed", "True")), "resolution-failed", "Because: its own"},
		{"one failure on two Subscriptions", subscribe("team", "db", reporting("ResolutionFailed", "True")) + subscribe("team", "mail", reporting("ResolutionFailed", "True")),
			"resolution-failed", "team/db"},
		{"a condition that is over", subscribe("team", "db", reporting("ResolutionFailed", "False")), "", ""},
		{"an unhealthy catalog", subscribe("team", "db", reporting("CatalogSourcesUnhealthy", "True")), "catalog-unhealthy", "Because"},
		{"a plan that is gone", subscribe("team", "db", reporting("InstallPlanMissing", "True")), "plan-missing", "Because"},
		{"a failure beside a malformed spec", subscribe("team", "db", "  channel: 4.10", reporting("InstallPlanFailed", "True")), "malformed plan-failed", "Because"},
		{"its plan has failed", subscribe("team", "db", "status: {installPlanRef: {name: install-1}}") + failedPlan, "plan-failed", "install-1: too large"},
		{"its plan is stuck", subscribe("team", "db", "status: {installPlanRef: {name: install-1}}") + strings.Replace(failedPlan, "Failed", "Installing", 1), "plan-stuck", "too large"},
		{"its plan is refused again and again", subscribe("team", "db", "status: {installPlanRef: {name: install-1}}") +
			clusterObject("InstallPlan", "team", "install-1", "status: {phase: Installing, message: 'retrying execution due to error: forbidden'}"), "plan-stuck", "forbidden"},
		{"two OperatorGroups", healthy + clusterObject("OperatorGroup", "team", "a", "spec: {}") + clusterObject("OperatorGroup", "team", "b", "spec: {}"), "operator-group", "2 OperatorGroups"},
		{"one OperatorGroup twice", healthy + strings.Repeat(clusterObject("OperatorGroup", "team", "a", "spec: {}"), 2), "", ""},
		{"a CSV that its Subscription does not name yet", subscribe("team", "db") + csvIn("team", "db.v1.0.0", "phase: Succeeded"), "", ""},
		{"CSVs alone", csvIn("team", "db.v1.0.0", "phase: Succeeded"), "", ""},
		{"an earlier plan has failed", healthy + failedPlan, "", ""},
		{"its CSV has failed", healthy + csvIn("team", "db.v1.0.0", "phase: Failed, reason: NoOperatorGroup"), "csv-failed", "NoOperatorGroup"},
		{"a CSV with no Subscription", healthy + csvIn("other", "db.v1.0.0", "phase: Succeeded"), "unowned-csv", "other/db.v1.0.0"},
		{"CSVs that need none", healthy + csvIn("team", "db.v1.0.0", "phase: Succeeded") + csvIn("team", "db.v0.9.0", "phase: Replacing") +
			csvIn("other", "db.v1.0.0", "phase: Succeeded, reason: Copied") + csvIn("olm", "packageserver", "phase: Succeeded") + csvIn("team", "draft.v1.0.0", ""), "", ""},
		{"another global catalog is down", healthy + connection("olm", "main", "READY") + connection("olm", "old", "TRANSIENT_FAILURE"), "catalog-unreachable", "olm/old"},
		{"a catalog that it does not see is down", healthy + connection("other", "old", "TRANSIENT_FAILURE"), "", ""},
		{"its bundle does not unpack", subscribe("team", "db", reporting("BundleUnpackFailed", "True")) + unpackJob("first", "01", "Failed"),
			"unpack-job-failed unpack-failed", "r.example.com/db:1: DeadlineExceeded"},
		{"the second Job did it", subscribe("team", "db") + unpackJob("first", "01", "Failed") + unpackJob("second", "02", "Complete"), "", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			harness.Contains(t, fmt.Sprint(examine(t, strings.Fields(test.codes), "-f", writeManifest(t, test.objects)).Risks), test.says)
		})
	}
}

func TestDoctorSaysWhereOLMHasNoVerdictYet(t *testing.T) {
	t.Parallel()
	objects := subscribe("a", "db") + subscribe("b", "db", reporting("BundleUnpacking", "True")) +
		subscribe("c", "db", installed("db.v1.0.0")) + csvIn("c", "db.v1.0.0", "phase: Pending, reason: RequirementsNotMet") +
		subscribe("d", "db", installed("db.v1.0.0")) + csvIn("d", "db.v1.0.0", "phase: Installing, reason: InstallWaiting") +
		subscribe("e", "db", "status: {installedCSV: db.v1.0.0, currentCSV: db.v2.0.0}")
	harness.Contains(t, harness.Run(t, 0, "doctor", "-f", writeManifest(t, objects)).Stdout,
		"of 1 Subscription, since the files have no status", "b/db", "still unpacking", "is Pending: RequirementsNotMet", "do not have: InstallPlan, CatalogSource, Job",
		"is Installing: InstallWaiting", "on its way to db.v2.0.0", "does not cover what was skipped")
}

func TestDoctorDoesNotPassWhatItHasNotSeen(t *testing.T) {
	t.Parallel()
	for _, path := range []string{t.TempDir(), writeManifest(t, ""), writeManifest(t, "error: You must be logged in")} {
		harness.Contains(t, examine(t, []string{"unreadable"}, "-f", path).Risks[0].Problem, "no Kubernetes object")
	}
	examine(t, nil, "-f", writeManifest(t, "{apiVersion: v1, kind: List, items: []}"))
	harness.Contains(t, harness.Run(t, 1, "doctor", "-f", writeManifest(t, subscribe("team", "db")), "-n", "taem").Stdout, "none is in namespace taem")

	tree := t.TempDir()
	write := func(name, text string) { harness.WriteFile(t, filepath.Join(tree, name), text) }
	write("argo.yaml", "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}}")
	harness.Contains(t, harness.Run(t, 1, "doctor", "-f", tree).Stdout, "Nothing was checked")
	write("plain.yaml", subscribe("a", "db"))
	harness.Run(t, 0, "doctor", "-f", tree)
	write("kustomization.yaml", "resources: [base.yaml]")
	write("base.yaml", subscribe("b", "db"))
	harness.Contains(t, harness.Run(t, 1, "doctor", "-f", tree).Stderr, "not all of the manifests were checked")

	for status, code := range map[int]int{http.StatusForbidden: 0, http.StatusInternalServerError: 1} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if w.Header().Set("Content-Type", "application/json"); strings.HasSuffix(request.URL.Path, "/installplans") {
				w.WriteHeader(status)
			} else {
				fmt.Fprint(w, `{"apiVersion": "v1", "kind": "List", "items": []}`)
			}
		}))
		t.Cleanup(server.Close)
		kubeconfig := harness.WriteKubeconfig(t, server.URL)
		harness.Contains(t, harness.Run(t, code, "doctor", "--kubeconfig", kubeconfig).Stdout, "Skipped the check of InstallPlans")
	}
}
