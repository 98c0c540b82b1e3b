package rules

import (
	"fmt"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

// with gives a property to each bundle of a package.
func with(p *fbctest.Package, kind, value string) *fbctest.Package {
	for i := range p.Bundles {
		p.Bundles[i].Properties = append(p.Bundles[i].Properties, fbctest.Property(kind, value))
	}
	return p
}

func TestEachKindOfDependency(t *testing.T) {
	const (
		byName = `{"packageName": "lib", "versionRange": ">=2.0.0"}`
		byAPI  = `{"group": "lib.example.com", "version": "v1", "kind": "Widget"}`
	)
	for name, c := range map[string]struct{ kind, value, words string }{
		"package": {"olm.package.required", byName, "package lib >=2.0.0"},
		"API":     {"olm.gvk.required", byAPI, "the API lib.example.com/v1 Widget"},
		"label":   {"olm.label.required", `{"label": "certified"}`, `the label "certified"`},
		"CEL":     {"olm.constraint", `{"cel": {"rule": "properties.exists(p, p.type == 'olm.label')"}}`, "p.type == 'olm.label'"},
		"any":     {"olm.constraint", `{"any": {"constraints": [{"package": {"packageName": "none", "versionRange": "1.0.0"}}, {"gvk": ` + byAPI + `}]}}`, "any of (package none"},
		"all and not": {"olm.constraint", `{"all": {"constraints": [{"gvk": ` + byAPI + `}, {"not": {"constraints": [{"package": {"packageName": "lib", "versionRange": "<2.0.0"}}]}}]}}`,
			"none of (package lib <2.0.0)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lib := with(with(fbctest.New("lib", "2.0.0", "3.0.0"), "olm.label", `{"label": "certified"}`), "olm.package.required", `{"packageName": "base", "versionRange": "1.0.0"}`)
			// The last need closes a circle.
			base := with(fbctest.New("base", "1.0.0"), "olm.package.required", `{"packageName": "app", "versionRange": ">=1.0.0"}`)
			s := serve(t, fbcSource(t, with(fbctest.New("app", "1.0.0", "1.1.0"), c.kind, c.value), lib, base, fbctest.New("bystander", "1.0.0")))
			s.expectFindings()

			s.set("packages: [app]")
			s.expectBundles("app.v1.0.0", "app.v1.1.0")
			s.expectFindings("unmet-dependency | app.v1.0.0, app.v1.1.0 | " + c.words + " | `packages` leaves out what has it: lib;")

			s.set("packages: [app]", "dependencies: include", "rules: [{package: lib, block: [3.0.0]}]")
			s.expectBundles("app.v1.0.0", "app.v1.1.0", "lib.v2.0.0", "base.v1.0.0")
			s.expectFindings()

			s.set("packages: [app]", "dependencies: include", "rules: [{package: lib, block: ['>=2']}]")
			s.expectBundles("app.v1.0.0", "app.v1.1.0")
			s.expectFindings("unmet-dependency | app.v1.0.0, app.v1.1.0 | the versions of lib that have it are left out by rules[0].block")
		})
	}
}

func TestOnlyKeptBundlesHaveNeedsAndOnlyInstallableOnesMeetThem(t *testing.T) {
	t.Parallel()
	app, lib := fbctest.New("app", "1.0.0", "2.0.0", "3.0.0"), fbctest.New("lib", "1.0.0", "2.0.0")
	for i, need := range []string{`"lib", "versionRange": "1.0.0"`, `"lib", "versionRange": "2.0.0"`, `"elsewhere", "versionRange": "1.0.0"`} {
		app.Bundles[i].Properties = append(app.Bundles[i].Properties, fbctest.Property("olm.package.required", `{"packageName": `+need+`}`))
	}
	lib.Channels[0].Entries[1].Skips = []string{"lib.v1.0.0"}
	s := serve(t, fbcSource(t, app, lib))
	s.expectFindings("unmet-dependency | app.v1.0.0 needs | are skipped", "unmet-dependency | app.v3.0.0 needs | no source of the catalog has it")
	s.set("rules: [{package: app, versions: 2.0.0}]")
	s.expectFindings()
}

func TestIncludeAddsOneOfSeveralProviders(t *testing.T) {
	t.Parallel()
	const api = `{"group": "shared.example.com", "version": "v1", "kind": "Thing"}`
	provider := func(name string) *fbctest.Package { return with(fbctest.New(name, "1.0.0"), "olm.gvk", api) }
	picky := with(fbctest.New("picky", "1.0.0"), "olm.package.required", `{"packageName": "third", "versionRange": "1.0.0"}`)
	s := serve(t, fbcSource(t, with(fbctest.New("app", "1.0.0"), "olm.gvk.required", api), picky, provider("first"), provider("second"), provider("third")))
	s.set("packages: [app]", "dependencies: include")
	s.expectBundles("app.v1.0.0", "first.v1.0.0")
	s.set("packages: [app]", "dependencies: include", "rules: [{package: first, block: ['*']}]")
	s.expectBundles("app.v1.0.0", "second.v1.0.0")
	s.set("packages: [app, picky]", "dependencies: include")
	s.expectBundles("app.v1.0.0", "picky.v1.0.0", "third.v1.0.0")
}

func needs(pkg, versions string) archive.File {
	return archive.File{Path: "metadata/dependencies.yaml", Data: fmt.Appendf(nil, "dependencies: [{type: olm.package, value: {packageName: %s, version: %q}}]", pkg, versions)}
}

func TestADependencyIsIncludedOnceItsSourceHasIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeBundle(t, dir, "lamp", sample.Version{Version: "1.0.0"}, needs("kettle", ">=2.0.0"))
	writeBundle(t, dir, "kettle", sample.Version{Version: "1.0.0"})
	s := serve(t, folderSource(dir), "packages: [lamp]", "dependencies: include")
	s.expectBundles("lamp.v1.0.0")
	s.expectFindings("unmet-dependency | lamp.v1.0.0 needs package kettle >=2.0.0")

	writeBundle(t, dir, "kettle", sample.Version{Version: "2.0.0", Replaces: "1.0.0"})
	s.Sync("up")
	s.expectBundles("lamp.v1.0.0", "kettle.v1.0.0", "kettle.v2.0.0")
	s.expectFindings()
	digest := s.Catalog("prod").Digest
	h.Equal(t, "the digest after a restart", s.Restart().Catalog("prod").Digest, digest)
}
