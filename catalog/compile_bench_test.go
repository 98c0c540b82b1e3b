package catalog_test

import (
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/limit"
	"catalogsync/internal/report/lint"
	h "catalogsync/test/harness"
)

// BenchmarkCompile is most of a cold start, and the place to profile one.
func BenchmarkCompile(b *testing.B) {
	blobs := h.CorpusBlobs(b, h.Set2020)
	b.ReportAllocs()
	for b.Loop() {
		for name, blob := range blobs {
			files, err := archive.Unpack(blob, limit.Default())
			h.Check(b, err)
			if compiled, findings := lint.Compile(files, lint.Options{ConvertCRDs: true}); compiled == nil {
				b.Fatal(name, findings)
			}
		}
	}
}
