// Package layout keeps images in a folder, as an OCI image layout. Its repositories are sources and destinations for package transfer.
//
// Nothing in the folder is trusted. No link is followed, and a blob counts as present only once its digest has been checked.
// A blob that is larger than a layout's FileSize is stored in parts, whose names end in .0001, .0002 and so on.
package layout

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/limit"
)

const (
	blobsFolder = "blobs/sha256"
	// unfinished ends the name of a file that is being written.
	unfinished = ".unfinished"
	maxParts   = 9999
)

// ErrDamaged means that a file is missing from a layout, or is not what it should be.
var ErrDamaged = errors.New("the folder is damaged")

func damagedf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// Layout is safe for concurrent use.
type Layout struct {
	// FileSize, unless it is zero, bounds each file that is written.
	FileSize limit.Bytes

	root *os.Root
	// lock is the folder itself.
	lock *os.File

	mu sync.Mutex
	// sound has the blobs that have been written or checked.
	sound map[string]bool
	// tags has each repository's tags, with their digests.
	tags map[string]map[string]string
	// writes makes the name of each unfinished file unique.
	writes int
}

// Open opens a folder to read from.
func Open(dir string) (*Layout, error) { return open(dir, syscall.LOCK_SH) }

// Create opens a folder to write to, and makes it if need be. What it holds stays until Commit.
func Create(dir string) (*Layout, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return open(dir, syscall.LOCK_EX)
}

func open(dir string, lockKind int) (*Layout, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	lock, err := root.Open(".")
	if err != nil {
		root.Close()
		return nil, err
	}
	l := &Layout{root: root, lock: lock, sound: map[string]bool{}, tags: map[string]map[string]string{}}
	// Some file systems have no locks, and are used without.
	if errors.Is(syscall.Flock(int(lock.Fd()), lockKind|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		l.Close()
		return nil, fmt.Errorf("another process is using %s", dir)
	}
	return l, nil
}

// Close releases the folder.
func (l *Layout) Close() {
	l.lock.Close()
	l.root.Close()
}

// Exists reports whether the folder has anything of that name.
func (l *Layout) Exists(name string) bool {
	_, err := l.root.Lstat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// sizeOf fails for anything but a plain file, since opening a pipe would wait for ever.
func (l *Layout) sizeOf(name string) (int64, error) {
	info, err := l.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, damagedf("%s is missing", name)
	case err != nil:
		return 0, fmt.Errorf("%w: %w", ErrDamaged, err)
	case !info.Mode().IsRegular():
		return 0, damagedf("%s is not a plain file", name)
	}
	return info.Size(), nil
}

func blobName(digest string) (string, error) {
	hash, err := v1.NewHash(digest)
	if err != nil || hash.Algorithm != "sha256" {
		return "", damagedf("%.100q is not a SHA-256 digest", digest)
	}
	return path.Join(blobsFolder, hash.Hex), nil
}

func partName(blob string, number int) string { return fmt.Sprintf("%s.%04d", blob, number) }

// stored is where a blob lies.
type stored struct {
	files         []string
	size, largest int64
}

func (l *Layout) find(digest string) (stored, error) {
	name, err := blobName(digest)
	if err != nil {
		return stored{}, err
	}
	found := stored{files: []string{name}}
	if !l.Exists(name) && l.Exists(partName(name, 1)) {
		found.files = nil
		for number := 1; number <= maxParts && l.Exists(partName(name, number)); number++ {
			found.files = append(found.files, partName(name, number))
		}
	}
	for _, file := range found.files {
		size, err := l.sizeOf(file)
		if err != nil {
			return stored{}, err
		}
		found.size += size
		found.largest = max(found.largest, size)
	}
	return found, nil
}

// CheckSize fails unless the folder has a blob of that size. It reads nothing.
func (l *Layout) CheckSize(blob v1.Descriptor) error {
	found, err := l.find(blob.Digest.String())
	switch {
	case err != nil || found.size == blob.Size:
		return err
	case strings.HasSuffix(found.files[0], ".0001") && found.size < blob.Size:
		return damagedf("a part after %s is missing, or one is cut short", found.files[len(found.files)-1])
	}
	return damagedf("%s has %d bytes, and should have %d", found.files[0], found.size, blob.Size)
}

// OpenBlob leaves it to the caller to check the digest.
func (l *Layout) OpenBlob(digest string) (io.ReadCloser, error) {
	found, err := l.find(digest)
	if err != nil {
		return nil, err
	}
	return &partsReader{root: l.root, files: found.files}, nil
}

// ReadBlob returns a small blob, and checks its digest.
func (l *Layout) ReadBlob(digest string, bound limit.Bytes) ([]byte, error) {
	found, err := l.find(digest)
	if err != nil {
		return nil, err
	}
	if found.size > int64(bound) {
		return nil, damagedf("%s is larger than %s", found.files[0], bound)
	}
	parts := &partsReader{root: l.root, files: found.files}
	defer parts.Close()
	data := make([]byte, found.size)
	if _, err := io.ReadFull(parts, data); err != nil {
		return nil, err
	}
	if digestOf(data) != digest {
		return nil, damagedf("%s does not match its digest", found.files[0])
	}
	return data, nil
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// has reads a blob that an earlier run has left, since that may have been damaged since, or split to another size.
func (l *Layout) has(digest string) bool {
	l.mu.Lock()
	isSound := l.sound[digest]
	l.mu.Unlock()
	if isSound {
		return true
	}
	found, err := l.find(digest)
	if err != nil || (l.FileSize > 0 && found.largest > int64(l.FileSize)) || (l.FileSize == 0 && len(found.files) > 1) {
		return false
	}
	parts, sum := &partsReader{root: l.root, files: found.files}, sha256.New()
	defer parts.Close()
	if _, err := io.Copy(sum, parts); err != nil || fmt.Sprintf("sha256:%x", sum.Sum(nil)) != digest {
		return false
	}
	l.noteSound(digest)
	return true
}

func (l *Layout) noteSound(digest string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sound[digest] = true
}

// partsReader reads files one after another, and has one open at a time.
type partsReader struct {
	root    *os.Root
	files   []string
	current *os.File
}

func (r *partsReader) Read(p []byte) (n int, err error) {
	for r.current != nil || len(r.files) > 0 {
		if r.current == nil {
			if r.current, err = r.root.Open(r.files[0]); err != nil {
				return 0, err
			}
			r.files = r.files[1:]
		}
		if n, err = r.current.Read(p); !errors.Is(err, io.EOF) {
			return n, err
		}
		r.Close()
	}
	return 0, io.EOF
}

func (r *partsReader) Close() error {
	if r.current != nil {
		r.current.Close()
		r.current = nil
	}
	return nil
}
