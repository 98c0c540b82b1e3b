package fbc

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/archive"
	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

const icon = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 8 8"><rect width="8" height="8" fill="teal"/></svg>`

// ledger has olm.csv.metadata, edges that differ between its channels, every kind of deprecation, and things that opm does not know.
func ledger() *fbctest.Package {
	p := fbctest.New("ledger", "1.0.0", "1.1.0", "1.1.1", "1.2.0", "2.0.0")
	p.Description, p.Icon = "Keeps <books> & balances them.", &fbctest.Icon{Data: []byte(icon), MediaType: "image/svg+xml"}
	p.Properties = []property.Property{fbctest.Property("example.com/tier", `{"level": "gold"}`)}
	p.Channels = []fbctest.Channel{
		{Name: "stable", Entries: []fbctest.Entry{
			{Name: p.CSV("1.1.0"), Replaces: p.CSV("1.0.0")},
			{Name: p.CSV("1.2.0"), Replaces: p.CSV("1.1.0"), Skips: []string{p.CSV("1.1.1"), p.CSV("1.0.5")}, SkipRange: ">=1.0.0 <1.2.0"},
			{Name: p.CSV("1.1.1"), Replaces: p.CSV("1.1.0")},
			{Name: p.CSV("1.0.0"), Replaces: p.CSV("0.9.0")},
		}},
		{Name: "4.10", Entries: []fbctest.Entry{{Name: p.CSV("1.2.0")}, {Name: p.CSV("2.0.0"), Replaces: p.CSV("1.2.0"), SkipRange: "<2.0.0"}},
			Properties: []property.Property{fbctest.Property("example.com/support", `"none"`)}},
		// The author's graph is served as written, even where it leads down.
		{Name: "back", Entries: []fbctest.Entry{{Name: p.CSV("1.1.0")}, {Name: p.CSV("1.0.0"), Replaces: p.CSV("1.1.0")}}},
	}
	for i := range p.Bundles {
		b := &p.Bundles[i]
		b.RelatedImages = []fbctest.RelatedImage{{Name: "db", Image: "registry.example.com/db@sha256:" + strings.Repeat("a", 64)}, {Image: b.Image}}
		b.Properties = append(b.Properties,
			property.MustBuildPackageRequired("plain", ">=1.0.0 <3.0.0"), property.MustBuildGVKRequired("plain.example.com", "v1", "Widget"),
			fbctest.Property("olm.maxOpenShiftVersion", `"4.30"`), fbctest.Property("example.com/odd", `{"z": [1, 2.5, null, true], "a": "<é> \u2028"}`),
			fbctest.Property("olm.constraint", `{"failureMessage": "needs inline", "package": {"packageName": "inline", "versionRange": ">0.1.0"}}`),
			fbctest.Property("olm.csv.metadata", `{"displayName": "Ledger", "annotations": {"description": "A ledger.", "olm.skipRange": "<0.0.1"}, "labels": {"a": "b"},
				"provider": {"name": "Example Ltd"}, "keywords": ["books"], "minKubeVersion": "1.25.0", "installModes": [{"type": "AllNamespaces", "supported": true}],
				"crdDescriptions": {"owned": [{"name": "widgets.ledger.example.com", "kind": "Widget", "version": "v1"}]}}`))
	}
	p.Others = []string{`{"schema": "com.example.notes", "package": "ledger", "name": "upgrade", "text": "Back up first.", "steps": [1, {"two": 2}]}`}
	return p.Deprecate(fbctest.SchemaPackage, "", "Use <b>journal</b> instead.\n").
		Deprecate(fbctest.SchemaChannel, "back", "This channel leads down.").
		Deprecate(fbctest.SchemaBundle, p.CSV("1.1.0"), "It loses data.")
}

