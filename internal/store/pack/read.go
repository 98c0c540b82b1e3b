package pack

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

var readBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Append appends an object's data to dst.
func (f *Folder) Append(dst []byte, id ID) ([]byte, error) {
	err := f.read(id, func(e entry) (err error) {
		dst, err = e.appendData(dst)
		return err
	})
	return dst, err
}

// Children returns an object's children, which the caller must not change. It fails unless the object and all of them are there.
func (f *Folder) Children(id ID) ([]ID, error) {
	if err := f.Scan(); err != nil {
		return nil, err
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	children := f.children[id]
	if !f.has(id) || slices.ContainsFunc(children, func(child ID) bool { return !f.has(child) }) {
		return nil, fmt.Errorf("%s: %w", f.dir, ErrDamaged)
	}
	return children, nil
}

// Check reads an object and its children from the disk. It goes on after a failure, so that one call finds all their damage.
func (f *Folder) Check(id ID) error {
	failure := f.read(id, func(entry) error { return nil })
	f.mu.RLock()
	children := f.children[id]
	f.mu.RUnlock()
	for _, child := range children {
		if err := f.read(child, func(entry) error { return nil }); failure == nil {
			failure = err
		}
	}
	return failure
}

// read passes an object's entry to use, which must not keep it. A damaged object is forgotten, so that Put writes it again.
func (f *Folder) read(id ID, use func(entry) error) error {
	if err := f.Scan(); err != nil {
		return err
	}
	buffer := readBuffers.Get().(*[]byte)
	defer readBuffers.Put(buffer)
	for {
		f.mu.RLock()
		at, onDisk := f.locations[id]
		inMemory := f.inMemory[id]
		f.mu.RUnlock()
		if inMemory != nil {
			return use(inMemory)
		} else if !onDisk {
			return fmt.Errorf("%s: %w", f.dir, ErrDamaged)
		}
		e, err := f.readAt(id, at, buffer)
		if err == nil {
			return use(e)
		} else if !errors.Is(err, ErrDamaged) {
			return err
		}
		f.writing.Lock()
		forgotten := f.forgetDamaged(id, at)
		f.writing.Unlock()
		// Otherwise a compaction moved the object while we read, and the next turn finds it.
		if forgotten {
			return err
		}
	}
}

func (f *Folder) readAt(id ID, at location, buffer *[]byte) (entry, error) {
	*buffer = slices.Grow((*buffer)[:0], int(at.length))[:at.length]
	path := f.path(at.pack)
	if _, err := f.handles.ReadAt(path, *buffer, at.offset); OutOfResources(err) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w: %w", path, ErrDamaged, err)
	}
	if e := firstEntry(*buffer); e != nil && e.id() == id && e.intact() {
		return e, nil
	}
	return nil, fmt.Errorf("%s: %w", path, ErrDamaged)
}

// forgetDamaged reports whether the object was still at that place. It needs writing.
func (f *Folder) forgetDamaged(id ID, at location) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.locations[id] != at {
		return false
	}
	delete(f.locations, id)
	f.packs[at.pack].sealed = true
	return true
}
