// Package changes tests plan, diff, the history and what sync says of bundles, through the binary.
package changes

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"catalogsync/internal/diff"
	"catalogsync/internal/history"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

func writeCatalog(t *testing.T, dir string, packages ...*fbctest.Package) string {
	return h.WriteFiles(t, dir, fbctest.Files(packages...))
}

// upstream returns a config with the folder as the source `up`.
func upstream(dir string, settings ...string) string {
	return "sources:\n" + fbctest.PathSource("up", dir, settings...)
}

// prod returns the derived catalog `prod`, with some rules.
func prod(rules ...string) string {
	return "catalogs:\n  - {name: prod, sources: [up], rules: [" + strings.Join(rules, ", ") + "]}\n"
}

func start(t *testing.T, config string) *h.Daemon {
	t.Helper()
	d := h.StartDaemon(t, config)
	settle(d)
	return d
}

func settle(d *h.Daemon) {
	for _, source := range d.Status().Sources {
		if !source.Paused {
			d.Settle(source.Name)
		}
	}
}

// beside writes another config next to one, so that both have the same store.
func beside(t *testing.T, config, text string) string {
	return h.WriteFile(t, filepath.Join(filepath.Dir(config), "next.yaml"), text)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	h.Check(t, json.Unmarshal([]byte(text), &value))
	return value
}

func revisions(t *testing.T, d *h.Daemon, query string) []history.Revision {
	t.Helper()
	return decode[struct{ Revisions []history.Revision }](t, d.Get("/api/v1/history?catalog="+query)).Revisions
}

// lines returns some changes as the commands print them.
func lines(changes []diff.Package) string {
	var text strings.Builder
	for _, p := range changes {
		text.WriteString(p.Kind.Sign() + " package " + p.Name + "\n")
		for _, line := range p.Lines() {
			text.WriteString(line.Kind.Sign() + " " + line.Text + "\n")
		}
	}
	return text.String()
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%q is in:\n%.4000s", part, text)
		}
	}
}

// filesIn returns the content of every file under a folder.
func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	h.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			files[path] = string(data)
		}
		return err
	}))
	return files
}
