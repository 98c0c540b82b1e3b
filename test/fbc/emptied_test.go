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

// These are what a failing command, an editor or a server leaves in a file.
var noContent = []string{"", "\n", "\uFEFF", "\xff\xfe", "---", "---\n...\n", "null", "[]", "{}", "# generated\n", `{"message": "Not Found"}`}

func TestAFileWithNoBlobRemovesNothing(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		heads := numbered(len(noContent))
		p := newPlace(append(catalogOf(heads...), catalogOf("z.v1.0.0")...)...)
		d := start(t, p.source())
		files := catalogOf("z.v2.0.0")
		for i, text := range noContent {
			files = append(files, file(fmt.Sprintf("p%02d/catalog.json", i), text))
		}
		p.put(files...)
		d.Sync(ops)
		source := expect(t, d, status.Degraded, append(heads, "z.v2.0.0")...)
		for i := range noContent {
			expectFinding(t, source, "invalid-fbc", fmt.Sprintf("p%02d/catalog.json is empty", i))
		}
	})
}

func TestAnOutputOutlivesALostStoreAndAnEmptiedFile(t *testing.T) {
	t.Parallel()
	const deprecations = `{"schema":"olm.deprecations","package":"b","entries":[{"reference":{"schema":"olm.package"},"message":"Use a."}]}`
	folder, target, exported, archives := newCheckout(t), ocitest.New(t), t.TempDir(), t.TempDir()
	fromNewStore := func(code int, files ...archive.File) string {
		t.Helper()
		folder.put(files...)
		config := h.WriteConfig(t, configOf(folder.source(target.Publish("out/all"))))
		h.Run(t, code, "sync", "--config", config)
		h.Run(t, code, "export", "--config", config, "--catalog", ops, "--dir", archives, "--archives")
		output := h.Run(t, code, "export", "--config", config, "--catalog", ops, "--dir", exported)
		return output.Stdout + output.Stderr
	}
	outputsHave := func(deprecated bool, csvs ...string) {
		t.Helper()
		sources := []string{fbctest.PathSource(ops, exported), fbctest.PathSource(ops, archives), fbctest.ImageSource(ops, target.Host+"/out/all:latest")}
		for _, source := range sources {
			d := start(t, source)
			expect(t, d, status.Succeeded, csvs...)
			h.Equal(t, "the deprecation in "+source, strings.Contains(d.Get("/catalogs/ops/api/v1/all"), "Use a."), deprecated)
		}
	}
	a, b := fbctest.New("a", "1.0.0").File(), fbctest.New("b", "1.0.0").File()
	fromNewStore(0, a, b, file("b/deprecations.fbc", deprecations))
	h.Contains(t, fromNewStore(1, file(a.Path, ""), b, file("b/deprecations.fbc", deprecations)), a.Path, ".indexignore")
	fromNewStore(1, a, b, file("b/deprecations.fbc", "null\n"))
	outputsHave(true, "a.v1.0.0", "b.v1.0.0")
	fromNewStore(0, b)
	outputsHave(false, "b.v1.0.0")
}

func TestAFileThatWasAlwaysEmptyHoldsUpNoRemoval(t *testing.T) {
	t.Parallel()
	folder, exported, placeholder := newCheckout(t), t.TempDir(), file("later.yaml", "# Nothing yet.\n")
	config := h.WriteConfig(t, configOf(folder.source()))
	for _, heads := range [][]string{{"a.v1.0.0", "b.v1.0.0"}, {"b.v2.0.0"}} {
		folder.put(append(catalogOf(heads...), placeholder)...)
		h.Run(t, 0, "sync", "--config", config)
		h.Run(t, 0, "export", "--config", config, "--catalog", ops, "--dir", exported)
	}
	expect(t, start(t, fbctest.PathSource(ops, exported)), status.Succeeded, "b.v2.0.0")
}

func TestAFileThatIsNoPartOfACatalogHoldsUpNothing(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		strays := []archive.File{
			file("a/README.md", "# About a\n\nInstall it: like so: now.\n"), file("OWNERS", "approvers:\n- someone\n"), file("Makefile", "all:\n\topm validate .\n"),
			file("a/icon.png", "\x89PNG\r\n\x1a\n\x00"), file("b/ci.yaml", "updateGraph: semver-mode\n"),
		}
		p := newPlace(slices.Concat(strays, catalogOf("a.v1.0.0", "b.v1.0.0", "c.v1.0.0"))...)
		d, exported := start(t, p.source()), t.TempDir()
		export := func() {
			h.Run(t, 0, "export", "--config", d.Config, "--server", d.URL, "--catalog", ops, "--dir", exported)
		}
		export()
		p.put(slices.Concat(strays, catalogOf("a.v1.0.0", "b.v2.0.0"))...)
		d.Sync(ops)
		source := expect(t, d, status.Succeeded, "a.v1.0.0", "b.v2.0.0")
		for _, stray := range strays {
			expectFinding(t, source, "unreadable-file", stray.Path, ".indexignore")
		}
		export()
		left, err := filepath.Glob(filepath.Join(exported, "*", "*"))
		h.Check(t, err)
		h.Equal(t, "the number of exported packages", len(left), 2)

		// These names may be a catalog's, so b may have moved there.
		for _, name := range []string{"a/more.yaml", "a/index", "a/index-v4.21"} {
			p.put(append(catalogOf("a.v1.0.0"), file(name, "{{"))...)
			d.Sync(ops)
			expectFinding(t, expect(t, d, status.Degraded, "a.v1.0.0", "b.v2.0.0"), "invalid-fbc", "stays until", name, ".indexignore")
		}
	})
}

func TestALinkToAReadmeOutsideTheFolderHoldsUpNothing(t *testing.T) {
	t.Parallel()
	dir := h.WriteFiles(t, t.TempDir(), catalogOf("a.v1.0.0", "b.v1.0.0"))
	h.Check(t, os.Symlink("../README.md", filepath.Join(dir, "README.md")))
	d := start(t, fbctest.PathSource(ops, dir))
	h.Check(t, os.RemoveAll(filepath.Join(dir, "b")))
	d.Sync(ops)
	expectFinding(t, expect(t, d, status.Succeeded, "a.v1.0.0"), "unreadable-file", "README.md", ".indexignore")
}

func TestAPackageStaysWhateverTheNameOfItsBrokenFile(t *testing.T) {
	t.Parallel()
	folder, other := newCheckout(t), fbctest.New("b", "1.0.0").File()
	folder.put(fbctest.JSON("a.txt", fbctest.New("a", "1.0.0").Blobs()...), other)
	d := start(t, folder.source())
	folder.put(file("a.txt", "{{"), other)
	d.Sync(ops)
	expectFinding(t, expect(t, d, status.Degraded, "a.v1.0.0", "b.v1.0.0"), "invalid-fbc", "a.txt")
}
