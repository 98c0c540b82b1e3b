package airgap

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestACatalogCrossesTheGapAndSkopeoReadsTheFolder(t *testing.T) {
	s := newSite(t)
	db := s.operator("db", "1.0.0", "1.1.0")
	platforms := s.atVendor(s.outside.Push("tools/multi:1", fbctest.MultiArchitecture(t, s.base)))
	s.outside.Push("tools/backup:3", s.program("backup"))
	db.Bundles[0].Image = vendor + "/bundles/db:v1.0.0"
	db.Bundles[0].RelatedImages = []fbctest.RelatedImage{{Name: "multi", Image: platforms}, {Name: "backup", Image: vendor + "/tools/backup:3"}}
	s.sync(db)
	dir := s.save()

	var index v1.IndexManifest
	data, err := os.ReadFile(filepath.Join(dir, "index.json"))
	h.Check(t, err)
	h.Check(t, json.Unmarshal(data, &index))
	names := map[string]bool{}
	for _, entry := range index.Manifests {
		names[entry.Annotations["org.opencontainers.image.ref.name"]] = true
	}
	shell := skopeo(t)
	for _, name := range []string{"catalogs/prod:latest", vendor + "/tools/backup:3", strings.Replace(platforms, "@sha256:", ":digest-", 1)} {
		h.Equal(t, "the index has "+name, names[name], true)
		shell.Run(fmt.Sprintf("skopeo copy --all oci:%s:%s dir:%s", dir, name, t.TempDir()))
	}

	s.outside.Server.Close()
	s.load(dir)
	writes := s.takeWrites()
	h.Equal(t, "the last write", writes[len(writes)-1], "PUT /v2/olm/catalogs/prod/manifests/latest")
	s.expectServed("db.v1.0.0", "db.v1.1.0")
	h.Equal(t, "the platforms", len(s.inside.Platforms(s.within(platforms))), 4)
	d := h.StartDaemon(t, "sources:\n"+fbctest.ImageSource("prod", s.prefix+"/catalogs/prod:latest"))
	d.Settle("prod")
	h.Equal(t, "the bundles of a follower", len(d.Dial("prod").Bundles()), 2)

	s.load(dir)
	h.Equal(t, "the writes of a second load", s.takeWrites(), []string{})
}

func TestBundlesThatAreInlineOrKnownOnlyByImageBringWhatTheyRun(t *testing.T) {
	s := newSite(t)
	byImage, inline := fbctest.New("db", "1.0.0"), fbctest.Inline("cache", "1.0.0")
	files := sample.Operator{Name: "db"}.Bundle(sample.Version{Version: "1.0.0"}, "stable")
	byImage.Bundles[0].Image = s.atVendor(s.outside.Push("bundles/db:1", ocitest.Bundle(t, files)))
	for _, name := range []string{"db", "cache"} {
		s.outside.Push("samples/"+name+":v1.0.0", s.program(name))
	}
	// The samples run images of this host. Its mirror has them all, so the host itself is never asked.
	text, err := os.ReadFile(s.config)
	h.Check(t, err)
	h.WriteFile(t, s.config, fmt.Sprintf("%s  - {host: registry.example.com, mirrors: [%q]}\n", text, s.outside.Host))
	s.sync(byImage, inline)
	s.load(s.save())
	s.expectServed("cache.v1.0.0", "db.v1.0.0")
	for _, name := range []string{"db", "cache"} {
		h.Equal(t, "has the program of "+name, s.inside.Has("olm/registry.example.com/samples/"+name+":v1.0.0"), true)
	}
}

