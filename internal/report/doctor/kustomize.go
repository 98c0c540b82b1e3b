package doctor

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
)

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// build is what a kustomization is made of, with all that it includes.
type build struct {
	isComponent, concernsOLM, needsHelm, needsPlugins bool
}

// kustomizer reads kustomizations just far enough to tell which files they use.
type kustomizer struct {
	builds map[string]*build
	// used has the absolute paths of the files and folders that some kustomization names.
	used map[string]bool
}

// passOverKustomized drops the files that kustomize reads, and gives a hint for each kustomization that no other includes.
func (r *fileReader) passOverKustomized() {
	k := kustomizer{map[string]*build{}, map[string]bool{}}
	for _, folder := range r.kustomizations {
		k.read(absolute(folder))
	}
	for _, f := range r.files {
		if slices.ContainsFunc(f.Others, func(o cluster.Object) bool { return o.Kind == "PolicyGenerator" }) && !k.used[absolute(f.Name)] {
			k.useManifests(absolute(filepath.Dir(f.Name)), absolute(f.Name), new(build))
			r.report.skipUnrendered("the PolicyGenerator %s and its manifests, which are not rendered", f.Name)
		}
	}
	changedByFlux := lists.FlatMap(r.files, r.passOverFlux)
	r.files = slices.DeleteFunc(r.files, func(f *file) bool {
		path := absolute(f.Name)
		if f.wasFound && slices.ContainsFunc(changedByFlux, func(folder string) bool { return isWithin(path, folder) }) {
			return true
		}
		// A folder that has no kustomization is used whole.
		return f.wasFound && (k.used[path] || (k.used[filepath.Dir(path)] && k.builds[filepath.Dir(path)] == nil))
	})
	for _, folder := range r.kustomizations {
		switch b := k.builds[absolute(folder)]; {
		case k.used[absolute(folder)] || !b.concernsOLM:
		case b.isComponent:
			r.report.skip("the kustomize Component %s, which only an overlay can render", folder)
		default:
			r.hint("the kustomization "+folder+", which is not rendered", b.command(folder))
		}
	}
}

// passOverFlux returns the folders whose manifests a file's Flux Kustomizations change before they apply them.
func (r *fileReader) passOverFlux(f *file) (folders []string) {
	for _, o := range f.Others {
		spec := manifest.Field[manifest.Object](o.Manifest, "spec")
		changes := spec["patches"] != nil || spec["components"] != nil || spec["targetNamespace"] != nil
		if !strings.HasPrefix(o.APIVersion, "kustomize.toolkit.fluxcd.io/") || !changes {
			continue
		}
		// A repository's top holds the Kustomization itself, and all else.
		if folder := findAbove(f.Name, manifest.Field[string](spec, "path")); folder != "" && !isWithin(absolute(f.Name), folder) {
			folders = append(folders, folder)
			r.hint("the folder of Flux's "+o.String()+", which changes what is in it", fmt.Sprintf(
				"flux build kustomization %s --dry-run --kustomization-file %s --path %s", pathWord(o.Name), pathWord(f.Name), pathWord(folder)))
		}
	}
	return folders
}

// findAbove returns the folder that a path names from the top of a file's repository, or "".
func findAbove(file, path string) string {
	for below := absolute(file); below != filepath.Dir(below); below = filepath.Dir(below) {
		folder := filepath.Join(filepath.Dir(below), path)
		if info, err := os.Stat(folder); err == nil && info.IsDir() && filepath.IsLocal(path) {
			return absolute(folder)
		}
	}
	return ""
}

func (b *build) command(folder string) string {
	command := "kubectl kustomize "
	if b.needsHelm {
		command += "--enable-helm "
	}
	if b.needsPlugins {
		command += "--enable-alpha-plugins "
	}
	return command + pathWord(folder)
}

func absolute(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	whole, _ := filepath.Abs(cmp.Or(resolved, path))
	return cmp.Or(whole, path)
}

// read returns nil for a folder that has no kustomization.
func (k kustomizer) read(folder string) *build {
	if b, isKnown := k.builds[folder]; isKnown {
		return b
	}
	name, found := lists.Find(kustomizationNames, func(name string) bool { return readSome(filepath.Join(folder, name)) != nil })
	if !found {
		return nil
	}
	written := readMapping(filepath.Join(folder, name))
	b := &build{isComponent: written["kind"] == "Component", needsHelm: written["helmCharts"] != nil, needsPlugins: written["generators"] != nil}
	b.concernsOLM = b.needsHelm || written == nil
	k.builds[folder] = b
	for key, value := range written {
		// Every field that names files is a list.
		entries, _ := value.([]any)
		for _, text := range textsIn(entries) {
			exists := k.use(folder, text, b)
			if key == "generators" && exists {
				k.useManifests(folder, filepath.Join(folder, text), b)
			}
			// What is not here is in another repository.
			b.concernsOLM = b.concernsOLM || (!exists && slices.Contains([]string{"resources", "bases", "components"}, key))
		}
	}
	return b
}

// useManifests takes the paths that a PolicyGenerator names.
func (k kustomizer) useManifests(folder, generator string, b *build) {
	for _, policy := range manifest.Objects(readMapping(generator), "policies") {
		for _, each := range manifest.Objects(policy, "manifests") {
			k.use(folder, manifest.Field[string](each, "path"), b)
		}
	}
}

// use reports whether a text names a file or a folder, and adds that to the build.
func (k kustomizer) use(folder, text string, b *build) bool {
	path := absolute(filepath.Join(folder, text))
	info, err := os.Stat(path)
	if err != nil || path == folder || filepath.IsAbs(text) {
		return false
	}
	k.used[path] = true
	if !info.IsDir() {
		b.concernsOLM = b.concernsOLM || mayConcernOLM(path)
	} else if included := k.read(path); included == nil {
		b.concernsOLM = true
	} else {
		b.concernsOLM = b.concernsOLM || included.concernsOLM
		b.needsHelm, b.needsPlugins = b.needsHelm || included.needsHelm, b.needsPlugins || included.needsPlugins
	}
	return true
}
