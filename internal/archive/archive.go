// Package archive reads packages from tar.gz archives and folders, within limits, and writes archives.
// Archives are unpacked in memory, so their file names never reach the file system.
package archive

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"catalogsync/internal/limit"
	"catalogsync/internal/lists"
)

// ErrNotGzip means that a blob does not even start as a gzip stream.
var ErrNotGzip = errors.New("not a gzip archive")

// File is a regular file of an archive.
type File struct {
	Path string
	Data []byte
}

// Unpack returns the regular files of a tar.gz.
func Unpack(blob []byte, limits limit.Set) ([]File, error) {
	stream, err := gunzip(bytes.NewReader(blob), "unpackedSize", limits.UnpackedSize)
	if err != nil {
		return nil, err
	}
	return ReadTar(stream, limits)
}

// gunzip returns the unpacked stream, bounded by the limit with that key.
func gunzip(blob io.Reader, key string, bound limit.Bytes) (io.Reader, error) {
	stream, err := gzip.NewReader(blob)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotGzip, err)
	}
	return limit.Reader(stream, key, bound), nil
}

// eachEntry visits every entry of a tar, with its cleaned name.
func eachEntry(stream io.Reader, visit func(name string, header *tar.Header, content io.Reader) error) error {
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read tar: %w", err)
		}
		if err := visit(cleanPath(header.Name), header, entries); err != nil {
			return err
		}
	}
}

// ReadTar returns the regular files of a tar, sorted by path.
// As with tar(1), the last entry of a name wins.
func ReadTar(stream io.Reader, limits limit.Set) ([]File, error) {
	contents := map[string][]byte{}
	var links []link
	budget := Budget{Limits: limits}
	err := eachEntry(stream, func(name string, header *tar.Header, content io.Reader) error {
		if found, isLink := linkOf(name, header); isLink && !Hidden(name) {
			links = append(links, found)
		}
		if header.Typeflag != tar.TypeReg || Hidden(name) {
			return budget.Spend(name, 0)
		}
		if err := budget.Spend(name, header.Size); err != nil {
			return err
		}
		contents[name] = make([]byte, header.Size)
		if _, err := io.ReadFull(content, contents[name]); err != nil {
			return fmt.Errorf("read %q: %w", name, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, link := range links {
		if data, inside := contents[link.target]; inside {
			if err := budget.Spend(link.name, int64(len(data))); err != nil {
				return nil, err
			}
			contents[link.name] = data
		}
	}
	return lists.Map(slices.Sorted(maps.Keys(contents)), func(name string) File { return File{name, contents[name]} }), nil
}

// Names returns the sorted paths of the files and links of a tar.gz, and holds none of their content in memory.
func Names(blob io.Reader, limits limit.Set) ([]string, error) {
	stream, err := gunzip(limit.Reader(blob, "blobSize", limits.BlobSize), "unpackedSize", limits.UnpackedSize)
	if err != nil {
		return nil, err
	}
	var names []string
	budget := Budget{Limits: limits}
	err = eachEntry(stream, func(name string, header *tar.Header, _ io.Reader) error {
		if _, isLink := linkOf(name, header); (isLink || header.Typeflag == tar.TypeReg) && !Hidden(name) {
			names = append(names, name)
		}
		return budget.Spend(name, 0)
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// EachOfCatalog streams the regular files of a tar.gz that holds a part of a file-based catalog, apart from hidden ones.
// Nothing is held in memory, so the limit is that of a catalog, and not that of an archive.
func EachOfCatalog(blob io.Reader, limits limit.Set, visit func(name string, size int64, content io.Reader) error) error {
	stream, err := gunzip(blob, "catalogSize", limits.CatalogSize)
	if err != nil {
		return err
	}
	err = eachEntry(stream, func(name string, header *tar.Header, content io.Reader) error {
		if header.Typeflag != tar.TypeReg || Hidden(name) {
			return nil
		}
		return visit(name, header.Size, content)
	})
	if err == nil {
		// The checksum comes after the last entry.
		_, err = io.Copy(io.Discard, stream)
	}
	return err
}

// link is read as a copy of its target, if that is a file of the same archive.
type link struct{ name, target string }

func linkOf(name string, header *tar.Header) (link, bool) {
	if header.Typeflag == tar.TypeSymlink {
		return link{name, path.Join(path.Dir(name), header.Linkname)}, !path.IsAbs(header.Linkname)
	}
	return link{name, cleanPath(header.Linkname)}, header.Typeflag == tar.TypeLink
}

func cleanPath(name string) string {
	return path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:]
}

// Hidden reports whether a path is litter from an editor, git or macOS.
func Hidden(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if strings.HasPrefix(part, ".") || strings.HasSuffix(part, "~") || part == "__MACOSX" {
			return true
		}
	}
	return false
}

// Budget holds the files of one release against the limits.
// It counts declared sizes, since a sparse entry is far larger than its bytes in the stream.
type Budget struct {
	Limits limit.Set
	// OfCatalog is set for the blobs of a package from a file-based catalog. They are never in memory together, so they may be more.
	OfCatalog bool
	files     int
	bytes     limit.Bytes
}

// Spend counts a file, and fails if that passes a limit.
func (b *Budget) Spend(name string, size int64) error {
	if limit.Bytes(size) > b.Limits.FileSize {
		return fmt.Errorf("%q %w", name, limit.Exceeded("fileSize", b.Limits.FileSize))
	}
	return b.Pass(size)
}

// Pass is Spend for a file that is not kept, and so may be of any size that the whole allows.
func (b *Budget) Pass(size int64) error {
	key, most := "unpackedSize", b.Limits.UnpackedSize
	if b.OfCatalog {
		key, most = "catalogSize", b.Limits.CatalogSize
	}
	b.files++
	if b.files > b.Limits.Files {
		return fmt.Errorf("the number of files %w", limit.Exceeded("files", b.Limits.Files))
	} else if limit.Bytes(size) > most-b.bytes {
		return fmt.Errorf("the content %w", limit.Exceeded(key, most))
	}
	b.bytes += limit.Bytes(max(size, 0))
	return nil
}

// Pack writes a tar.gz that depends on the files alone, and returns it with its Digest.
func Pack(files []File) (blob []byte, digest string, err error) {
	return PackWith(func(entries *tar.Writer) error {
		for _, file := range files {
			if err := WriteFile(entries, file); err != nil {
				return err
			}
		}
		return nil
	})
}

// PackWith is Pack for the entries that write gives.
func PackWith(write func(entries *tar.Writer) error) (blob []byte, digest string, err error) {
	var out bytes.Buffer
	sum := sha256.New()
	zipped := gzip.NewWriter(&out)
	entries := tar.NewWriter(io.MultiWriter(zipped, sum))
	if err := write(entries); err != nil {
		return nil, "", err
	}
	if err := errors.Join(entries.Close(), zipped.Close()); err != nil {
		return nil, "", err
	}
	return out.Bytes(), hex.EncodeToString(sum.Sum(nil)), nil
}

// WriteFile adds a file with no owner or time to a tar.
func WriteFile(entries *tar.Writer, file File) error {
	header := tar.Header{Typeflag: tar.TypeReg, Name: file.Path, Mode: 0o644, Size: int64(len(file.Data))}
	if err := entries.WriteHeader(&header); err != nil {
		return fmt.Errorf("pack %q: %w", file.Path, err)
	}
	_, err := entries.Write(file.Data)
	return err
}
