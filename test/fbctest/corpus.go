package fbctest

import (
	"archive/tar"
	"errors"
	"io"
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
	file, err := os.Open(harness.Corpus(t, "catalogs-2026-08.tar.zst"))
	harness.Check(t, err)
	defer file.Close()
	unpacked, err := zstd.NewReader(file, zstd.WithDecoderMaxWindow(2<<30))
	harness.Check(t, err)
	defer unpacked.Close()
	var files []archive.File
	for entries := tar.NewReader(unpacked); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		harness.Check(t, err)
		if name, wanted := strings.CutPrefix(header.Name, "catalogs/"+catalog+"/"); wanted && header.Typeflag == tar.TypeReg {
			data, err := io.ReadAll(entries)
			harness.Check(t, err)
			files = append(files, archive.File{Path: name, Data: data})
		}
	}
	if len(files) == 0 {
		t.Fatalf("the corpus has no catalog %s", catalog)
	}
	return files
}
