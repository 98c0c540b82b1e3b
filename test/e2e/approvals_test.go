//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/cluster"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestOnlyTheRiskyUpgradeOfANamespaceWaitsForAPerson(t *testing.T) {
	p, registry := deployApart(t, "."), ocitest.New(t)
	namespace := p.catalogs
	// The index names each bundle by its tag. push returns the name by digest, which is all that OLM may be sent to.
	push := func(name, version string, reads ...string) string {
		files := sample.Operator{Name: name}.Bundle(sample.Version{Version: version, Reads: reads}, "stable")
		return registry.Push("bundles/"+name+":v"+version, ocitest.Bundle(t, files))
	}
	publish := func(versions ...string) {
		packages := []*fbctest.Package{fbctest.New("harmless", versions...), fbctest.New("risky", versions...)}
		for _, pkg := range packages {
			for i, version := range versions {
				pkg.Bundles[i].Image = registry.Host + "/bundles/" + pkg.Name + ":v" + version
			}
		}
		registry.Push("index:latest", fbctest.ImageOf(t, packages...))
	}
	unpack := func(image string) {
		files, _ := registry.Pull(image)
		p.unpackFiles(image, files)
	}
	mayList := func(resource string) bool {
		return p.Try(t, "auth", "can-i", "list", resource, "--all-namespaces", "--as", "system:serviceaccount:"+namespace+":risky").Code == 0
	}

	first := map[string]string{"harmless": push("harmless", "1.0.0"), "risky": push("risky", "1.0.0")}
	publish("1.0.0")
	config := "sources:\n" + fbctest.ImageSource("up", registry.Host+"/index:latest", "announce: false") +
		"catalogs:\n  - name: prod\n    sources: [up]\n    rules: [{package: '*', approval: risky}]\n    approved:\n"
	d := p.start(config)
	harness.Eventually(t, "both bundles wait for a person", func() bool { return d.Catalog("prod").NeedsApproval == 2 })
	config += harness.Run(t, 0, "pending", "--approvals", "--server", d.URL).Stdout
	d.Reload(p.config + config)
	harness.Eventually(t, "both bundles are served", func() bool { return d.Catalog("prod").Bundles == 2 })
	p.awaitAnnounced(d, namespace, "prod")
	for name, image := range first {
		p.Subscribe(t, namespace, name, namespace, "prod", "installPlanApproval: Automatic")
		unpack(image)
		p.AwaitCSV(t, namespace, name+".v1.0.0")
	}

	// OLM resolves a namespace as a whole, so it would put both upgrades into one plan if it were offered both.
	harmless, risky := push("harmless", "2.0.0"), push("risky", "2.0.0", "secrets")
	publish("1.0.0", "2.0.0")
	d.Sync("up")
	harness.Eventually(t, "one bundle waits for a person", func() bool { return d.Catalog("prod").NeedsApproval == 1 })
	unpack(harmless)
	p.AwaitCSV(t, namespace, "harmless.v2.0.0")
	for _, plan := range p.List(t, cluster.InstallPlans, namespace) {
		if slices.Contains(cluster.PlannedCSVs(plan), "risky.v2.0.0") {
			t.Fatal("the risky upgrade was planned before it was approved")
		}
	}
	expectEqual(t, "the right to list Secrets, before the approval", mayList("secrets"), false)

	// The tag moves between the review and the approval, which is the worst moment for it.
	review := strings.SplitAfter(harness.Run(t, 0, "review", "prod/risky@2.0.0", "--server", d.URL).Stdout, "\n")
	push("risky", "2.0.0", "secrets", "nodes")
	d.Reload(p.config + config + review[len(review)-2])
	unpack(risky)
	p.AwaitCSV(t, namespace, "risky.v2.0.0")
	expectEqual(t, "the right to list Secrets", mayList("secrets"), true)
	expectEqual(t, "the right to list nodes", mayList("nodes"), false)

	served := d.Catalog("prod").Digest
	push("risky", "2.0.0", "secrets", "pods")
	d.Sync("up")
	expectEqual(t, "the digest after another push", d.Catalog("prod").Digest, served)
	withNewStore := harness.StartDaemon(t, config+review[len(review)-2])
	harness.Eventually(t, "a new store serves the same", func() bool { return withNewStore.Catalog("prod").Digest == served })
	expectEqual(t, "the bundles that OLM has pulled", len(p.List(t, jobs, namespace)), 4)
}
