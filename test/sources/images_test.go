package sources

import (
	"archive/tar"
	"bytes"
	"net/http"
	"path"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func index(entries ...mutate.IndexAddendum) v1.ImageIndex {
	return mutate.AppendManifests(empty.Index, entries...)
}

func onArm(image v1.Image) mutate.IndexAddendum {
	return mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "arm64"}}}
}

func imageName(t *testing.T, r *ocitest.Registry, repository string, image v1.Image) string {
	digest, err := image.Digest()
	harness.Check(t, err)
	return r.Host + "/ops/" + repository + "@" + digest.String()
}

// layerWithLinks returns a layer of the files, followed by the links.
func layerWithLinks(t *testing.T, files []archive.File, links ...tar.Header) v1.Layer {
	var data bytes.Buffer
	entries := tar.NewWriter(&data)
	for _, file := range files {
		harness.Check(t, archive.WriteFile(entries, file))
	}
	for _, link := range links {
		harness.Check(t, entries.WriteHeader(&link))
	}
	harness.Check(t, entries.Close())
	return static.NewLayer(data.Bytes(), types.DockerUncompressedLayer)
}

func symlink(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
}

func TestLinksInLayersAreReadOrReported(t *testing.T) {
	r := ocitest.New(t)
	moved := func(name string, link func(name, target string) tar.Header) (files []archive.File, links []tar.Header) {
		for _, f := range bundle(name, "1.0.0") {
			files, links = append(files, archive.File{Path: "src/" + f.Path, Data: f.Data}), append(links, link(f.Path, "src/"+f.Path))
		}
		return files, links
	}
	pushLayers := func(name string, layers ...v1.Layer) {
		r.Push("ops/"+name+":1", ocitest.Image(t, map[string]string{bundleformat.Package: name}, layers...))
	}
	files, links := moved("hard", func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
	})
	pushLayers("hard", layerWithLinks(t, files, links...), ocitest.Layer(t, []archive.File{file(".wh.src", "")}))
	files, links = moved("soft", func(name, target string) tar.Header { return symlink(name, path.Join("..", target)) })
	pushLayers("soft", layerWithLinks(t, nil, links...), ocitest.Layer(t, files))
	files, _ = moved("folder", symlink)
	pushLayers("folder", ocitest.Layer(t, files), layerWithLinks(t, nil, symlink("current", "src"), symlink("manifests", "/current/manifests"), symlink("metadata", "src/metadata")))
	// The old CRD makes it inline, so that its objects can be seen.
	pushLayers("twice", layerWithLinks(t, bundle("twice", "1.0.0", file("old", oldCRD)), symlink("manifests/a.txt", "/old"), symlink("manifests/old.yaml", "a.txt")))
	pushLayers("dangling", layerWithLinks(t, bundle("dangling", "1.0.0"), symlink("manifests/role.yaml", "../../absent.yaml")))
	pushLayers("circle", layerWithLinks(t, bundle("circle", "1.0.0"), symlink("manifests/a.yaml", "b.yaml"), symlink("manifests/b.yaml", "a.yaml")))
	pushLayers("endless", layerWithLinks(t, bundle("endless", "1.0.0"), symlink("manifests/again", "/manifests")))

	d := start(t, r.Source("ops", "ops"))
	expect(t, d, status.Degraded, "folder.v1.0.0", "hard.v1.0.0", "soft.v1.0.0", "twice.v1.0.0")
	harness.Contains(t, strings.Join(served(t, d, "twice.v1.0.0").Object, ""), "gadgets.example.com")
	harness.Contains(t, findings(d), `bad-archive dangling:1: the link "manifests/role.yaml"`, "bad-archive circle:1", "bad-archive endless:1")
}

func TestOLMIsSentToTheImageThatWasReadInAnIndex(t *testing.T) {
	r := ocitest.New(t)
	images := map[string]v1.Image{}
	for _, name := range []string{"attested", "nested", "single", "sparse"} {
		images[name] = ocitest.Bundle(t, bundle(name, "1.0.0"))
	}
	other := ocitest.Image(t, map[string]string{"name": "other"})
	r.Push("ops/attested:1", index(mutate.IndexAddendum{Add: other}, mutate.IndexAddendum{Add: images["attested"]}))
	r.Push("ops/nested:1", index(mutate.IndexAddendum{Add: index(onArm(images["nested"]))}))
	r.Push("ops/single:1", index(onArm(images["single"])))
	r.Push("ops/single:operator", index(onArm(other)))
	r.Push("ops/sparse:1", index(onArm(other), onArm(images["sparse"])))
	r.Delete(imageName(t, r, "sparse", other))
	d := start(t, r.Source("ops", "ops"))
	check := func() {
		t.Helper()
		for name, image := range images {
			if got, want := served(t, d, name+".v1.0.0").BundlePath, imageName(t, r, name, image); got != want {
				t.Errorf("OLM is sent to %s, want %s", got, want)
			}
		}
	}
	check()

	r.TakeRequests()
	r.Push("ops/single:latest", index(onArm(images["single"])))
	d = d.Restart()
	d.Settle("ops")
	d.Sync("ops")
	d.Reload("sources:\n" + r.Source("ops", "ops", "convertCRDs: false"))
	d.Settle("ops")
	check()
	if pulls := ocitest.Matching(r.TakeRequests(), "sha256:"); len(pulls) > 0 || findings(d) != "" {
		t.Errorf("pulled again: %v; findings: %s", pulls, findings(d))
	}
	r.Break("/", harness.Reply(http.StatusNotFound, ""))
	d = d.Restart()
	check()
}
