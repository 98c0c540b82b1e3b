//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/lists"
	"catalogsync/internal/report/doctor"
	"catalogsync/test/cluster"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
)

func TestDoctorForeseesWhoGoesOnInTheNextCatalog(t *testing.T) {
	t.Parallel()
	c, packages := sharedCluster(t), []string{"stays", "moves"}
	folder := func(all ...*fbctest.Package) string { return harness.WriteFiles(t, t.TempDir(), fbctest.Files(all...)) }
	d := harness.StartDaemon(t, "sources:\n"+
		fbctest.PathSource("now", folder(fbctest.Inline("stays", "1.0.0"), fbctest.Inline("moves", "1.0.0")))+
		fbctest.PathSource("next", folder(fbctest.Inline("stays", "2.0.0"), fbctest.Inline("moves", "1.0.0", "2.0.0"))))
	namespace := c.Namespace(t, "next")
	for _, name := range []string{"now", "next"} {
		d.Settle(name)
		c.CatalogSource(t, namespace, name, d.GRPC)
	}
	for _, pkg := range packages {
		c.Subscribe(t, namespace, pkg, namespace, "now")
	}
	for _, pkg := range packages {
		c.AwaitCSV(t, namespace, pkg+".v1.0.0")
		c.Await(t, cluster.Subscriptions, namespace, pkg, "has its CSV", func(o *cluster.Object) bool { return o.Field("status", "installedCSV") != "" })
	}
	said := harness.Run(t, 1, "doctor", "--server", d.URL, "--kubeconfig", c.Kubeconfig, "-n", namespace, "--openshift", "4.20", "--next", "next").Stdout
	harness.Contains(t, said, "/stays: not-in-next", "Switch Subscription "+namespace+"/moves to catalog next.")
	harness.Equal(t, "the operators that cannot go on", strings.Count(said, "not-in-next"), 1)

	// OLM resolves a namespace as a whole, so the plan that moves the second would also move the first.
	for _, pkg := range packages {
		c.Patch(t, cluster.Subscriptions, namespace, pkg, `{"spec": {"source": "next"}}`)
	}
	c.AwaitCSV(t, namespace, "moves.v2.0.0")
	harness.Equal(t, "the CSV of the other", c.Get(t, cluster.Subscriptions, namespace, "stays").Field("status", "currentCSV"), "stays.v1.0.0")
}

// It has an API server of its own, since OpenShift's APIs would change what OLM does in other tests.
func TestDoctorAgreesWithOLMOnWhatBlocksOpenShift(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{OpenShift: "4.22.3"})
	// Each has the values of olm.maxOpenShiftVersion in one CSV. OLM takes 4.23 and 5.0 for one release.
	ceilings := []string{``, `"4.21"`, `"4.22"`, `4.3`, `4.30`, `"4.23"`, `"5.0"`, `"v5.0.0"`, `"5.0.1"`, `"4.99"`, `""`, `"soon"`, `"5.1" "5.1"`}
	name := func(i int) string { return fmt.Sprintf("case-%d.v1", i) }
	for i, values := range ceilings {
		properties := lists.Map(strings.Fields(values), func(value string) string { return `{"type": "olm.maxOpenShiftVersion", "value": ` + value + `}` })
		c.Create(t, cluster.CSVs, fmt.Sprintf(`{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion,
			metadata: {name: %s, namespace: default, annotations: {operatorframework.io/properties: '{"properties": [%s]}'}},
			spec: {displayName: a, install: {strategy: deployment}}}`, name(i), strings.Join(properties, ", ")))
	}
	verdict := c.Await(t, cluster.ClusterOperators, "", cluster.OLMOperator, "names the last CSV", func(o *cluster.Object) bool {
		return strings.Contains(o.Field("status", "conditions"), name(len(ceilings)-1))
	}).Field("status", "conditions")

	var report doctor.Report
	harness.Check(t, json.Unmarshal([]byte(harness.Run(t, 1, "doctor", "-o", "json", "--kubeconfig", c.Kubeconfig, "--openshift", "5.0").Stdout), &report))
	for i, values := range ceilings {
		blocks := slices.ContainsFunc(report.Risks, func(risk doctor.Risk) bool {
			return risk.Code == "blocks-openshift" && strings.HasSuffix(risk.Object, name(i))
		})
		if blocks != strings.Contains(verdict, name(i)) {
			t.Errorf("with %s doctor says that it blocks: %t, and OLM says: %s", values, blocks, verdict)
		}
	}
	// The cluster's own release is where the order starts.
	harness.Contains(t, harness.Run(t, 1, "doctor", "--kubeconfig", c.Kubeconfig, "--openshift", "5.1").Stdout, "Upgrade OpenShift to 5.0.",
		"Upgrade OpenShift to 5.1.")
}

func TestDoctorsHintForKustomizeWorksAsPrinted(t *testing.T) {
	const subscription = "{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: %s}, spec: {%s}}"
	whole := func(name string) []byte {
		return fmt.Appendf(nil, subscription, name, "name: "+name+", source: shop, sourceNamespace: olm")
	}
	tree := harness.WriteFiles(t, t.TempDir(), []archive.File{
		{Path: "base/kustomization.yaml", Data: []byte("resources: [kettle.yaml, lamp.yaml]")},
		{Path: "base/kettle.yaml", Data: whole("kettle")},
		{Path: "base/lamp.yaml", Data: whole("lamp")},
		{Path: "Bob's cluster/kustomization.yaml", Data: []byte("{namespace: kitchen, resources: [../base], patches: [{path: manual.yaml}]}")},
		{Path: "Bob's cluster/manual.yaml", Data: fmt.Appendf(nil, subscription, "kettle", "installPlanApproval: Manual")},
	})
	said := harness.Run(t, 1, "doctor", "-f", tree).Stdout
	harness.Contains(t, said, "Nothing was checked")
	_, hint, _ := strings.Cut(said, "run: ")
	hint, _, _ = strings.Cut(hint, "\n")
	programs := fmt.Sprintf(`catalogsync() { %q "$@"; }; kubectl() { %q "$@"; }; `, harness.Binary(), harness.Tool(t, "kubectl", "see docs/development.md"))
	harness.Contains(t, harness.Exec(t, "sh", "-c", programs+hint).Expect(t, 1).Stdout, "Namespace kitchen: shared-approval")
}
