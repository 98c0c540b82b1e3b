package bundles

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/compile"
	"catalogsync/internal/curate"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/limit"
	"catalogsync/internal/store"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inlineBundle(t *testing.T) curate.Subject {
	draft, notes := compile.Compile(sample.New("kettle", "1.0.0").Files(), compile.Options{Limits: limit.Default()})
	if draft == nil {
		t.Fatal(notes)
	}
	loaded, err := catalog.Load(draft.Index, draft)
	check(t, err)
	return curate.Subject{Source: "up", Package: "kettle", Bundle: loaded.Package("kettle").Bundles[0]}
}

// openIn sweeps the store first.
func openIn(t *testing.T, dir string) (*store.Store, *Reader) {
	kept, err := store.Open(dir, slog.New(slog.DiscardHandler))
	check(t, err)
	check(t, kept.Sweep())
	return kept, Open(kept).NewReader(Options{Config: &config.Config{Limits: limit.Default()}, Requested: true})
}

// keepIn returns a placeholder for a bundle that a new store keeps.
func keepIn(t *testing.T, dir string, subject curate.Subject) curate.Subject {
	kept, reader := openIn(t, dir)
	check(t, reader.Keep(t.Context(), subject))
	check(t, kept.Sweep())
	reader.Close()
	check(t, kept.Close())
	subject.Bundle = catalog.Placeholder(subject.Node(), subject.ContentDigest())
	return subject
}

func TestAKeptBundleOutlastsSweepsUntilItIsLetGo(t *testing.T) {
	dir, subject := t.TempDir(), inlineBundle(t)
	placeholder := keepIn(t, dir, subject)
	kept, reader := openIn(t, dir)
	defer kept.Close()
	want, err := subject.Manifests()
	check(t, err)
	got, err := reader.Manifests(t.Context(), placeholder)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %d manifests of %d, and %v", len(got), len(want), err)
	}

	tree := kept.KeptTrees()[subject.ContentDigest()]
	reader.library.KeepOnly(nil, nil)
	reader.Close()
	check(t, kept.Sweep())
	if _, err := kept.Tree(tree); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("reading the tree gives %v", err)
	}
}

func TestABundleWhoseFilesAreLostIsAFailure(t *testing.T) {
	dir, subject := t.TempDir(), inlineBundle(t)
	placeholder := keepIn(t, dir, subject)
	check(t, os.RemoveAll(filepath.Join(dir, "archives")))
	kept, reader := openIn(t, dir)
	defer kept.Close()
	if _, err := reader.Profile(t.Context(), placeholder); err == nil || reader.library.Keeps(subject.ContentDigest()) {
		t.Errorf("the library still claims the bundle, and the error is %v", err)
	}
}
