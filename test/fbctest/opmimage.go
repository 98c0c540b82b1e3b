package fbctest

import (
	"archive/tar"
	"compress/gzip"
	"os"
	"regexp"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"catalogsync/test/harness"
)

var linkedFile = regexp.MustCompile(`(?m)(/\S+) \(0x`)

// ProgramLayer returns a layer that has a real program at a path, with the libraries that it is linked to.
func ProgramLayer(t testing.TB, program, at string) v1.Layer {
	t.Helper()
	var members []Member
	add := func(from, to string) {
		data, err := os.ReadFile(from)
		harness.Check(t, err)
		members = append(members, Member{tar.Header{Typeflag: tar.TypeReg, Name: to[1:], Mode: 0o755, Size: int64(len(data))}, data})
	}
	add(program, at)
	// For a static program, ldd fails and lists nothing.
	for _, library := range linkedFile.FindAllStringSubmatch(harness.Exec(t, harness.Tool(t, "ldd", "it comes with the C library"), program).Stdout, -1) {
		add(library[1], library[1])
	}
	return Layer(t, members, tarball.WithCompressionLevel(gzip.NoCompression))
}
