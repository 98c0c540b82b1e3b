package pack

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
)

var entryBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Append appends an object's data to dst.
func (f *Folder) Append(dst []byte, id ID) ([]byte, error) {
	err := f.read(id, func(e entry) (err error) {
		dst, err = e.appendData(dst)
		return err
	})
	return dst, err
}

// AppendChild appends the data of an object's child at some position, even if the object itself is damaged by now.
func (f *Folder) AppendChild(dst []byte, parent ID, position int) ([]byte, error) {
	var child ID
	f.mu.RLock()
	if rows := f.objects.childRows(f.objects.get(parent)); position < len(rows) {
		child = f.objects.rows[rows[position]].id
	}
	f.mu.RUnlock()
	return f.Append(dst, child)
}

// Children returns an object's children. It fails unless the object and all of them are there.
func (f *Folder) Children(id ID) ([]ID, error) {
	if err := f.Scan(); err != nil {
		return nil, err
	}
	f.mu.RLock()
	children := f.objects.childrenOf(f.objects.get(id))
	allThere := f.has(id) && !slices.ContainsFunc(children, func(child ID) bool { return !f.has(child) })
	f.mu.RUnlock()
	if allThere {
		return children, nil
	}
	// What could not be read a while ago may be readable again.
	return children, f.Check(id)
}

// Check reads an object and its children from the disk. It goes on after a failure, so that one call finds all their damage.
func (f *Folder) Check(id ID) error {
	failure := f.read(id, func(entry) error { return nil })
	f.mu.RLock()
	children := f.objects.childrenOf(f.objects.get(id))
	f.mu.RUnlock()
	for _, child := range children {
		failure = cmp.Or(failure, f.read(child, func(entry) error { return nil }))
	}
	return failure
}

// read passes an object's entry to use, which must not keep it. A damaged object is forgotten, so that Put writes it again.
func (f *Folder) read(id ID, use func(entry) error) error {
	if err := f.Scan(); err != nil {
		return err
	}
	buffer := entryBuffers.Get().(*[]byte)
	defer entryBuffers.Put(buffer)
	for {
		f.mu.RLock()
		at := f.objects.get(id).location
		inMemory, wasUnreadable := f.inMemory[id], f.unreadableObjects[id]
		f.mu.RUnlock()
		if inMemory != nil {
			return use(inMemory)
		} else if !at.onDisk() {
			return fmt.Errorf("%s: %w", f.dir, ErrDamaged)
		}
		e, err := f.readAt(id, at, buffer)
		if err == nil {
			if wasUnreadable {
				f.markUnreadable(id, false)
			}
			return use(e)
		}
		switch {
		case OutOfResources(err):
			return err
		case !errors.Is(err, ErrDamaged):
			// The caller may as well make it again, since the error may never pass. But the bytes may be the last copy, so they stay.
			f.markUnreadable(id, true)
			return fmt.Errorf("%w: %w", ErrDamaged, err)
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

// readAt fails with ErrDamaged only if the object is known not to be at that place.
func (f *Folder) readAt(id ID, at location, buffer *[]byte) (entry, error) {
	*buffer = slices.Grow((*buffer)[:0], int(at.length))[:at.length]
	path := f.path(at.pack)
	if _, err := f.handles.ReadAt(path, *buffer, int64(at.offset)); errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w: %w", path, ErrDamaged, err)
	} else if err != nil {
		f.handles.Close(path) // The handle itself may be what has gone bad.
		return nil, err
	}
	if e := firstEntry(*buffer); e != nil && e.id() == id && e.intact() {
		return e, nil
	}
	return nil, fmt.Errorf("%s: %w", path, ErrDamaged)
}

func (f *Folder) markUnreadable(id ID, unreadable bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unreadableObjects[id] = unreadable
}

// forgetDamaged reports whether the object was still at that place. It needs writing.
func (f *Folder) forgetDamaged(id ID, at location) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.objects.get(id).location != at {
		return false
	}
	f.objects.set(id, location{}, nil)
	f.packs[at.pack].sealed = true
	return true
}
