// Package docs holds the manual to the product: its commands, config keys, routes and links.
//
// The page of commands and the tables of config keys are generated. To write them again, run:
//
//	go test ./test/docs -update
package docs

import (
	"flag"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	h "catalogsync/test/harness"
)

var update = flag.Bool("update", false, "write the generated parts of the reference")

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

// read takes a path from the top of the checkout.
func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(path.Join(h.Root(), name))
	h.Check(t, err)
	return string(data)
}

// projectFiles lists the files with one of the extensions. It leaves out test data, and what a build or a run has written.
func projectFiles(t *testing.T, extensions ...string) (names []string) {
	t.Helper()
	h.Check(t, fs.WalkDir(os.DirFS(h.Root()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isHidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (isHidden || slices.Contains([]string{"bin", "data", "dist", "testdata"}, entry.Name())) {
			return fs.SkipDir
		}
		if !entry.IsDir() && slices.Contains(extensions, path.Ext(name)) {
			names = append(names, name)
		}
		return nil
	}))
	return names
}

func expectGenerated(t *testing.T, name, want string) {
	t.Helper()
	if *update {
		h.WriteFile(t, path.Join(h.Root(), name), want)
	} else if diff := cmp.Diff(read(t, name), want); diff != "" {
		t.Errorf("%s (-) is out of date; run `go test ./test/docs -update`:\n%s", name, diff)
	}
}

func code(text string) string { return "`" + text + "`" }
