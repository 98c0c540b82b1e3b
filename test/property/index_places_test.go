package property

import (
	"fmt"
	"maps"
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

// stampInImage comes before the stamp in the image of an index's bundle. A skipRange would not do, since a pin rewrites those.
const stampInImage = ":push-"

// indexPlace is a file-based catalog with a file for each repository, whose package has all the repository's versions in one chain.
type indexPlace struct {
	keeper   indexKeeper
	versions map[string]map[string]sample.Version
	outage   outage
}

// indexKeeper is where the catalog is kept.
type indexKeeper interface {
	entry(settings ...string) string
	// replace puts the files in place of all earlier ones, and says whether they can be reached.
	replace(files []archive.File, reachable bool)
}

func newIndexPlace(keeper indexKeeper) *indexPlace {
	p := &indexPlace{keeper: keeper, versions: map[string]map[string]sample.Version{}}
	p.build()
	return p
}

func (p *indexPlace) entry(settings ...string) string { return p.keeper.entry(settings...) }

func (p *indexPlace) put(i item, operator sample.Operator) {
	if p.versions[i.repository] == nil {
		p.versions[i.repository] = map[string]sample.Version{}
	}
	p.versions[i.repository][i.version] = operator.Versions[0]
	p.build()
}

func (p *indexPlace) remove(i item) {
	delete(p.versions[i.repository], i.version)
	p.build()
}

func (p *indexPlace) fail(o outage) outage {
	p.outage = o
	p.build()
	return o
}

func (p *indexPlace) build() {
	var files []archive.File
	for _, name := range slices.Sorted(maps.Keys(p.versions)) {
		versions := slices.Sorted(maps.Keys(p.versions[name]))
		if len(versions) == 0 || name == p.outage.repository {
			continue
		}
		pkg := fbctest.New(name, versions...)
		for n, version := range versions {
			pushed := p.versions[name][version]
			if pkg.Bundles[n].Image = "registry.example.com/" + name + stampInImage + strings.TrimPrefix(pushed.SkipRange, "0.0."); pushed.Replaces != "" {
				pkg.Channels[0].Entries[n].Replaces = pkg.CSV(pushed.Replaces)
			}
		}
		files = append(files, pkg.File())
	}
	if p.outage.repository != "" {
		files = append(files, archive.File{Path: p.outage.repository + "/catalog.json", Data: []byte(`{"schema": "olm.pack`)})
	}
	p.keeper.replace(files, !p.outage.everything)
}

// indexFolder is a link to the latest checkout.
type indexFolder struct {
	t         *testing.T
	dir       string
	checkouts int
}

func newIndexFolder(t *testing.T) place { return newIndexPlace(&indexFolder{t: t, dir: t.TempDir()}) }

func (f *indexFolder) entry(settings ...string) string {
	return fbctest.PathSource("ops", filepath.Join(f.dir, "current"), settings...)
}

func (f *indexFolder) replace(files []archive.File, reachable bool) {
	link, old, next := filepath.Join(f.dir, "current"), filepath.Join(f.dir, fmt.Sprint(f.checkouts)), filepath.Join(f.dir, fmt.Sprint(f.checkouts+1))
	if f.checkouts++; reachable {
		h.Check(f.t, os.Mkdir(next, 0o755))
		h.WriteFiles(f.t, next, files)
	}
	h.Check(f.t, os.Symlink(next, link+".new"))
	h.Check(f.t, os.Rename(link+".new", link))
	h.Check(f.t, os.RemoveAll(old))
}

// indexImage has a layer for each first letter of a package, so that a new image shares some with the last.
type indexImage struct {
	t        *testing.T
	registry *ocitest.Registry
	// layers has those that were built so far, by their content.
	layers map[string]v1.Layer
	// latest is the image that the tag holds.
	latest string
}

func newIndexImage(t *testing.T) place {
	return newIndexPlace(&indexImage{t: t, registry: ocitest.New(t), layers: map[string]v1.Layer{}})
}

func (i *indexImage) entry(settings ...string) string {
	return fbctest.ImageSource("ops", i.registry.Host+"/index:latest", settings...)
}

func (i *indexImage) replace(files []archive.File, reachable bool) {
	groups := map[string][]archive.File{"": nil} // The first layer has only the folder.
	for _, file := range files {
		groups[file.Path[:1]] = append(groups[file.Path[:1]], file)
	}
	var layers []v1.Layer
	for _, letter := range slices.Sorted(maps.Keys(groups)) {
		content := fmt.Sprintf("%s", groups[letter])
		if i.layers[content] == nil {
			i.layers[content] = fbctest.ConfigsLayer(i.t, groups[letter]...)
		}
		layers = append(layers, i.layers[content])
	}
	i.latest = i.registry.Push("index:latest", fbctest.Image(i.t, layers...))
	if i.registry.SetFault(nil); !reachable {
		i.registry.Break("/", refusal)
	}
}
