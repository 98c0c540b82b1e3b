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
	"catalogsync/internal/doctor"
	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

// doctorFinds runs doctor, and wants just these codes and the exit status that goes with them.
func doctorFinds(t *testing.T, codes []string, args ...string) (report doctor.Report) {
	t.Helper()
	output := harness.Run(t, min(len(codes), 1), append([]string{"doctor", "-o", "json"}, args...)...)
	harness.Check(t, json.Unmarshal([]byte(output.Stdout), &report))
	var got []string
	for _, risk := range report.Risks {
		got = append(got, risk.Code)
	}
	if !slices.Equal(got, codes) {
		t.Fatalf("doctor found %q, want %q\n%s", got, codes, output.Stdout)
	}
	return report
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
					if len(report.Skipped) > 0 {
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
		c.Kubectl(t, "-n", in.namespace, "create", "serviceaccount", "reader")
		c.Kubectl(t, "-n", in.namespace, "create", "role", "reader", "--verb=list", "--resource=subscriptions.operators.coreos.com")
		c.Kubectl(t, "-n", in.namespace, "create", "rolebinding", "reader", "--role=reader", "--serviceaccount="+in.namespace+":reader")
		reader := c.Account(t, in.namespace, "reader")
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

	run("shared approval", func(t *testing.T, in place) {
		// OLM plans nothing while one Subscription cannot be resolved, so the other two land in one plan.
		in.subscribe("absent")
		in.subscribe("first", "installPlanApproval: Manual")
		in.subscribe("second")
		c.AwaitUnresolved(t, in.namespace, "second", "no operators found in package absent")
		in.finds("package-gone", "shared-approval")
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
		in.finds("channel-gone", "starting-csv-gone")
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
