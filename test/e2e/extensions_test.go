//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"catalogsync/test/cluster"
	"catalogsync/test/dumptest"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

// It has an API server of its own, since it begins without OLM v1's CRDs, and reads every namespace.
func TestInstallsReadsClusterExtensions(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{CRDs: true})
	folder := h.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("kettle", "1.0.0", "1.1.0", "1.2.0"), fbctest.New("lamp", "1.0.0", "2.0.0")))
	config := h.WriteConfig(t, "sources:\n"+fbctest.PathSource("up", folder)+"catalogs: [{name: prod, sources: [up], rules: [{package: kettle, block: [1.1.0]}]}]\n")
	h.Run(t, 0, "sync", "--config", config)
	states := func(flags ...string) (all []string) {
		var report struct {
			Installs []struct{ Kind, Namespace, Package, Version, Catalog, State string }
		}
		h.Check(t, json.Unmarshal([]byte(h.Run(t, 0, append([]string{"installs", "--config", config, "-o", "json"}, flags...)...).Stdout), &report))
		for _, each := range report.Installs {
			all = append(all, fmt.Sprint(each))
		}
		return all
	}

	c.Apply(t, `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader, namespace: default}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader},
  rules: [{apiGroups: [operators.coreos.com], resources: [subscriptions, clusterserviceversions], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: reader},
  roleRef: {kind: ClusterRole, name: reader}, subjects: [{kind: ServiceAccount, name: reader, namespace: default}]}
`)
	reader := c.Account(t, "default", "reader").Kubeconfig
	h.Equal(t, "the installs where there is no OLM v1 to be refused", states("--kubeconfig", reader), nil)

	for _, file := range []string{"operator-controller/crd/standard/olm.operatorframework.io_clusterextensions.yaml",
		"catalogd/crd/standard/olm.operatorframework.io_clustercatalogs.yaml"} {
		c.Kubectl(t, "apply", "-f", moduleFile(t, "test/tools/catalogd", "github.com/operator-framework/operator-controller", "helm/olmv1/base/"+file))
	}
	c.AwaitCRDs(t)
	c.Apply(t, `{apiVersion: olm.operatorframework.io/v1, kind: ClusterCatalog, metadata: {name: prod, labels: {tier: ours}},
  spec: {source: {type: Image, image: {ref: "registry.example.com/index:1"}}}}`)
	for name, extension := range map[string]dumptest.Object{
		"kettle": dumptest.Extension("kettle", "1.1.0").With("spec.source.catalog.selector.matchLabels.tier", "ours"),
		"lamp":   dumptest.Extension("lamp", "1.0.0").With("spec.source.catalog.channels", []string{"stable"}),
		"gone":   dumptest.Extension("gone", "1.0.0"),
	} {
		status, err := json.Marshal(dumptest.Object{"status": extension["status"]})
		h.Check(t, err)
		c.Apply(t, dumptest.JSON(extension), "--validate=strict")
		c.Kubectl(t, "patch", "clusterextension", name, "--subresource=status", "--type=merge", "--patch", string(status))
	}
	want := []string{
		"{ClusterExtension gone gone 1.0.0 prod removed}", "{ClusterExtension kettle kettle 1.1.0 prod blocked}", "{ClusterExtension lamp lamp 1.0.0 prod behind}",
	}
	h.Equal(t, "the installs", states("--kubeconfig", c.Kubeconfig), want)
	for _, form := range []string{"yaml", "json"} {
		dump := h.WriteFile(t, filepath.Join(t.TempDir(), "dump"), c.Kubectl(t, "get", "clusterextensions,clustercatalogs", "-o", form).Stdout)
		h.Equal(t, "the installs in kubectl's "+form, states("--cluster", "a="+dump), want)
	}
	h.Contains(t, h.Run(t, 1, "installs", "--config", config, "--kubeconfig", reader).Stderr, "list ClusterExtensions", "forbidden")
}
