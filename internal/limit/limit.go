// Package limit holds the bounds on untrusted input.
package limit

import (
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
)

// Bytes is a size, written in the config as "32MiB" or a plain number.
type Bytes int64

func (b Bytes) String() string { return humanize.IBytes(uint64(max(b, 0))) }

// UnmarshalText reads a size with its unit.
func (b *Bytes) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > 1<<50 {
		return fmt.Errorf("%q is not a size; write it like 32MiB", text)
	}
	*b = Bytes(n)
	return nil
}

// Set is the `limits` section of the config.
type Set struct {
	ListSize     Bytes `mapstructure:"listSize"`
	BlobSize     Bytes `mapstructure:"blobSize"`
	UnpackedSize Bytes `mapstructure:"unpackedSize"`
	FileSize     Bytes `mapstructure:"fileSize"`
	Files        int   `mapstructure:"files"`
	YAMLDepth    int   `mapstructure:"yamlDepth"`
	YAMLNodes    int   `mapstructure:"yamlNodes"`
	AliasGrowth  Bytes `mapstructure:"aliasGrowth"`
	// These three are for a whole file-based catalog. Each of its packages is also subject to the others,
	// but its bundles are read one at a time, and so do not count against UnpackedSize.
	CatalogSize  Bytes `mapstructure:"catalogSize"`
	CatalogFiles int   `mapstructure:"catalogFiles"`
	ImageSize    Bytes `mapstructure:"imageSize"`
}

// Default is several times what the largest known packages need.
func Default() Set {
	return Set{
		ListSize:     16 << 20,
		BlobSize:     32 << 20,
		UnpackedSize: 128 << 20,
		FileSize:     32 << 20,
		Files:        10_000,
		YAMLDepth:    200,
		YAMLNodes:    1_000_000,
		AliasGrowth:  4 << 20,
		CatalogSize:  8 << 30,
		CatalogFiles: 200_000,
		ImageSize:    16 << 30,
	}
}

// Error reports input past a limit, and names the key that raises it.
type Error struct{ key, bound string }

// Exceeded returns the error for the limit with that key.
func Exceeded[T Bytes | int](key string, bound T) error {
	return &Error{key, fmt.Sprint(bound)}
}

func (e *Error) Error() string { return fmt.Sprintf("exceeds limits.%s (%s)", e.key, e.bound) }

// Reader fails with an *Error past the bound, where io.LimitReader would truncate in silence.
func Reader(r io.Reader, key string, bound Bytes) io.Reader {
	return &reader{r, int64(bound), Exceeded(key, bound)}
}

type reader struct {
	from     io.Reader
	left     int64
	exceeded error
}

func (r *reader) Read(p []byte) (int, error) {
	if r.left < 0 {
		return 0, r.exceeded
	}
	n, err := r.from.Read(p[:min(int64(len(p)), r.left+1)])
	r.left -= int64(n)
	if r.left < 0 {
		return n - 1, r.exceeded
	}
	return n, err
}

// IsExceeded reports whether an error is about input past a limit.
func IsExceeded(err error) bool {
	_, exceeded := errors.AsType[*Error](err)
	return exceeded
}
