package pack

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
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
	return sha512.Sum512_256(append(appendIDs(binary.BigEndian.AppendUint32(nil, uint32(len(children))), children), data...))
}

func appendIDs(dst []byte, ids []ID) []byte {
	for _, id := range ids {
		dst = append(dst, id[:]...)
	}
	return dst
}

// An entry is an object as a pack holds it: a header, the children's IDs, and the data as one zstd frame.
// The header has the ID and then four numbers: the count of children, the frame's length, a CRC of what
// follows the header, and a CRC of the header itself. So damage to one object's data does not hide the next object.
type entry []byte

const (
	idSize     = len(ID{})
	headerSize = idSize + 4*4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// The coders are pooled, so that their tables are freed while the daemon is idle. Their options are valid, so making one cannot fail.
var (
	encoders = sync.Pool{New: func() any {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20))
		return encoder
	}}
	decoders = sync.Pool{New: func() any {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		return decoder
	}}
)

func newEntry(id ID, data []byte, children []ID) entry {
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	e := encoder.EncodeAll(data, appendIDs(make([]byte, headerSize, headerSize+len(children)*idSize+len(data)/4), children))
	header := append(e[:0], id[:]...)
	header = binary.BigEndian.AppendUint32(header, uint32(len(children)))
	header = binary.BigEndian.AppendUint32(header, uint32(len(e)-headerSize-len(children)*idSize))
	header = binary.BigEndian.AppendUint32(header, crc32.Checksum(e[headerSize:], castagnoli))
	binary.BigEndian.PutUint32(e[len(header):], crc32.Checksum(header, castagnoli))
	return e
}

// firstEntry returns the entry that data starts with, or nil if its header is damaged or it is cut short.
func firstEntry(data []byte) entry {
	e := entry(data)
	if len(e) < headerSize || e.number(3) != crc32.Checksum(e[:headerSize-4], castagnoli) {
		return nil
	}
	if length := e.frameOffset() + int(e.number(1)); length <= len(e) {
		return e[:length]
	}
	return nil
}

func (e entry) number(position int) uint32 { return binary.BigEndian.Uint32(e[idSize+4*position:]) }
func (e entry) id() ID                     { return ID(e[:idSize]) }
func (e entry) frameOffset() int           { return headerSize + int(e.number(0))*idSize }
func (e entry) intact() bool               { return e.number(2) == crc32.Checksum(e[headerSize:], castagnoli) }

func (e entry) children() []ID {
	children := make([]ID, 0, e.number(0))
	for id := range slices.Chunk(e[headerSize:e.frameOffset()], idSize) {
		children = append(children, ID(id))
	}
	return children
}

func (e entry) appendData(dst []byte) ([]byte, error) {
	decoder := decoders.Get().(*zstd.Decoder)
	defer decoders.Put(decoder)
	dst, err := decoder.DecodeAll(e[e.frameOffset():], dst)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return dst, nil
}
