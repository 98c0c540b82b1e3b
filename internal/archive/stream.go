package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"

	"catalogsync/internal/limit"
)

// EachOfCatalog streams the regular files of a tar.gz that holds a part of a file-based catalog, apart from hidden ones.
// Nothing is held in memory, so the limit is that of a catalog, and not that of an archive.
func EachOfCatalog(blob io.Reader, limits limit.Set, visit func(name string, size int64, content io.Reader) error) error {
	unzipped, err := gzip.NewReader(blob)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotGzip, err)
	}
	stream := limit.Reader(unzipped, "catalogSize", limits.CatalogSize)
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// The checksum comes after the last entry.
			_, err = io.Copy(io.Discard, stream)
			return err
		} else if err != nil {
			return fmt.Errorf("read tar: %w", err)
		}
		name := cleanPath(header.Name)
		if header.Typeflag != tar.TypeReg || Hidden(name) {
			continue
		}
		if err := visit(name, header.Size, entries); err != nil {
			return err
		}
	}
}
