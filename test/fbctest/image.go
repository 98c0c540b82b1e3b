package fbctest

import (
	"archive/tar"
	"bytes"
	"io"
	"math/rand/v2"
	"path"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"catalogsync/internal/archive"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// The labels by which opm knows a file-based index and a SQLite one.
const (
	ConfigsLabel  = "operators.operatorframework.io.index.configs.v1"
	DatabaseLabel = "operators.operatorframework.io.index.database.v1"
)

// Member is one entry of a layer.
type Member struct {
	header tar.Header
	data   []byte
}

// Under returns the files as members of a layer, inside a folder.
func Under(folder string, files ...archive.File) []Member {
	members := make([]Member, len(files))
	for i, file := range files {
		members[i] = Member{tar.Header{Typeflag: tar.TypeReg, Name: folder + "/" + file.Path, Mode: 0o644, Size: int64(len(file.Data))}, file.Data}
	}
	return members
}

// Temporary returns /tmp, which anyone may write to.
func Temporary() Member {
	return Member{header: tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}}
}

// Folder returns a folder's own entry.
func Folder(name string) Member {
	return Member{header: tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755}}
}

// Symlink returns a symbolic link.
func Symlink(name, target string) Member {
	return Member{header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}}
}

// HardLink returns a second name for an earlier member.
func HardLink(name, target string) Member {
	return Member{header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target, Mode: 0o644}}
}

// Whiteout deletes a file or a folder of the layers below.
func Whiteout(name string) Member {
	return Under(path.Dir(name), archive.File{Path: ".wh." + path.Base(name)})[0]
}

// Opaque hides all that the layers below have in a folder.
func Opaque(folder string) Member { return Under(folder, archive.File{Path: ".wh..wh..opq"})[0] }

// Layer returns a layer of the members, with gzip unless the options say otherwise.
func Layer(t testing.TB, members []Member, options ...tarball.LayerOption) v1.Layer {
	t.Helper()
	var data bytes.Buffer
	entries := tar.NewWriter(&data)
	for _, member := range members {
		harness.Check(t, entries.WriteHeader(&member.header))
		_, err := entries.Write(member.data)
		harness.Check(t, err)
	}
	harness.Check(t, entries.Close())
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data.Bytes())), nil },
		append(options, tarball.WithCompressedCaching)...)
	harness.Check(t, err)
	return layer
}

// ConfigsLayer returns a layer that has the files under /configs.
func ConfigsLayer(t testing.TB, files ...archive.File) v1.Layer {
	t.Helper()
	return Layer(t, append([]Member{Folder("configs")}, Under("configs", files...)...))
}

// BaseLayer stands for the opm image that real indexes are built on. It has a program of that many bytes, which do not compress,
// links that lead nowhere, and files that would fail as part of a catalog.
func BaseLayer(t testing.TB, size int) v1.Layer {
	t.Helper()
	program := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(program) // It never fails.
	return Layer(t, append(Under("usr", archive.File{Path: "bin/opm", Data: program}, archive.File{Path: "share/configs/notes.yaml", Data: []byte("{{")}),
		Symlink("bin", "usr/bin"), Symlink("etc/mtab", "/proc/mounts"), HardLink("usr/bin/registry", "usr/bin/opm")))
}

// Image returns an index image whose catalog is /configs.
func Image(t testing.TB, layers ...v1.Layer) v1.Image {
	t.Helper()
	return ocitest.Image(t, map[string]string{ConfigsLabel: "/configs"}, layers...)
}

// ImageOf returns an index image with the packages in one layer.
func ImageOf(t testing.TB, packages ...*Package) v1.Image {
	t.Helper()
	return Image(t, ConfigsLayer(t, Files(packages...)...))
}

// described is an image with its entry in an index.
type described struct {
	v1.Image
	descriptor *v1.Descriptor
}

func (d described) Descriptor() (*v1.Descriptor, error) { return d.descriptor, nil }

// MultiArchitecture returns an index that has the catalog's layers on another base for each architecture.
// An attestation comes first, as the image that a reader must pass over.
func MultiArchitecture(t testing.TB, layers ...v1.Layer) v1.ImageIndex {
	t.Helper()
	add := func(index v1.ImageIndex, image v1.Image, system, architecture string) v1.ImageIndex {
		platform := &v1.Platform{OS: system, Architecture: architecture}
		config, err := image.ConfigFile()
		harness.Check(t, err)
		config = config.DeepCopy()
		config.OS, config.Architecture = system, architecture
		image, err = mutate.ConfigFile(image, config)
		harness.Check(t, err)
		descriptor, err := partial.Descriptor(image)
		harness.Check(t, err)
		// Build tools write no artifactType here, and skopeo 1.9 cannot copy an index that has one.
		descriptor.ArtifactType, descriptor.Platform = "", platform
		return mutate.AppendManifests(index, mutate.IndexAddendum{Add: described{image, descriptor}})
	}
	index := add(empty.Index, ocitest.Image(t, nil, Layer(t, Under(".", archive.File{Path: "provenance.json", Data: []byte("{}")}))), "unknown", "unknown")
	for i, architecture := range []string{"s390x", "arm64", "amd64"} {
		index = add(index, Image(t, append([]v1.Layer{BaseLayer(t, 1024+i)}, layers...)...), "linux", architecture)
	}
	return index
}

// ImageSource returns an entry of `sources` for an image on loopback, polled hourly unless the settings say otherwise.
func ImageSource(name, image string, settings ...string) string {
	return ocitest.Entry(name, append(settings, "type: fbc", "image: "+image, "insecure: true")...)
}

// PathSource is ImageSource for a folder or a file.
func PathSource(name, path string, settings ...string) string {
	return ocitest.Entry(name, append(settings, "type: fbc", "path: "+path)...)
}
