package pack

import (
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// Compression is how an object's data is compressed. Each entry records its own, so these values never change.
type Compression uint32

const (
	// Small is zstd, for what is seldom read.
	Small Compression = iota
	// Fast is S2, for what is read at every listing. On manifests it takes a third more room, and a third of the time to read.
	Fast
)

// The zstd coders are pooled, so that their tables are freed while the daemon is idle. Their options are valid, so making one cannot fail.
var (
	encoders, fastestEncoders = encoderPool(zstd.SpeedDefault), encoderPool(zstd.SpeedFastest)
	decoders                  = sync.Pool{New: func() any {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		return decoder
	}}
)

func encoderPool(level zstd.EncoderLevel) *sync.Pool {
	return &sync.Pool{New: func() any {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
		return encoder
	}}
}

// zstdTurns lets no more goroutines use a coder than there are processors. More would be no faster, and each coder takes megabytes.
var zstdTurns = make(chan struct{}, runtime.GOMAXPROCS(0))

func takeTurn() (release func()) {
	zstdTurns <- struct{}{}
	return func() { <-zstdTurns }
}

// compress appends the compressed data to dst.
func (c Compression) compress(dst, data []byte, lowEffort bool) []byte {
	pool, encodeS2 := encoders, s2.EncodeBetter
	if lowEffort {
		pool, encodeS2 = fastestEncoders, s2.Encode
	}
	if c == Fast {
		// On data of this size, EncodeBetter throws away the pooled table of 576 KiB that it needs for larger data.
		if len(data) >= 4<<10 && len(data) < 16<<10 {
			encodeS2 = s2.Encode
		}
		dst = slices.Grow(dst, s2.MaxEncodedLen(len(data)))
		return append(dst, encodeS2(dst[len(dst):cap(dst)], data)...)
	}
	defer takeTurn()()
	encoder := pool.Get().(*zstd.Encoder)
	defer pool.Put(encoder)
	return encoder.EncodeAll(data, dst)
}

// decompress appends the data to dst.
func (c Compression) decompress(dst, compressed []byte) ([]byte, error) {
	if c == Fast {
		size, err := s2.DecodedLen(compressed)
		if err != nil {
			return nil, err
		}
		dst = slices.Grow(dst, size)[:len(dst)+size]
		_, err = s2.Decode(dst[len(dst)-size:], compressed)
		return dst, err
	}
	defer takeTurn()()
	decoder := decoders.Get().(*zstd.Decoder)
	defer decoders.Put(decoder)
	return decoder.DecodeAll(compressed, dst)
}

// fitsIn reports whether compressed data announces no more than that many bytes.
func (c Compression) fitsIn(compressed []byte, size int) bool {
	if c == Fast {
		announced, err := s2.DecodedLen(compressed)
		return err == nil && announced <= size
	}
	var header zstd.Header
	return len(compressed) == 0 || (header.Decode(compressed) == nil && header.FrameContentSize <= uint64(size))
}
