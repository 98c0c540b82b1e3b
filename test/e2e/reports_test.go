//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

// BZ 1732580.
func TestReportABrokenGraphLeavesTheCatalogHealthy(t *testing.T) {
	p := deployApart(t, "overlays/legacy")
	operator := sample.New("broken", "1.0.0", "1.1.0")
	operator.Versions = append(operator.Versions, sample.Version{Version: "2.0.0", Replaces: "thisWillFail"})
	operator.Channels = append(operator.Channels, sample.Channel{Name: "beta", Head: "2.0.0"})
	p.registry.PushOperator("graphs", "1.0.0", operator)
	team := p.Namespace(t, "team")
	d := p.start("")
	p.operatorSource("graphs", "")
	p.catalogSourceConfig("v1", "installed", "", team, "broken")
	p.awaitPhase(cluster.OperatorSources, "graphs", "Succeeded", reconciled)
	p.AwaitConnected(t, team, "installed")
	p.Subscribe(t, team, "broken", team, "installed", "channel: beta")
	p.Subscribe(t, p.namespace, "broken", p.namespace, "graphs", "channel: stable", "startingCSV: broken.v1.0.0")
	p.AwaitCSV(t, team, "broken.v2.0.0")
	p.AwaitInstallPlan(t, p.namespace, "broken.v1.0.0")
	p.AwaitCSV(t, p.namespace, "broken.v1.1.0")
	harness.Contains(t, fmt.Sprint(d.Source("graphs").Findings), "warning dangling-replaces", "broken.v2.0.0", "thisWillFail")
}

// BZ 1686668.
func TestReportAnEmptyItemInAPackageList(t *testing.T) {
	p := deployApart(t, "overlays/legacy")
	const name = "strimzi-kafka-operator-test"
	p.registry.PushOperator("mine", "1.0.0", sample.New("only", "1.0.0"))
	team := p.Namespace(t, "team")
	d := p.start("")
	p.operatorSource("mine", "")
	p.awaitStatus(cluster.OperatorSources, "mine", "packages", "only")
	p.catalogSourceConfig("v1", "installed", "", team, ","+name)
	p.awaitPhase(cluster.CatalogSourceConfigs, "installed", "Configuring", "No package matches: "+name)

	p.registry.Delete("mine/only")
	p.registry.PushOperator("mine", "1.0.0", sample.New(name, "1.0.0"))
	d.Sync("mine")
	p.awaitStatus(cluster.OperatorSources, "mine", "packages", name)
	config := p.awaitPhase(cluster.CatalogSourceConfigs, "installed", "Succeeded", "")
	expectEqual(t, "message", config.Field("status", "currentPhase", "phase", "message"), reconciled)
	p.Subscribe(t, team, name, team, "installed")
	p.AwaitCSV(t, team, name+".v1.0.0")
}

// BZ 1904584.
func TestReportAManualUpgradeInTwoSteps(t *testing.T) {
	p := deployApart(t, ".")
	operator := sample.New("stepper", "1.0.0", "1.1.0")
	for _, version := range operator.Versions {
		operator.Extra = append(operator.Extra, archive.File{
			Path: version.Version + "/account.yaml", Data: []byte("apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: stepper}\n"),
		})
	}
	p.registry.PushOperator("main", "0.1.0", sample.New("other", "1.0.0"))
	d := p.start("sources:\n" + p.registry.Source("main", "registryPoll: {interval: 1s}"))
	p.AwaitConnected(t, p.catalogs, "main")
	p.registry.PushOperator("main", "1.0.0", operator)
	p.Subscribe(t, p.catalogs, "stepper", p.catalogs, "main", "installPlanApproval: Manual", "startingCSV: stepper.v1.0.0")
	for i, csv := range []string{"stepper.v1.0.0", "stepper.v1.1.0"} {
		plan := p.AwaitInstallPlan(t, p.catalogs, csv)
		expectEqual(t, "the plan", fmt.Sprint(cluster.PlannedCSVs(plan), plan.Field("spec", "approved")), "["+csv+"]false")
		expectEqual(t, "plans so far", len(p.List(t, cluster.InstallPlans, p.catalogs)), i+1)
		p.Approve(t, plan)
		p.AwaitCSV(t, p.catalogs, csv)
	}
	p.awaitGone(cluster.CSVs, p.catalogs, "stepper.v1.0.0")
	expectEqual(t, "head", d.Head("main", "stepper"), "stepper.v1.1.0")
}

