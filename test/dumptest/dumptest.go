// Package dumptest writes OLM's objects as kubectl prints them.
package dumptest

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	h "catalogsync/test/harness"
)

// Object is one Kubernetes object.
type Object map[string]any

// Parse takes YAML that a test has written.
func Parse(format string, args ...any) (object Object) {
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &object); err != nil {
		panic(err)
	}
	return object
}

// With sets the field at a path such as spec.channel, and returns the object.
func (o Object) With(path string, value any) Object {
	keys, at := strings.Split(path, "."), map[string]any(o)
	for _, key := range keys[:len(keys)-1] {
		if at[key] == nil {
			at[key] = map[string]any{}
		}
		at = at[key].(map[string]any)
	}
	at[keys[len(keys)-1]] = value
	return o
}

// Subscription follows the channel stable of a CatalogSource in openshift-marketplace, and has installed a CSV.
func Subscription(namespace, source, pkg, csv string) Object {
	return Parse(`{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {namespace: %q, name: %q},
  spec: {name: %[2]q, channel: stable, source: %q, sourceNamespace: openshift-marketplace}, status: {installedCSV: %q, currentCSV: %[4]q}}`,
		namespace, pkg, source, csv)
}

// CSV has succeeded.
func CSV(namespace, name, version string) Object {
	return Parse(`{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {namespace: %q, name: %q},
  spec: {version: %q}, status: {phase: Succeeded}}`, namespace, name, version)
}

// Installed returns the Subscription and the CSV of a version, in the namespace that is named after the package.
func Installed(source, pkg, version string) []Object {
	return []Object{Subscription(pkg, source, pkg, pkg+".v"+version), CSV(pkg, pkg+".v"+version, version)}
}

// Extension is a ClusterExtension that has installed a version, and has no channel, range or selector.
func Extension(pkg, version string) Object {
	return Parse(`{apiVersion: olm.operatorframework.io/v1, kind: ClusterExtension, metadata: {name: %q},
  spec: {namespace: %[1]q, serviceAccount: {name: installer}, source: {sourceType: Catalog, catalog: {packageName: %[1]q}}},
  status: {install: {bundle: {name: "%[1]s.v%[2]s", version: %[2]q}}}}`, pkg, version)
}

func list(objects []Object) Object {
	return Object{"apiVersion": "v1", "items": append([]Object{}, objects...), "kind": "List", "metadata": Object{"resourceVersion": ""}}
}

// YAML is what `kubectl get -o yaml` prints.
func YAML(objects ...Object) string {
	data, _ := yaml.Marshal(list(objects)) // An object holds only what JSON can express.
	return string(data)
}

// JSON is what `kubectl get -o json` prints.
func JSON(objects ...Object) string {
	data, _ := json.MarshalIndent(list(objects), "", "    ") // An object holds only what JSON can express.
	return string(data) + "\n"
}

// Flag writes a dump, and returns the flag that names it as a cluster.
func Flag(t testing.TB, cluster string, objects ...Object) string {
	return "--cluster=" + cluster + "=" + h.WriteFile(t, filepath.Join(t.TempDir(), "dump.yaml"), YAML(objects...))
}
