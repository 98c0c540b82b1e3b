package artifact

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"
)

func TestEveryDamagedByteOfAFileIsNoticed(t *testing.T) {
	piece := []byte("a header")
	index := fmt.Sprintf(`{"bundles":[{"header":{"o":0,"n":%d,"c":%d}}]}`, len(piece), crc32.Checksum(piece, castagnoli))
	file := binary.BigEndian.AppendUint32(slices.Concat(piece, []byte(index)), uint32(len(index)))
	file = binary.BigEndian.AppendUint32(file, crc32.Checksum(file, castagnoli))

	opened, pieces, err := OpenFile(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := pieces.AppendPiece(nil, opened.Bundles[0].Header); !bytes.Equal(got, piece) {
		t.Fatalf("the sound file gives %q and %v", got, err)
	}
	for i := range file {
		damaged := slices.Clone(file)
		damaged[i] ^= 0x10
		for _, data := range [][]byte{damaged, file[:i]} {
			if _, _, err := OpenFile(bytes.NewReader(data), int64(len(data))); err == nil {
				t.Fatalf("damage at byte %d went unnoticed", i)
			}
		}
	}
}
