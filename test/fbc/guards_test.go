package fbc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAPackageThatMayLackAPartReplacesNothingInAnExport(t *testing.T) {
	t.Parallel()
	folder, out := newCheckout(t), t.TempDir()
	exportFromNewStore := func(code int) string {
		t.Helper()
		config := h.WriteConfig(t, configOf(folder.source()))
		h.Exec(t, h.Binary(), "sync", "--config", config)
		h.Run(t, code, "export", "--config", config, "--catalog", ops, "--dir", out)
		exported, err := os.ReadFile(filepath.Join(out, "a", "catalogsync.json"))
		h.Check(t, err)
		return string(exported)
	}
	// What may lack a part can replace its like, so that a broken file does not stop every export.
	folder.put(fbctest.New("a", "1.0.0").File(), file("notes.yaml", "Hello"))
	exportFromNewStore(0)
	folder.put(fbctest.New("a", "1.0.0", "2.0.0").File(), file("notes.yaml", "Hello"))
	if exported := exportFromNewStore(0); !strings.Contains(exported, "a.v2.0.0") {
		t.Errorf("the export has not followed: %s", exported)
	}

	const deprecations = `{"schema":"olm.deprecations","package":"a","entries":[{"reference":{"schema":"olm.package"},"message":"Use b."}]}`
	folder.put(fbctest.New("a", "1.0.0", "2.0.0").File(), file("a/deprecations.json", deprecations))
	exportFromNewStore(0)
	folder.put(fbctest.New("a", "1.0.0", "2.0.0").File(), file("a/deprecations.json", deprecations[:40]))
	if exported := exportFromNewStore(1); !strings.Contains(exported, "Use b.") {
		t.Errorf("the export has lost its deprecation: %s", exported)
	}
}

func TestAHalfBuiltCatalogRemovesNothingHoweverLittleIsServed(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		all := numbered(30)
		p := newPlace(catalogOf(all...)...)
		d := start(t, p.source("packages: [p01, p02]"))
		for _, halfBuilt := range [][]archive.File{catalogOf(all[0]), {file(".indexignore", "")}} {
			p.put(halfBuilt...)
			d.Sync(ops)
			d.Sync(ops)
			expectFinding(t, expect(t, d, status.Degraded, all[1:3]...), "removals-held", "p01, p02")
		}
		p.put(catalogOf(all[2:]...)...)
		d.Sync(ops)
		expect(t, d, status.Succeeded, all[2])

		reconfigure(d, newPlace(catalogOf("other.v1.0.0")...).source("packages: [p01, p02]"))
		expectFinding(t, expect(t, d, status.Degraded, all[2]), "removals-held", "points elsewhere")
	})
}

func TestAnEmptiedFileRemovesNothingUntilItIsDeleted(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		p := newPlace(append(catalogOf("a.v1.0.0", "b.v1.0.0"), file("always-empty.json", ""))...)
		d := start(t, p.source())
		expect(t, d, status.Succeeded, "a.v1.0.0", "b.v1.0.0")
		p.put(append(catalogOf("b.v2.0.0"), file("a/catalog.json", ""))...)
		d.Sync(ops)
		expectFinding(t, expect(t, d, status.Degraded, "a.v1.0.0", "b.v2.0.0"), "invalid-fbc", "a/catalog.json is empty")
		p.put(catalogOf("b.v2.0.0")...)
		d.Sync(ops)
		expect(t, d, status.Succeeded, "b.v2.0.0")
	})
}

