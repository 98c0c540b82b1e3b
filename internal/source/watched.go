package source

import (
	"errors"
	"io"
)

// WatchedReader tells a failure to read from a failure to make sense of what was read.
type WatchedReader struct {
	From io.Reader
	// Err is the first failure to read.
	Err error
	// Size counts the bytes that were read.
	Size int64
}

func (r *WatchedReader) Read(data []byte) (int, error) {
	n, err := r.From.Read(data)
	r.Size += int64(n)
	if r.Err == nil && !errors.Is(err, io.EOF) {
		r.Err = err
	}
	return n, err
}
