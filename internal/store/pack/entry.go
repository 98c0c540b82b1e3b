package pack

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"slices"
)

// ID names an object by its content. That of an object with no children is the SHA-256 of its data.
type ID [sha256.Size]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// ParseID reads what String wrote. Any other text gives an ID that no object has.
func ParseID(text string) ID {
	var id ID
	decoded, _ := hex.DecodeString(text)
	copy(id[:], decoded)
	return id
}

// ParentID names an object that has children. It uses another hash function than
// the children do, so that nobody can write a file that takes a parent's place.
func ParentID(data []byte, children []ID) ID {
	count := binary.BigEndian.AppendUint32(nil, uint32(len(children)))
	return sha512.Sum512_256(append(appendIDs(count, children), data...))
}

func appendIDs(dst []byte, ids []ID) []byte {
	for _, id := range ids {
		dst = append(dst, id[:]...)
	}
	return dst
}

// An entry is an object as a pack holds it: a header, the children's IDs, and the compressed data. The header has
// the ID and then the numbers below. It has a CRC of its own, so that damage to one object's data does not hide the next object.
type entry []byte

// headerField is a position among the header's numbers, which are 32 bits each.
type headerField int

const (
	childCount headerField = iota
	compressionUsed
	compressedSize
	// bodyCRC covers all that follows the header.
	bodyCRC
	headerCRC

	idSize     = len(ID{})
	headerSize = idSize + 4*int(headerCRC+1)
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// newEntry makes the entry in the buffer, which it grows as needed.
func newEntry(object Object, compression Compression, buffer *[]byte) entry {
	start := appendIDs(append((*buffer)[:0], make([]byte, headerSize)...), object.Children)
	*buffer = compression.compress(start, object.Data, object.LowEffort)
	e := entry(*buffer)
	copy(e, object.ID[:])
	e.set(childCount, uint32(len(object.Children)))
	e.set(compressionUsed, uint32(compression))
	e.set(compressedSize, uint32(len(e)-e.dataOffset()))
	e.set(bodyCRC, crc32.Checksum(e[headerSize:], castagnoli))
	e.set(headerCRC, crc32.Checksum(e[:headerSize-4], castagnoli))
	return e
}

// firstEntry returns the entry that data starts with, or nil if its header is damaged or it is cut short.
func firstEntry(data []byte) entry {
	e := entry(data)
	if len(e) < headerSize || e.get(headerCRC) != crc32.Checksum(e[:headerSize-4], castagnoli) {
		return nil
	}
	if length := e.dataOffset() + int(e.get(compressedSize)); length <= len(e) {
		return e[:length]
	}
	return nil
}

func (e entry) get(field headerField) uint32 { return binary.BigEndian.Uint32(e[idSize+4*int(field):]) }
func (e entry) set(field headerField, value uint32) {
	binary.BigEndian.PutUint32(e[idSize+4*int(field):], value)
}

func (e entry) id() ID          { return ID(e[:idSize]) }
func (e entry) dataOffset() int { return headerSize + int(e.get(childCount))*idSize }
func (e entry) intact() bool    { return e.get(bodyCRC) == crc32.Checksum(e[headerSize:], castagnoli) }

func (e entry) children() []ID {
	children := make([]ID, 0, e.get(childCount))
	for id := range slices.Chunk(e[headerSize:e.dataOffset()], idSize) {
		children = append(children, ID(id))
	}
	return children
}

func (e entry) appendData(dst []byte) ([]byte, error) {
	dst, err := Compression(e.get(compressionUsed)).decompress(dst, e[e.dataOffset():])
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return dst, nil
}

// matchesID reports whether the entry holds what its ID names.
func (e entry) matchesID() bool {
	// A forged entry could otherwise ask for any amount of memory.
	const largest = 256 << 20
	compression := Compression(e.get(compressionUsed))
	if !e.intact() || !compression.fitsIn(e[e.dataOffset():], largest) {
		return false
	}
	data, err := e.appendData(nil)
	return err == nil && (e.id() == sha256.Sum256(data) || e.id() == ParentID(data, e.children()))
}
