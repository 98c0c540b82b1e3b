package pack

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// noise is an object that does not compress, so that its size on disk is known.
func noise(seed byte, size int) Object {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return Object{ID: sha256.Sum256(data), Data: data}
}

func parentOf(children ...Object) Object {
	parent := Object{Data: []byte("parent")}
	for _, child := range children {
		parent.Children = append(parent.Children, child.ID)
	}
	parent.ID = ParentID(parent.Data, parent.Children)
	return parent
}

func open(t testing.TB, dir string, objects ...Object) *Folder {
	handles := NewHandles(2)
	folder := New(dir, handles, Fast)
	t.Cleanup(func() { folder.Close(); handles.CloseAll() })
	for _, object := range objects {
		must(t, folder.Put(object))
	}
	return folder
}

// has fails the test if the folder gives anything but the object or ErrDamaged.
func has(t testing.TB, folder *Folder, object Object) bool {
	t.Helper()
	data, err := folder.Append([]byte("before"), object.ID)
	if err == nil && !bytes.Equal(data, append([]byte("before"), object.Data...)) || err != nil && !errors.Is(err, ErrDamaged) {
		t.Errorf("got %d other bytes, and %v", len(data), err)
	}
	return err == nil
}

func diskUse(t testing.TB, dir string) (size int) {
	files, err := os.ReadDir(dir)
	must(t, err)
	for _, file := range files {
		info, err := file.Info()
		must(t, err)
		size += int(info.Size())
	}
	return size
}

func TestContentIsKeptOnceAndCompressed(t *testing.T) {
	data := bytes.Repeat([]byte("description: text\n"), 10_000)
	object := Object{ID: sha256.Sum256(data), Data: data}
	for _, compression := range []Compression{Small, Fast} {
		dir := t.TempDir()
		folder := New(dir, NewHandles(1), compression)
		must(t, errors.Join(folder.Put(object), folder.Put(object), folder.Close()))
		once := diskUse(t, dir)
		if !has(t, open(t, dir, object), object) || diskUse(t, dir) != once || once > len(data)/100 {
			t.Errorf("%d bytes take %d, and then %d", len(data), once, diskUse(t, dir))
		}
	}
}

func TestDamageAnywhereIsNoticedAndMended(t *testing.T) {
	dir, objects := t.TempDir(), []Object{noise(1, 40), noise(2, 40), noise(3, 40)}
	objects = append(objects, parentOf(objects...))
	path := open(t, dir, objects...).path(1)
	whole, err := os.ReadFile(path)
	must(t, err)
	for i := range whole {
		flipped := slices.Clone(whole)
		flipped[i] ^= 0x10
		for _, damaged := range [][]byte{flipped, whole[:i]} {
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, filepath.Base(path)), damaged, 0o600))
			folder := open(t, dir)
			lost := len(slices.DeleteFunc(slices.Clone(objects), func(o Object) bool { return has(t, folder, o) }))
			if _, err := folder.Children(objects[3].ID); lost == 0 || !errors.Is(err, ErrDamaged) {
				t.Fatalf("damage at byte %d went unnoticed", i)
			}
			if lost > 1 && len(damaged) == len(whole) {
				t.Fatalf("a flipped bit in byte %d harms %d objects", i, lost)
			}
			open(t, dir, objects...)
			if err := open(t, dir).Check(objects[3].ID); err != nil {
				t.Fatalf("damage at byte %d was not mended by putting the objects again: %v", i, err)
			}
		}
	}
}

func TestAnEntryInsideADamagedOneCannotTakeAnothersPlace(t *testing.T) {
	victim := noise(1, 40)
	forged := newEntry(Object{ID: victim.ID, Data: []byte("forged")}, Fast, new([]byte))
	dir := t.TempDir()
	folder := open(t, dir, victim)
	must(t, folder.Close())
	data, err := os.ReadFile(folder.path(1))
	must(t, err)
	must(t, os.WriteFile(folder.path(1), slices.Concat(data, []byte("a damaged header"), forged), 0o600))
	if !has(t, open(t, dir), victim) {
		t.Error("the object is gone")
	}
}

