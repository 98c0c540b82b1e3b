//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

func TestNoClusterIsOfferedABlockedVersionOrStrandedOnIt(t *testing.T) {
	p := deployApart(t, ".")
	p.registry.PushOperator("up", "1.0.0", sample.New("curated", "1.0.0", "2.0.0", "3.0.0", "4.0.0"))
	clusters := map[string]string{"2.0.0": p.Namespace(t, "second"), "3.0.0": p.Namespace(t, "third")}
	// Each namespace stands for one cluster, and has a catalog that at first ends at the version which it is to run.
	config := func(rule func(version string) string) string {
		text := p.sources("up") + "catalogs:\n"
		for version, namespace := range clusters {
			text += fmt.Sprintf("  - {name: %s, sources: [up], targetNamespace: %[1]s, rules: [{package: curated, %s}]}\n", namespace, rule(version))
		}
		return text
	}
	for _, namespace := range clusters {
		p.Kubectl(t, "create", "rolebinding", "catalogsync-catalogs", "-n", namespace, "--clusterrole=catalogsync-catalogs", "--serviceaccount="+p.namespace+":catalogsync")
	}
	d := p.start(config(func(version string) string { return "versions: '<=" + version + "'" }))
	for version, namespace := range clusters {
		p.awaitAnnounced(d, namespace, namespace)
		p.Subscribe(t, namespace, "curated", namespace, namespace)
		p.AwaitCSV(t, namespace, "curated.v"+version)
	}

	d.Reload(p.config + config(func(string) string { return "block: [3.0.0]" }))
	for version, namespace := range clusters {
		expectEqual(t, "what the new CSV replaces", p.AwaitCSV(t, namespace, "curated.v4.0.0").Field("spec", "replaces"), "curated.v"+version)
		p.awaitGone(cluster.CSVs, namespace, "curated.v"+version)
		var offered []string
		for _, plan := range p.List(t, cluster.InstallPlans, namespace) {
			offered = append(offered, cluster.PlannedCSVs(plan)...)
		}
		slices.Sort(offered)
		expectEqual(t, "all that was offered", fmt.Sprint(slices.Compact(offered)), "[curated.v"+version+" curated.v4.0.0]")
	}
}

func TestASourceThatIsNotAnnouncedLosesItsCatalogSource(t *testing.T) {
	p := deployApart(t, ".")
	p.registry.PushOperator("raw", "1.0.0", sample.New("unfiltered", "1.0.0"))
	const derived = "catalogs:\n  - {name: curated, sources: [raw]}\n"
	d := p.start(p.sources("raw") + derived)
	p.awaitAnnounced(d, p.catalogs, "raw")
	d.Reload(p.config + p.sources("raw") + "    announce: false\n" + derived)
	harness.Eventually(t, "the source's CatalogSource is gone", func() bool { return !p.Get(t, cluster.CatalogSources, p.catalogs, "raw").Exists() })
	p.awaitAnnounced(d, p.catalogs, "curated")
}
