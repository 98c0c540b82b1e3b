//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"catalogsync/config"
	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

const chartSources = `config={"sources": [{"name": "community", "endpoint": "https://quay.example.com/cnr", "registryNamespace": "community-operators", "displayName": "Community Operators"}]}`

func helmTemplate(t *testing.T, namespace string, flags ...string) harness.Output {
	return harness.Exec(t, harness.Tool(t, "helm", "install Helm"),
		append([]string{"template", "catalogsync", deployPath("chart"), "--namespace", namespace, "--set", "image.repository=catalogsync"}, flags...)...)
}

// rendering is what a set of manifests comes to. The chart has in variables what the kustomizations have in the config file, so those two count as the config that they give.
type rendering struct {
	Objects map[string]*cluster.Object
	Config  *config.Config
}

func renderingOf(t *testing.T, manifests string) rendering {
	r := rendering{Objects: map[string]*cluster.Object{}}
	var text string
	var variables []any
	for _, object := range parseManifests(t, manifests) {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", "helm.sh/resource-policy")
		if len(object.GetAnnotations()) == 0 {
			object.SetAnnotations(nil)
		}
		if containers, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "spec", "containers"); containers != nil {
			container := containers.([]any)[0].(map[string]any)
			variables, _ = container["env"].([]any)
			delete(container, "env")
		}
		if file := object.Field("data", "config.yaml"); file != "" {
			text = file
		} else if object.GetKind() != "Namespace" {
			r.Objects[fmt.Sprint(object.GetKind(), " ", object.GetNamespace(), "/", object.GetName())] = object
		}
	}
	// The subtest takes the variables away again.
	t.Run("config", func(t *testing.T) {
		for _, variable := range variables {
			t.Setenv(variable.(map[string]any)["name"].(string), variable.(map[string]any)["value"].(string))
		}
		var err error
		r.Config, err = config.Load(harness.WriteConfig(t, text))
		harness.Check(t, err)
	})
	return r
}

func TestTheChartGivesWhatTheKustomizationsDo(t *testing.T) {
	kubectl := harness.Tool(t, "kubectl", "install kubectl")
	combined := func(components ...string) string {
		dir := t.TempDir()
		deploy, err := filepath.Rel(dir, deployPath())
		harness.Check(t, err)
		prefix := deploy + "/components/"
		harness.WriteFile(t, filepath.Join(dir, "kustomization.yaml"), fmt.Sprintf("{resources: [%s], components: [%s]}", deploy, prefix+strings.Join(components, ", "+prefix)))
		return dir
	}
	const policies = "networkPolicy.hostedControlPlane=true,networkPolicy.unpackEgress=true"
	for kustomization, values := range map[string]string{
		deployPath():                                           "replicas=1",
		deployPath("overlays", "ha"):                           "replicas=2",
		deployPath("overlays", "openshift"):                    "openshift=true",
		deployPath("overlays", "legacy"):                       "legacy.enabled=true",
		deployPath("overlays", "openshift-legacy"):             "legacy.enabled=true,openshift=true",
		deployPath("overlays", "monitoring"):                   "serviceMonitor.enabled=true,alerts.enabled=true,dashboard.enabled=true",
		combined("hosted", "unpack-egress"):                    policies,
		combined("ha", "hosted", "unpack-egress", "openshift"): "replicas=2,openshift=true," + policies,
		combined("ha", "hosted", "unpack-egress", "openshift", "legacy", "secret-policy"): "replicas=2,openshift=true,legacy.enabled=true," + policies,
	} {
		t.Run(values, func(t *testing.T) {
			want := renderingOf(t, harness.Exec(t, kubectl, "kustomize", kustomization).Expect(t, 0).Stdout)
			namespace, flags := "catalogsync", []string{"--set", values, "--set-json", chartSources}
			if want.Config.Kubernetes.LegacyAPI {
				namespace, flags = "openshift-marketplace", flags[:2]
				want.Config.Kubernetes.CatalogNamespace = namespace
			}
			harness.Equal(t, "the chart", renderingOf(t, helmTemplate(t, namespace, flags...).Expect(t, 0).Stdout), want)
		})
	}
}

func TestTheChartPassesAConfigFileThroughAndGrantsItsNamespaces(t *testing.T) {
	t.Parallel()
	const text = "# {{ .Values }} stays text.\nsources:\n  - {name: a, type: directory, path: /in}\ncatalogs:\n  - {name: b, sources: [a], targetNamespace: team}\n  - {name: c, sources: [a]}\n"
	var granted []string
	found := false
	for _, object := range parseManifests(t, helmTemplate(t, "own", "--set-file", "config="+harness.WriteConfig(t, text)).Expect(t, 0).Stdout) {
		found = found || object.Field("data", "config.yaml") == text
		if object.GetKind() == "RoleBinding" && object.GetName() == "catalogsync-catalogs" {
			granted = append(granted, object.GetNamespace())
		}
	}
	expectEqual(t, "the ConfigMap has the file as it was written", found, true)
	harness.Equal(t, "the namespaces", slices.Sorted(slices.Values(granted)), []string{"olm", "team"})
}

func TestTheChartGrantsNothingAcrossTheClusterWithoutReportInstalls(t *testing.T) {
	t.Parallel()
	manifests := helmTemplate(t, "own", "--set-json", chartSources, "--set", "reportInstalls=false").Expect(t, 0).Stdout
	for _, text := range []string{"ClusterRoleBinding", "subscriptions", "REPORTINSTALLS"} {
		expectEqual(t, "the chart has "+text, strings.Contains(manifests, text), false)
	}
}

func TestTheChartNamesAWrongValue(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]string{
		"replica=2":                                    "replica",
		"replicas=null":                                "replicas",
		"networkPolicy.egressPorts=null":               "egressPorts",
		"config.listen.shutdownDelay=9s":               "set the value shutdownDelaySeconds",
		"config.catalogs[0].targetNamespace=123":       "in quotes",
		"config.kubernetes.namespace=other":            "not the release's namespace",
		"image.repository=r.example.com:5000/cs:v1":    "put that in image.tag",
		"env[0].name=CATALOGSYNC_LISTEN_SHUTDOWNDELAY": "the chart sets itself",
		"storage.size=1.2.3Gi":                         "storage/size",
		"storage.className=-":                          "storage/className",
		"config.kubernetes.reportInstalls=false":       "set only the value",
		"replicas=0":                                   "replicas",
		"storage.size=5":                               "storage/size",
		"image.repository=":                            "set image.repository",
		"config.sources=null":                          "config.sources is empty",
		"config.kubernetes.catalogNamespace=a":         "set the value catalogNamespace",
		"replicas=2,storage.existingClaim=mine":        "is for one replica",
	} {
		harness.Contains(t, helmTemplate(t, "own", "--set-json", chartSources, "--set", value).Expect(t, 1).Stderr, want)
	}
}

func TestTheChartTakesWhatIsOnlyUnusual(t *testing.T) {
	t.Parallel()
	config := harness.WriteConfig(t, "kubernetes: {namespace: own}\nsources: [{name: a, type: directory, path: /in}]\ncatalogs:\n  - name: b\n    sources: [a]\n    targetNamespace:\n")
	harness.Contains(t, helmTemplate(t, "own", "--set-file", "config="+config,
		"--set", "image.repository=r.example.com:5000/cs,storage.size=1.5Gi,serviceMonitor.enabled=true,serviceMonitor.interval=1m30s").Expect(t, 0).Stdout,
		"r.example.com:5000/cs:latest", "1.5Gi", "1m30s")
}
