package ingest

import "sync"

// maxPooled bounds what the pools add to the peak of memory.
const maxPooled = 2 << 20

// Every byte of a source passes through one buffer of each kind. Without the pools, that is a quarter of
// what a first sync allocates, and each collection of it costs more as the catalog grows.
var fileBuffers, treeBuffers bufferPool

type bufferPool struct{ free sync.Pool }

// borrow returns that many bytes, which nothing may refer to once they are given back.
func (p *bufferPool) borrow(size int64) (buffer []byte, giveBack func()) {
	if size > maxPooled {
		return make([]byte, size), func() {}
	}
	pooled, _ := p.free.Get().(*[]byte)
	if pooled == nil || int64(len(*pooled)) < size {
		pooled = new(make([]byte, size))
	}
	return (*pooled)[:size], func() { p.free.Put(pooled) }
}