// BZ 1768504.
func TestReportAPinKeepsAnUpgradeOutOfEveryPlan(t *testing.T) {
	p := deployApart(t, ".")
	p.registry.PushOperator("main", "1.0.0", sample.New("careful", "1.0.0"))
	p.registry.PushOperator("main", "1.1.0", sample.New("careful", "1.0.0", "1.1.0"))
	p.registry.PushOperator("main", "1.0.0", sample.New("eager", "1.0.0"))
	d := p.start("sources:\n" + p.registry.Source("main", `pins: ["careful:1.0.0"]`))
	p.AwaitConnected(t, p.catalogs, "main")
	p.Subscribe(t, p.catalogs, "careful", p.catalogs, "main", "installPlanApproval: Manual", "startingCSV: careful.v1.0.0")
	p.Approve(t, p.AwaitInstallPlan(t, p.catalogs, "careful.v1.0.0"))
	p.AwaitCSV(t, p.catalogs, "careful.v1.0.0")

	// OLM makes the Automatic Subscription wait too, but approving it upgrades nothing else.
	p.Subscribe(t, p.catalogs, "eager", p.catalogs, "main", "installPlanApproval: Automatic")
	plan := p.AwaitInstallPlan(t, p.catalogs, "eager.v1.0.0")
	expectEqual(t, "approval", plan.Field("spec", "approval"), "Manual")
	p.Approve(t, plan)
	p.AwaitCSV(t, p.catalogs, "eager.v1.0.0")
	for _, plan := range p.List(t, cluster.InstallPlans, p.catalogs) {
		expectEqual(t, "a plan has the newer CSV", slices.Contains(cluster.PlannedCSVs(plan), "careful.v1.1.0"), false)
	}

	// Without the pin, one approval covers both, as in the report.
	p.registry.PushOperator("main", "1.1.0", sample.New("eager", "1.0.0", "1.1.0"))
	d.Reload(p.config + p.sources("main"))
	harness.Contains(t, fmt.Sprint(cluster.PlannedCSVs(p.AwaitInstallPlan(t, p.catalogs, "eager.v1.1.0"))), "careful.v1.1.0")
}

// BZ 1732613.
func TestReportAVariableInASubscriptionsConfig(t *testing.T) {
	p := deployApart(t, "overlays/legacy")
	p.registry.PushOperator("mine", "1.0.0", sample.New("tuned", "1.0.0"))
	p.start("")
	p.operatorSource("mine", "")
	p.AwaitConnected(t, p.namespace, "mine")
	const variable = "env: [{name: ARGS, value: -v=10}]"
	p.Subscribe(t, p.namespace, "tuned", p.namespace, "mine", "config: {"+variable+"}")
	p.AwaitCSV(t, p.namespace, "tuned.v1.0.0")
	// OLM may make the Deployment before it has matched the CSV to its Subscription, and then updates it.
	p.Await(t, cluster.Deployments, p.namespace, "tuned", "has the variable", func(o *cluster.Object) bool {
		return strings.Contains(o.Field("spec", "template", "spec", "containers"), "name:ARGS value:-v=10")
	})

	// Today's CRD refuses the list that once broke OLM's listing.
	refused := p.Try(t, "patch", "subscription", "tuned", "-n", p.namespace, "--type=merge", "-p", `{"spec": {"config": [{"env": []}]}}`).Expect(t, 1)
	harness.Contains(t, refused.Stderr, "spec.config", "must be of type object")
}
