package property

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// place is a kind of source, as its owner changes it. A new kind needs one, and a line in kinds.
type place interface {
	// entry returns the source `ops` for the config.
	entry(settings ...string) string
	put(i item, operator sample.Operator)
	remove(i item)
	// fail replaces the outage. It returns it as it takes effect in this kind of source.
	fail(o outage) outage
}

type kind struct {
	name                         string
	singleBundles, wholePackages bool
	// byImage is set if bundles are served by their images, and so are not pushed when the catalog is published.
	byImage  bool
	inFolder bool
	// signed is set if the runs sign images and change `verify`. The place is then an imagePlace.
	signed bool
	start  func(t *testing.T) place
}

var kinds = []kind{
	{name: "appregistry", start: func(t *testing.T) place { return cnrPlace{h.NewRegistry(t)} }},
	{name: "oci", singleBundles: true, byImage: true, start: newOCIPlace},
	{name: "archives", inFolder: true, start: func(t *testing.T) place { return newFolderPlace(t, false) }},
	{name: "bundle-folders", inFolder: true, singleBundles: true, start: func(t *testing.T) place { return newFolderPlace(t, true) }},
	{name: "fbc-folder", wholePackages: true, byImage: true, start: newIndexFolder},
	{name: "fbc-image", wholePackages: true, byImage: true, start: newIndexImage},
	{name: "signed-oci", singleBundles: true, byImage: true, signed: true, start: newOCIPlace},
	{name: "signed-fbc-image", wholePackages: true, byImage: true, signed: true, start: newSignedIndex},
}

// A 400 is not retried, so an outage costs no waiting.
var refusal = h.Reply(http.StatusBadRequest, "")

func bundleFiles(operator sample.Operator) []archive.File {
	return operator.Bundle(operator.Versions[0], "stable")
}

type cnrPlace struct{ registry *h.Registry }

func (p cnrPlace) entry(settings ...string) string { return p.registry.Source("ops", settings...) }

func (p cnrPlace) put(i item, operator sample.Operator) {
	p.registry.PushOperator("ops", i.version, operator)
}

func (p cnrPlace) remove(i item) { p.registry.Delete("ops/"+i.repository, i.version) }

func (p cnrPlace) fail(o outage) outage {
	switch o.inListing = false; {
	case o.everything:
		p.registry.Break("/", refusal)
	case o.repository != "":
		p.registry.Break("ops/"+o.repository, refusal)
	default:
		p.registry.SetFault(nil)
	}
	return o
}

type ociPlace struct {
	registry *ocitest.Registry
	t        *testing.T
	tags     map[item]string
}

func newOCIPlace(t *testing.T) place { return ociPlace{ocitest.New(t), t, map[item]string{}} }

func (p ociPlace) entry(settings ...string) string {
	return p.registry.Source("ops", "ops", settings...)
}

func (p ociPlace) put(i item, operator sample.Operator) {
	p.tags[i] = p.registry.Push("ops/"+i.repository+":"+i.version, ocitest.Bundle(p.t, bundleFiles(operator)))
}

func (p ociPlace) remove(i item) {
	p.registry.Delete("ops/" + i.repository + ":" + i.version)
	delete(p.tags, i)
}

func (p ociPlace) fail(o outage) outage {
	switch {
	case o.everything:
		p.registry.Break("/", refusal)
	case o.repository != "" && o.inListing:
		p.registry.Break("/ops/"+o.repository+"/tags/", refusal)
	case o.repository != "":
		p.registry.Break("/ops/"+o.repository+"/manifests/", refusal)
	default:
		p.registry.SetFault(nil)
	}
	return o
}

// folderPlace has a folder for each repository. One that fails is moved away, and leaves a link that leads outside the source.
type folderPlace struct {
	t           *testing.T
	path, aside string
	bundles     bool
	outage      outage
}

func newFolderPlace(t *testing.T, bundles bool) *folderPlace {
	dir := t.TempDir()
	p := &folderPlace{t: t, path: filepath.Join(dir, "operators"), aside: filepath.Join(dir, "aside"), bundles: bundles}
	h.Check(t, os.Mkdir(p.path, 0o755))
	return p
}

func (p *folderPlace) entry(settings ...string) string {
	return ocitest.Entry("ops", append(settings, "type: directory", "path: "+p.path)...)
}

func (p *folderPlace) location(i item) string {
	if p.bundles {
		return filepath.Join(p.path, i.repository, i.version)
	}
	return filepath.Join(p.path, i.repository, fmt.Sprintf("%s@%s.tar.gz", i.repository, i.version))
}

func (p *folderPlace) put(i item, operator sample.Operator) {
	defer p.fail(p.outage)
	if p.fail(outage{}); p.bundles {
		h.WriteFiles(p.t, p.location(i), bundleFiles(operator))
	} else {
		h.WriteFile(p.t, p.location(i), string(operator.Blob()))
	}
}

func (p *folderPlace) remove(i item) {
	defer p.fail(p.outage)
	p.fail(outage{})
	h.Check(p.t, os.RemoveAll(p.location(i)))
}

func (p *folderPlace) fail(o outage) outage {
	if moved := filepath.Join(p.path, p.outage.repository); p.outage != (outage{}) {
		h.Check(p.t, os.RemoveAll(moved))
		h.Check(p.t, os.Rename(p.aside, moved))
	}
	if p.outage = o; o == (outage{}) {
		return o
	}
	moved := filepath.Join(p.path, o.repository)
	if h.Check(p.t, os.Rename(moved, p.aside)); !o.everything {
		h.Check(p.t, os.Symlink(p.aside, moved))
	}
	o.inListing = true
	return o
}
