package bench

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/limit"
	h "catalogsync/test/harness"
)

const (
	ns = "ops"
	// The entries of the 2020 set, and those that its FBC can express.
	corpusEntries = 532
	fbcEntries    = 529
)

var (
	packageLine = regexp.MustCompile(`(?m)^packageName: *["']?([\w.-]+)["']?`)
	kindLine    = regexp.MustCompile(`(?m)^kind:`)
)

// altered returns a package in which every manifest differs from the original's, and the name has a suffix.
func altered(b *testing.B, blob []byte, mark, suffix string) (result []byte, name string) {
	files, err := archive.Unpack(blob, limit.Default())
	h.Check(b, err)
	for i, file := range files {
		if match := packageLine.FindSubmatch(file.Data); match != nil {
			name = string(match[1]) + suffix
			files[i].Data = packageLine.ReplaceAll(file.Data, []byte("packageName: "+name))
		} else if files[i].Data = kindLine.ReplaceAll(file.Data, []byte("mark: "+mark+"\nkind:")); len(files[i].Data) == len(file.Data) {
			b.Fatalf("%s would be shared between copies", file.Path)
		}
	}
	result, _, err = archive.Pack(files)
	h.Check(b, err)
	return result, name
}

func pushTenTimes(b *testing.B, registry *h.Registry) {
	for name, blob := range h.CorpusBlobs(b, h.Set2020) {
		for i := range 10 {
			suffix := fmt.Sprint("-", i)
			renamed, _ := altered(b, blob, "copy"+suffix, suffix)
			registry.Push(ns+"/"+name+suffix, "1.0.0", renamed)
		}
	}
}

// typical returns the package of median size.
func typical(b *testing.B) (repository string, blob []byte) {
	blobs := h.CorpusBlobs(b, h.Set2020)
	names := slices.SortedFunc(maps.Keys(blobs), func(x, y string) int { return cmp.Or(len(blobs[x])-len(blobs[y]), cmp.Compare(x, y)) })
	return names[len(names)/2], blobs[names[len(names)/2]]
}
