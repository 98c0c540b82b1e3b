//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/report/doctor"
	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

// doctorFinds runs doctor until it finds just these codes, since OLM takes a moment to report. It wants the exit status that goes with them.
func doctorFinds(t *testing.T, codes []string, args ...string) (report doctor.Report) {
	t.Helper()
	var output harness.Output
	found := false
	defer func() {
		if !found {
			t.Log(output.Stdout, output.Stderr)
		}
	}()
	harness.Eventually(t, fmt.Sprintf("doctor finds %q", codes), func() bool {
		output, report = harness.Exec(t, harness.Binary(), append([]string{"doctor", "-o", "json"}, args...)...), doctor.Report{}
		harness.Check(t, json.Unmarshal([]byte(output.Stdout), &report))
		found = slices.EqualFunc(report.Risks, codes, func(risk doctor.Risk, code string) bool { return risk.Code == code })
		return found
	})
	output.Expect(t, min(len(codes), 1))
	return report
}

// subscriptionReader returns an account that may only list the Subscriptions of one namespace.
func subscriptionReader(t *testing.T, c *cluster.Cluster, namespace string) *cluster.Account {
	t.Helper()
	c.Kubectl(t, "-n", namespace, "create", "serviceaccount", "reader")
	c.Kubectl(t, "-n", namespace, "create", "role", "reader", "--verb=list", "--resource=subscriptions.operators.coreos.com")
	c.Kubectl(t, "-n", namespace, "create", "rolebinding", "reader", "--role=reader", "--serviceaccount="+namespace+":reader")
	return c.Account(t, namespace, "reader")
}

