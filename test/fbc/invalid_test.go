package fbc

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

type pkg = fbctest.Package

func withProperty(kind, value string) func(*pkg) {
	return func(p *pkg) { p.Bundles[1].Properties = append(p.Bundles[1].Properties, fbctest.Property(kind, value)) }
}

// withPackageProperty takes the fields that follow packageName.
func withPackageProperty(fields string) func(*pkg) {
	return func(p *pkg) {
		p.Bundles[1].Properties = []property.Property{fbctest.Property("olm.package", fmt.Sprintf(`{"packageName": %q, %s}`, p.Name, fields))}
	}
}

// withBlob takes a blob in which NAME stands for the package.
func withBlob(blob string) func(*pkg) {
	return func(p *pkg) { p.Others = append(p.Others, strings.ReplaceAll(blob, "NAME", p.Name)) }
}

// flaws each spoil a package that has the versions 1.0.0, 2.0.0 and 3.0.0, in a way that no opm would serve.
var flaws = map[string]func(*pkg){
	"package-twice":           withBlob(`{"schema": "olm.package", "name": "NAME", "defaultChannel": "stable"}`),
	"no-default-channel":      func(p *pkg) { p.DefaultChannel = "" },
	"unknown-default-channel": func(p *pkg) { p.DefaultChannel = "beta" },
	"no-channels":             func(p *pkg) { p.Channels, p.Bundles = nil, nil },
	"channel-twice":           func(p *pkg) { p.Channels = append(p.Channels, p.Channels[0]) },
	"channel-without-name":    func(p *pkg) { p.Channels = append(p.Channels, fbctest.Channel{Entries: p.Channels[0].Entries}) },
	"empty-channel":           func(p *pkg) { p.Channels = append(p.Channels, fbctest.Channel{Name: "beta"}) },
	"entries-of-wrong-type":   withBlob(`{"schema": "olm.channel", "package": "NAME", "name": "beta", "entries": "all"}`),
	"entry-twice":             func(p *pkg) { p.Channels[0].Entries = append(p.Channels[0].Entries, p.Channels[0].Entries[0]) },
	"entry-without-bundle":    func(p *pkg) { p.Bundles = p.Bundles[1:] },
	"bundle-without-entry":    func(p *pkg) { p.Channels[0].Entries = p.Channels[0].Entries[1:] },
	"two-heads":               func(p *pkg) { p.Channels[0].Entries[2].Replaces = "" },
	"no-head":                 func(p *pkg) { p.Channels[0].Entries[0].Replaces = p.CSV("3.0.0") },
	"cycle":                   func(p *pkg) { p.Channels[0].Entries[0].Replaces = p.CSV("2.0.0") },
	"empty-skip":              func(p *pkg) { p.Channels[0].Entries[2].Skips = []string{""} },
	"bundle-twice":            func(p *pkg) { p.Bundles = append(p.Bundles, p.Bundles[0]) },
	"no-image-or-objects":     func(p *pkg) { p.Bundles[1].Image = "" },
	"no-package-property":     func(p *pkg) { p.Bundles[1].Properties = p.Bundles[1].Properties[:1] },
	"two-package-properties": func(p *pkg) {
		p.Bundles[1].Properties = append(p.Bundles[1].Properties, property.MustBuildPackage(p.Name, "2.0.1"))
	},
	"other-package-property": func(p *pkg) { p.Bundles[1].Properties[1] = property.MustBuildPackage("other", "2.0.0") },
	"loose-version":          withPackageProperty(`"version": "v2.0"`),
	"bad-gvk":                withProperty("olm.gvk", `"Widget"`),
	"bad-requirement":        withProperty("olm.package.required", `[]`),
	"bad-csv-metadata":       withProperty("olm.csv.metadata", `{"keywords": "one"}`),
	"object-not-base64":      withProperty("olm.bundle.object", `{"data": "?"}`),
	"object-not-yaml":        withProperty("olm.bundle.object", `{"data": "YTogWw=="}`),
	"stranded": func(p *pkg) {
		p.Channels[0].Entries[2].Replaces, p.Channels[0].Entries[2].Skips = "", []string{p.CSV("2.0.0")}
	},
}

func flawed(name string) archive.File {
	p := fbctest.New(name, "1.0.0", "2.0.0", "3.0.0")
	flaws[name](p)
	return p.File()
}

