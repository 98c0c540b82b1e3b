// Package corpusbundle compiles single bundles of the 2026 set, with no daemon.
package corpusbundle

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/blang/semver/v4"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/limit"
	"catalogsync/internal/report/lint"
	h "catalogsync/test/harness"
)

// Compile returns nil for a bundle that a source would reject.
func Compile(t testing.TB, folder string) *catalog.Bundle {
	t.Helper()
	files, err := archive.ReadFolder(os.DirFS(folder), limit.Default())
	h.Check(t, err)
	files = slices.DeleteFunc(files, func(file archive.File) bool { return !bundleformat.Holds(file.Path) })
	artifact, _ := lint.Compile(files, lint.Options{})
	if artifact == nil {
		return nil
	}
	members, findings := catalog.Assemble("", []catalog.Part{{Artifact: artifact}})
	if len(members) != 1 {
		t.Fatalf("%s: %v", folder, findings)
	}
	return members[0].Bundles[0]
}

// Folders returns a package's bundle folders, the oldest first.
func Folders(t testing.TB, pkg string) []string {
	t.Helper()
	folders, err := filepath.Glob(filepath.Join(pkg, "*", "manifests"))
	h.Check(t, err)
	for i, folder := range folders {
		folders[i] = filepath.Dir(folder)
	}
	slices.SortStableFunc(folders, func(a, b string) int {
		// A name that is no version sorts first.
		first, _ := semver.ParseTolerant(filepath.Base(a))
		second, _ := semver.ParseTolerant(filepath.Base(b))
		return first.Compare(second)
	})
	return folders
}
