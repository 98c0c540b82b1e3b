package property

import (
	"maps"
	"slices"
	"testing"

	"catalogsync/test/ocitest"
)

// imagePlace is a place whose images can be signed.
type imagePlace interface {
	holder() *ocitest.Registry
}

func (p ociPlace) holder() *ocitest.Registry { return p.registry }

type signedIndex struct {
	*indexPlace
	image *indexImage
}

func newSignedIndex(t *testing.T) place {
	index := newIndexImage(t).(*indexPlace)
	return signedIndex{index, index.keeper.(*indexImage)}
}

func (p signedIndex) holder() *ocitest.Registry { return p.image.registry }

// signImages signs most of the images that are new, and now and then an earlier one. Every one gets the keys of always.
func (r *run) signImages(always keySet) {
	if !r.kind.signed {
		return
	}
	switch place := r.place.(type) {
	case ociPlace:
		r.imageOf = place.tags
	case signedIndex:
		if r.index = place.image.latest; r.index != "" {
			r.sign(r.index, always)
		}
	}
	for _, i := range slices.SortedFunc(maps.Keys(r.imageOf), compareItems) {
		r.sign(r.imageOf[i], always)
	}
	if len(r.signOrder) > 0 && r.oneIn(3) {
		r.addSignatures(pick(r, r.signOrder...), pick(r, oldKey, newKey))
	}
}

func compareItems(a, b item) int {
	return slices.Compare([]string{a.repository, a.version}, []string{b.repository, b.version})
}

func (r *run) sign(image string, keys keySet) {
	if _, isKnown := r.signedBy[image]; !isKnown {
		r.signOrder, keys = append(r.signOrder, image), keys|pick(r, 0, oldKey, oldKey, newKey, oldKey|newKey, oldKey|newKey)
	} else if r.oneIn(8) {
		keys |= pick(r, oldKey, newKey)
	}
	r.addSignatures(image, keys)
}

func (r *run) addSignatures(image string, keys keySet) {
	for _, key := range []keySet{oldKey, newKey} {
		if keys&^r.signedBy[image]&key != 0 {
			r.t.Logf("sign %s with key %d", image, key)
			r.place.(imagePlace).holder().Sign(r.keys[key], pick(r, ocitest.Forms...), image)
		}
	}
	r.signedBy[image] |= keys
}

// changeKeys leaves the poll to the step, so that outputs are also written while the signatures are in doubt.
func (r *run) changeKeys() {
	r.trusted = pick(r, 0, oldKey, oldKey, newKey, newKey, oldKey|newKey)
	r.applyConfig()
}

func (r *run) verifySetting() string {
	var files []string
	for _, key := range []keySet{oldKey, newKey} {
		if r.trusted&key != 0 {
			files = append(files, r.keys[key].File)
		}
	}
	return ocitest.Verify(files...)
}
