package pack

import (
	"hash/maphash"

	"catalogsync/internal/lists"
)

// table says where each object lies, and which children it has. It is not safe for concurrent use.
//
// It holds each ID once, in three slices with no pointers. Maps keyed by ID took 12.6 MiB for the 7,018 bundles
// of the 2026 set, and this takes 4.3.
type table struct {
	rows []row
	// children has the row numbers of each parent's children, side by side.
	children []uint32
	// slots is a hash table with linear probing. A slot holds a row number plus one, or zero if it is empty.
	slots []uint32
}

type row struct {
	id ID
	// location is zero if the object is in no pack.
	location               location
	firstChild, childCount uint32
}

type location struct{ pack, offset, length uint32 }

func (l location) onDisk() bool { return l.length > 0 }

// The seed keeps a source from choosing files whose IDs crowd into the same slots.
var seed = maphash.MakeSeed()

// newTable returns a table with room for that many rows.
func newTable(rows int) *table {
	return &table{rows: make([]row, 0, rows), slots: make([]uint32, 2*(rows+1))}
}

// slot returns the slot that has an ID, or else the empty one that would take it.
func (t *table) slot(id ID) *uint32 {
	i := int(maphash.Comparable(seed, id) % uint64(len(t.slots)))
	for t.slots[i] != 0 && t.rows[t.slots[i]-1].id != id {
		i = (i + 1) % len(t.slots)
	}
	return &t.slots[i]
}

// get returns an object's row, which is zero if there is none.
func (t *table) get(id ID) row {
	if number := *t.slot(id); number > 0 {
		return t.rows[number-1]
	}
	return row{}
}

// add returns the number of an object's row, and makes the row if there is none.
func (t *table) add(id ID) uint32 {
	if len(t.slots) <= 2*len(t.rows) {
		t.slots = make([]uint32, 4*len(t.rows))
		for i := range t.rows {
			*t.slot(t.rows[i].id) = uint32(i + 1)
		}
	}
	slot := t.slot(id)
	if *slot == 0 {
		t.rows = append(t.rows, row{id: id})
		*slot = uint32(len(t.rows))
	}
	return *slot - 1
}

// set records where an object lies. Its children are recorded once, since its ID depends on them.
func (t *table) set(id ID, at location, children []ID) {
	number := t.add(id)
	t.rows[number].location = at
	if t.rows[number].childCount > 0 {
		return
	}
	t.rows[number].firstChild = uint32(len(t.children))
	t.rows[number].childCount = uint32(len(children))
	for _, child := range children {
		t.children = append(t.children, t.add(child))
	}
}

func (t *table) childRows(parent row) []uint32 {
	return t.children[parent.firstChild:][:parent.childCount]
}

func (t *table) childrenOf(parent row) []ID {
	return lists.Map(t.childRows(parent), func(number uint32) ID { return t.rows[number].id })
}

// only returns a table of the roots and their children.
func (t *table) only(roots map[ID]bool) *table {
	kept := newTable(len(t.rows))
	for _, root := range t.rows {
		if !roots[root.id] {
			continue
		}
		kept.set(root.id, root.location, t.childrenOf(root))
		for _, number := range t.childRows(root) {
			kept.set(t.rows[number].id, t.rows[number].location, nil)
		}
	}
	return kept
}
