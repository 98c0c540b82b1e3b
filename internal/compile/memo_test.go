package compile_test

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/compile"
	"catalogsync/internal/limit"
	h "catalogsync/test/harness"
)

func TestAMemoChangesNoResult(t *testing.T) {
	memo, options, compiled := compile.NewMemo(), compile.Options{ConvertCRDs: true, Limits: limit.Default()}, 0
	check := func(name string, files []archive.File) {
		want, wantNotes := compile.Compile(files, options)
		// The second time finds what the first has left, and would show if it had been changed since.
		for range 2 {
			if got, notes := memo.Compile(files, options); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(notes, wantNotes) {
				t.Fatalf("%s compiles to something else with a memo: %v, and without: %v", name, notes, wantNotes)
			}
		}
		if want != nil {
			compiled++
		}
	}
	for name, blob := range h.CorpusBlobs(t, h.Set2019) {
		files, err := archive.Unpack(blob, limit.Default())
		h.Check(t, err)
		check(name, files)
	}
	if os.Getenv("CATALOGSYNC_SOAK") == "full" {
		manifests, err := filepath.Glob(filepath.Join(h.Operators2026(t), "*", "*", "manifests"))
		h.Check(t, err)
		for _, folder := range manifests {
			files, err := archive.ReadFolder(os.DirFS(filepath.Dir(folder)), limit.Default())
			h.Check(t, err)
			check(folder, files)
		}
	}
	if t.Logf("%d releases compiled", compiled); compiled < 50 {
		t.Error("too few to show anything")
	}
}
