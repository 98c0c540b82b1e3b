package directory

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/fstest"

	"golang.org/x/sync/semaphore"

	"catalogsync/config"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/limit"
	"catalogsync/internal/source"
	"catalogsync/internal/source/checkout"
)

func walked(t *testing.T, folder fs.FS, earlier map[fileVersion]kind) *scan {
	s := &scan{folder: folder, limits: limit.Default(), items: map[string]*item{}, kinds: map[fileVersion]kind{}, earlier: earlier, helpers: semaphore.NewWeighted(2), hints: new(sync.Map)}
	if _, err := s.walk(t.Context(), "."); err != nil {
		t.Fatal(err)
	}
	return s
}

// failingDisk lists its files, and cannot read them.
type failingDisk struct{ fstest.MapFS }

func (d failingDisk) Open(name string) (fs.File, error) {
	file, err := d.MapFS.Open(name)
	return failingFile{file}, err
}

type failingFile struct{ fs.File }

func (failingFile) Read([]byte) (int, error) { return 0, errors.New("input/output error") }

func TestAReadErrorIsNotRemembered(t *testing.T) {
	const name = "alpha@1.0.0.tar.gz"
	folder := fstest.MapFS{name: {Data: sample.Pack("", sample.Operator{Name: "alpha"}.Bundle(sample.Version{Version: "1.0.0"}, "stable"))}}
	failed := walked(t, failingDisk{folder}, nil)
	if _, err := (&view{scan: failed}).find(name); err != nil {
		t.Errorf("while it cannot be read, the bundle counts as gone: %v", err)
	}
	if found := walked(t, folder, failed.kinds).items[name]; found == nil || !found.SingleBundle {
		t.Errorf("once it can be read, the bundle is %+v", found)
	}
}

func TestGraphHint(t *testing.T) {
	fingerprints := map[string]source.GraphHint{}
	for text, want := range map[string]source.GraphHint{
		"":                                     {},
		"updateGraph: replaces-mode":           {},
		"updateGraph: semver-mode\n\t{":        {},
		"---\nupdateGraph: semver-mode # so\n": {SemverMode: true},
		"updateGraph: semver-skippatch":        {SemverMode: true},
		"reviewers: a\nfbc: {enabled: true}":   {FBCEnabled: true},
	} {
		folder := fstest.MapFS{"alpha/ci.yaml": {Data: []byte(text)}, "alpha/1/manifests/a.yaml": {}, "alpha/1/metadata/a.yaml": {}}
		found := walked(t, folder, nil).items["alpha/1"]
		if fingerprints[found.Fingerprint] = want; found.GraphHint != want {
			t.Errorf("%q gives %+v", text, found.GraphHint)
		}
	}
	if len(fingerprints) != 3 {
		t.Errorf("three hints gave the fingerprints %v", fingerprints)
	}
}

func TestAFileThatChangesAfterTheWalkIsReportedAsThat(t *testing.T) {
	for name, change := range map[string]func(file string) error{
		"shortened": func(file string) error { return os.Truncate(file, 1) },
		"renamed":   func(file string) error { return os.Rename(file, file+".yaml") },
	} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, fstest.MapFS{"alpha/1/manifests/a.yaml": {Data: []byte("a: b")}, "alpha/1/metadata/a.yaml": {}}); err != nil {
			t.Fatal(err)
		}
		v, err := New(source.Settings{Config: config.Source{Path: dir}, Limits: limit.Default()}).View(t.Context(), source.Poll{})
		if err != nil {
			t.Fatal(err)
		}
		if err := change(filepath.Join(dir, "alpha/1/manifests/a.yaml")); err != nil {
			t.Fatal(err)
		}
		bundle := v.Listing().Items[0]
		if _, err := v.Resolve(t.Context(), bundle, bundle.Releases[0]); !errors.Is(err, checkout.ErrChanged) {
			t.Errorf("%s: %v", name, err)
		}
		v.Close()
	}
}
