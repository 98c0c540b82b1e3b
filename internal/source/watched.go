package source

import (
	"errors"
	"io"
)

// WatchedReader tells a failure to read from a failure to make sense of what was read.
// It repeats that failure, which a decompressor above it may have swallowed or reworded.
type WatchedReader struct {
	From io.Reader
	// Size counts the bytes that were read.
	Size int64
	// Err is the failure to read. It is never io.EOF.
	Err error
}

func (r *WatchedReader) Read(data []byte) (int, error) {
	if r.Err != nil {
		return 0, r.Err
	}
	n, err := r.From.Read(data)
	r.Size += int64(n)
	if !errors.Is(err, io.EOF) {
		r.Err = err
	}
	return n, err
}
