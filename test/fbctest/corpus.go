package fbctest

import (
	"archive/tar"
	"errors"
	"io"
	"iter"
	"os"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"catalogsync/internal/archive"
	"catalogsync/test/harness"
)

// The corpus's catalogs. The first has olm.csv.metadata, and the second has olm.bundle.object.
const (
	Catalog421 = "v4.21"
	Catalog416 = "v4.16"
)

// Corpus returns the files of one of the corpus's catalogs, which has a folder for each package.
func Corpus(t testing.TB, catalog string) []archive.File {
	t.Helper()
	for name, files := range catalogsIn(t, "catalogs-2026-08.tar.zst") {
		if name == catalog {
			return files
		}
	}
	t.Fatalf("the corpus has no catalog %s", catalog)
	return nil
}

// History yields the files that Catalog421 had in each of 27 weeks, by date and from the earliest on.
func History(t testing.TB) iter.Seq2[string, []archive.File] {
	return catalogsIn(t, "history-2026.tar.zst")
}

// catalogsIn reads an archive whose files are TOP/CATALOG/PATH, with those of each catalog together.
func catalogsIn(t testing.TB, name string) iter.Seq2[string, []archive.File] {
	return func(yield func(string, []archive.File) bool) {
		file, err := os.Open(harness.Corpus(t, name))
		harness.Check(t, err)
		defer file.Close()
		unpacked, err := zstd.NewReader(file, zstd.WithDecoderMaxWindow(2<<30))
		harness.Check(t, err)
		defer unpacked.Close()
		var catalog string
		var files []archive.File
		for entries := tar.NewReader(unpacked); ; {
			header, err := entries.Next()
			if errors.Is(err, io.EOF) {
				yield(catalog, files)
				return
			}
			harness.Check(t, err)
			parts := strings.SplitN(header.Name, "/", 3)
			if header.Typeflag != tar.TypeReg || len(parts) < 3 {
				continue
			}
			if parts[1] != catalog {
				if len(files) > 0 && !yield(catalog, files) {
					return
				}
				catalog, files = parts[1], nil
			}
			data, err := io.ReadAll(entries)
			harness.Check(t, err)
			files = append(files, archive.File{Path: parts[2], Data: data})
		}
	}
}
