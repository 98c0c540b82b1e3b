//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/test/cluster"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// moduleFile returns the path of a file in a module that `make crds` has downloaded.
func moduleFile(t *testing.T, tools, module, file string) string {
	dir := h.Exec(t, "go", "list", "-C", filepath.Join(h.Root(), tools), "-m", "-f", "{{.Dir}}", module).Expect(t, 0).Stdout
	return filepath.Join(strings.TrimSpace(dir), file)
}

func TestTheClusterFilesPassTheirSchemas(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t)
	const mirrorSets = "config/v1/zz_generated.crd-manifests/0000_10_config-operator_01_image%smirrorsets.crd.yaml"
	for _, crd := range []string{
		moduleFile(t, "test/tools", "github.com/openshift/api", fmt.Sprintf(mirrorSets, "digest")),
		moduleFile(t, "test/tools", "github.com/openshift/api", fmt.Sprintf(mirrorSets, "tag")),
		moduleFile(t, "test/tools/catalogd", "github.com/operator-framework/operator-controller",
			"helm/olmv1/base/catalogd/crd/standard/olm.operatorframework.io_clustercatalogs.yaml"),
	} {
		c.Kubectl(t, "apply", "-f", crd)
		c.Kubectl(t, "wait", "--for", "condition=Established", "-f", crd)
	}

	pkg := fbctest.New("db", "1.0.0")
	pkg.Bundles[0].RelatedImages = []fbctest.RelatedImage{{Image: "nginx"}, {Image: "r.example.com:5000/a_b/c@sha256:" + strings.Repeat("1", 64)}}
	source := fbctest.PathSource("main", h.WriteFiles(t, t.TempDir(), fbctest.Files(pkg)), ocitest.New(t).Publish("catalogs/main"))
	config, dir := h.WriteConfig(t, "sources:\n"+source), t.TempDir()
	h.Run(t, 0, "sync", "--config", config)
	h.Run(t, 0, "images", "--config", config, "--catalog", "main", "--to", "m.example.com:8443/olm", "--cluster-files", dir, "--namespace", cluster.GlobalNamespace)

	applied := c.Kubectl(t, "apply", "--dry-run=server", "--validate=strict", "-f", dir)
	h.Contains(t, applied.Stdout, "imagedigestmirrorset", "imagetagmirrorset", "catalogsource", "clustercatalog")
	h.Equal(t, "the API server's warnings", applied.Stderr, "")
}