func TestAPassingReadErrorLosesNothing(t *testing.T) {
	dir, child := t.TempDir(), noise(1, 10)
	parent := parentOf(child)
	folder := open(t, dir, child, parent, noise(2, 1000))
	// Reading a folder fails for root too.
	path := folder.path(1)
	must(t, errors.Join(os.Rename(path, path+".away"), os.Mkdir(path, 0o700)))
	if err := folder.Check(parent.ID); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	if must(t, folder.KeepOnly(map[ID]bool{parent.ID: true})); folder.Compact() == nil {
		t.Error("a pack that cannot be read was compacted")
	}
	must(t, errors.Join(os.Remove(path), os.Rename(path+".away", path)))
	_, err := folder.Children(parent.ID)
	must(t, errors.Join(err, folder.Compact(), open(t, dir).Check(parent.ID)))
}

func TestDamageUnderAnOpenFolderIsMended(t *testing.T) {
	object := noise(1, 100)
	dir := t.TempDir()
	folder := open(t, dir, object)
	must(t, os.Truncate(folder.path(1), 60))
	if has(t, folder, object) {
		t.Fatal("half an object was read")
	}
	if must(t, folder.Put(object)); !has(t, folder, object) || !has(t, open(t, dir), object) {
		t.Error("it was not written again")
	}
}

func TestCompactionKeepsWhatIsUsedWhileItIsRead(t *testing.T) {
	const size = 100 << 10
	dir := t.TempDir()
	folder := open(t, dir)
	var kept []Object
	for i := range byte(20) {
		kept = append(kept, noise(i, size))
	}
	parent := parentOf(kept...)
	var readers sync.WaitGroup
	done := make(chan struct{})
	for round := range byte(10) {
		for i, object := range kept {
			must(t, folder.Put(object))
			must(t, folder.Put(noise(100+round, size+i)))
		}
		must(t, folder.Put(parent))
		readers.Go(func() {
			for i := 0; has(t, folder, kept[i%len(kept)]); i++ {
				select {
				case <-done:
					return
				default:
				}
			}
			t.Error("an object was unreadable during a compaction")
		})
		must(t, folder.KeepOnly(map[ID]bool{parent.ID: true}))
		must(t, folder.Compact())
	}
	close(done)
	readers.Wait()
	if used := diskUse(t, dir); used > len(kept)*size*(wasteShare+1)/wasteShare {
		t.Errorf("%d bytes are left on disk", used)
	}
	must(t, open(t, dir).Check(parent.ID))

	must(t, folder.KeepOnly(nil))
	if must(t, folder.Compact()); diskUse(t, dir) > 0 {
		t.Error("packs are left with nothing in use")
	}
}

func TestAnUnreadablePackStopsCollection(t *testing.T) {
	dir, child := t.TempDir(), noise(1, 10)
	open(t, dir, child)
	must(t, os.Mkdir(filepath.Join(dir, fmt.Sprintf("%08d%s", 2, suffix)), 0o700))
	folder := open(t, dir)
	if err := folder.KeepOnly(nil); err == nil || folder.Compact() != nil || !has(t, folder, child) {
		t.Errorf("an object was collected whose parent may be in that pack: %v", err)
	}
}

func TestObjectsInMemoryAreWrittenLater(t *testing.T) {
	dir, object := t.TempDir(), noise(1, 10)
	folder := open(t, dir)
	if must(t, folder.PutInMemory(object)); !has(t, folder, object) || diskUse(t, dir) > 0 {
		t.Fatal("it must be readable, and not on disk")
	}
	if must(t, folder.WritePending()); !has(t, open(t, dir), object) {
		t.Error("it was not written")
	}
}

func TestAChildOutlivesDamageToItsParent(t *testing.T) {
	first, second := noise(1, 10), noise(2, 10)
	parent := parentOf(first, second)
	folder := open(t, t.TempDir(), noise(3, 10), first, second, parent)
	must(t, os.Truncate(folder.path(1), int64(diskUse(t, folder.dir)-1)))
	if has(t, folder, parent) {
		t.Fatal("the parent is still whole")
	}
	must(t, folder.KeepOnly(map[ID]bool{parent.ID: true}))
	if data, err := folder.AppendChild(nil, parent.ID, 1); !bytes.Equal(data, second.Data) {
		t.Errorf("got %x and %v", data, err)
	}
	if _, err := folder.AppendChild(nil, parent.ID, 2); !errors.Is(err, ErrDamaged) {
		t.Errorf("a child that it never had gives %v", err)
	}
}
