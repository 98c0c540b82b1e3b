//go:build e2e

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

const monitoringCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: %[2]s, plural: %[1]ss}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

func kustomizations(t *testing.T) (folders []string) {
	harness.Check(t, filepath.WalkDir(deployPath(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "kustomization.yaml" {
			return err
		}
		// A component is applied through the overlays that use it.
		text, err := os.ReadFile(path)
		if !strings.Contains(string(text), "kind: Component") {
			folders = append(folders, filepath.Dir(path))
		}
		return err
	}))
	return folders
}

func TestEveryKustomizationApplies(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		c.Apply(t, fmt.Sprintf(monitoringCRD, strings.ToLower(kind), kind))
	}
	for _, namespace := range []string{"olm", "openshift-marketplace", "catalogsync"} {
		c.Apply(t, fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s, labels: {pod-security.kubernetes.io/warn: restricted}}", namespace))
		// Silence below means something only if a careless pod gets a warning.
		harness.Contains(t, c.Kubectl(t, "create", "deployment", "careless", "--image=none", "-n", namespace, "--dry-run=server").Stderr, "would violate PodSecurity")
	}
	c.AwaitCRDs(t)
	configs := 0
	for _, folder := range kustomizations(t) {
		name, _ := filepath.Rel(harness.Root(), folder)
		t.Run(name, func(t *testing.T) {
			expectEqual(t, "warnings", c.Kubectl(t, "apply", "-k", folder).Stderr, "")
			for _, object := range parseManifests(t, c.Kubectl(t, "kustomize", folder).Stdout) {
				if text := object.Field("data", "config.yaml"); text != "" {
					configs++
					harness.Run(t, 0, "check", "--config", harness.WriteConfig(t, text))
				}
				// Pod Security does not look again at a template that is unchanged.
				if kind := object.GetKind(); kind == "Deployment" || kind == "StatefulSet" {
					c.Kubectl(t, "delete", kind, object.GetName(), "-n", object.GetNamespace())
				}
			}
		})
	}
	if configs < 5 {
		t.Errorf("only %d configs were checked", configs)
	}
	c.AwaitCRDs(t)
	for _, example := range []string{"legacy-operatorsource.yaml", "legacy-catalogsourceconfig.yaml"} {
		c.Kubectl(t, "apply", "-f", filepath.Join(harness.Root(), "examples", example))
	}
}
