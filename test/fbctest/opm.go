package fbctest

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/test/harness"
)

// Rendered is each blob of a catalog as opm writes it, by schema, package and name.
type Rendered map[string]string

// Render has opm validate a folder, and returns what `opm render` makes of it.
func Render(t testing.TB, dir string) Rendered {
	t.Helper()
	harness.Exec(t, harness.Opm(t), "validate", dir).Expect(t, 0)
	rendered := Rendered{}
	for decoder := json.NewDecoder(strings.NewReader(harness.Exec(t, harness.Opm(t), "render", dir).Expect(t, 0).Stdout)); decoder.More(); {
		var blob json.RawMessage
		var id struct{ Schema, Package, Name string }
		harness.Check(t, decoder.Decode(&blob))
		harness.Check(t, json.Unmarshal(blob, &id))
		// Blobs of unknown schemas need not have distinct names.
		rendered[fmt.Sprint(id)] += string(blob) + "\n"
	}
	return rendered
}

// Same fails the test unless both have the same blobs, and some.
func (got Rendered) Same(t testing.TB, what string, want Rendered) {
	t.Helper()
	if len(want) == 0 {
		t.Fatalf("%s is compared with nothing", what)
	}
	harness.Equal(t, "the blobs of "+what, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	for id, blob := range want {
		if got[id] != blob {
			harness.Equal(t, id+" in "+what, strings.Split(got[id], "\n"), strings.Split(blob, "\n"))
		}
	}
}

// Export has a daemon export a catalog to a new folder, and returns the folder.
func Export(t testing.TB, d *harness.Daemon, catalog string, flags ...string) string {
	t.Helper()
	dir := t.TempDir()
	harness.Run(t, 0, append([]string{"export", "--config", d.Config, "--server", d.URL, "--catalog", catalog, "--dir", dir}, flags...)...)
	return dir
}

// Stream saves the FBC that a daemon serves over HTTP to a new folder, and returns the folder.
func Stream(t testing.TB, d *harness.Daemon, catalog string) string {
	t.Helper()
	return filepath.Dir(harness.WriteFile(t, filepath.Join(t.TempDir(), "all.json"), d.Get("/catalogs/"+catalog+"/api/v1/all")))
}