// rebuilt has builds of one version, which differ in their release.
func rebuilt() *fbctest.Package {
	p := fbctest.New("rebuilt", "1.0.0", "1.0.1+build.5")
	for _, release := range []string{"1", "2.beta"} {
		name := "rebuilt-v1.1.0-" + release
		p.Channels[0].Entries = append(p.Channels[0].Entries, fbctest.Entry{Name: name, Replaces: p.Bundles[len(p.Bundles)-1].Name})
		p.Bundles = append(p.Bundles, fbctest.Bundle{Name: name, Image: "registry.example.com/bundles/rebuilt:" + release, Properties: []property.Property{
			fbctest.Property("olm.package", `{"packageName": "rebuilt", "version": "1.1.0", "release": "`+release+`"}`),
		}})
	}
	return p
}

// wholeFormat is a catalog with every part of the format, laid out in every way that opm reads.
func wholeFormat() []archive.File {
	both := fbctest.Inline("both", "1.0.0")
	both.Bundles[0].Image = "registry.example.com/bundles/both:v1.0.0"
	var yamlObject property.BundleObject
	yamlObject.Data = []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {a: b}\n")
	both.Bundles[0].Properties = append(both.Bundles[0].Properties, property.MustBuild(&yamlObject))

	spread := ledger().Blobs()
	indented, _ := json.MarshalIndent(json.RawMessage(spread[1]), "", "\t")
	return []archive.File{
		fbctest.YAML("ledger/package.yaml", spread[0]),
		file("ledger/channels/no-extension", string(indented)+spread[2]),
		fbctest.YAML("ledger/rest.yml", spread[3:6]...),
		// The name does not say which syntax a file has.
		fbctest.JSON("many.yaml", slices.Concat(fbctest.New("plain", "1.0.0", "2.0.0").Blobs(), spread[6:], rebuilt().Blobs())...),
		fbctest.YAML("deep/er/still/catalog.json", slices.Concat(fbctest.Inline("inline", "1.0.0", "1.1.0").Blobs(), both.Blobs())...),
		file("by-hand.yaml", strings.ReplaceAll(`# Keys have any case, and YAML has anchors.
Schema: olm.package
Name: by-hand
DefaultChannel: "1.0"
---
schema: olm.channel
package: by-hand
name: "1.0"
entries: [{name: first}]
---
schema: olm.bundle
package: &package by-hand
name: first
image: by-hand
properties:
  - {type: olm.package, value: {packageName: *package, version: 1.0.0}}
  - type: example.com/text
    value: >-
      folded
      lines
`, "\n", "\r\n")),
		fbctest.JSON("about.json", `{"schema": "com.example.catalog", "name": "about", "owner": "ops"}`),
		file("empty.yaml", ""),
		file(".indexignore", "# Not part of the catalog.\n*.md\n/drafts/\n**/objects/*.yaml\n!ledger/objects/kept.yaml\n"),
		file("README.md", "{{ not a catalog"),
		file("ledger/objects/csv.yaml", "kind: ClusterServiceVersion\n"),
		fbctest.YAML("ledger/objects/kept.yaml", `{"schema": "com.example.kept", "package": "ledger"}`),
		fbctest.JSON("drafts/draft.json", fbctest.New("draft", "1.0.0").Blobs()...),
		file("deep/.indexignore", "OWNERS\n"),
		file("deep/er/OWNERS", "- someone\n"),
	}
}

func TestTheWholeFormatIsServedAsOpmServesIt(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		d := start(t, newPlace(wholeFormat()...).source())
		h.Equal(t, "the packages", d.Packages(ops), []string{"both", "by-hand", "inline", "ledger", "plain", "rebuilt"})
		h.Equal(t, "the phase: "+told(d.Source(ops)), d.Source(ops).Phase, status.Succeeded)
		opm := h.ServeWithOpm(t, h.WriteFiles(t, t.TempDir(), wholeFormat()))
		h.AgreeWithOpm(t, d.Dial(ops), opm)
		h.AgreeWithOpm(t, d.Restart().Dial(ops), opm)
	})
}

func TestTheWholeFormatPassesThrough(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		d := start(t, newPlace(wholeFormat()...).source())
		want := fbctest.Render(t, h.WriteFiles(t, t.TempDir(), wholeFormat()))
		fbctest.Render(t, fbctest.Export(t, d, ops)).Same(t, "the export", want)
		fbctest.Render(t, fbctest.Stream(t, d, ops)).Same(t, "the HTTP stream", want)
	})
}

