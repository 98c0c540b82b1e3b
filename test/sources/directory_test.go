package sources

import (
	"os"
	"path/filepath"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/limit"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func folderSource(path string, settings ...string) string {
	return ocitest.Entry("ops", append(settings, "type: directory", "path: "+path)...)
}

func writeArchive(t *testing.T, dir, name string, blob []byte) {
	harness.WriteFile(t, filepath.Join(dir, name), string(blob))
}

func TestADirectoryOfEveryLayout(t *testing.T) {
	dir := t.TempDir()
	harness.WriteFiles(t, filepath.Join(dir, "manifests-layout"), sample.New("alpha", "1.0.0").Files())
	for _, version := range []string{"1.0.0", "2.0.0"} {
		harness.WriteFiles(t, filepath.Join(dir, "operators", "beta", version), bundle("beta", version, file("tests/broken.yaml", "{")))
	}
	writeArchive(t, dir, "gamma.tar.gz", sample.New("gamma", "1.0.0").Blob())
	writeArchive(t, dir, "drop/delta@1.9.0.tar.gz", sample.New("delta", "1.0.0").Blob())
	writeArchive(t, dir, "drop/delta@1.10.0.tar.gz", sample.New("delta", "2.0.0").Blob())
	harness.WriteFiles(t, dir, []archive.File{file("README.md", "# Operators"), file("docs/site.yaml", "title: x"), file("operators/beta/ci.yaml", "updateGraph: semver-mode"), file(".git/package.yaml", "{")})
	d := start(t, folderSource(dir))
	expect(t, d, status.Succeeded, "alpha.v1.0.0", "beta.v1.0.0", "beta.v2.0.0", "delta.v2.0.0", "gamma.v1.0.0")
	if b := served(t, d, "beta.v2.0.0"); b.Replaces != "beta.v1.0.0" || len(b.Object) != 2 || findings(d) != "" {
		t.Errorf("beta replaces %q with %d objects; findings: %s", b.Replaces, len(b.Object), findings(d))
	}

	harness.WriteFiles(t, filepath.Join(dir, "manifests-layout"), sample.New("alpha", "1.0.0", "1.1.0").Files())
	for _, gone := range []string{"operators/beta/2.0.0", "gamma.tar.gz", "drop/delta@1.10.0.tar.gz"} {
		harness.Check(t, os.RemoveAll(filepath.Join(dir, gone)))
	}
	d.Sync("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0", "alpha.v1.1.0", "beta.v1.0.0", "delta.v1.0.0")
}

func TestAnEditShowsAtTheNextPoll(t *testing.T) {
	dir := harness.WriteFiles(t, t.TempDir(), sample.New("alpha", "1.0.0").Files())
	config := harness.WriteConfig(t, "sources:\n"+folderSource(dir))
	harness.Contains(t, harness.Run(t, 0, "sync", "--config", config).Stdout, "+ alpha 1.0.0")
	harness.Contains(t, harness.Run(t, 0, "sync", "--config", config).Stdout, "0 added, 0 updated, 0 removed")
	harness.WriteFiles(t, dir, sample.New("alpha", "1.0.0", "2.0.0").Files())
	harness.Contains(t, harness.Run(t, 0, "sync", "--config", config).Stdout, "~ alpha 1.0.0 → 2.0.0")
}

func TestPinsAndFiltersInADirectory(t *testing.T) {
	dir := t.TempDir()
	for _, version := range []string{"1.0.0", "2.0.0"} {
		writeArchive(t, dir, "alpha@"+version+".tar.gz", sample.New("alpha", version).Blob())
		harness.WriteFiles(t, filepath.Join(dir, "beta", version), bundle("beta", version))
	}
	writeArchive(t, dir, "gamma.tar.gz", []byte("not an archive"))
	d := start(t, folderSource(dir, `pins: ["alpha:1.0.0", "beta:1.0.0"]`, "exclude: gamma"))
	expect(t, d, status.Succeeded, "alpha.v1.0.0", "beta.v1.0.0")
	d.Reload("sources:\n" + folderSource(dir, `pins: ["alpha:3.0.0"]`, "packages: alpha"))
	d.Settle("ops")
	harness.Contains(t, findings(d), "pin-not-found")
}

func TestDamageInADirectoryIsNotARemoval(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "operators")
	harness.WriteFiles(t, filepath.Join(dir, "alpha"), sample.New("alpha", "1.0.0").Files())
	harness.WriteFiles(t, filepath.Join(dir, "beta", "1.0.0"), bundle("beta", "1.0.0"))
	harness.WriteFiles(t, filepath.Join(dir, "beta", "2.0.0"), bundle("beta", "2.0.0"))
	writeArchive(t, dir, "delta.tar.gz", sample.New("delta", "1.0.0").Blob())
	writeArchive(t, dir, "gamma@1.0.0.tar.gz", sample.Pack("", bundle("gamma", "1.0.0")))
	d := start(t, folderSource(dir))
	all := []string{"alpha.v1.0.0", "beta.v1.0.0", "beta.v2.0.0", "delta.v1.0.0", "gamma.v1.0.0"}
	expect(t, d, status.Succeeded, all...)

	harness.Check(t, os.Rename(dir, dir+".away"))
	harness.Contains(t, d.Sync("ops").Message, "no such file or directory")
	expect(t, d, status.Failed, all...)
	harness.WriteFile(t, dir, "a file")
	d.Sync("ops")
	expect(t, d, status.Failed, all...)
	harness.Check(t, os.Remove(dir))
	harness.Check(t, os.Rename(dir+".away", dir))

	harness.Check(t, os.Remove(filepath.Join(dir, "alpha", "package.yaml")))
	harness.Check(t, os.RemoveAll(filepath.Join(dir, "beta", "1.0.0", "metadata")))
	harness.Check(t, os.RemoveAll(filepath.Join(dir, "beta", "2.0.0", "manifests")))
	harness.Check(t, os.Truncate(filepath.Join(dir, "delta.tar.gz"), 100))
	harness.Check(t, os.Truncate(filepath.Join(dir, "gamma@1.0.0.tar.gz"), 100))
	d.Sync("ops")
	expect(t, d, status.Degraded, all...)
	harness.Contains(t, findings(d), "no-package-file alpha", "no-package-file beta:1.0.0", "beta:2.0.0", "bad-archive delta", "bad-archive gamma")
}

func TestAPackageThatChangesItsLayoutLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	harness.WriteFiles(t, filepath.Join(dir, "alpha"), sample.New("alpha", "1.0.0").Files())
	d := start(t, folderSource(dir))
	harness.Check(t, os.RemoveAll(filepath.Join(dir, "alpha")))
	harness.WriteFiles(t, filepath.Join(dir, "alpha", "2.0.0"), bundle("alpha", "2.0.0"))
	d.Sync("ops")
	expect(t, d, status.Succeeded, "alpha.v2.0.0")
}

func TestLinks(t *testing.T) {
	top := t.TempDir()
	link := func(target, name string) {
		harness.Check(t, os.Symlink(target, filepath.Join(top, name+".new")))
		harness.Check(t, os.Rename(filepath.Join(top, name+".new"), filepath.Join(top, name)))
	}
	harness.WriteFiles(t, filepath.Join(top, "first", "alpha"), sample.New("alpha", "1.0.0").Files())
	link("first", "current")
	d := start(t, folderSource(filepath.Join(top, "current")))
	expect(t, d, status.Succeeded, "alpha.v1.0.0")

	// A new checkout, laid out as a ConfigMap volume is.
	harness.WriteFiles(t, filepath.Join(top, "second", "..data", "alpha"), sample.New("alpha", "2.0.0").Files())
	link("..data/alpha", "second/alpha")
	link("second", "current")
	d.Sync("ops")
	expect(t, d, status.Succeeded, "alpha.v2.0.0")

	harness.WriteFiles(t, filepath.Join(top, "outside"), sample.New("outside", "1.0.0").Files())
	harness.WriteFiles(t, filepath.Join(top, "second", "beta"), sample.New("beta", "1.0.0").Files())
	harness.WriteFiles(t, filepath.Join(top, "second", "gamma"), sample.New("gamma", "1.0.0").Files())
	link("../../../outside/1.0.0/crd.yaml", "second/beta/1.0.0/crd.yaml")
	link("../outside", "second/alpha")
	d.Sync("ops")
	expect(t, d, status.Degraded, "alpha.v2.0.0", "gamma.v1.0.0")
	harness.Contains(t, findings(d), "fetch-failed alpha", "fetch-failed beta", "escapes")
}

func TestExportedArchivesServeTheSameCatalog(t *testing.T) {
	cnr, r := harness.NewRegistry(t), ocitest.New(t)
	old := sample.New("alpha", "1.0.0", "2.0.0")
	old.Extra = []archive.File{file("2.0.0/old.yaml", oldCRD)}
	blob := old.Blob()
	cnr.Push("apps/alpha-repo", "7.0.0", blob)
	push(t, r, "beta", "1.0.0")
	push(t, r, "beta", "2.0.0")
	config := harness.WriteConfig(t, "sources:\n"+cnr.Source("apps")+r.Source("images", "ops")+"catalogs: [{name: all, sources: [apps, images]}]")
	harness.Run(t, 0, "sync", "--config", config)
	dir := filepath.Join(t.TempDir(), "drop")
	harness.Run(t, 0, "export", "--config", config, "--catalog", "all", "--archives", "--dir", dir)
	exported, err := os.ReadFile(filepath.Join(dir, "alpha-repo@7.0.0.tar.gz"))
	if harness.Check(t, err); string(exported) != string(blob) {
		t.Error("conversion changed the stored archive")
	}
	ocitest.SameGraph(t, ocitest.ServedGraph(t, harness.StartDaemonAt(t, config), "all"),
		ocitest.ServedGraph(t, start(t, folderSource(dir, "packages: [alpha-repo, beta]")), "ops"))
}

func TestTheCorpusIsOneCatalogFromARegistryArchivesOrFolders(t *testing.T) {
	cnr, unpacked := harness.NewRegistry(t), t.TempDir()
	cnr.PushCorpus(t, "ops", "1.0.0", harness.Set2019)
	for name, blob := range harness.CorpusBlobs(t, harness.Set2019) {
		files, err := archive.Unpack(blob, limit.Default())
		harness.Check(t, err)
		harness.WriteFiles(t, filepath.Join(unpacked, name), files)
	}
	d := start(t, cnr.Source("ops"), ocitest.Entry("archives", "type: directory", "path: "+harness.Corpus(t, harness.Set2019)),
		ocitest.Entry("folders", "type: directory", "path: "+unpacked))
	for _, name := range []string{"archives", "folders"} {
		d.Settle(name)
		if got := d.Catalog(name); got.Packages != 61 || got.Digest != d.Catalog("ops").Digest {
			t.Errorf("%s gives another catalog, of %d packages", name, got.Packages)
		}
	}
}
