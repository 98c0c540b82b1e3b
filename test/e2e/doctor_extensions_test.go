//go:build e2e && long

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/lists"
	"catalogsync/internal/report/doctor"
	"catalogsync/test/cluster"
	"catalogsync/test/dumptest"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

// The objects pass through a real API server with OLM v1's CRDs, and then through OLM v1's own resolver. Nothing is installed.
func TestDoctorAgreesWithOLMv1sResolver(t *testing.T) {
	t.Parallel()
	resolver := h.Tool(t, "olmv1-resolve", "run `make doctor-parity`")
	cases := []struct {
		// wanted has keys of spec.source.catalog, and selects the names of the ClusterCatalogs.
		name, selects, wanted, installed string
		// outcome is a part of the bundle's name, or of the resolver's or the API server's error.
		codes, outcome string
	}{
		{"sound", "prod", "channels: [stable, beta]", "", "", "sound.v4.0.0"},
		{"package", "prod", "", "", "package-gone", "no bundles found"},
		{"channel", "prod", "channels: [beta]", "", "channel-gone", "no bundles found"},
		{"version", "prod", "version: 5.x", "", "version-gone", "no bundles found"},
		{"version-ok", "prod", "version: '>=2, <4'", "", "", "version-ok.v3.0.0"},
		{"blocked", "prod", "version: 4.0.0", "", "blocked-version version-gone", "no bundles found"},
		{"jump", "prod", "version: 3.0.0", "1.0.0", "upgrade-forbidden", "error upgrading"},
		{"back", "prod", "version: 1.0.0", "2.0.0", "upgrade-forbidden", "error upgrading"},
		{"step", "prod", "version: 2.0.0", "1.0.0", "", "step.v2.0.0"},
		{"stay", "prod", "version: 1.0.0", "1.0.0", "", "stay.v1.0.0"},
		{"certified", "prod", "version: 3.0.0, upgradeConstraintPolicy: SelfCertified", "1.0.0", "", "certified.v3.0.0"},
		{"stranded", "prod", "", "0.5.0", "no-upgrade-path", "error upgrading"},
		{"needy", "prod", "", "", "refused-by-olmv1", "has a dependency"},
		{"needy-ok", "prod", "version: <4", "", "", "needy-ok.v3.0.0"},
		{"nowhere", "none", "", "", "catalog-missing", "no bundles found"},
		{"disabled", "paused", "", "", "catalog-missing", "no bundles found"},
		{"tie", "prod, twin", "", "", "ambiguous-catalog", "same priority"},
		{"tie-ok", "prod, twin, first", "", "", "", "tie-ok.v4.0.0"},
		{"waiting", "prod, broken", "", "", "catalog-unreachable", "not being served"},
		{"waiting-ok", "prod, paused", "", "", "", "waiting-ok.v4.0.0"},
		{"range", "prod", "version: latest", "", "malformed", "invalid version expression"},
		{"capital", "prod", "channels: [Stable]", "", "malformed", "channels entries must be valid"},
		{"policy", "prod", "upgradeConstraintPolicy: Ignore", "", "malformed", "Unsupported value"},
	}
	var packages []*fbctest.Package
	for _, each := range cases {
		pkg := fbctest.Inline(each.name, "1.0.0", "2.0.0", "3.0.0", "4.0.0")
		if strings.HasPrefix(each.name, "needy") {
			pkg.Bundles[3].Properties = append(pkg.Bundles[3].Properties, fbctest.Property("olm.package.required",
				`{"packageName": "sound", "versionRange": ">=1.0.0"}`))
		}
		if each.name != "package" {
			packages = append(packages, pkg)
		}
	}
	d := h.StartDaemon(t, "sources:\n"+fbctest.PathSource("up", h.WriteFiles(t, t.TempDir(), fbctest.Files(packages...)))+
		"catalogs: [{name: prod, sources: [up], rules: [{package: blocked, block: [4.0.0]}]}, {name: twin, sources: [up]}, {name: first, sources: [up]}]\n")
	d.Settle("up")

	c, served := cluster.Start(t, cluster.Options{}), t.TempDir()
	for _, file := range []string{"operator-controller/crd/standard/olm.operatorframework.io_clusterextensions.yaml",
		"catalogd/crd/standard/olm.operatorframework.io_clustercatalogs.yaml"} {
		c.Kubectl(t, "create", "-f", moduleFile(t, "test/tools/catalogd", "github.com/operator-framework/operator-controller", "helm/olmv1/base/"+file))
	}
	c.AwaitCRDs(t)
	setStatus := func(kind, name, status string) {
		c.Kubectl(t, "patch", kind, name, "--subresource=status", "--type=merge", "--patch", "status: "+status)
	}
	const condition = "conditions: [{type: %s, status: 'True', reason: Stated, message: stated, lastTransitionTime: '2026-01-01T00:00:00Z'}]"
	for name, spec := range map[string]string{"prod": "", "twin": "", "first": "priority: 1", "broken": "", "paused": "availabilityMode: Unavailable"} {
		c.Apply(t, fmt.Sprintf(`{apiVersion: olm.operatorframework.io/v1, kind: ClusterCatalog,
  metadata: {name: %s, labels: {olm.operatorframework.io/metadata.name: %[1]s}},
  spec: {source: {type: Image, image: {ref: "registry.example.com/index:1"}}, %s}}`, name, spec))
		if name == "broken" || name == "paused" {
			setStatus("clustercatalog", name, "{"+fmt.Sprintf(condition, "Progressing")+"}")
			continue
		}
		setStatus("clustercatalog", name,
			fmt.Sprintf("{resolvedSource: {type: Image, image: {ref: 'registry.example.com/index@sha256:%064d'}}, "+condition+"}", 0, "Serving"))
		h.Check(t, os.Symlink(fbctest.Export(t, d, name), filepath.Join(served, name)))
	}

	outcomes := map[string]string{}
	var refused []string
	for _, each := range cases {
		manifest := h.WriteFile(t, filepath.Join(t.TempDir(), "extension.json"), dumptest.JSON(dumptest.Parse(
			`{apiVersion: olm.operatorframework.io/v1, kind: ClusterExtension, metadata: {name: %s}, spec: {namespace: default, source: {sourceType: Catalog,
  catalog: {packageName: %[1]s, selector: {matchExpressions: [{key: olm.operatorframework.io/metadata.name, operator: In, values: [%s]}]}, %s}}}}`,
			each.name, each.selects, each.wanted)))
		if created := c.Try(t, "create", "-f", manifest); created.Code != 0 {
			outcomes[each.name], refused = created.Stderr, append(refused, "-f", manifest)
		} else if each.installed != "" {
			setStatus("clusterextension", each.name, fmt.Sprintf("{install: {bundle: {name: %s.v%s, version: %[2]s}}}", each.name, each.installed))
		}
	}
	dump := h.WriteFile(t, filepath.Join(t.TempDir(), "dump.json"), c.Kubectl(t, "get", "clustercatalogs,clusterextensions", "-o", "json").Stdout)
	h.Check(t, json.Unmarshal([]byte(h.Exec(t, resolver, dump, served).Expect(t, 0).Stdout), &outcomes))

	var report doctor.Report
	said := h.Run(t, 1, append([]string{"doctor", "-o", "json", "--server", d.URL, "--kubeconfig", c.Kubeconfig, "--cluster", "test"}, refused...)...)
	h.Check(t, json.Unmarshal([]byte(said.Stdout), &report))
	for _, each := range cases {
		risks := lists.Filter(report.Risks, func(risk doctor.Risk) bool { return strings.Fields(risk.Object)[1] == each.name })
		if !slices.Equal(lists.Map(risks, func(risk doctor.Risk) string { return risk.Code }), strings.Fields(each.codes)) {
			t.Errorf("%s: want the risks %q, got %+v", each.name, each.codes, risks)
		}
		h.Contains(t, outcomes[each.name], each.outcome)
	}
}
