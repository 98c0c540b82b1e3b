package harness

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// Operators2026 unpacks some folders of the 2026 set, each given as PACKAGE or PACKAGE/VERSION, or all of it if none is given.
// It returns the folder that holds the packages.
func Operators2026(t testing.TB, folders ...string) string {
	t.Helper()
	file, err := os.Open(Corpus(t, "operators-2026-08.tar.zst"))
	Check(t, err)
	defer file.Close()
	unpacked, err := zstd.NewReader(file, zstd.WithDecoderMaxWindow(2<<30), zstd.WithDecoderLowmem(false))
	Check(t, err)
	defer unpacked.Close()
	dir, found := t.TempDir(), map[string]bool{}
	for entries := tar.NewReader(unpacked); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		Check(t, err)
		_, name, _ := strings.Cut(header.Name, "operators/")
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(name) {
			continue
		}
		if i := slices.IndexFunc(folders, func(folder string) bool { return strings.HasPrefix(name, folder+"/") }); i >= 0 {
			found[folders[i]] = true
		} else if len(folders) > 0 && len(found) == len(folders) {
			break // The archive keeps a folder's files together, so nothing that is wanted follows.
		} else if len(folders) > 0 {
			continue
		}
		data, err := io.ReadAll(entries)
		Check(t, err)
		WriteFile(t, filepath.Join(dir, name), string(data))
	}
	if len(found) < len(folders) {
		t.Fatalf("of %v, the 2026 set has only %v", folders, found)
	}
	return dir
}