func TestTheCatalogKeepsItsBaseAndItsBlocksAndIsSavedFromADaemon(t *testing.T) {
	s := newSite(t)
	s.outside.Push("opm:v1", fbctest.MultiArchitecture(t))
	h.WriteFiles(t, s.folder, fbctest.Files(s.operator("db", "1.0.0", "1.1.0")))
	d := h.StartDaemon(t, "sources:\n"+fbctest.PathSource("up", s.folder)+s.registries()+
		"catalogs: [{name: prod, sources: [up], rules: [{package: db, block: 1.1.0}]}]\n")
	d.Settle("up")
	s.config = d.Config
	s.load(s.save("--server", d.URL, "--base-image", vendor+"/opm:v1"))
	s.expectServed("db.v1.0.0")
	platforms := s.inside.Platforms("olm/catalogs/prod:latest")
	h.Equal(t, "the platforms", len(platforms), 3)
	for _, platform := range platforms {
		config, err := platform.ConfigFile()
		h.Check(t, err)
		layers, err := platform.Layers()
		h.Check(t, err)
		h.Equal(t, "the command", slices.Concat(config.Config.Entrypoint, config.Config.Cmd), []string{"/usr/bin/opm", "serve", "/configs"})
		h.Equal(t, "the layers", len(config.RootFS.DiffIDs), len(layers))
		h.Contains(t, fmt.Sprint(config.Config.Labels), "1.1.0")
	}
}

func TestAnUpdateHasOnlyWhatIsNewAndNeedsItsBase(t *testing.T) {
	s := newSite(t)
	s.sync(s.operator("db", "1.0.0"), s.operator("mailer", "1.0.0"))
	first := s.save()
	receipt := s.load(first)
	old := s.operator("db", "1.0.0").Bundles[0].Image
	s.sync(s.operator("db", "1.0.0", "1.1.0"), s.operator("mailer", "1.0.0"), s.operator("cache", "1.0.0"))
	s.outside.TakeRequests()
	update := s.save("--since", receipt)
	h.Equal(t, "the requests for an unchanged operator", ocitest.Matching(s.outside.TakeRequests(), "mailer"), []string{})
	for path := range sizes(t, filepath.Join(update, "blobs")) {
		if _, err := os.Stat(strings.Replace(path, update, first, 1)); err == nil {
			t.Errorf("%s is in both folders", path)
		}
	}

	s.takeWrites()
	elsewhere := s.tryLoad(1, update, "--to", s.prefix+"2")
	h.Contains(t, elsewhere.Stderr, "the registry lacks some of its base", s.prefix+"2/"+old)
	h.Equal(t, "the writes", s.takeWrites(), []string{})

	s.load(update)
	s.expectServed("cache.v1.0.0", "db.v1.0.0", "db.v1.1.0", "mailer.v1.0.0")

	h.Contains(t, s.tryLoad(1, first).Stderr, "this folder is older", "--force")
	s.expectServed("cache.v1.0.0", "db.v1.0.0", "db.v1.1.0", "mailer.v1.0.0")
	s.load(first, "--force")
	s.expectServed("db.v1.0.0", "mailer.v1.0.0")
}

func TestACatalogThatNoLoadPushedIsNotReplacedUnasked(t *testing.T) {
	s := newSite(t)
	s.sync(s.operator("db", "1.0.0"))
	s.inside.Push("olm/catalogs/prod:latest", fbctest.ImageOf(t, fbctest.New("theirs", "1.0.0")))
	h.Contains(t, s.tryLoad(1, s.save()).Stderr, "no receipt in the registry says how old it is")
	h.Equal(t, "the writes", s.takeWrites(), []string{})
}

func TestASaveNamesWhatItCannotHaveAndGoesOn(t *testing.T) {
	s := newSite(t)
	db := s.operator("db", "1.0.0")
	dir, program := t.TempDir(), db.Bundles[0].RelatedImages[1].Image
	// With no mirror in between, the failure is that of the image's own host.
	db.Bundles[0].RelatedImages[1].Image = strings.Replace(program, vendor, s.outside.Host, 1)
	s.sync(db, s.operator("cache", "1.0.0"))
	s.outside.Break("/operators/db/", h.Reply(http.StatusNotFound, ""))
	h.Contains(t, s.trySave(1, dir).Stderr, "the catalog was not written, since 1 image failed", db.Bundles[0].RelatedImages[1].Image)
	h.Contains(t, s.tryLoad(1, dir).Stderr, "it has no index.json")

	s.outside.SetFault(nil)
	s.outside.TakeRequests()
	s.trySave(0, dir)
	h.Equal(t, "the blobs that were left: a layer and a config", len(ocitest.Matching(s.outside.TakeRequests(), "/blobs/")), 2)

	h.Check(t, os.WriteFile(blobFile(t, dir, s.base), []byte("damaged"), 0o644))
	s.trySave(0, dir)
	s.load(dir)
}

