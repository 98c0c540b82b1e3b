package outputs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// derivedExports are both forms of export of the catalog `all`, each made from a new store.
type derivedExports struct {
	t             *testing.T
	fbc, archives string
}

// from syncs and exports. Each source is given as its name and its folder.
func (e derivedExports) from(code int, sources ...string) (config string) {
	e.t.Helper()
	var entries, names []string
	for pair := range slices.Chunk(sources, 2) {
		entries, names = append(entries, ocitest.Entry(pair[0], "type: directory", "path: "+pair[1])), append(names, pair[0])
	}
	config = h.WriteConfig(e.t, "sources:\n"+strings.Join(entries, "")+"catalogs: [{name: all, sources: ["+strings.Join(names, ", ")+"]}]")
	h.Exec(e.t, h.Binary(), "sync", "--config", config)
	e.export(code, config)
	return config
}

func (e derivedExports) export(code int, config string) {
	e.t.Helper()
	h.Run(e.t, code, "export", "--config", config, "--catalog", "all", "--dir", e.fbc)
	h.Run(e.t, code, "export", "--config", config, "--catalog", "all", "--dir", e.archives, "--archives")
}

func (e derivedExports) expect(bundles ...string) {
	e.t.Helper()
	same(e.t, "the FBC", bundlesIn(e.t, exported(e.t, e.fbc)), bundles...)
	same(e.t, "the archives", archivesIn(e.t, e.archives), bundles...)
}

func folderOf(t *testing.T, bundles ...string) string {
	dir := t.TempDir()
	for _, tag := range bundles {
		name, version, _ := strings.Cut(tag, ":")
		h.WriteFiles(t, filepath.Join(dir, name, version), bundle(name, version))
	}
	return dir
}

func TestARenamedSourceIsGuardedInADerivedCatalog(t *testing.T) {
	e := derivedExports{t, t.TempDir(), t.TempDir()}
	e.from(0, "old", folderOf(t, many(14)...))
	e.from(1, "new", t.TempDir())
	e.expect(many(14)...)
	// The second export finds items of the new name in the folder, and must hold all the same.
	config := e.from(1, "new", folderOf(t, many(2)...))
	e.export(1, config)
	e.expect(many(14)...)
	h.Run(t, 0, "sync", "--config", config, "--allow-removals")
	e.export(0, config)
	e.expect(many(2)...)
	e.from(0, "newer", folderOf(t, many(1)...))
	e.expect(many(1)...)
}

func TestAnotherSourcesCopyDoesNotReplaceOneThatIsFailing(t *testing.T) {
	e, upstream := derivedExports{t, t.TempDir(), t.TempDir()}, folderOf(t, "alpha:1.0.0")
	patched := folderOf(t, "alpha:1.0.0", "beta:1.0.0")
	patch := h.WriteFile(t, filepath.Join(patched, "alpha", "1.0.0", "manifests", "patch.yaml"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: patch}}")
	e.from(0, "own", patched, "upstream", upstream)
	both := func() string { return exported(t, e.fbc) + read(t, filepath.Join(e.archives, "alpha@1.0.0.tar.gz")) }
	before := both()
	h.WriteFiles(t, filepath.Dir(filepath.Dir(patch)), brokenBundle("alpha", "1.0.0"))
	if e.from(1, "own", patched, "upstream", upstream); both() != before {
		t.Fatal("the patched bundle was overwritten")
	}
	h.Check(t, os.RemoveAll(filepath.Join(patched, "alpha")))
	if e.from(0, "own", patched, "upstream", upstream); both() == before {
		t.Error("the patched bundle stays, although it was deleted")
	}
}
