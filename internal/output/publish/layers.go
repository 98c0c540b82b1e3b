package publish

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"weak"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/archive"
	"catalogsync/internal/fbc"
	"catalogsync/internal/guard"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/redirect"
)

// A catalog image spreads its packages over up to so many layers, so that a change builds and sends only one of them.
// A layer for each package would pass the 127 that a runtime can mount.
const packageLayers = 32

// catalogLayer is the annotation by which the catalog's layers are found again, on top of a base.
const catalogLayer = "catalogsync/catalog"

// commonLayer is the number of the lowest layer, which has what belongs to no package. It is small, so it is always built.
const commonLayer = 0

// layerOf depends on the name alone, so the same content gives the same image whatever was pushed before.
func layerOf(file string) int {
	if file == fbcPath(fbc.Extras) {
		return commonLayer
	}
	return 1 + int(sha256.Sum256([]byte(file))[0])%packageLayers
}

// layerRecipe has all that a layer is built from. It is empty if that is not known.
type layerRecipe []fileRecipe

type fileRecipe struct {
	// pkg is compared by identity, since a package's digest leaves out how its FBC is ordered. One that has not changed keeps its address.
	pkg weak.Pointer[catalog.Package]
	// rest is the sum of a fileInput.
	rest [sha256.Size]byte
}

// fileInput is all that a package's file is written from, beside the package.
type fileInput struct {
	Items    []guard.Item
	Images   redirect.Bundles
	Rewrites []config.Rewrite
}

// pushedLayer is a layer that the registry has.
type pushedLayer struct {
	ociclient.Layer
	recipe layerRecipe
}

// layerPlan says how each layer of the next catalog image comes about. Its maps are by the layer's number.
type layerPlan struct {
	recipes map[int]layerRecipe
	reused  map[int]pushedLayer
}

// planLayers finds the layers that would come out as they were last pushed.
// files are to be written as they are served, and those in kept will have their previous form.
func (p *publisher) planLayers(content content, files guard.Files, images map[string]packageImages, kept map[string]bool) layerPlan {
	plan, unknown := layerPlan{map[int]layerRecipe{}, map[int]pushedLayer{}}, map[int]bool{}
	for name := range kept {
		unknown[layerOf(name)] = true
	}
	for _, member := range content.Curated.Packages() {
		name := fbcPath(member.Name)
		if number := layerOf(name); images[member.Name].err != nil {
			unknown[number] = true
		} else if files[name] != nil {
			// These types cannot make encoding fail.
			input, _ := json.Marshal(fileInput{files[name], images[member.Name].confirmed, content.Rewrites})
			plan.recipes[number] = append(plan.recipes[number], fileRecipe{weak.Make(member.Package), sha256.Sum256(input)})
		}
	}
	for number, recipe := range plan.recipes {
		if unknown[number] {
			delete(plan.recipes, number)
		} else if slices.Equal(p.layers[number].recipe, recipe) {
			plan.reused[number] = p.layers[number]
		}
	}
	return plan
}

// toWrite returns those of the files whose layers must be built.
func (plan layerPlan) toWrite(files guard.Files) guard.Files {
	files = maps.Clone(files)
	maps.DeleteFunc(files, func(name string, _ []guard.Item) bool { return plan.reused[layerOf(name)].recipe != nil })
	return files
}

// build packs the files that were written. It returns the image's layers from the lowest up, and what to remember once they are pushed.
func (plan layerPlan) build(data map[string][]byte) (layers []ociclient.Layer, pushed map[int]pushedLayer, err error) {
	// This file keeps the folder there when the catalog is empty.
	files := map[int][]archive.File{commonLayer: {{Path: "configs/" + fbc.IgnoreFile}}}
	for _, name := range slices.Sorted(maps.Keys(data)) {
		files[layerOf(name)] = append(files[layerOf(name)], archive.File{Path: name, Data: data[name]})
	}
	pushed = maps.Clone(plan.reused)
	for number := commonLayer; number <= packageLayers; number++ {
		if reused, found := plan.reused[number]; found {
			layers = append(layers, reused.Layer)
		} else if files[number] != nil {
			layer, err := ociclient.NewLayer(files[number], map[string]string{catalogLayer: configsFolder})
			if err != nil {
				return nil, nil, err
			}
			layers, pushed[number] = append(layers, layer), pushedLayer{layer.Sent(), plan.recipes[number]}
		}
	}
	return layers, pushed, nil
}