func TestASaveLeavesAnotherLayoutAlone(t *testing.T) {
	s := newSite(t)
	s.sync(s.operator("db", "1.0.0"))
	dir := h.WriteFiles(t, t.TempDir(), []archive.File{{Path: "index.json", Data: []byte("{}")}})
	h.Contains(t, s.trySave(1, dir).Stderr, "holds files that `save` did not write")
	h.Contains(t, s.trySave(1, s.save(), "--catalog", "other").Stderr, "holds the catalog prod")
}

func TestFilesAreSplitToASize(t *testing.T) {
	s := newSite(t)
	s.sync(s.operator("db", "1.0.0"))
	dir := s.save()
	s.trySave(0, dir, "--max-file-size", "64KiB")
	for path, size := range sizes(t, dir) {
		if size > 64<<10 {
			t.Errorf("%s has %d bytes", path, size)
		}
	}
	part, aside := blobFile(t, dir, s.base)+".0003", filepath.Join(dir, "aside")
	h.Check(t, os.Rename(part, aside))
	h.Contains(t, s.tryLoad(1, dir).Stderr, ".0002 is missing")
	h.Check(t, os.Rename(aside, part))
	s.load(dir)
	s.expectServed("db.v1.0.0")
}

func TestALoadThatFailedLeavesTheCatalogAndGoesOn(t *testing.T) {
	s := newSite(t)
	s.sync(s.operator("db", "1.0.0"))
	receipt := s.load(s.save())
	s.sync(s.operator("db", "1.0.0", "1.1.0"))
	update := s.save("--since", receipt)
	for _, refused := range []string{"PUT /v2/olm/" + vendor + "/operators/db/manifests", "PUT /v2/olm/catalogs/prod/manifests/latest"} {
		s.front.Break(refused, h.Reply(http.StatusForbidden, ""))
		h.Contains(t, s.tryLoad(1, update).Stderr, "403")
		s.expectServed("db.v1.0.0")
	}
	h.Contains(t, s.prune(1, receipt, "--retention", "0s", "--delete").Stderr, "is not the image that was last loaded")
	s.front.SetFault(nil)
	s.takeWrites()
	s.load(update)
	h.Equal(t, "the uploads that were left", ocitest.Matching(s.takeWrites(), "/blobs/"), []string{})
	s.expectServed("db.v1.0.0", "db.v1.1.0")
}

func TestCosignVerifiesAnImageBehindTheGap(t *testing.T) {
	s := newSite(t)
	s.expectVerifiedAfter(func() { s.load(s.save()) })
}

func TestCosignVerifiesAnImageAtTheMirror(t *testing.T) {
	s := newSite(t)
	h.WriteFile(t, s.config, fmt.Sprintf("sources:\n%scatalogs: [{name: prod, sources: [up], mirror: {to: %q}}]\n%s  - {host: %[2]q, insecure: true}\n",
		fbctest.PathSource("up", s.folder), s.prefix, s.registries()))
	s.expectVerifiedAfter(func() {})
}

// expectVerifiedAfter signs an operator's images in both of cosign's formats, syncs, carries, and verifies them with the source stopped.
func (s *site) expectVerifiedAfter(carry func()) {
	t := s.t
	cosign := h.NewShell(t, h.Tool(t, "cosign", "install cosign 3"))
	cosign.Env = append(cosign.Env, "COSIGN_PASSWORD=", "HOME="+t.TempDir())
	cosign.Run("cosign generate-key-pair")
	db := s.operator("db", "1.0.0")
	for i, image := range db.Bundles[0].RelatedImages {
		cosign.Run(fmt.Sprintf("cosign sign --yes --key cosign.key --use-signing-config=false --tlog-upload=false --new-bundle-format=%t %s",
			i == 0, strings.Replace(image.Image, vendor, s.outside.Host, 1)))
	}
	s.sync(db)
	carry()
	s.outside.Server.Close()
	for i, image := range db.Bundles[0].RelatedImages {
		cosign.Run(fmt.Sprintf("cosign verify --key cosign.pub --insecure-ignore-tlog --new-bundle-format=%t %s/%s", i == 0, s.prefix, image.Image))
	}
}
