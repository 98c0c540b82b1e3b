package archive

import (
	tarfile "archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"testing"

	"github.com/google/go-cmp/cmp"

	"catalogsync/internal/limit"
)

func gunzipped(t testing.TB, files ...File) (blob, tar []byte) {
	blob, _, err := Pack(files)
	if err != nil {
		t.Fatal(err)
	}
	reader, err := gzip.NewReader(bytes.NewReader(blob))
	if err == nil {
		tar, err = io.ReadAll(reader)
	}
	if err != nil {
		t.Fatal(err)
	}
	return blob, tar
}

func TestTheDigestIsOfTheGunzippedTar(t *testing.T) {
	blob, tar := gunzipped(t, File{"a", []byte("x")})
	if got, err := Digest(blob, limit.Default()); err != nil || got != fmt.Sprintf("%x", sha256.Sum256(tar)) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestUnpackTidiesPaths(t *testing.T) {
	var files []File
	for _, name := range []string{"./top/b", `top\a`, "top/._b", "__MACOSX/top/b", "top/.git/config", "top/b~", "../../etc/c", "top/b"} {
		files = append(files, File{name, []byte(name)})
	}
	blob, _ := gunzipped(t, files...)
	got, err := Unpack(blob, limit.Default())
	want := []File{{"etc/c", []byte("../../etc/c")}, {"top/a", []byte(`top\a`)}, {"top/b", []byte("top/b")}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestLinksInsideTheArchiveAreCopies(t *testing.T) {
	var stream bytes.Buffer
	entries := tarfile.NewWriter(&stream)
	err := errors.Join(
		entries.WriteHeader(&tarfile.Header{Typeflag: tarfile.TypeSymlink, Name: "top/2/crd", Linkname: "../1/crd"}),
		WriteFile(entries, File{"top/1/crd", []byte("x")}),
		entries.WriteHeader(&tarfile.Header{Typeflag: tarfile.TypeLink, Name: "top/3/crd", Linkname: "./top/1/crd"}),
		entries.WriteHeader(&tarfile.Header{Typeflag: tarfile.TypeSymlink, Name: "top/outside", Linkname: "/1/crd"}),
		entries.Close())
	if err != nil {
		t.Fatal(err)
	}
	got, err := ReadTar(&stream, limit.Default())
	if diff := cmp.Diff([]File{{"top/1/crd", []byte("x")}, {"top/2/crd", []byte("x")}, {"top/3/crd", []byte("x")}}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func FuzzUnpack(f *testing.F) {
	blob, tar := gunzipped(f, File{"top/package.yaml", []byte("packageName: a")}, File{"../é/" + string(bytes.Repeat([]byte("x"), 120)), nil})
	f.Add(blob)
	f.Add(tar)
	limits := limit.Set{UnpackedSize: 1 << 16, FileSize: 1 << 14, Files: 8}
	f.Fuzz(func(t *testing.T, data []byte) {
		// Few mutations of a gzip stream survive its checksum, so the input is also read as a bare tar.
		files, err := Unpack(data, limits)
		if err != nil {
			files, _ = ReadTar(bytes.NewReader(data), limits)
		}
		total := 0
		for _, file := range files {
			if total += len(file.Data); !fs.ValidPath(string(bytes.ToValidUTF8([]byte(file.Path), []byte("?")))) || len(file.Data) > int(limits.FileSize) {
				t.Fatalf("got %q with %d bytes", file.Path, len(file.Data))
			}
		}
		if total > int(limits.UnpackedSize) || len(files) > limits.Files {
			t.Fatalf("got %d files with %d bytes", len(files), total)
		}
	})
}
