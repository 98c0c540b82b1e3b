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
// and a CRC of all before it. Store format 1 kept this form, and `lint` makes it in memory.
const trailerSize = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// File returns the draft as a self-contained file.
func (d *Draft) File() ([]byte, error) {
	var file []byte
	placed := make([]Piece, len(d.Contents))
	for i, content := range d.Contents {
		placed[i] = Piece{At: int64(len(file)), Size: int32(len(content.Data)), CRC: crc32.Checksum(content.Data, castagnoli)}
		file = append(file, content.Data...)
	}
	index := d.relocated(placed)
	encoded, err := json.Marshal(index)
	if err != nil {
		return nil, err
	}
	file = binary.BigEndian.AppendUint32(append(file, encoded...), uint32(len(encoded)))
	return binary.BigEndian.AppendUint32(file, crc32.Checksum(file, castagnoli)), nil
}

// relocated returns a copy of a draft's index, in which each piece is the one that placed has at its position.
func (index Index) relocated(placed []Piece) Index {
	var moveAll func(pieces []Piece) []Piece
	move := func(piece Piece) Piece {
		if piece.Parts != nil {
			return Piece{Size: piece.Size, Parts: new(moveAll(*piece.Parts))}
		}
		return placed[piece.At]
	}
	moveAll = func(pieces []Piece) (moved []Piece) {
		for _, piece := range pieces {
			moved = append(moved, move(piece))
		}
		return moved
	}
	moveBlobs := func(blobs *Blobs) *Blobs {
		if blobs == nil {
			return nil
		}
		moved := *blobs
		moved.Piece = move(blobs.Piece)
		return &moved
	}
	index.Bundles, index.Packages, index.Extras = slices.Clone(index.Bundles), slices.Clone(index.Packages), moveBlobs(index.Extras)
	for i, bundle := range index.Bundles {
		index.Bundles[i].Message = Message{move(bundle.Header), moveAll(bundle.Manifests), moveAll(bundle.Trimmed)}
		if bundle.Blob != nil {
			index.Bundles[i].Blob = new(move(*bundle.Blob))
		}
	}
	for i, pkg := range index.Packages {
		index.Packages[i].Authored = moveBlobs(pkg.Authored)
	}
	return index
}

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

func (r fileReader) Append(dst []byte, piece Piece) ([]byte, error) {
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
