// Package pack keeps many small objects in few files, each object once and compressed.
//
// Objects are appended to a pack until it is full. A pack describes itself, so there is no index on disk to keep
// in step, and a process that is killed leaves every object that it had written readable. An object may name
// others as its children, which are kept for as long as it is.
package pack

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"catalogsync/internal/lists"
)

const suffix = ".pack"

// ErrDamaged means that an object is missing or fails its checksum. Putting it again mends it.
var ErrDamaged = errors.New("stored content is missing or damaged")

// Folder is the packs in one folder. It is safe for concurrent use.
type Folder struct {
	dir         string
	handles     *Handles
	compression Compression
	scanned     atomic.Bool

	// writing is held for all that changes files, so that readers need not wait for the disk.
	writing sync.Mutex
	writer  writer
	// packs has what is known of each file, by its number.
	packs map[uint32]*packFile
	// scanFailure is why some pack could not be scanned, if one could not.
	scanFailure error

	mu      sync.RWMutex
	objects *table
	// inMemory has the objects that were not written, because the disk failed or must not be touched.
	inMemory map[ID]entry
	// unreadableObjects has those whose last read the system refused. They may be sound, so they are kept, but Put writes them again.
	unreadableObjects map[ID]bool
}

type packFile struct {
	size int64
	// sealed is set once nothing more may be appended.
	sealed bool
}

// New returns the packs in dir, and reads them only when they are first needed. The compression is for the objects that are added.
func New(dir string, handles *Handles, compression Compression) *Folder {
	return &Folder{
		dir: dir, handles: handles, compression: compression, packs: map[uint32]*packFile{},
		objects: newTable(0), inMemory: map[ID]entry{}, unreadableObjects: map[ID]bool{},
		writer: writer{unsynced: map[uint32]bool{}},
	}
}

func (f *Folder) path(pack uint32) string {
	return filepath.Join(f.dir, fmt.Sprintf("%08d%s", pack, suffix))
}

// Scan finds the sound objects of every pack. It does so once, unless it fails. The other methods call it if need be.
func (f *Folder) Scan() error {
	if f.scanned.Load() {
		return nil
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	if f.scanned.Load() {
		return nil
	}
	files, err := os.ReadDir(f.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var buffer bytes.Buffer
	for _, file := range files {
		number, err := strconv.ParseUint(strings.TrimSuffix(file.Name(), suffix), 10, 31)
		pack := uint32(number)
		if err != nil || filepath.Base(f.path(pack)) != file.Name() {
			continue
		}
		f.writer.pack = max(f.writer.pack, pack)
		if err := f.scanPack(pack, &buffer); OutOfResources(err) {
			return err
		} else if err != nil {
			f.scanFailure = err
		}
	}
	f.scanned.Store(true)
	return nil
}

// scanPack reads the pack into a buffer that serves all of them, since fresh memory costs more than the reading does.
func (f *Folder) scanPack(pack uint32, buffer *bytes.Buffer) error {
	opened, err := os.Open(f.path(pack))
	if err != nil {
		return err
	}
	defer opened.Close()
	buffer.Reset()
	if _, err := buffer.ReadFrom(opened); err != nil {
		return err
	}
	data := buffer.Bytes()
	file, afterDamage := &packFile{size: int64(len(data))}, false
	for offset := 0; offset < len(data); {
		e := firstEntry(data[offset:])
		// What looks like an entry inside a damaged one may be part of a file from a source, so it must prove its ID.
		if e == nil || (afterDamage && !e.matchesID()) {
			afterDamage, file.sealed = true, true
			offset++
			continue
		}
		if e.intact() {
			f.remember(e, location{pack, uint32(offset), uint32(len(e))})
		}
		offset += len(e)
	}
	// The process that wrote it may have been killed before it flushed.
	f.packs[pack], f.writer.unsynced[pack] = file, true
	return nil
}

func (f *Folder) remember(e entry, at location) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.objects.set(e.id(), at, e.children())
	delete(f.inMemory, e.id())
	delete(f.unreadableObjects, e.id())
}

// has needs mu.
func (f *Folder) has(id ID) bool {
	return (f.objects.get(id).location.onDisk() && !f.unreadableObjects[id]) || f.inMemory[id] != nil
}

// Parents returns every object that has children, in no order.
func (f *Folder) Parents() ([]ID, error) {
	err := f.Scan()
	f.mu.RLock()
	defer f.mu.RUnlock()
	parents := lists.Filter(f.objects.rows, func(object row) bool { return object.childCount > 0 })
	return lists.Map(parents, func(object row) ID { return object.id }), err
}
