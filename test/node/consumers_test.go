//go:build node && long

package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/internal/status"
	"catalogsync/test/cluster"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func init() { long = true }

func publishTo(name string, settings ...string) string {
	return fmt.Sprintf("publish: {repository: %s/catalogs/%s, %s}", cluster.RegistryHost, name, strings.Join(settings, ", "))
}

// awaitPublished returns the first source's catalog image.
func (in *installation) awaitPublished() string {
	return in.awaitStatus("the catalog is published", func(s status.Status) bool {
		return s.Sources[0].Publish.Image != "" && s.Sources[0].Publish.Inline == 0
	}).Sources[0].Publish.Image
}

// folderSource is a source on the pod's volume, which fillFolder fills once there is one.
func folderSource(name string, settings ...string) string {
	return ocitest.Entry(name, append(settings, "type: directory", "path: /var/lib/catalogsync/input", pollOften)...)
}

func (in *installation) fillFolder(from string) {
	h.Exec(in.t, "chmod", "-R", "a+rX", from).Expect(in.t, 0)
	h.Check(in.t, os.Rename(from, filepath.Join(in.VolumeOf(in.t, namespace, "catalogsync"), "input")))
}

func TestArgoCDInstallsThroughServeImages(t *testing.T) {
	const csv = "argocd-operator.v0.18.0"
	in := newInstallation(t)
	in.install(folderSource("large", publishTo("large", "serveImages: true")))
	in.fillFolder(h.Operators2026(t, "argocd-operator/0.18.0"))
	in.awaitPublished()
	in.AwaitConnected(t, olm, "large")
	// Argo CD supports only an OperatorGroup for all namespaces.
	in.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: argo}}\n---\n{apiVersion: operators.coreos.com/v1, kind: OperatorGroup, metadata: {name: all, namespace: argo}}")
	t.Cleanup(func() { in.Kubectl(t, "delete", "namespace", "argo") })
	in.Subscribe(t, "argo", "argocd-operator", olm, "large")
	plan := in.Await(t, cluster.InstallPlans, "argo", in.AwaitInstallPlan(t, "argo", csv).GetName(), "is complete", func(o *cluster.Object) bool { return o.Field("status", "phase") == "Complete" })
	h.Contains(t, plan.Field("status", "bundleLookups"), cluster.RegistryHost+"/catalogs/large-bundles/argocd-operator@")
	// The operator's own image is on the internet, so its pod gets no further than this.
	h.Eventually(t, "the operator's pod is on the node", func() bool {
		pods := in.List(t, cluster.Pods, "argo")
		return len(pods) > 0 && pods[0].Field("spec", "nodeName") != ""
	})
	h.Contains(t, in.Kubectl(t, "get", "crd", "applications.argoproj.io", "-o", "yaml").Stdout, "description:")
	// Its CRDs name a conversion webhook that will never answer, which would keep every namespace from being deleted.
	in.Delete(t, cluster.Subscriptions, "argo", "argocd-operator")
	in.Delete(t, cluster.CSVs, "argo", csv)
	in.Kubectl(t, "delete", "crd", "-l", "operators.coreos.com/argocd-operator.argo")
}

func TestPackageServerFollowsTheCatalog(t *testing.T) {
	in := newInstallation(t)
	in.push("cache", "1.0.0")
	in.push("mailer", "1.0.0")
	in.install(in.apps.Source("main", pollOften) + in.pushBundles("listed", "1.0.0"))
	url := in.StartPackageServer(t, "default")
	lists := func(csv string) bool { return strings.Contains(in.Fetch(t, url), fmt.Sprintf(`"currentCSV":%q`, csv)) }
	h.Eventually(t, "packageserver lists every package", func() bool { return lists("cache.v1.0.0") && lists("mailer.v1.0.0") && lists("listed.v1.0.0") })

	in.push("cache", "1.0.0", "1.1.0")
	in.apps.Delete("main/mailer")
	h.Eventually(t, "packageserver has the new head, and has dropped mailer", func() bool {
		listing := in.Fetch(t, url)
		return strings.Contains(listing, `"currentCSV":"cache.v1.1.0"`) && !strings.Contains(listing, "mailer")
	})
}

func TestAPublishedImageRunsAsAPodAndInCatalogd(t *testing.T) {
	h.Tool(t, "grpc-health-probe", "run `make node-tools`")
	in := newInstallation(t)
	in.push("promoted", "1.0.0", "1.1.0")
	in.install(in.apps.Source("main", "announce: false", publishTo("promoted", "baseImage: "+cluster.OpmImage)))
	image := in.awaitPublished()
	// From here on, the image is all that there is.
	in.Kubectl(t, "-n", namespace, "delete", "deployment", "catalogsync")

	in.Create(t, cluster.CatalogSources, fmt.Sprintf(`{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: promoted, namespace: olm},
		spec: {sourceType: grpc, image: %q, grpcPodConfig: {securityContextConfig: restricted}}}`, image))
	url := in.StartCatalogd(t) + "/community/api/v1/all"
	example, err := os.ReadFile(filepath.Join(h.Root(), "examples", "clustercatalog.yaml"))
	h.Check(t, err)
	in.Apply(t, strings.ReplaceAll(string(example), "catalogs/community:", "catalogs/promoted:"))
	h.Eventually(t, "catalogd serves the catalog", func() bool { return in.Fetch(t, url) != "" })
	h.Contains(t, in.Fetch(t, url), `"promoted.v1.0.0"`, `"promoted.v1.1.0"`, cluster.RegistryHost+"/catalogs/promoted-bundles/promoted@")

	in.AwaitCSV(t, in.subscribe("promoted", "promoted"), "promoted.v1.1.0")
}
