package artifact

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"syscall"
)

// A self-contained file holds the pieces, then the index as JSON, then a trailer with the index's length
// and a CRC of all before it. Only store format 1 wrote this form.
const trailerSize = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// OpenFile checks a whole self-contained file, and returns its index with a reader that goes on using the file.
func OpenFile(file io.ReaderAt, size int64) (Index, Reader, error) {
	var trailer [trailerSize]byte
	if _, err := file.ReadAt(trailer[:], size-trailerSize); err != nil {
		return Index{}, nil, ReadError(err)
	}
	sum := crc32.New(castagnoli)
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, size-4)); err != nil {
		return Index{}, nil, ReadError(err)
	}
	if sum.Sum32() != binary.BigEndian.Uint32(trailer[4:]) {
		return Index{}, nil, ErrDamaged
	}
	length := int64(binary.BigEndian.Uint32(trailer[:4]))
	var index Index
	if err := json.NewDecoder(io.NewSectionReader(file, size-trailerSize-length, length)).Decode(&index); err != nil {
		return Index{}, nil, ReadError(err)
	}
	return index, fileReader{file}, nil
}

type fileReader struct{ file io.ReaderAt }

func (r fileReader) AppendPiece(dst []byte, piece Piece) ([]byte, error) {
	size := int(piece.Size)
	dst = slices.Grow(dst, size)
	data := dst[len(dst) : len(dst)+size]
	if _, err := r.file.ReadAt(data, piece.At); err != nil {
		return nil, ReadError(err)
	}
	if crc32.Checksum(data, castagnoli) != piece.CRC {
		return nil, ErrDamaged
	}
	return dst[:len(dst)+size], nil
}

// ReadError marks a failed read as damage, unless the process merely ran out of file handles or memory.
func ReadError(err error) error {
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}
