package promotion

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"catalogsync/internal/archive"
	"catalogsync/internal/fbc"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func imageOn(t *testing.T, architecture string, config v1.Config, layers ...v1.Layer) v1.Image {
	image := ocitest.Image(t, nil, layers...)
	file, err := image.ConfigFile()
	h.Check(t, err)
	file = file.DeepCopy()
	file.OS, file.Architecture, file.Config = "linux", architecture, config
	image, err = mutate.ConfigFile(image, file)
	h.Check(t, err)
	return image
}

func indexOf(t *testing.T, images ...v1.Image) (index v1.ImageIndex) {
	index = empty.Index
	for _, image := range images {
		file, err := image.ConfigFile()
		h.Check(t, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: file.Platform()}})
	}
	return index
}

// indexWithCache returns the layer that a real index has on top of opm: a catalog of the package `stale`, and opm's cache of it.
func indexWithCache(t *testing.T, cacheFolder string) v1.Layer {
	files, cache := fbctest.Files(fbctest.New("stale", "1.0.0")), t.TempDir()
	h.Exec(t, h.Opm(t), "serve", h.WriteFiles(t, t.TempDir(), files), "--cache-only", "--cache-dir", cache, "--pprof-addr", "",
		"--termination-log", filepath.Join(t.TempDir(), "log")).Expect(t, 0)
	members := fbctest.Under("configs", files...)
	h.Check(t, fs.WalkDir(os.DirFS(cache), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(cache, name))
		members = append(members, fbctest.Under(cacheFolder, archive.File{Path: name, Data: data})...)
		return err
	}))
	return fbctest.Layer(t, members)
}

func TestEveryArchitectureOfTheBaseGetsTheCatalog(t *testing.T) {
	t.Parallel()
	target, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0")
	architectures, config := []string{"amd64", "arm64", "s390x"}, v1.Config{Entrypoint: []string{"/bin/opm"}, User: "1001", Env: []string{"PATH=/bin"}}
	var bases []v1.Image
	for i, architecture := range architectures {
		bases = append(bases, imageOn(t, architecture, config, fbctest.BaseLayer(t, 1024+i)))
	}
	attestation := mutate.IndexAddendum{Add: ocitest.Image(t, nil), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "unknown", Architecture: "unknown"}}}
	origin := ocitest.New(t)
	origin.Push("opm:v1", mutate.AppendManifests(indexOf(t, bases...), attestation))
	text := "sources:\n" + own.source("own", target.Publish("out/own", "baseImage: "+origin.Host+"/opm:v1"))
	image, _ := syncOnce(t, 0, text)

	var found []string
	for i, platform := range target.Platforms(image) {
		file, err := platform.ConfigFile()
		h.Check(t, err)
		found = append(found, file.Architecture)
		h.Contains(t, file.Config.Labels[fbc.SourcesLabel], "sha256:")
		delete(file.Config.Labels, fbc.SourcesLabel)
		h.Equal(t, "the config", file.Config, v1.Config{Entrypoint: config.Entrypoint, Cmd: []string{"serve", "/configs"}, User: "1001", Env: config.Env,
			Labels: map[string]string{fbctest.ConfigsLabel: "/configs"}})
		base, err := bases[i].ConfigFile()
		h.Check(t, err)
		h.Equal(t, "the first layer", file.RootFS.DiffIDs[0], base.RootFS.DiffIDs[0])
	}
	h.Equal(t, "the architectures", found, architectures)

	origin.TakeRequests()
	again, _ := syncOnce(t, 0, text)
	h.Equal(t, "the image from a new store", again, image)
	h.Equal(t, "blobs read from the base, which must be its configs alone", len(ocitest.Matching(origin.TakeRequests(), "GET ", "/blobs/")), len(architectures))
	follower := h.StartDaemon(t, "sources:\n"+fbctest.ImageSource("own", image))
	follower.Settle("own")
	h.Equal(t, "what a follower serves", follower.Packages("own"), []string{"cache"})

	// The guard must find the catalog on top of the base.
	own.put("mailer", "1.0.0")
	h.WriteFile(t, filepath.Join(own.dir, "cache", "1.0.0", "metadata", "annotations.yaml"), "{{")
	image, report := syncOnce(t, 1, text)
	h.Contains(t, report, "kept package cache")
	h.Contains(t, fbcOf(target, image), "cache.v1.0.0", "mailer.v1.0.0")
}

func TestOpmIsFoundInABaseThatStartsSomethingElse(t *testing.T) {
	t.Parallel()
	r, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0")
	r.Push("registry:v4", imageOn(t, "amd64", v1.Config{Entrypoint: []string{"/bin/registry-server"}, Cmd: []string{"--database", "/bundles.db"},
		Labels: map[string]string{fbctest.DatabaseLabel: "/bundles.db"}}, fbctest.BaseLayer(t, 1024)))
	image, _ := syncOnce(t, 0, "sources:\n"+own.source("own", r.Publish("out/own", "baseImage: "+r.Host+"/registry:v4")))
	file, err := r.Platforms(image)[0].ConfigFile()
	h.Check(t, err)
	h.Equal(t, "the command", slices.Concat(file.Config.Entrypoint, file.Config.Cmd), []string{"/usr/bin/opm", "serve", "/configs"})
	delete(file.Config.Labels, fbc.SourcesLabel)
	h.Equal(t, "the labels", file.Config.Labels, map[string]string{fbctest.ConfigsLabel: "/configs"})
}

func TestABaseThatCannotRunMovesNoTag(t *testing.T) {
	t.Parallel()
	r, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0")
	first, _ := syncOnce(t, 0, "sources:\n"+own.source("own", r.Publish("out/own")))
	r.Push("shell:1", imageOn(t, "amd64", v1.Config{Cmd: []string{"sh"}}, ocitest.Layer(t, []archive.File{{Path: "bin/sh"}})))
	for base, cause := range map[string]string{"shell:1": "it has no opm", "absent:1": "read baseImage"} {
		image, report := syncOnce(t, 1, "sources:\n"+own.source("own", r.Publish("out/own", "baseImage: "+r.Host+"/"+base)))
		if image != "" || !strings.Contains(report, cause) || r.Digest("out/own:latest") != first {
			t.Errorf("with the base %s:\n%s", base, report)
		}
	}
}