func TestDoctorOnRealObjects(t *testing.T) {
	c, registry := sharedCluster(t), harness.NewRegistry(t)
	twin := sample.New("twin", "1.0.0")
	twin.ServiceAccount = "first"
	for _, operator := range []sample.Operator{sample.New("first", "1.0.0"), sample.New("second", "1.0.0"), sample.New("cut-off", "1.0.0"), twin} {
		registry.PushOperator("checked", "1.0.0", operator)
	}
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("checked"))
	d.Settle("checked")

	// Each case has a namespace and a CatalogSource of its own.
	type place struct {
		namespace string
		subscribe func(pkg string, settings ...string)
		finds     func(codes ...string) doctor.Report
	}
	run := func(name string, test func(t *testing.T, in place)) {
		t.Run(name, func(t *testing.T) {
			namespace := c.Namespace(t, "doctor")
			c.CatalogSource(t, namespace, "checked", d.GRPC)
			test(t, place{
				namespace,
				func(pkg string, settings ...string) {
					c.Subscribe(t, namespace, pkg, namespace, "checked", settings...)
				},
				func(codes ...string) doctor.Report {
					t.Helper()
					report := doctorFinds(t, codes, "--kubeconfig", c.Kubeconfig, "-n", namespace, "--server", d.URL)
					// How far OLM has got is a matter of timing.
					if slices.ContainsFunc(report.Skipped, func(note string) bool { return !strings.HasPrefix(note, "the outcome of ") }) {
						t.Errorf("skipped %q", report.Skipped)
					}
					return report
				},
			})
		})
	}

	run("healthy, then with no way to the head", func(t *testing.T, in place) {
		in.subscribe("cut-off", "channel: stable", "config: {env: [{name: LOG_LEVEL, value: debug}]}")
		c.AwaitCSV(t, in.namespace, "cut-off.v1.0.0")
		c.Await(t, cluster.Subscriptions, in.namespace, "cut-off", "it names its CSV", func(o *cluster.Object) bool { return o.Field("status", "installedCSV") != "" })
		if report := in.finds(); report.Subscriptions != 1 || report.InstallPlans == 0 {
			t.Errorf("doctor read %+v", report)
		}
		registry.PushOperator("checked", "2.0.0", sample.New("cut-off", "2.0.0"))
		d.Sync("checked")
		harness.Contains(t, in.finds("no-upgrade-path").Risks[0].Problem, "from cut-off.v1.0.0 to the head, cut-off.v2.0.0")

		// A reader of Subscriptions alone gets the same answer, is told what was left out, and asks for no write.
		reader := subscriptionReader(t, c, in.namespace)
		t.Setenv("KUBECONFIG", reader.Kubeconfig)
		report := doctorFinds(t, []string{"no-upgrade-path"}, "-n", in.namespace, "--server", d.URL)
		harness.Contains(t, strings.Join(report.Skipped, "\n"), "the check of InstallPlans", "installed CSVs", "forbidden")
		harness.Contains(t, harness.Run(t, 1, "doctor").Stderr, "list Subscriptions", "forbidden")
		harness.Eventually(t, "the audit log has doctor's requests", func() bool { return len(reader.Requests(t)) >= 4 })
		for _, request := range reader.Requests(t) {
			if request.Verb != "get" && request.Verb != "list" {
				t.Errorf("doctor asked to %s %s", request.Verb, request.RequestURI)
			}
		}
	})

	run("no Subscriptions, or no such namespace", func(t *testing.T, in place) {
		harness.Equal(t, "Subscriptions", in.finds().Subscriptions, 0)
		mistyped := harness.Run(t, 1, "doctor", "--kubeconfig", c.Kubeconfig, "-n", in.namespace+"x")
		harness.Contains(t, mistyped.Stderr, `no namespace "`+in.namespace+`x"`)
		harness.Equal(t, "the report", mistyped.Stdout, "")

		report := doctorFinds(t, nil, "--kubeconfig", subscriptionReader(t, c, in.namespace).Kubeconfig, "-n", in.namespace)
		harness.Contains(t, strings.Join(report.Skipped, "\n"), "whether namespace "+in.namespace+" exists")
	})

	run("shared approval", func(t *testing.T, in place) {
		// OLM plans nothing while one Subscription cannot be resolved, so the other two land in one plan.
		in.subscribe("absent")
		in.subscribe("first", "installPlanApproval: Manual")
		in.subscribe("second")
		c.AwaitUnresolved(t, in.namespace, "second", "no operators found in package absent")
		in.finds("package-gone", "shared-approval", "resolution-failed")
		c.Delete(t, cluster.Subscriptions, in.namespace, "absent")
		plan := c.AwaitInstallPlan(t, in.namespace, "second.v1.0.0")
		report := in.finds("shared-approval", "plan-moves-several")
		harness.Contains(t, report.Risks[0].Problem, "first (Manual) and second (Automatic)")
		harness.Contains(t, report.Risks[1].Object+report.Risks[1].Problem, plan.GetName(), "first.v1.0.0 and second.v1.0.0")
		c.Approve(t, plan)
		in.finds("shared-approval")
	})

	run("gone", func(t *testing.T, in place) {
		in.subscribe("first", "channel: beta")
		c.AwaitUnresolved(t, in.namespace, "first", "no operators found in channel beta")
		in.subscribe("second", "startingCSV: second.v0.1.0")
		in.finds("channel-gone", "starting-csv-gone", "resolution-failed")
	})

	run("a CSV that is left over", func(t *testing.T, in place) {
		in.subscribe("second")
		c.AwaitCSV(t, in.namespace, "second.v1.0.0")
		c.Await(t, cluster.Subscriptions, in.namespace, "second", "is installed", func(o *cluster.Object) bool { return o.Field("status", "installedCSV") != "" })
		c.Delete(t, cluster.Subscriptions, in.namespace, "second")
		// A real cluster collects a deleted Subscription's plan, which OLM would otherwise take for the new one's.
		c.Kubectl(t, "-n", in.namespace, "delete", "installplans", "--all")
		in.finds("unowned-csv")
		in.subscribe("second")
		report := in.finds("left-over-csv", "resolution-failed")
		harness.Contains(t, report.Risks[0].Object+report.Risks[1].Problem, "/second.v1.0.0", "not referenced by a subscription")
		c.Delete(t, cluster.CSVs, in.namespace, "second.v1.0.0")
		c.Kubectl(t, "-n", in.namespace, "annotate", "subscription", "second", "again=yes")
		c.Await(t, cluster.Subscriptions, in.namespace, "second", "is installed", func(o *cluster.Object) bool { return o.Field("status", "installedCSV") != "" })
		// A plan that is still running would make the CSV again.
		completePlan(t, c, in.namespace, "second.v1.0.0")
		in.finds()
		c.Delete(t, cluster.CSVs, in.namespace, "second.v1.0.0")
		in.finds("csv-missing")
	})

	run("OperatorGroups", func(t *testing.T, in place) {
		c.Patch(t, cluster.OperatorGroups, in.namespace, "own", `{"spec": {"serviceAccountName": "absent"}}`)
		in.subscribe("first")
		harness.Contains(t, in.finds("group-account-missing", "plan-stuck").Risks[1].Problem, "service account")
		c.Delete(t, cluster.OperatorGroups, in.namespace, "own")
		in.finds("operator-group", "plan-stuck")
	})

	run("an account that may not install", func(t *testing.T, in place) {
		c.Kubectl(t, "-n", in.namespace, "create", "serviceaccount", "limited")
		// OLM acts with the token in this Secret, which no controller fills in here.
		token := strings.TrimSpace(c.Kubectl(t, "-n", in.namespace, "create", "token", "limited").Stdout)
		c.Kubectl(t, "create", "-f", harness.WriteFile(t, filepath.Join(t.TempDir(), "secret.yaml"), fmt.Sprintf(`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
			metadata: {name: limited, namespace: %s, annotations: {kubernetes.io/service-account.name: limited}, labels: {olm.managed: "true"}}, stringData: {token: %s}}`, in.namespace, token)))
		c.Patch(t, cluster.OperatorGroups, in.namespace, "own", `{"spec": {"serviceAccountName": "limited"}}`)
		c.Await(t, cluster.OperatorGroups, in.namespace, "own", "names its account", func(o *cluster.Object) bool { return o.Field("status", "serviceAccountRef", "name") != "" })
		in.subscribe("first")
		harness.Contains(t, in.finds("plan-stuck").Risks[0].Problem, "retrying", "forbidden")
	})

	run("catalogs that are missing or do not answer", func(t *testing.T, in place) {
		c.Subscribe(t, in.namespace, "first", in.namespace, "down")
		says := func(text string) {
			t.Helper()
			harness.Eventually(t, "doctor says "+text, func() bool {
				return strings.Contains(harness.Exec(t, harness.Binary(), "doctor", "--kubeconfig", c.Kubeconfig, "-n", in.namespace).Stdout, text)
			})
		}
		says("first: catalog-missing")
		c.Create(t, cluster.CatalogSources, fmt.Sprintf(`{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource,
			metadata: {name: down, namespace: %s}, spec: {sourceType: grpc, address: "down.%[1]s.svc:50051"}}`, in.namespace))
		defer c.Delete(t, cluster.CatalogSources, in.namespace, "down")
		says("down: catalog-unreachable")
		says("TRANSIENT_FAILURE")
	})

	run("config and accounts", func(t *testing.T, in place) {
		in.subscribe("first", "config: {selector: {matchLabels: {app: first}}}")
		in.subscribe("twin", "config: {env: [{name: HTTPS_PROXY, value: 'http://proxy.example.com'}]}")
		report := in.finds("ignored-selector", "partial-proxy", "shared-service-account")
		harness.Contains(t, report.Risks[2].Object, "ServiceAccount "+in.namespace+"/first")
	})
}

func TestDoctorNamesTheShapesThatTheAPIServerRefuses(t *testing.T) {
	c := sharedCluster(t)
	for spec, code := range map[string]string{
		"config: [{env: [{name: A, value: b}]}]":     "config-shape",
		"config: null, env: [{name: A, value: b}]":   "config-shape",
		"config: {env: [{name: A, value: 1}]}":       "config-shape",
		"config: {nodeselector: {disk: ssd}}":        "config-shape",
		"channel: 4.10":                              "malformed",
		"config: {env: [{name: A, value: 'right'}]}": "",
	} {
		file := harness.WriteFile(t, filepath.Join(t.TempDir(), "subscription.yaml"), fmt.Sprintf(
			"apiVersion: operators.coreos.com/v1alpha1\nkind: Subscription\nmetadata: {name: a, namespace: default}\nspec: {name: a, source: b, sourceNamespace: olm, %s}\n", spec))
		if applied := c.Try(t, "create", "--dry-run=server", "-f", file); (applied.Code == 0) != (code == "") {
			t.Errorf("%s: kubectl says %+v", spec, applied)
		}
		doctorFinds(t, strings.Fields(code), "-f", file)
	}
}
