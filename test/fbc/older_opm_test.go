package fbc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// oldFlaw spoils a package that has the versions 1.0.0, 2.0.0 and 3.0.0, in a way that an older opm serves and today's refuses.
type oldFlaw struct {
	spoil func(*pkg)
	// says is a part of its warning.
	says string
	// notInFBC has the versions that the outputs leave out.
	notInFBC []string
}

func deprecating(schema, name, message string) func(*pkg) {
	return func(p *pkg) { p.Deprecate(schema, name, message) }
}

var oldFlaws = map[string]oldFlaw{
	"skip-range": {spoil: func(p *pkg) { p.Channels[0].Entries[2].SkipRange = "<v3.0.0" }, says: "<v3.0.0"},
	"related-image": {
		spoil: func(p *pkg) {
			p.Bundles[1].RelatedImages = []fbctest.RelatedImage{{Image: "oci://example.com/chart:1"}, {Image: "example.com/operand:kept"}}
		},
		says: "oci://example.com/chart:1",
	},
	"image": {func(p *pkg) { p.Bundles[1].Image = "REPLACE IMAGE" }, "REPLACE IMAGE", []string{"2.0.0"}},
	"behind-a-skip": {
		func(p *pkg) { p.Channels[0].Entries[2].Skips = []string{p.CSV("2.0.0")} }, "behind an entry that is skipped", []string{"1.0.0"},
	},
	"version-twice":       {withPackageProperty(`"version": "1.0.0"`), "same version", []string{"2.0.0"}},
	"Upper_Case":          {func(*pkg) {}, "DNS label", []string{"1.0.0", "2.0.0", "3.0.0"}},
	"release":             {spoil: withPackageProperty(`"version": "2.0.0", "release": "a_b"`), says: `"a_b"`},
	"release-not-in-name": {spoil: withPackageProperty(`"version": "2.0.0", "release": "1"`), says: "wants the name"},

	"deprecates-no-bundle":    {spoil: deprecating(fbctest.SchemaBundle, "absent", "Gone."), says: "does not have"},
	"deprecates-no-channel":   {spoil: deprecating(fbctest.SchemaChannel, "absent", "Gone."), says: "does not have"},
	"deprecates-nameless":     {spoil: deprecating(fbctest.SchemaChannel, "", "Gone."), says: "does not have"},
	"deprecates-other-schema": {spoil: deprecating("olm.other", "", "Gone."), says: "does not have"},
	"deprecates-by-name":      {spoil: deprecating(fbctest.SchemaPackage, "a", "Gone."), says: "has a name"},
	"deprecates-silently":     {spoil: deprecating(fbctest.SchemaPackage, "", ""), says: "no message"},
	"deprecates-twice": {
		spoil: func(p *pkg) {
			p.Deprecate(fbctest.SchemaPackage, "", "Gone.").Deprecate(fbctest.SchemaPackage, "", "Gone again.")
		},
		says: "same reference",
	},
	"two-deprecation-blobs": {
		spoil: func(p *pkg) {
			p.Deprecate(fbctest.SchemaPackage, "", "Gone.")
			withBlob(`{"schema": "olm.deprecations", "package": "NAME", "entries": []}`)(p)
		},
		says: "is also in",
	},
}

// catalogWithOldFlaws returns a package for each flaw, with all their bundles and those that the outputs have.
func catalogWithOldFlaws() (files []archive.File, all, inFBC []string) {
	for name, flaw := range oldFlaws {
		versions := []string{"1.0.0", "2.0.0", "3.0.0"}
		p := fbctest.New(name, versions...)
		for i := range p.Bundles {
			p.Bundles[i].Image = strings.ToLower(p.Bundles[i].Image)
		}
		flaw.spoil(p)
		files = append(files, p.File())
		for _, version := range versions {
			all = append(all, p.CSV(version))
			if !slices.Contains(flaw.notInFBC, version) {
				inFBC = append(inFBC, p.CSV(version))
			}
		}
	}
	slices.Sort(all)
	slices.Sort(inFBC)
	return files, all, inFBC
}

func TestAFlawThatAnOlderOpmServesGetsAWarning(t *testing.T) {
	t.Parallel()
	files, all, _ := catalogWithOldFlaws()
	dir := h.WriteFiles(t, t.TempDir(), files)
	source := expect(t, start(t, fbctest.PathSource(ops, dir)), status.Succeeded, all...)
	for name, flaw := range oldFlaws {
		if !slices.ContainsFunc(source.Findings, func(f catalog.Finding) bool {
			return f.Repository == name && f.Severity == catalog.Warning && strings.Contains(f.Message, flaw.says)
		}) {
			t.Errorf("no warning about %s says %q: %s", name, flaw.says, told(source))
		}
		if h.Exec(t, h.Opm(t), "validate", filepath.Join(dir, name)).Code == 0 {
			t.Errorf("today's opm accepts %s", name)
		}
	}
	h.WriteFiles(t, dir, catalogOf("sound.v1.0.0"))
	expect(t, start(t, fbctest.PathSource(ops, dir, "strict: true")), status.Degraded, "sound.v1.0.0")
}

