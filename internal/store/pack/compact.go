package pack

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
)

// A pack is rewritten once more than one part in this many is unused. Till then, unused objects stay on the disk.
const wasteShare = 8

// KeepOnly forgets every object but the roots and their children. It touches no file; Compact frees the space.
func (f *Folder) KeepOnly(roots map[ID]bool) error {
	if err := f.Scan(); err != nil {
		return err
	}
	// That pack may hold the only parent of objects in other packs.
	if f.scanFailure != nil {
		return fmt.Errorf("nothing is deleted while a pack cannot be read; mend or remove it, and restart: %w", f.scanFailure)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.objects = f.objects.only(roots)
	maps.DeleteFunc(f.inMemory, func(id ID, _ entry) bool { return f.objects.get(id).id != id })
	maps.DeleteFunc(f.unreadableObjects, func(id ID, _ bool) bool { return f.objects.get(id).id != id })
	return nil
}

// Compact deletes the packs that are largely unused, once their other objects are durable in a new one. It must follow KeepOnly.
func (f *Folder) Compact() error {
	f.writing.Lock()
	defer f.writing.Unlock()
	wasteful := f.wastefulPacks()
	for pack := range wasteful {
		f.packs[pack].sealed = true
	}
	var failure error
	// Those with nothing to move go first, since on a full disk they make room for the rest.
	fewestFirst := func(a, b uint32) int { return cmp.Or(len(wasteful[a])-len(wasteful[b]), cmp.Compare(a, b)) }
	for _, pack := range slices.SortedFunc(maps.Keys(wasteful), fewestFirst) {
		err := f.move(wasteful[pack])
		// Even a pack with nothing to move may hold the only durable copy of an object that was written again.
		if err == nil {
			err = f.sync()
		}
		if err == nil {
			err = f.remove(pack)
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// wastefulPacks returns the packs to delete, each with the objects that are still in use.
func (f *Folder) wastefulPacks() map[uint32][]row {
	f.mu.RLock()
	defer f.mu.RUnlock()
	usedBytes := make(map[uint32]int64, len(f.packs))
	for _, object := range f.objects.rows {
		usedBytes[object.location.pack] += int64(object.location.length)
	}
	wasteful := map[uint32][]row{}
	for number, pack := range f.packs {
		if used := usedBytes[number]; used == 0 || (pack.size-used)*wasteShare > pack.size {
			wasteful[number] = nil
		}
	}
	for _, object := range f.objects.rows {
		if objects, found := wasteful[object.location.pack]; found && object.location.onDisk() {
			wasteful[object.location.pack] = append(objects, object)
		}
	}
	return wasteful
}

func (f *Folder) move(objects []row) error {
	// Keeping their order keeps a package's objects side by side.
	slices.SortFunc(objects, func(a, b row) int { return cmp.Compare(a.location.offset, b.location.offset) })
	var buffer []byte
	for _, object := range objects {
		e, err := f.readAt(object.id, object.location, &buffer)
		if errors.Is(err, ErrDamaged) {
			f.forgetDamaged(object.id, object.location)
			continue
		}
		if err == nil {
			err = f.write(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Folder) remove(pack uint32) error {
	if pack == f.writer.pack {
		_ = f.closeWriter() // Nothing in this file is needed any more.
	}
	if err := os.Remove(f.path(pack)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f.handles.Close(f.path(pack))
	delete(f.packs, pack)
	delete(f.writer.unsynced, pack)
	return nil
}