func TestAnIgnoreFileNeverFailsOpen(t *testing.T) {
	t.Parallel()
	g, catalog := newTag(t), append(under("configs", "a.v1.0.0", "draft.v1.0.0"), fbctest.Under("configs", file("ignore.txt", "draft\nignore.txt\n"))...)
	link := func(target string) {
		g.Push(latest, fbctest.Image(t, fbctest.Layer(t, append(slices.Clone(catalog), fbctest.Symlink("configs/.indexignore", target)))))
	}
	link("ignore.txt")
	d := start(t, g.source())
	expect(t, d, status.Succeeded, "a.v1.0.0")
	link("missing.txt")
	d.Sync(ops)
	if source := expect(t, d, status.Failed, "a.v1.0.0"); !strings.Contains(source.Message, ".indexignore") {
		t.Errorf("the message does not name the file: %s", source.Message)
	}
}

func TestABadBlobHarmsNoNeighbourInItsFile(t *testing.T) {
	t.Parallel()
	for name, bad := range map[string]string{
		"no schema":        `{"name":"b","defaultChannel":"stable"}`,
		"nested too far":   `{"schema":"x","package":"b","value":` + strings.Repeat("[", 9000) + strings.Repeat("]", 9000) + "}",
		"an enormous name": fmt.Sprintf(`{"schema":"x","package":%q}`, strings.Repeat("b", 1<<20)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			folder := newCheckout(t)
			folder.put(fbctest.JSON("all.json", slices.Concat(fbctest.New("a", "1.0.0").Blobs(), []string{bad}, fbctest.New("c", "1.0.0").Blobs())...))
			d := start(t, folder.source())
			expectFinding(t, expect(t, d, status.Degraded, "a.v1.0.0", "c.v1.0.0"), "invalid-fbc", "all.json: line")
			fbctest.Stream(t, d, ops)
		})
	}
}

func TestStrictRejectsAKeyThatIsSetTwice(t *testing.T) {
	t.Parallel()
	folder := newCheckout(t)
	folder.put(append(catalogOf("a.v1.0.0", "b.v1.0.0"), file("b/more.yaml", "schema: x\npackage: b\nnote: one\nnote: two\n"))...)
	expectFinding(t, expect(t, start(t, folder.source()), status.Succeeded, "a.v1.0.0", "b.v1.0.0"), "ambiguous-value", "b/more.yaml", `"note"`)
	expectFinding(t, expect(t, start(t, folder.source("strict: true")), status.Degraded, "a.v1.0.0"), "invalid-fbc", "b/more.yaml", `"note"`)
}

func TestArchivesAreACatalogThatKeepsItsPins(t *testing.T) {
	t.Parallel()
	folder := newCheckout(t)
	folder.put(fbctest.New("a", "1.0.0", "1.1.0", "1.2.0").File(), file("notes.json", `{"schema":"x"}`))
	const pins = `pins: ["a:1.1.0"]`
	d := start(t, folder.source(pins))
	restored := start(t, fbctest.PathSource(ops, fbctest.Export(t, d, ops, "--archives"), pins))
	expect(t, restored, status.Succeeded, "a.v1.0.0", "a.v1.1.0")
	if got, want := restored.Status().Catalogs[0].Digest, d.Status().Catalogs[0].Digest; got != want {
		t.Errorf("the restored catalog is %s, and was %s", got, want)
	}
}

func TestAnImageOfLongNamesIsRefusedOnce(t *testing.T) {
	t.Parallel()
	g, layer := newTag(t), under("configs", "a.v1.0.0")
	for i := range 30 {
		layer = append(layer, fbctest.Under("var", file(fmt.Sprint(i, strings.Repeat("x", 10_000)), ""))...)
	}
	g.Push(latest, fbctest.Image(t, fbctest.Layer(t, layer)))
	d := start(t, g.source(), "limits: {catalogFiles: 1000}\n")
	if source := expect(t, d, status.Failed); !strings.Contains(source.Message, "limits.catalogFiles") {
		t.Errorf("the message does not name the limit: %s", source.Message)
	}
	g.TakeRequests()
	d.Sync(ops)
	if blobs := ocitest.Matching(g.TakeRequests(), "/blobs/"); len(blobs) > 0 {
		t.Errorf("it was pulled again: %v", blobs)
	}
}
