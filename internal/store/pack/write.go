package pack

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
)

const (
	// A pack takes no more objects past this size. Packs are small, so that compacting one costs little.
	fullSize = 1 << 20
	// The group may write, because OpenShift gives each pod a new user in the same group.
	fileMode = 0o660
)

// writer is the state of appending. Folder.writing guards it.
type writer struct {
	// pack is the highest number in use, and file is that pack if it is open.
	pack uint32
	file *os.File
	// unsynced has the packs that may hold more than the last Sync flushed.
	unsynced map[uint32]bool
}

// Object is what Put stores.
type Object struct {
	ID       ID
	Data     []byte
	Children []ID
	// LowEffort selects the fastest level of compression. It is for small objects, which a higher level hardly shrinks.
	LowEffort bool
}

// Put writes an object, unless the folder has it. It is readable at once, and durable after Sync.
func (f *Folder) Put(object Object) error {
	buffer := entryBuffers.Get().(*[]byte)
	defer entryBuffers.Put(buffer)
	e, err := f.encodeIfNew(object, buffer)
	if e == nil {
		return err
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	if f.stored(object.ID) {
		return nil
	}
	return f.write(e)
}

// PutInMemory makes an object readable without touching the disk. WritePending writes it later.
func (f *Folder) PutInMemory(object Object) error {
	buffer := entryBuffers.Get().(*[]byte)
	defer entryBuffers.Put(buffer)
	e, err := f.encodeIfNew(object, buffer)
	if e == nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.has(object.ID) {
		f.inMemory[object.ID] = slices.Clone(e)
		f.objects.set(object.ID, f.objects.get(object.ID).location, object.Children)
	}
	return nil
}

func (f *Folder) stored(id ID) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.has(id)
}

// encodeIfNew compresses before any lock is taken, so that several callers can do so at once.
func (f *Folder) encodeIfNew(object Object, buffer *[]byte) (entry, error) {
	if len(object.Data) > math.MaxInt32 {
		return nil, fmt.Errorf("a file of %d bytes is too large to store", len(object.Data))
	}
	if err := f.Scan(); err != nil || f.stored(object.ID) {
		return nil, err
	}
	return newEntry(object, f.compression, buffer), nil
}

// WritePending writes the objects that are only in memory.
func (f *Folder) WritePending() error {
	f.writing.Lock()
	defer f.writing.Unlock()
	f.mu.RLock()
	pending := maps.Clone(f.inMemory)
	f.mu.RUnlock()
	for _, e := range pending {
		if err := f.write(e); err != nil {
			return err
		}
	}
	return nil
}

// write appends an entry to the last pack, or to a new one. It needs writing.
func (f *Folder) write(e entry) error {
	w := &f.writer
	if err := f.openForAppending(); err != nil {
		return err
	}
	pack := f.packs[w.pack]
	if _, err := w.file.WriteAt(e, pack.size); err != nil {
		pack.sealed = w.file.Truncate(pack.size) != nil
		return err
	}
	w.unsynced[w.pack] = true
	f.remember(e, location{w.pack, uint32(pack.size), uint32(len(e))})
	pack.size += int64(len(e))
	return nil
}

func (f *Folder) openForAppending() (err error) {
	w := &f.writer
	if last := f.packs[w.pack]; last != nil && !last.sealed && last.size < fullSize {
		if w.file == nil {
			w.file, err = os.OpenFile(f.path(w.pack), os.O_WRONLY, 0)
		}
		if err == nil {
			return nil
		}
	}
	if err := f.closeWriter(); err != nil {
		return err
	}
	if w.file, err = os.OpenFile(f.path(w.pack+1), os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode); err != nil {
		return err
	}
	w.pack++
	f.packs[w.pack] = new(packFile)
	return w.file.Chmod(fileMode)
}

func (f *Folder) closeWriter() error {
	file := f.writer.file
	if file == nil {
		return nil
	}
	f.writer.file = nil
	return file.Close()
}

// Sync makes every object that was written durable.
func (f *Folder) Sync() error {
	if err := f.Scan(); err != nil {
		return err
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	return f.sync()
}

func (f *Folder) sync() error {
	if len(f.writer.unsynced) == 0 {
		return nil
	}
	// The next write opens the pack again by its name, and so notices if it has been deleted.
	if err := f.closeWriter(); err != nil {
		return err
	}
	for pack := range f.writer.unsynced {
		if err := SyncPath(f.path(pack)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := SyncPath(f.dir); err != nil {
		return err
	}
	clear(f.writer.unsynced)
	return nil
}

// Close closes the pack that is being appended to.
func (f *Folder) Close() error {
	f.writing.Lock()
	defer f.writing.Unlock()
	return f.closeWriter()
}

// SyncPath flushes a file, or a folder's list of names, to the disk.
func SyncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
