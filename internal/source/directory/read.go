package directory

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"catalogsync/internal/archive"
	"catalogsync/internal/limit"
	"catalogsync/internal/source"
	"catalogsync/internal/source/checkout"
)

// Resolve hashes the content, so that a new checkout of the same files compiles nothing.
func (v *view) Resolve(_ context.Context, item source.Item, release string) (source.Ref, error) {
	digest, err := v.read(item.Key, release, nil)
	return source.Ref{Release: release, Digest: digest}, v.Explain(err)
}

func (v *view) Fetch(_ context.Context, item source.Item, ref source.Ref, into source.Receiver) error {
	digest, err := v.read(item.Key, ref.Release, into)
	if err == nil && digest != ref.Digest {
		err = checkout.ErrChanged
	}
	return v.Explain(err)
}

// read passes a release's archive or files to the receiver, and returns their digest. The receiver is nil if only that is wanted.
func (v *view) read(key, release string, into source.Receiver) (string, error) {
	found, err := v.find(key)
	switch {
	case err != nil:
		return "", err
	case found.err != nil:
		return "", found.err
	case !slices.Contains(found.Releases, release):
		return "", source.Mark(fmt.Errorf("the folder has no %s@%s.tar.gz", found.Repository, release), source.ErrGone)
	}
	sum := sha256.New()
	if found.archives != nil {
		err = v.readArchive(found.archives[release], into, sum)
	} else {
		err = v.readFolder(found, into, sum)
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}

func (v *view) readArchive(listed archiveFile, into source.Receiver, sum io.Writer) error {
	file, err := v.scan.folder.Open(listed.name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if bound := v.scan.limits.BlobSize; listed.kind != catalogArchive && info.Size() > int64(bound) {
		return fmt.Errorf("read blob: %w", limit.Exceeded("blobSize", bound))
	}
	fmt.Fprintf(sum, "%q %d\n", "", info.Size())
	if into == nil {
		_, err := io.CopyN(sum, file, info.Size())
		return err
	}
	if listed.kind == catalogArchive {
		return v.streamBlobs(io.TeeReader(file, sum), into)
	}
	if err := into.Reserve(info.Size()); err != nil {
		return err
	}
	blob := make([]byte, info.Size())
	if _, err := io.ReadFull(io.TeeReader(file, sum), blob); err != nil {
		return fmt.Errorf("read %s: %w", listed.name, err)
	}
	into.Archive(blob, nil)
	return nil
}

// streamBlobs passes on an archive file by file, since a package of a file-based catalog may be too large to unpack in memory.
func (v *view) streamBlobs(file io.Reader, into source.Receiver) error {
	disk := &source.WatchedReader{From: file}
	budget := archive.Budget{Limits: v.scan.limits, OfCatalog: true}
	var storeErr error
	err := archive.EachOfCatalog(disk, v.scan.limits, func(name string, size int64, content io.Reader) error {
		if err := budget.Spend(name, size); err != nil {
			return err
		}
		unpacked := &source.WatchedReader{From: content}
		err := into.File(name, size, unpacked)
		if unpacked.Err == nil {
			storeErr = err
		}
		return err
	})
	if err == nil || disk.Err != nil || storeErr != nil {
		return err
	}
	return source.Mark(err, source.ErrInvalid)
}

func (v *view) readFolder(found *item, into source.Receiver, sum io.Writer) error {
	files := subfolderFS{top: v.scan.folder, dir: found.Key, bundle: found.SingleBundle}
	if near, err := v.Near(found.Key); err == nil {
		defer near.Close()
		files.near = near
	}
	err := readFiles(files, found.files, archive.Budget{Limits: v.scan.limits}, into, sum)
	// git-sync deletes a checkout once it has swapped the link, and half a package must not be stored.
	// A digest that was read whole needs no such check, since it either is that of files which were stored whole, or leads to a fetch.
	if (err != nil || into != nil) && v.scan.describe(files).Fingerprint != found.Fingerprint {
		return checkout.ErrChanged
	}
	return err
}

func readFiles(folder fs.FS, files []fileToRead, budget archive.Budget, into source.Receiver, sum io.Writer) error {
	for _, listed := range files {
		if err := budget.Spend(listed.name, listed.size); err != nil {
			return err
		}
		file, err := folder.Open(listed.name)
		if err != nil {
			return err
		}
		fmt.Fprintf(sum, "%q %d\n", listed.name, listed.size)
		if into == nil {
			err = hashFile(sum, file, listed.size)
		} else {
			err = into.File(listed.name, listed.size, io.TeeReader(file, sum))
		}
		file.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// A buffer of this size takes most files in one call to the system, and the pool spares making one for each file.
var readBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

func hashFile(sum io.Writer, file io.Reader, size int64) error {
	buffer := readBuffers.Get().(*[128 << 10]byte)
	defer readBuffers.Put(buffer)
	read, err := io.CopyBuffer(sum, io.LimitReader(file, size), buffer[:])
	if err == nil && read < size {
		return io.ErrUnexpectedEOF
	}
	return err
}
