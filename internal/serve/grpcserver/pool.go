package grpcserver

import (
	"math/bits"
	"sync"
)

// bufferPool has a pool for each power of two. grpc-go's own would zero a whole
// mebibyte for a typical bundle.
type bufferPool [bits.UintSize]sync.Pool

var buffers bufferPool

// Get returns a buffer that may hold old bytes.
func (p *bufferPool) Get(length int) *[]byte {
	class := bits.Len(uint(length))
	buffer, pooled := p[class].Get().(*[]byte)
	if !pooled {
		return new(make([]byte, length, 1<<class))
	}
	*buffer = (*buffer)[:length]
	return buffer
}

func (p *bufferPool) Put(buffer *[]byte) { p[bits.Len(uint(cap(*buffer)))-1].Put(buffer) }
