package fbc

import (
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
)

var templates = map[string]string{
	"semver":      "Schema: olm.semver\nStable:\n  Bundles:\n  - Image: registry.example.com/bundles/a:v1.0.0\n",
	"basic":       "schema: olm.template.basic\nentries:\n- {schema: olm.package, name: a, defaultChannel: stable}\n",
	"substitutes": `{"schema": "olm.template.substitutes", "entries": [], "substitutions": []}`,
}

func TestATemplateIsNoCatalog(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		for kind, text := range templates {
			config := h.WriteConfig(t, configOf(newPlace(file("a.yaml", text)).source()))
			output := h.Run(t, 1, "sync", "--config", config)
			h.Contains(t, output.Stdout+output.Stderr, "a.yaml is a catalog template", "opm alpha render-template "+kind+" a.yaml")
		}
	})
}

func TestATemplateBesidePackagesGetsAWarningAndRemovesNothing(t *testing.T) {
	t.Parallel()
	folder := newCheckout(t)
	folder.put(append(catalogOf("a.v1.0.0", "b.v1.0.0"), file("a/template.yaml", templates["semver"]))...)
	d := start(t, folder.source())
	d.Sync(ops)
	expectFinding(t, expect(t, d, status.Succeeded, "a.v1.0.0", "b.v1.0.0"), "unreadable-file", "a/template.yaml is a catalog template")
	folder.put(append(catalogOf("b.v2.0.0"), file("a/catalog.json", templates["basic"]))...)
	d.Sync(ops)
	expect(t, d, status.Degraded, "a.v1.0.0", "b.v2.0.0")
}
