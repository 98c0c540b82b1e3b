package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"catalogsync/internal/limit"
)

var (
	// ErrMismatch means that a download is not what its source announced. Another try may succeed.
	ErrMismatch = errors.New("the blob does not match its digest")
	// ErrPushedDamaged means that a download arrived whole, and is no gzip archive.
	ErrPushedDamaged = errors.New("the pushed blob is damaged")
)

// Expected is what an app registry announces of a blob: the Digest of its tar, and the size of its gzip.
type Expected struct {
	Digest string
	Size   int64
}

// Unpacked is the result of unpacking a blob that has passed its check.
type Unpacked struct {
	Files []File
	// Err is why the tar cannot be read.
	Err error
}

// Unpack checks a download and unpacks it, in one pass. It fails if it cannot show that the blob is the expected one.
func (e Expected) Unpack(blob []byte, limits limit.Set) (Unpacked, error) {
	var unpacked Unpacked
	// If the declared size is past the limit the check is bound to fail, so no memory is spent on files.
	if limit.Bytes(DeclaredSize(blob)) > limits.UnpackedSize {
		if err := e.check(blob, limits, func(io.Reader) {}); err != nil {
			return unpacked, err
		}
	}
	err := e.check(blob, limits, func(tar io.Reader) {
		unpacked.Files, unpacked.Err = ReadTar(tar, limits)
	})
	return unpacked, err
}

// DeclaredSize returns the unpacked size that a gzip ends with. Nothing has checked it.
func DeclaredSize(blob []byte) int64 {
	if len(blob) < 4 {
		return 0
	}
	return int64(binary.LittleEndian.Uint32(blob[len(blob)-4:]))
}

func (e Expected) check(blob []byte, limits limit.Set, read func(tar io.Reader)) error {
	digest, err := digestWhile(blob, limits, read)
	switch {
	case limit.IsExceeded(err):
		return err
	case err == nil && digest == e.Digest:
		return nil
	case err == nil:
		return fmt.Errorf("%w: got %.12s, want %.12s", ErrMismatch, digest, e.Digest)
	// At the announced size this is what was pushed, and not a proxy's page or a body that was cut off.
	case errors.Is(err, ErrNotGzip) && int64(len(blob)) == e.Size:
		return fmt.Errorf("%w: %w", ErrPushedDamaged, err)
	}
	return fmt.Errorf("%w: %w", ErrMismatch, err)
}

// Digest is the SHA-256 of the gunzipped tar in bare hex, as CNR computes it.
func Digest(blob []byte, limits limit.Set) (string, error) {
	return digestWhile(blob, limits, func(io.Reader) {})
}

// digestWhile lets read have as much of the tar as it wants, and hashes all of it.
func digestWhile(blob []byte, limits limit.Set, read func(tar io.Reader)) (string, error) {
	stream, err := gunzip(bytes.NewReader(blob), "unpackedSize", limits.UnpackedSize)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	read(io.TeeReader(stream, sum))
	if _, err := io.Copy(sum, stream); err != nil {
		return "", fmt.Errorf("unpack: %w", err)
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}