func TestOpmRefusesEachFlaw(t *testing.T) {
	t.Parallel()
	validate := func(f archive.File) int {
		return h.Exec(t, h.Opm(t), "validate", h.WriteFiles(t, t.TempDir(), []archive.File{f})).Code
	}
	h.Equal(t, "opm's verdict on a sound package", validate(fbctest.New("sound", "1.0.0", "2.0.0", "3.0.0").File()), 0)
	for name := range flaws {
		if validate(flawed(name)) == 0 {
			t.Errorf("opm accepts %s", name)
		}
	}
}

func TestAnInvalidPackageKeepsItsLastGoodContent(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		var good []string
		bad := catalogOf("zebra.v2.0.0")
		for name := range flaws {
			good, bad = append(good, name+".v0.1.0"), append(bad, flawed(name))
		}
		slices.Sort(good)
		p := newPlace(catalogOf(append(good, "zebra.v1.0.0")...)...)
		d := start(t, p.source())
		check := func(want ...string) {
			t.Helper()
			source := d.Sync(ops)
			h.Equal(t, "what is served", served(d, ops), want)
			h.Equal(t, "the phase", source.Phase, status.Degraded)
			for name := range flaws {
				code := "invalid-fbc"
				if name == "channel-without-name" {
					code = "invalid-name"
				}
				f := expectFinding(t, source, code, name+"/catalog.json")
				h.Equal(t, "the finding's subject", f.Repository+" "+string(f.Severity), name+" "+string(catalog.Error))
			}
		}
		p.put(bad...)
		check(append(good, "zebra.v2.0.0")...)
		h.Equal(t, "the rejected releases", d.Metric(`catalogsync_releases_rejected{source="ops"}`), float64(len(flaws)))
		d = d.Restart()
		check(append(good, "zebra.v2.0.0")...)

		p.put(catalogOf(append(good, "zebra.v3.0.0")...)...)
		h.Equal(t, "the findings once all is mended", len(d.Sync(ops).Findings), 0)
		expect(t, d, status.Succeeded, append(good, "zebra.v3.0.0")...)

		// With nothing to keep, the sound package is served alone.
		p.put(bad...)
		d = start(t, p.source())
		check("zebra.v2.0.0")
	})
}

func TestTheFindingNamesTheFileThatIsWrong(t *testing.T) {
	t.Parallel()
	p := fbctest.New("a", "1.0.0", "2.0.0")
	p.Bundles[1].Image = ""
	blobs, folder := p.Blobs(), newCheckout(t)
	folder.put(fbctest.YAML("a/first.yaml", blobs[:3]...), fbctest.YAML("bundles/second.yaml", blobs[3]), flawed("two-heads"))
	source := expect(t, start(t, folder.source()), status.Degraded)
	expectFinding(t, source, "invalid-fbc", "bundles/second.yaml", "a.v2.0.0", "neither an `image`")
	expectFinding(t, source, "invalid-fbc", "two-heads/catalog.json")
}

func TestAPackageThatLosesOneOfItsFilesStays(t *testing.T) {
	t.Parallel()
	blobs, folder := fbctest.New("a", "1.0.0").Blobs(), newCheckout(t)
	folder.put(fbctest.JSON("package.json", blobs[0]), fbctest.JSON("rest.json", blobs[1:]...))
	d := start(t, folder.source())
	folder.put(fbctest.JSON("rest.json", blobs[1:]...))
	d.Sync(ops)
	expectFinding(t, expect(t, d, status.Degraded, "a.v1.0.0"), "invalid-fbc", "rest.json")
}

func TestAFileThatCannotBeParsedRemovesNothing(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		whole := string(fbctest.New("a", "2.0.0").File().Data)
		p := newPlace(catalogOf("a.v1.0.0", "b.v1.0.0", "c.v1.0.0")...)
		d := start(t, p.source())
		versions := []string{"1.0.0"}
		for i, text := range []string{
			whole[:len(whole)-20],
			"schema: olm.package\nname: [a\n",
			"\x00\x01\x02",
			"<html>Bad gateway</html>",
			`["a list"]`,
			`{"name": "a"}`,
			`{"schema": 1}`,
			`{"schema": "olm.package", "Schema": "olm.channel", "name": "a"}`,
			`{"schema": "olm.bundle", "name": "a.v2.0.0"}`,
		} {
			// Package c may have moved into the broken file, so its absence proves nothing either.
			versions = append(versions, fmt.Sprint("2.0.", i))
			p.put(fbctest.New("b", versions...).File(), file("a/catalog.json", text))
			source := d.Sync(ops)
			h.Equal(t, "the phase", source.Phase, status.Degraded)
			h.Equal(t, "the heads", []string{d.Head(ops, "a"), d.Head(ops, "b"), d.Head(ops, "c")}, []string{"a.v1.0.0", "b.v" + versions[i+1], "c.v1.0.0"})
			expectFinding(t, source, "invalid-fbc", "a/catalog.json")
			h.Equal(t, fmt.Sprintf("incomplete, with %q", text), source.Incomplete, true)
		}
		d = d.Restart()
		h.Run(t, 0, "trigger", ops, "--server", d.URL, "--allow-removals")
		h.Equal(t, "incomplete after a restart", d.Settle(ops).Incomplete, true)
		h.Equal(t, "the packages", d.Packages(ops), []string{"a", "b", "c"})

		p.put(catalogOf("a.v2.0.0", "b.v1.0.0")...)
		d.Sync(ops)
		h.Equal(t, "incomplete once it is mended", expect(t, d, status.Succeeded, "a.v2.0.0", "b.v1.0.0").Incomplete, false)
	})
}