func TestTheCSVIsTheFirstObject(t *testing.T) {
	t.Parallel()
	d := start(t, fbctest.PathSource(ops, h.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.Inline("inline", "1.0.0")))))
	b, err := d.Dial(ops).GetBundle(t.Context(), &api.GetBundleRequest{PkgName: "inline", ChannelName: "stable", CsvName: "inline.v1.0.0"})
	h.Check(t, err)
	h.Equal(t, "the number of objects", len(b.Object), 2)
	h.Equal(t, "the first object", b.Object[0], b.CsvJson)
}

func TestTheDigestDoesNotDependOnTheLayout(t *testing.T) {
	t.Parallel()
	blobs := slices.Concat(ledger().Blobs(), rebuilt().Blobs())
	one := filepath.Join(h.WriteFiles(t, t.TempDir(), []archive.File{fbctest.YAML("catalog.yaml", blobs...), file("beside.yaml", "{{")}), "catalog.yaml")
	image := newTag(t)
	image.put(fbctest.Files(ledger(), rebuilt())...)
	d := start(t, image.source(), fbctest.PathSource("one-file", one))
	h.Equal(t, "the phase", d.Settle("one-file").Phase, status.Succeeded)
	h.Equal(t, "the packages", d.Packages("one-file"), []string{"ledger", "rebuilt"})
	h.Equal(t, "the FBC", d.Get("/catalogs/one-file/api/v1/all"), d.Get("/catalogs/ops/api/v1/all"))
	h.Equal(t, "the digest", d.Catalog("one-file").Digest, d.Catalog(ops).Digest)
}

func TestEveryChangeOfAPackageIsServed(t *testing.T) {
	t.Parallel()
	p, folder := ledger(), newCheckout(t)
	folder.put(p.File())
	d := start(t, folder.source())
	for mark, change := range map[string]func(mark string){
		"new-description":      func(mark string) { p.Description = mark },
		"new-message":          func(mark string) { p.Deprecations[1].Message = mark },
		"new-blob":             func(mark string) { p.Others = append(p.Others, `{"schema": "`+mark+`", "package": "ledger"}`) },
		"new-package-property": func(mark string) { p.Properties[0].Type = mark },
		"new-channel-property": func(mark string) { p.Channels[1].Properties[0].Type = mark },
		"new-related-image":    func(mark string) { p.Bundles[0].RelatedImages[0].Image = mark },
		"new-bundle-image":     func(mark string) { p.Bundles[0].Image = mark },
		"new-media-type":       func(mark string) { p.Icon.MediaType = mark },
	} {
		before := d.Catalog(ops).Digest
		change(mark)
		folder.put(p.File())
		d.Sync(ops)
		if h.Contains(t, d.Get("/catalogs/ops/api/v1/all"), mark); d.Catalog(ops).Digest == before {
			t.Errorf("%s left the digest as it was, so no client would read it", mark)
		}
	}
}

func TestHiddenFilesAreSkipped(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		hidden := []archive.File{file(".git/config", "[core]"), file("a/.catalog.json.swp", "\x00"), fbctest.JSON(".old/b.json", fbctest.New("b", "1.0.0").Blobs()...)}
		expect(t, start(t, newPlace(append(hidden, catalogOf("a.v1.0.0")...)...).source()), status.Succeeded, "a.v1.0.0")
	})
}

func TestAChangedIndexignoreIsFollowed(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		files := catalogOf("a.v1.0.0", "b.v1.0.0")
		p := newPlace(append(files, file(".indexignore", "a/\n"))...)
		d := start(t, p.source())
		expect(t, d, status.Succeeded, "b.v1.0.0")
		p.put(append(files, file(".indexignore", "b/\n"))...)
		d.Sync(ops)
		expect(t, d, status.Succeeded, "a.v1.0.0")
	})
}

func TestACommentAboveJSONIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	folder := newCheckout(t)
	folder.put(file("a.json", "// exported\n"+`{"schema": "olm.package", "name": "a"}`))
	expectFinding(t, start(t, folder.source()).Source(ops), "invalid-fbc", "line 1 is a comment")
}
