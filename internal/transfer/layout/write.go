package layout

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// WriteBlob stores a small blob, and returns its digest.
func (l *Layout) WriteBlob(data []byte) (string, error) {
	digest := digestOf(data)
	if l.has(digest) {
		return digest, nil
	}
	return digest, l.writeBlob(digest, int64(len(data)), bytes.NewReader(data))
}

// writeBlob relies on the reader to fail unless the digest matches.
func (l *Layout) writeBlob(digest string, size int64, from io.Reader) error {
	name, err := blobName(digest)
	if err != nil {
		return err
	}
	if err := l.root.MkdirAll(blobsFolder, 0o755); err != nil {
		return err
	}
	partSize, parts := int64(l.FileSize), 0
	if partSize == 0 || size <= partSize {
		err = l.writeFile(name, from, size)
	} else {
		parts = int((size + partSize - 1) / partSize)
		err = l.writeParts(name, from, size, parts)
	}
	// An earlier run may have split it otherwise.
	for stale := parts + 1; err == nil && l.Exists(partName(name, stale)); stale++ {
		err = l.root.Remove(partName(name, stale))
	}
	if err == nil {
		l.noteSound(digest)
	}
	return err
}

func (l *Layout) writeParts(name string, from io.Reader, size int64, parts int) error {
	if parts > maxParts {
		return fmt.Errorf("it would have more than %d parts of %s; allow larger files", maxParts, l.FileSize)
	}
	for number := 1; number <= parts; number++ {
		partSize := min(size, int64(l.FileSize))
		if err := l.writeFile(partName(name, number), from, partSize); err != nil {
			return err
		}
		size -= partSize
	}
	return l.root.RemoveAll(name)
}

// WriteFile replaces a file beside the blobs, in one step.
func (l *Layout) WriteFile(name string, data []byte) error {
	if l.FileSize > 0 && len(data) > int(l.FileSize) {
		return fmt.Errorf("%s cannot be split, and is larger than %s; allow larger files", name, l.FileSize)
	}
	return l.writeFile(name, bytes.NewReader(data), int64(len(data)))
}

// writeFile waits for the disk, which is likely to be unplugged next.
func (l *Layout) writeFile(name string, from io.Reader, size int64) error {
	l.mu.Lock()
	l.writes++
	aside := fmt.Sprintf("%s.%d%s", name, l.writes, unfinished)
	l.mu.Unlock()
	if err := l.root.RemoveAll(aside); err != nil {
		return err
	}
	file, err := l.root.OpenFile(aside, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	if _, err = io.CopyN(file, from, size); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = l.root.Rename(aside, name)
	}
	if err != nil {
		_ = l.root.Remove(aside) // If it stays, the next Commit removes it.
	}
	return err
}

func (l *Layout) syncFolder(name string) {
	// Some file systems cannot do this, and need not.
	if folder, err := l.root.Open(name); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
}