// What is left of the package is valid by itself, so only the broken file says that it is not whole.
func TestAPackageDoesNotShrinkWhileOneOfItsFilesCannotBeParsed(t *testing.T) {
	t.Parallel()
	const channel = `{"schema": "olm.channel", "package": "a", "name": "beta", "entries": [{"name": "a.v1.0.0"}]}`
	folder, main := newCheckout(t), fbctest.New("a", "1.0.0").File()
	folder.put(main, file("a/beta.json", channel))
	d := start(t, folder.source())
	folder.put(main, file("a/beta.json", channel[:30]))
	expectFinding(t, d.Sync(ops), "invalid-fbc", "a/beta.json")
	h.Equal(t, "the entries", len(d.Dial(ops).Bundles()), 2)
}

func TestWhatIsPastALimitIsRefusedAndRemovesNothing(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		p := newPlace(catalogOf("a.v1.0.0", "b.v1.0.0")...)
		d := start(t, p.source(), "limits: {catalogSize: 64KiB, catalogFiles: 10, yamlDepth: 50, aliasGrowth: 16KiB}\n")
		laughs := "schema: x\npackage: a\na0: &a0 [x, x, x, x]\n"
		for i := range 30 {
			laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
		}
		for key, files := range map[string][]archive.File{
			"limits.catalogSize":  {file("one.yaml", strings.Repeat("#\n", 20<<10)), file("two.yaml", strings.Repeat("# \n", 20<<10))},
			"limits.catalogFiles": catalogOf(numbered(11)...),
			"limits.yamlDepth":    {file("deep.yaml", "schema: x\npackage: a\nvalue: "+strings.Repeat("[", 100)+strings.Repeat("]", 100))},
			"limits.aliasGrowth":  {file("laughs.yaml", laughs)},
		} {
			p.put(files...)
			h.Contains(t, told(d.Sync(ops)), key)
			h.Equal(t, "what is served past "+key, served(d, ops), []string{"a.v1.0.0", "b.v1.0.0"})
		}
	})
}

func TestAnImageThatIsTooLargeIsRefusedBeforeItIsPulled(t *testing.T) {
	t.Parallel()
	image, base := newTag(t), fbctest.BaseLayer(t, 1<<20)
	image.Push(latest, fbctest.Image(t, base, fbctest.ConfigsLayer(t, catalogOf("a.v1.0.0")...)))
	d := start(t, image.source(), "limits: {imageSize: 512KiB}\n")
	h.Contains(t, expect(t, d, status.Failed).Message, "limits.imageSize")
	if requests := image.TakeRequests(); strings.Contains(fmt.Sprint(requests), digestOf(t, base)) {
		t.Errorf("the layer was pulled, although the manifest gives its size: %q", requests)
	}

	// This layer is small until it is unpacked.
	padding := fbctest.Layer(t, fbctest.Under("var", archive.File{Path: "padding", Data: make([]byte, 8<<20)}))
	image.Push(latest, fbctest.Image(t, padding, fbctest.ConfigsLayer(t, catalogOf("a.v1.0.0")...)))
	d.Sync(ops)
	h.Contains(t, expect(t, d, status.Failed).Message, "limits.imageSize")
}

// A real index may be one file, which is far larger than any file of a bundle.
func TestTheLimitsOfBundlesDoNotBindACatalog(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		var blobs []string
		for _, head := range numbered(60) {
			blobs = append(blobs, fbctest.New(head[:3], "1.0.0").Blobs()...)
		}
		p := newPlace(fbctest.YAML("catalog.yaml", blobs...))
		d := start(t, p.source(), "limits: {fileSize: 8KiB, unpackedSize: 8KiB, blobSize: 1KiB, yamlNodes: 500}\n")
		expect(t, d, status.Succeeded, numbered(60)...)
	})
}
