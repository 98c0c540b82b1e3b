//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/cluster"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestRealCatalogsAsImagesAgreeWithOpm(t *testing.T) {
	registry, process := ocitest.StartDistribution(t)
	for _, name := range []string{fbctest.Catalog421, fbctest.Catalog416} {
		t.Run(name, func(t *testing.T) {
			files := fbctest.Corpus(t, name)
			half := len(files) / 2
			registry.Push("index:"+name, fbctest.MultiArchitecture(t, fbctest.ConfigsLayer(t, files[:half]...), fbctest.ConfigsLayer(t, files[half:]...)))
			d := harness.StartDaemon(t, "sources:\n"+fbctest.ImageSource("index", registry.Host+"/index:"+name))
			settleCleanly(t, d, "index")
			dir := harness.WriteFiles(t, t.TempDir(), files)
			harness.AgreeWithOpm(t, d.Dial("index"), harness.ServeWithOpm(t, dir))
			fbctest.Render(t, fbctest.Export(t, d, "index")).Same(t, "the export", fbctest.Render(t, dir))

			logged := len(process.Log())
			d.Sync("index")
			harness.Eventually(t, "the idle poll is logged", func() bool { return strings.Contains(process.Log()[logged:], "/manifests/") })
			expectEqual(t, "an idle poll's requests to the repository", strings.Count(process.Log()[logged:], " /v2/index/"), 1)
		})
	}
}

var (
	jobs       = cluster.Resource{Group: "batch", Version: "v1", Resource: "jobs"}
	configMaps = cluster.Resource{Version: "v1", Resource: "configmaps"}
)

// unpack stands in for the pod that OLM starts to pull a bundle's image, since the cluster has no kubelet. It returns the pod's Job.
func (p *deployment) unpack(image string, operator sample.Operator, version string) *cluster.Object {
	p.t.Helper()
	files := map[string]string{}
	for _, file := range operator.Bundle(sample.Version{Version: version}, "stable") {
		files[file.Path] = string(file.Data)
	}
	return p.unpackFiles(image, files)
}

// unpackFiles is unpack for the files of an image, by their paths.
func (p *deployment) unpackFiles(image string, files map[string]string) (job *cluster.Object) {
	p.t.Helper()
	harness.Eventually(p.t, "OLM has a Job that pulls "+image, func() bool {
		return slices.ContainsFunc(p.List(p.t, jobs, p.catalogs), func(o *cluster.Object) bool {
			job = o
			return strings.Contains(o.Field("spec", "template", "spec", "initContainers"), "image:"+image+" ")
		})
	})
	manifests := map[string]string{}
	for name, content := range files {
		if path.Dir(name) == "manifests" {
			manifests[path.Base(name)] = content
		}
	}
	data, err := json.Marshal(manifests)
	harness.Check(p.t, err)
	p.Patch(p.t, configMaps, p.catalogs, job.GetName(), fmt.Sprintf(`{"data": %s}`, data))
	done := fmt.Appendf(nil, `{"status": {"startTime": %q, "completionTime": %[1]q, "succeeded": 1,
		"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}}`, time.Now().UTC().Format(time.RFC3339))
	_, err = p.Client.Resource(jobs).Namespace(p.catalogs).Patch(p.t.Context(), job.GetName(), types.MergePatchType, done, metav1.PatchOptions{}, "status")
	harness.Check(p.t, err)
	return job
}

func TestAManualSubscriptionFollowsAnIndexImage(t *testing.T) {
	p := deployApart(t, ".")
	registry, _ := ocitest.StartDistribution(t)
	operator, first := sample.Operator{Name: "indexed"}, fbctest.New("indexed", "1.0.0")
	registry.Push("index:latest", fbctest.ImageOf(t, first))
	for _, namespace := range []string{p.namespace, p.catalogs} {
		p.Kubectl(t, "create", "secret", "docker-registry", "pull", "-n", namespace, "--docker-server", registry.Host, "--docker-username=robot", "--docker-password=password")
	}
	d := p.start("sources:\n" + fbctest.ImageSource("index", registry.Host+"/index:latest", "authorizationToken: {secretName: pull}", "registryPoll: {interval: 1s}") +
		"catalogs: [{name: subset, sources: [index]}]\n")
	settleCleanly(t, d, "index")
	for _, name := range []string{"index", "subset"} {
		expectEqual(t, "the pull secrets of "+name, p.AwaitConnected(t, p.catalogs, name).Field("spec", "secrets"), "[pull]")
	}

	p.Subscribe(t, p.catalogs, "indexed", p.catalogs, "index", "channel: stable", "installPlanApproval: Manual")
	job := p.unpack(first.Bundles[0].Image, operator, "1.0.0")
	expectEqual(t, "the secrets that pull the bundle", job.Field("spec", "template", "spec", "imagePullSecrets"), "[map[name:pull]]")
	p.Approve(t, p.AwaitInstallPlan(t, p.catalogs, "indexed.v1.0.0"))
	p.AwaitCSV(t, p.catalogs, "indexed.v1.0.0")

	next := fbctest.New("indexed", "1.0.0", "1.1.0").Deprecate(fbctest.SchemaPackage, "", "It has a successor.").
		Deprecate(fbctest.SchemaChannel, "stable", "It has ended.").Deprecate(fbctest.SchemaBundle, "indexed.v1.0.0", "It loses data.")
	registry.Push("index:latest", fbctest.ImageOf(t, next))
	p.unpack(next.Bundles[1].Image, operator, "1.1.0")
	upgrade := p.AwaitInstallPlan(t, p.catalogs, "indexed.v1.1.0")
	expectEqual(t, "the upgrade's phase", upgrade.Field("status", "phase"), "RequiresApproval")
	conditions := p.Await(t, cluster.Subscriptions, p.catalogs, "indexed", "is deprecated", func(o *cluster.Object) bool {
		return strings.Contains(o.Field("status", "conditions"), "type:BundleDeprecated")
	}).Field("status", "conditions")
	harness.Contains(t, conditions, "It has a successor.", "type:PackageDeprecated", "It has ended.", "type:ChannelDeprecated", "It loses data.")
	report := harness.Run(t, 1, "doctor", "--kubeconfig", p.Kubeconfig, "-n", p.catalogs, "--server", d.URL).Stdout
	harness.Contains(t, report, "deprecated-package", "deprecated-channel", "deprecated-bundle")

	p.Approve(t, upgrade)
	p.AwaitCSV(t, p.catalogs, "indexed.v1.1.0")
}
