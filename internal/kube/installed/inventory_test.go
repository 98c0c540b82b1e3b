package installed

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"catalogsync/catalog"
	"catalogsync/internal/cluster"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/status"
)

// prod returns a catalog whose packages, each given as NAME@VERSION, have one bundle that replaces version 1.0.0.
func prod(t *testing.T, packages ...string) []status.Graphs {
	described := lists.Map(packages, func(each string) string {
		name, version, _ := strings.Cut(each, "@")
		return fmt.Sprintf(`{"name": %q, "defaultChannel": "stable", "bundles": [{"name": "%[1]s.v%[2]s", "version": %[2]q}],
			"channels": [{"name": "stable", "entries": [{"name": "%[1]s.v%[2]s", "replaces": "%[1]s.v1.0.0"}]}]}`, name, version)
	})
	text := `[{"name": "prod", "namespace": "olm", "repository": "r.example.com/prod", "synced": true, "keptOut": {}, "packages": [` + strings.Join(described, ",") + `]}]`
	var graphs []status.Graphs
	if err := json.Unmarshal([]byte(text), &graphs); err != nil {
		t.Fatal(err)
	}
	return graphs
}

func object(t *testing.T, format string, args ...any) cluster.Object {
	var document manifest.Object
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &document); err != nil {
		t.Fatal(err)
	}
	return cluster.ObjectOf(document)
}

func subscription(t *testing.T, pkg, source, version string) cluster.Object {
	return object(t, `{kind: Subscription, metadata: {name: %s, namespace: team}, spec: {name: %[1]s, source: %s, sourceNamespace: olm},
  status: {installedCSV: %[1]s.v%[3]s}}`, pkg, source, version)
}

// expect checks which installs are to be judged again, and then the verdicts on all.
func expect(t *testing.T, v *inventory, outdated string, verdicts ...string) {
	t.Helper()
	var names []string
	for k := range v.entries {
		if v.allOutdated || v.outdated[k] {
			names = append(names, k.Name)
		}
	}
	if slices.Sort(names); strings.Join(names, " ") != outdated {
		t.Errorf("%q are judged again, want %q", names, outdated)
	}
	got := lists.Map(v.verdicts(), func(v installs.Verdict) string { return v.Package + " " + v.Version + " " + v.Word() })
	if !slices.Equal(got, verdicts) {
		t.Error(cmp.Diff(verdicts, got))
	}
}

func TestOnlyWhatAChangeAffectsIsJudgedAgain(t *testing.T) {
	v := newInventory()
	v.setCatalogs(prod(t, "a@1.1.0", "b@1.1.0"))
	v.put(subscription(t, "a", "prod", "1.1.0"))
	v.put(subscription(t, "b", "prod", "1.1.0"))
	expect(t, v, "a b", "a 1.1.0 current", "b 1.1.0 current")

	v.put(subscription(t, "b", "prod", "1.0.0"))
	expect(t, v, "b", "a 1.1.0 current", "b 1.0.0 behind")
	v.setCatalogs(prod(t, "a@1.1.0", "b@1.1.0", "c@1.1.0"))
	expect(t, v, "", "a 1.1.0 current", "b 1.0.0 behind")
	v.setCatalogs(prod(t, "a@2.0.0", "b@1.1.0"))
	expect(t, v, "a", "a 1.1.0 stranded", "b 1.0.0 behind")
	v.setCatalogs(prod(t, "b@1.1.0"))
	expect(t, v, "a", "a 1.1.0 removed", "b 1.0.0 behind")

	// A block on a version that the source no longer has changes no package.
	blocking := prod(t, "b@1.1.0")
	blocking[0].KeptOut.Blocks = []catalog.Block{{Catalog: "prod", Package: "b", Versions: []string{"1.0.0"}}}
	v.setCatalogs(blocking)
	expect(t, v, "a b", "a 1.1.0 removed", "b 1.0.0 blocked")
}

func TestCatalogObjectsDecideWhoseInstallItIs(t *testing.T) {
	v := newInventory()
	v.setCatalogs(prod(t, "a@1.1.0", "b@1.1.0"))
	v.put(subscription(t, "a", "renamed", "1.1.0"))
	v.put(object(t, `{kind: ClusterCatalog, metadata: {name: theirs}, spec: {source: {image: {ref: "r.example.com/theirs:latest"}}}}`))
	v.put(object(t, `{kind: ClusterExtension, metadata: {name: b}, spec: {source: {catalog: {packageName: b}}},
  status: {install: {bundle: {name: b.v1.1.0, version: 1.1.0}}}}`))
	expect(t, v, "a b")

	source := object(t, `{kind: CatalogSource, metadata: {name: renamed, namespace: olm}, spec: {image: "r.example.com/prod:latest"}}`)
	ours := object(t, `{kind: ClusterCatalog, metadata: {name: ours}, spec: {source: {image: {ref: "r.example.com/prod:latest"}}}}`)
	for _, outdated := range []string{"a b", ""} {
		v.put(source)
		v.put(ours)
		expect(t, v, outdated, "a 1.1.0 current", "b 1.1.0 current")
	}
	v.delete(key{cluster.CatalogSourceKind, types.NamespacedName{Namespace: "olm", Name: "renamed"}})
	expect(t, v, "a b", "b 1.1.0 current")
	v.delete(key{cluster.ClusterCatalogKind, types.NamespacedName{Name: "ours"}})
	expect(t, v, "a b")
}

func TestABlockedInstallStaysSoUntilItsUpgradeHasEnded(t *testing.T) {
	v, graphs := newInventory(), prod(t, "a@1.1.0")
	graphs[0].KeptOut.Blocks = []catalog.Block{{Catalog: "prod", Package: "a", Versions: []string{"1.0.0"}}}
	v.setCatalogs(graphs)
	v.put(subscription(t, "a", "prod", "1.0.0"))
	v.put(subscription(t, "a", "prod", "1.1.0"))
	expect(t, v, "a", "a 1.0.0 blocked")

	k, name, _ := v.nextUnread()
	v.setCSV(k, name, csvFacts{version: "1.1.0", leaving: graph.Node{Name: "a.v1.0.0", Version: "1.0.0"}})
	expect(t, v, "a", "a 1.0.0 blocked")
	v.doubtUpgrades()
	expect(t, v, "a", "a 1.0.0 blocked")

	k, name, _ = v.nextUnread()
	v.setCSV(k, name, csvFacts{version: "1.1.0"})
	expect(t, v, "a", "a 1.1.0 current")
	v.doubtUpgrades()
	expect(t, v, "", "a 1.1.0 current")
}

func TestACSVThatArrivesAfterAnUpgradeIsIgnored(t *testing.T) {
	v := newInventory()
	v.setCatalogs(prod(t, "a@1.1.0"))
	v.put(subscription(t, "a", "prod", "1.0.0"))
	v.judgeOutdated()
	k, name, _ := v.nextUnread()
	v.put(subscription(t, "a", "prod", "1.1.0"))
	v.setCSV(k, name, csvFacts{version: "1.0.0"})
	expect(t, v, "a", "a 1.1.0 current")
	if _, name, _ := v.nextUnread(); name != "a.v1.1.0" {
		t.Errorf("the next CSV to read is %q", name)
	}
}
