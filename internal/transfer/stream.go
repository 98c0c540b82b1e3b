package transfer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/ociclient"
)

// checkedStream passes a blob on. It holds back the last bytes unless the digest matches, so no destination is ever sent
// all of a wrong blob. It also remembers a failure of the source, which the destination would report as its own.
type checkedStream struct {
	blob   v1.Descriptor
	onRead func(n int, offset int64)

	mu      sync.Mutex
	body    io.ReadCloser
	sum     hash.Hash
	offset  int64
	failure error
}

// ReadBlob calls read with a blob's content, and fails unless all of it matches the descriptor.
func ReadBlob(ctx context.Context, from Source, blob v1.Descriptor, read func(io.Reader) error) error {
	stream := &checkedStream{blob: blob, onRead: func(int, int64) {}}
	err := stream.start(from.Blob(ctx, blob.Digest.String()))
	if err == nil {
		err = read(stream)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, stream)
	}
	if err = cmp.Or(stream.close(), err); err != nil {
		return fmt.Errorf("blob %s: %w", blob.Digest, err)
	}
	return nil
}

// start takes the result of opening the blob.
func (s *checkedStream) start(body io.ReadCloser, err error) error {
	s.sum, s.failure = sha256.New(), err
	if err == nil {
		s.body = body
		s.failure = s.checkEnd()
	}
	return s.failure
}

func (s *checkedStream) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.failure != nil:
		return 0, s.failure
	case s.offset == s.blob.Size:
		return 0, io.EOF
	case s.body == nil:
		return 0, os.ErrClosed
	}
	n, err := s.body.Read(p[:min(int64(len(p)), s.blob.Size-s.offset)])
	s.sum.Write(p[:n])
	s.offset += int64(n)
	s.onRead(n, s.offset)
	switch {
	case s.offset == s.blob.Size:
		s.failure = s.checkEnd()
	case errors.Is(err, io.EOF):
		s.failure = fmt.Errorf("%w: it has %d bytes, and its manifest says %d", ociclient.ErrCorrupt, s.offset, s.blob.Size)
	default:
		s.failure = err
	}
	if s.failure != nil {
		return 0, s.failure
	}
	return n, nil
}

func (s *checkedStream) checkEnd() error {
	if s.offset == s.blob.Size && hex.EncodeToString(s.sum.Sum(nil)) != s.blob.Digest.Hex {
		return ociclient.ErrCorrupt
	}
	return nil
}

// close returns the source's failure, if there was one.
func (s *checkedStream) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.body != nil {
		s.body.Close()
		s.body = nil
	}
	return s.failure
}
