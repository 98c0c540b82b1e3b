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
}

func (r *WatchedReader) Read(data []byte) (int, error) {
	n, err := r.From.Read(data)
	if r.Err == nil && !errors.Is(err, io.EOF) {
		r.Err = err
	}
	return n, err
}
