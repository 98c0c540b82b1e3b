package outputs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	h "catalogsync/test/harness"
)

// fewWithManyVersions are two packages that have more bundles than twelve others together.
func fewWithManyVersions() (bundles []string) {
	for minor := range 7 {
		bundles = append(bundles, fmt.Sprintf("big:1.%d.0", minor), fmt.Sprintf("large:1.%d.0", minor))
	}
	return bundles
}

func TestTheBoundCountsPackagesOfAFolder(t *testing.T) {
	t.Parallel()
	all := slices.Concat(many(12), fewWithManyVersions())
	source, dir := folderOf(t, all...), t.TempDir()
	config := folderConfig(t, source)
	expect := func(code int, bundles ...string) {
		t.Helper()
		h.Run(t, code, "export", "--config", config, "--catalog", "ops", "--dir", dir)
		same(t, "the FBC", bundlesIn(t, exported(t, dir)), bundles...)
	}
	sync := func(flags ...string) string {
		return h.Run(t, 0, append([]string{"sync", "--config", config}, flags...)...).Stdout
	}
	sync()
	expect(0, all...)
	for _, folder := range glob(t, source, "p*") {
		h.Check(t, os.RemoveAll(folder))
	}
	h.Contains(t, sync(), "Degraded", "12 removals are held")
	expect(0, all...)

	// New packages do not make the held share look small.
	for i := range 12 {
		name := fmt.Sprint("new", i)
		h.WriteFiles(t, filepath.Join(source, name, "1.0.0"), bundle(name, "1.0.0"))
		all = append(all, name+":1.0.0")
	}
	for range 2 {
		h.Contains(t, sync(), "12 removals are held")
	}
	sync("--allow-removals")
	expect(0, all[12:]...)
}

func TestTheBoundCountsPackagesOfARegistryAndOfItsOutputs(t *testing.T) {
	t.Parallel()
	all := slices.Concat(many(12), fewWithManyVersions())
	s := newSite(t, all...)
	s.delete(many(12)...)
	h.Contains(t, s.sync(0), "12 removals are held")
	s.newStore()
	h.Contains(t, s.sync(1), "12 of 14 packages")
	s.export(1)
	s.expect(all...)
}

func TestAPackageWhoseOnlyVersionIsReplacedIsNoRemovedPackage(t *testing.T) {
	t.Parallel()
	source := folderOf(t, slices.Concat(many(12), fewWithManyVersions())...)
	config := folderConfig(t, source)
	h.Run(t, 0, "sync", "--config", config)
	for _, folder := range glob(t, source, "p*") {
		h.Check(t, os.RemoveAll(folder))
		h.WriteFiles(t, filepath.Join(folder, "2.0.0"), bundle(filepath.Base(folder), "2.0.0"))
	}
	h.Contains(t, h.Run(t, 0, "sync", "--config", config).Stdout, "ops: Succeeded; 0 added, 12 updated")
}

func TestAFolderThatIsEmptyRemovesNothingUntilAllowed(t *testing.T) {
	t.Parallel()
	source := folderOf(t, "alpha:1.0.0")
	config := folderConfig(t, source)
	h.Run(t, 0, "sync", "--config", config)
	h.Check(t, os.RemoveAll(filepath.Join(source, "alpha")))
	h.Contains(t, h.Run(t, 0, "sync", "--config", config).Stdout, "the source is empty", "serving 1 package")
	h.Contains(t, h.Run(t, 0, "sync", "--config", config, "--allow-removals").Stdout, "1 removed")
}
