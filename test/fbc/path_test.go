package fbc

import (
	"os"
	"path/filepath"
	"testing"

	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAMissingPathRemovesNothing(t *testing.T) {
	t.Parallel()
	for name, inside := range map[string]string{"folder": "", "file": "a/catalog.json"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			folder := newCheckout(t)
			d := start(t, fbctest.PathSource(ops, filepath.Join(folder.link, inside)))
			expect(t, d, status.Failed)
			folder.put(catalogOf("a.v1.0.0")...)
			d.Sync(ops)
			expect(t, d, status.Succeeded, "a.v1.0.0")

			target, err := os.Readlink(folder.link)
			h.Check(t, err)
			h.Check(t, os.RemoveAll(target))
			d = d.Restart()
			d.Sync(ops)
			h.Contains(t, expect(t, d, status.Failed, "a.v1.0.0").Message, "no such file")
			folder.put(catalogOf("a.v2.0.0")...)
			d.Sync(ops)
			expect(t, d, status.Succeeded, "a.v2.0.0")
		})
	}
}

// Nothing triggers these polls, so they go by what the files' sizes and times say.
func TestScheduledPollsFollowEditsInPlace(t *testing.T) {
	t.Parallel()
	dir := h.WriteFiles(t, t.TempDir(), catalogOf("a.v1.0.0", "b.v1.0.0"))
	config := h.WriteConfig(t, configOf(fbctest.PathSource(ops, dir)))
	sync := func() string { return h.Run(t, 0, "sync", "--config", config).Stdout }
	h.Contains(t, sync(), "2 added")
	h.WriteFiles(t, dir, catalogOf("a.v2.0.0"))
	h.Contains(t, sync(), "1 updated", "2.0.0")
	h.Check(t, os.Rename(filepath.Join(dir, "a"), filepath.Join(dir, "moved")))
	h.Check(t, os.RemoveAll(filepath.Join(dir, "b")))
	h.Contains(t, sync(), "1 removed", "serving 1 package")
}

func TestAConfigMapVolume(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	h.Check(t, os.Symlink("..data/catalog.json", filepath.Join(dir, "catalog.json")))
	project := func(version string) {
		h.WriteFile(t, filepath.Join(dir, ".."+version, "catalog.json"), string(fbctest.New("a", version).File().Data))
		h.Check(t, os.Symlink(".."+version, filepath.Join(dir, "..data_tmp")))
		h.Check(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	}
	project("1.0.0")
	d := start(t, fbctest.PathSource(ops, dir))
	expect(t, d, status.Succeeded, "a.v1.0.0")
	project("2.0.0")
	d.Sync(ops)
	expect(t, d, status.Succeeded, "a.v2.0.0")
}

func TestALinkOutOfThePathIsNotFollowedAndRemovesNothing(t *testing.T) {
	t.Parallel()
	dir, outside := h.WriteFiles(t, t.TempDir(), catalogOf("a.v1.0.0", "b.v1.0.0")), h.WriteFiles(t, t.TempDir(), catalogOf("a.v2.0.0"))
	d := start(t, fbctest.PathSource(ops, dir))
	for _, name := range []string{"a/catalog.json", "a"} {
		h.Check(t, os.RemoveAll(filepath.Join(dir, name)))
		h.Check(t, os.Symlink(filepath.Join(outside, name), filepath.Join(dir, name)))
		if source := d.Sync(ops); source.Phase == status.Succeeded {
			t.Errorf("nothing says that %s cannot be read", name)
		}
		h.Equal(t, "what is served", served(d, ops), []string{"a.v1.0.0", "b.v1.0.0"})
	}
}

// A checkout that is swapped out is deleted at once, so some polls lose theirs while they read it.
func TestAPollReadsOneCheckout(t *testing.T) {
	t.Parallel()
	folder := newCheckout(t)
	swap := func(version string) {
		old, _ := os.Readlink(folder.link) // There is none at first.
		var packages []*fbctest.Package
		for _, head := range numbered(8) {
			packages = append(packages, fbctest.New(head[:3], version))
		}
		folder.put(fbctest.Files(packages...)...)
		h.Check(t, os.RemoveAll(old))
	}
	swap("1.0.0")
	d := start(t, folder.source())
	client := d.Dial(ops)
	for i := range 100 {
		d.Do("POST", "/api/v1/sources/ops/sync")
		swap([]string{"1.0.0", "2.0.0", "3.0.0"}[i%3])
		versions := map[string]int{}
		for _, b := range client.Bundles() {
			versions[b.Version]++
		}
		if versions["1.0.0"] != 8 && versions["2.0.0"] != 8 && versions["3.0.0"] != 8 {
			t.Fatalf("the catalog is no one checkout: it has the versions %v", versions)
		}
	}
}

func TestMistakesInTheConfig(t *testing.T) {
	t.Parallel()
	const image = "image: registry.example.com/index:v1"
	for _, c := range []struct{ settings, says []string }{
		{[]string{"type: fbc"}, []string{"image", "path"}},
		{[]string{"type: fbc", image, "path: catalog"}, []string{"image", "path"}},
		{[]string{"type: fbc", "image: https://registry.example.com/index"}, []string{"image"}},
		{[]string{"type: fbc", "image: registry.example.com/Not Valid"}, []string{"image"}},
		{[]string{"type: fbc", image, "endpoint: registry.example.com"}, []string{"endpoint"}},
		{[]string{"type: fbc", image, "tags: [v1]"}, []string{"tags"}},
		{[]string{"type: directory", "path: catalog", image}, []string{"image"}},
	} {
		output := h.Run(t, 2, "check", "--config", h.WriteConfig(t, configOf(ocitest.Entry(ops, c.settings...))))
		h.Contains(t, output.Stderr, c.says...)
	}
}