func TestOutputsLeaveOutWhatTodaysOpmRefuses(t *testing.T) {
	t.Parallel()
	files, _, inFBC := catalogWithOldFlaws()
	dir, target := h.WriteFiles(t, t.TempDir(), files), ocitest.New(t)
	const derived = "catalogs: [{name: newest, sources: [ops], rules: [{package: '*', latest: 2}]}]\n"
	config := h.WriteConfig(t, configOf(fbctest.PathSource(ops, dir, target.Publish("out/all")), derived))
	h.Run(t, 0, "sync", "--config", config)
	for _, name := range []string{"newest", ops} {
		dir = t.TempDir()
		h.Run(t, 0, "export", "--config", config, "--catalog", name, "--dir", dir)
		h.Exec(t, h.Opm(t), "validate", dir).Expect(t, 0)
	}
	h.Contains(t, readFile(t, dir, "related-image", "catalogsync.json"), "example.com/operand:kept")
	h.Contains(t, readFile(t, dir, "deprecates-twice", "catalogsync.json"), `"Gone."`)

	// Under `strict`, any flaw that was left would cost its package.
	expect(t, start(t, fbctest.PathSource(ops, dir, "strict: true")), status.Succeeded, inFBC...)
	expect(t, start(t, fbctest.ImageSource(ops, target.Host+"/out/all:latest", "strict: true")), status.Succeeded, inFBC...)
}

func TestAnInlineBundleIsPublishedWithoutARefusedRelease(t *testing.T) {
	t.Parallel()
	p := fbctest.Inline("a", "1.0.0")
	properties := p.Bundles[0].Properties
	at := slices.IndexFunc(properties, func(p property.Property) bool { return p.Type == property.TypePackage })
	properties[at] = fbctest.Property(property.TypePackage, `{"packageName": "a", "version": "1.0.0", "release": "1"}`)
	dir, target := h.WriteFiles(t, t.TempDir(), fbctest.Files(p)), ocitest.New(t)
	h.Run(t, 0, "sync", "--config", h.WriteConfig(t, configOf(fbctest.PathSource(ops, dir, target.Publish("out/all")))))
	expect(t, start(t, fbctest.ImageSource(ops, target.Host+"/out/all:latest", "strict: true")), status.Succeeded, "a.v1.0.0")
}

func TestAnObjectThatNamesAFileIsLeftToTheImage(t *testing.T) {
	t.Parallel()
	p := fbctest.New("a", "1.0.0", "2.0.0")
	withProperty("olm.bundle.object", `{"ref": "objects/csv.json"}`)(p)
	dir := h.WriteFiles(t, t.TempDir(), fbctest.Files(p))
	d := start(t, fbctest.PathSource(ops, dir))
	expectFinding(t, expect(t, d, status.Succeeded, "a.v1.0.0", "a.v2.0.0"), "invalid-properties", "has no `data`")
	h.Exec(t, h.Opm(t), "validate", fbctest.Export(t, d, ops)).Expect(t, 0)

	// With no image, nothing could be installed.
	p.Bundles[1].Image = ""
	h.Check(t, os.RemoveAll(filepath.Join(dir, "a")))
	h.WriteFiles(t, dir, fbctest.Files(p))
	expectFinding(t, d.Sync(ops), "invalid-fbc", "a.v2.0.0")
}

// Leading past a bundle that is left out would never end in a cycle.
func TestAFlawedPackageMayHaveNoCycle(t *testing.T) {
	t.Parallel()
	p := fbctest.New("a", "1.0.0", "2.0.0", "3.0.0")
	p.Bundles[0].Image, p.Bundles[1].Image = "NO IMAGE", "NO IMAGE"
	p.Channels[0].Entries = []fbctest.Entry{
		{Name: p.CSV("1.0.0"), Replaces: p.CSV("2.0.0")},
		{Name: p.CSV("2.0.0"), Replaces: p.CSV("1.0.0")},
		{Name: p.CSV("3.0.0"), Skips: []string{p.CSV("1.0.0"), p.CSV("2.0.0")}},
	}
	d := start(t, fbctest.PathSource(ops, h.WriteFiles(t, t.TempDir(), fbctest.Files(p))))
	expectFinding(t, expect(t, d, status.Degraded), "invalid-fbc", "cycle")
}
