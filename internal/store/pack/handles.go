package pack

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Handles reads files by their paths, and keeps only the most recently used ones open.
type Handles struct {
	mu   sync.Mutex
	open *simplelru.LRU[string, *os.File]
}

// NewHandles returns handles that keep at most limit files open. The limit must be above zero.
func NewHandles(limit int) *Handles {
	open, _ := simplelru.NewLRU(limit, func(_ string, file *os.File) { file.Close() })
	return &Handles{open: open}
}

// ReadAt is io.ReaderAt's, for the file at path.
func (h *Handles) ReadAt(path string, data []byte, offset int64) (int, error) {
	for {
		file, err := h.file(path)
		if err != nil {
			return 0, err
		}
		// Another reader may have pushed this file out since we got it.
		if n, err := file.ReadAt(data, offset); !errors.Is(err, os.ErrClosed) {
			return n, err
		}
	}
}

func (h *Handles) file(path string) (*os.File, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if file, isOpen := h.open.Get(path); isOpen {
		return file, nil
	}
	file, err := os.Open(path)
	if err == nil {
		h.open.Add(path, file)
	}
	return file, err
}

// Close closes one file, so that its space is freed if it is deleted, and the next read sees what is on disk now.
func (h *Handles) Close(path string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open.Remove(path)
}

// CloseAll closes every file. Later reads open them again.
func (h *Handles) CloseAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open.Purge()
}

// OutOfResources reports whether an error is the process's own lack of file handles or memory, which says nothing about the file.
func OutOfResources(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}
