package publish

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"weak"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/fbc"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/output"
)

// A catalog image spreads its packages over up to so many layers, so that a change builds and sends only one of them.
// A layer for each package would pass the 127 that a runtime can mount.
const packageLayers = 32

// catalogLayer is the annotation by which the catalog's layers are found again, on top of a base.
const catalogLayer = "catalogsync/catalog"

// commonLayer is the number of the lowest layer, which has what belongs to no package. It is small, so it is always built.
const commonLayer = 0

// layerOf depends on the name alone, so the same content gives the same image whatever was pushed before.
func layerOf(pkg string) int {
	if pkg == fbc.Extras {
		return commonLayer
	}
	return 1 + int(sha256.Sum256([]byte(fbcPath(pkg)))[0])%packageLayers
}

// layerRecipe has all that a layer is built from. It is empty if that is not known.
type layerRecipe []fileRecipe

type fileRecipe struct {
	// pkg is compared by identity, since a package's digest leaves out how its FBC is ordered. One that has not changed keeps its address.
	pkg weak.Pointer[catalog.Package]
	// rest is the sum of all else that the package's file is written from.
	rest [sha256.Size]byte
}

// pushedLayer is a layer that the registry has.
type pushedLayer struct {
	ociclient.Layer
	recipe layerRecipe
}

// layerPlan says how each layer of the next catalog image comes about. Its maps are by the layer's number.
type layerPlan struct {
	recipes map[int]layerRecipe
	// ready has the layers that are reused, and after build the others too.
	ready map[int]pushedLayer
}

// planLayers finds the layers that would come out as they were last pushed.
func (p *publisher) planLayers(content *output.Content, d *draft) layerPlan {
	plan, unknown := layerPlan{map[int]layerRecipe{}, map[int]pushedLayer{}}, map[int]bool{}
	for name := range d.keep {
		unknown[layerOf(name)] = true
	}
	for _, member := range content.Curated().Packages() {
		number, images := layerOf(member.Name), d.bundles[member.Name]
		if images.err != nil {
			unknown[number] = true
		} else if items := d.write[member.Name]; items != nil {
			// These types cannot make encoding fail.
			input, _ := json.Marshal([]any{items, content.ImageStages(member.Name, images.confirmed)})
			plan.recipes[number] = append(plan.recipes[number], fileRecipe{weak.Make(member.Package), sha256.Sum256(input)})
		}
	}
	for number, recipe := range plan.recipes {
		if unknown[number] {
			delete(plan.recipes, number)
		} else if slices.Equal(p.layers[number].recipe, recipe) {
			plan.ready[number] = p.layers[number]
		}
	}
	return plan
}

// reuses reports whether a package's layer need not be built.
func (plan layerPlan) reuses(pkg string) bool { return plan.ready[layerOf(pkg)].recipe != nil }

// build packs the packages' files, and returns the image's layers from the lowest up.
func (plan layerPlan) build(data map[string][]byte) (layers []ociclient.Layer, err error) {
	// This file keeps the folder there when the catalog is empty.
	files := map[int][]archive.File{commonLayer: {{Path: "configs/" + fbc.IgnoreFile}}}
	byPath := func(a, b string) int { return strings.Compare(fbcPath(a), fbcPath(b)) }
	for _, pkg := range slices.SortedFunc(maps.Keys(data), byPath) {
		files[layerOf(pkg)] = append(files[layerOf(pkg)], archive.File{Path: fbcPath(pkg), Data: data[pkg]})
	}
	for number := commonLayer; number <= packageLayers; number++ {
		if reused, found := plan.ready[number]; found {
			layers = append(layers, reused.Layer)
		} else if files[number] != nil {
			layer, err := ociclient.NewLayer(files[number], map[string]string{catalogLayer: configsFolder})
			if err != nil {
				return nil, err
			}
			layers = append(layers, layer)
			plan.ready[number] = pushedLayer{layer.Sent(), plan.recipes[number]}
		}
	}
	return layers, nil
}
