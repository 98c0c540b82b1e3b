package airgap

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var contentsDigest = regexp.MustCompile(`"catalogsync/contents":"sha256:([0-9a-f]{64})"`)

// forge changes a folder's list of contents, and the digest by which its index vouches for that.
func forge(dir, old, forged string) error {
	index, err := os.ReadFile(filepath.Join(dir, "index.json"))
	if err != nil {
		return err
	}
	sum := string(contentsDigest.FindSubmatch(index)[1])
	contents, err := os.ReadFile(filepath.Join(dir, "blobs", "sha256", sum))
	if err != nil {
		return err
	}
	contents = regexp.MustCompile(old).ReplaceAll(contents, []byte(forged))
	forgedSum := fmt.Sprintf("%x", sha256.Sum256(contents))
	if err := os.WriteFile(filepath.Join(dir, "blobs", "sha256", forgedSum), contents, 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "index.json"), []byte(strings.Replace(string(index), sum, forgedSum, 1)), 0o644)
}

func TestADamagedOrHostileFolderChangesNothing(t *testing.T) {
	s := newSite(t)
	db := s.operator("db", "1.0.0")
	signed := strings.Replace(db.Bundles[0].Image, vendor, s.outside.Host, 1)
	s.outside.Sign(ocitest.NewKey(t), ocitest.SigTag, signed)
	_, signature, _ := strings.Cut(s.outside.Digest(strings.Replace(signed, "@sha256:", ":sha256-", 1)+".sig"), "@sha256:")
	s.sync(db)
	sound := s.save()
	layer := func(dir string) string { return blobFile(t, dir, s.base) }
	replaceLayer := func(create func(path string) error) func(string) error {
		return func(dir string) error {
			h.Check(t, os.Remove(layer(dir)))
			return create(layer(dir))
		}
	}
	forging := func(old, forged string) func(string) error {
		return func(dir string) error { return forge(dir, old, forged) }
	}
	for name, c := range map[string]struct {
		damage func(dir string) error
		want   string
	}{
		"a changed layer": {replaceLayer(func(path string) error {
			return os.WriteFile(path, make([]byte, sizes(t, sound)[layer(sound)]), 0o644)
		}), "does not match its digest"},
		"a short layer":       {func(dir string) error { return os.Truncate(layer(dir), 10) }, "has 10 bytes"},
		"a huge layer":        {func(dir string) error { return os.Truncate(layer(dir), 1<<36) }, "and should have"},
		"a missing layer":     {func(dir string) error { return os.Remove(layer(dir)) }, "is missing"},
		"a missing signature": {func(dir string) error { return os.Remove(filepath.Join(dir, "blobs", "sha256", signature)) }, signature + " is missing"},
		"a link":              {replaceLayer(func(path string) error { return os.Symlink(layer(sound), path) }), "is not a plain file"},
		"a pipe":              {replaceLayer(func(path string) error { return syscall.Mkfifo(path, 0o644) }), "is not a plain file"},
		"a linked folder": {func(dir string) error {
			h.Check(t, os.RemoveAll(filepath.Join(dir, "blobs")))
			return os.Symlink(filepath.Join(sound, "blobs"), filepath.Join(dir, "blobs"))
		}, "escapes"},
		"a huge index":               {func(dir string) error { return os.Truncate(filepath.Join(dir, "index.json"), 1<<36) }, "index.json is larger than"},
		"a short index":              {func(dir string) error { return os.Truncate(filepath.Join(dir, "index.json"), 20) }, "the folder is damaged: index.json"},
		"a path as the catalog":      {forging(`"catalog":"prod"`, `"catalog":"../../other"`), "is not the name of a catalog"},
		"a path as an image":         {forging(`/operators/db@`, `/../../../db@`), "its list of contents"},
		"a path as a digest":         {forging(`"blobs":\["`, `"blobs":["../../index.json","`), "is malformed"},
		"a path as a tag":            {forging(`"tag":"sha256-`, `"tag":"../sha256-`), "is malformed"},
		"another catalog's place":    {forging(vendor+`/operators/db@`, s.prefix+`/catalogs/other@`), "which is no place for it"},
		"another catalog's own name": {forging(vendor+`/operators/db@`, `catalogsync.invalid/catalogs/other@`), "is not an image of the catalog prod"},
		"a catalog ahead of it":      {forging(`/bundles/db@`, `/bundles/another@`), "which the folder does not have"},
		"a later format":             {forging(`"format":1`, `"format":2`), "a later release"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			h.Check(t, os.CopyFS(dir, os.DirFS(sound)))
			h.Check(t, c.damage(dir))
			before := sizes(t, dir)
			h.Contains(t, h.Run(t, 1, "load", "--insecure", "--dir", dir, "--to", s.prefix).Stderr, c.want)
			h.Equal(t, "the writes", s.takeWrites(), []string{})
			h.Equal(t, "the folder", sizes(t, dir), before)
		})
	}
}

func TestAReceiptMayComeBackInAnotherEncoding(t *testing.T) {
	s := newSite(t)
	s.sync(s.operator("db", "1.0.0"))
	receipt := s.load(s.save())
	data, err := os.ReadFile(receipt)
	h.Check(t, err)
	utf16 := []byte{0xff, 0xfe}
	for _, b := range data {
		utf16 = append(utf16, b, 0)
	}
	for _, text := range []string{"\ufeff" + strings.ReplaceAll(string(data), "\n", "\r\n"), string(utf16)} {
		h.Contains(t, s.trySave(0, t.TempDir(), "--since", h.WriteFile(t, receipt, text)).Stdout, "Left out 2 images")
	}
	for _, text := range []string{"", "{}", string(data[:len(data)/2])} {
		h.Contains(t, s.trySave(2, t.TempDir(), "--since", h.WriteFile(t, receipt, text)).Stderr, "it is not a receipt that `load` wrote")
	}
}
