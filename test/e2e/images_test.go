//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func settleCleanly(t *testing.T, d *harness.Daemon, name string) {
	t.Helper()
	if source := d.Settle(name); source.Phase != status.Succeeded {
		t.Fatalf("source %s is %s: %s", name, source.Phase, source.Message)
	}
}

func exportAndValidate(t *testing.T, d *harness.Daemon, name string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "fbc")
	harness.Exec(t, "env", "CATALOGSYNC_LISTEN_HTTP="+strings.TrimPrefix(d.URL, "http://"),
		harness.Binary(), "export", "--config", d.Config, "--catalog", name, "--dir", dir).Expect(t, 0)
	harness.Exec(t, harness.Opm(t), "validate", dir).Expect(t, 0)
}

// opmRender reads an image as opm does, which wants a policy for signatures.
func opmRender(t *testing.T, image string) string {
	t.Helper()
	home := t.TempDir()
	harness.WriteFile(t, filepath.Join(home, ".config/containers/policy.json"), `{"default": [{"type": "insecureAcceptAnything"}]}`)
	return harness.Exec(t, "env", "HOME="+home, harness.Opm(t), "render", "--use-http", image).Expect(t, 0).Stdout
}

func TestCorpusBundlesAsFoldersAndAsImages(t *testing.T) {
	files, bundles := ocitest.CorpusBundles(t)
	registry, process := ocitest.StartDistribution(t)
	for folder, files := range bundles {
		registry.Push("bundles/"+strings.NewReplacer("/", ":", "+", "_").Replace(folder), ocitest.Bundle(t, files))
	}
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("images", "bundles", "registryPoll: {interval: 3s}")+
		ocitest.Entry("folders", "type: directory", "path: "+harness.WriteFiles(t, t.TempDir(), files)))
	for _, name := range []string{"folders", "images"} {
		settleCleanly(t, d, name)
		if served := d.Catalog(name); served.Packages != 43 || served.Bundles != 286 {
			t.Errorf("%s serves %d packages and %d bundles", name, served.Packages, served.Bundles)
		}
		exportAndValidate(t, d, name)
	}
	graph := ocitest.ServedGraph(t, d, "folders")
	ocitest.SameGraph(t, graph, ocitest.ServedGraph(t, d, "images"))
	inFBC := strings.Count(d.Get("/catalogs/images/api/v1/all"), `"schema":"olm.bundle"`)
	t.Logf("%d bundles are in the FBC", inFBC)

	const idlePolls = `catalogsync_syncs_total{result="unchanged",source="images"}`
	logged, polls := len(process.Log()), d.Metric(idlePolls)
	harness.Eventually(t, "two idle polls have ended", func() bool { return d.Metric(idlePolls) >= polls+2 })
	idle := process.Log()[logged:]
	if !strings.Contains(idle, "/tags/list") || strings.Contains(idle, "/blobs/") || regexp.MustCompile(`"GET \S+/manifests/`).MatchString(idle) {
		t.Errorf("idle polls must read lists, and download nothing:\n%.2000s", idle)
	}
	// The log may also have part of a poll that has not ended.
	if checked, ended := strings.Count(idle, `"HEAD /v2/`), int(d.Metric(idlePolls)-polls); checked == 0 || checked > 100*(ended+1) {
		t.Errorf("%d idle polls checked %d tags, and each must check some and at most 100", ended, checked)
	}
}

func TestPublishedCorpusReadsBack(t *testing.T) {
	registry, process := ocitest.StartDistribution(t)
	cnr := harness.NewRegistry(t)
	cnr.PushCorpus(t, "community", "1.0.0", harness.Set2020)
	config := harness.WriteConfig(t, "sources:\n"+cnr.Source("community", registry.Publish("catalogs/community")))
	harness.Contains(t, harness.Run(t, 0, "sync", "--config", config).Stdout, "published "+registry.Host+"/catalogs/community@sha256:")

	rendered := opmRender(t, registry.Host+"/catalogs/community:latest")
	harness.Exec(t, harness.Opm(t), "validate", filepath.Dir(harness.WriteFile(t, filepath.Join(t.TempDir(), "catalog.json"), rendered))).Expect(t, 0)
	if strings.Contains(rendered, "olm.bundle.object") {
		t.Error("a bundle is inline, which OLM v1 cannot install")
	}
	harness.Contains(t, opmRender(t, registry.Host+"/catalogs/community-bundles/etcd:0.9.4"), `"name": "etcdoperator.v0.9.4"`, `"kind": "EtcdCluster"`)

	logged := len(process.Log())
	d := harness.StartDaemonAt(t, config)
	harness.Eventually(t, "the daemon has published", func() bool { return d.Source("community").Publish.Image != "" })
	if again := process.Log()[logged:]; strings.Contains(again, "PUT ") || strings.Contains(again, "POST ") {
		t.Error("what the registry had was pushed again")
	}
	exported := ocitest.ServedGraph(t, d, "community")
	ocitest.SameGraph(t, exported, ocitest.Graph(t, rendered))

	reader := harness.StartDaemon(t, "sources:\n"+registry.Source("back", "catalogs/community-bundles"))
	settleCleanly(t, reader, "back")
	ocitest.SameGraph(t, exported, ocitest.ServedGraph(t, reader, "back"))
	back := reader.Catalog("back")
	if back.Packages != 114 || back.Bundles != strings.Count(rendered, `"schema": "olm.bundle"`) {
		t.Errorf("read back %d packages and %d bundles", back.Packages, back.Bundles)
	}
	var refused []string
	for _, finding := range d.Source("community").Findings {
		if finding.Code == "refused-by-olmv1" {
			refused = append(refused, finding.Repository)
		}
	}
	if !slices.Contains(refused, "etcd") {
		t.Error("etcd's head has no AllNamespaces mode, and no finding says so")
	}
	t.Logf("%d bundles were read back; %d packages have bundles that OLM v1 would refuse", back.Bundles, len(refused))
}

func TestARealRegistrysPagesAndDeletions(t *testing.T) {
	registry, process := ocitest.StartDistribution(t)
	push := func(name, version string) string {
		return registry.Push("ops/"+name+":"+version, ocitest.Bundle(t, sample.Operator{Name: name}.Bundle(sample.Version{Version: version}, "stable")))
	}
	// Its catalog has 100 repositories to a page, and these come first.
	for i := range 100 {
		registry.Push(fmt.Sprintf("earlier/r%d:1", i), ocitest.Image(t, nil))
	}
	push("a", "1.0.0")
	head, only := push("a", "2.0.0"), push("b", "1.0.0")
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("ops", "ops"))
	settleCleanly(t, d, "ops")
	harness.Contains(t, process.Log(), "_catalog?last=")
	expectEqual(t, "bundles", d.Catalog("ops").Bundles, 3)

	registry.Delete(head)
	registry.Delete(only)
	d.Sync("ops")
	settleCleanly(t, d, "ops")
	expectEqual(t, "bundles after the deletions", d.Catalog("ops").Bundles, 1)
	expectEqual(t, "head", d.Head("ops", "a"), "a.v1.0.0")
}
