package compile

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"catalogsync/internal/compile/convert"
	"catalogsync/internal/manifest"
)

// sumBeforeConversion returns the sum of an object that conversion may rewrite, and nil for any other.
func sumBeforeConversion(fields manifest.Object) []byte {
	if convert.RemovedIn(manifest.Field[string](fields, "apiVersion")) == "" {
		return nil
	}
	encoded, _ := manifest.Encode(fields) // The caller encodes the object again, and reports a failure.
	return sumOf(encoded)
}

// contentID sums up a bundle's manifests, dependencies and properties as their author wrote them.
// Where the bundle came from, its channels, the files' names and layout, and the options make no difference.
// What else OLM would find in its image counts too, so that a push which hides something there is new.
func (c *compiler) contentID(objects []object, declared []declaration, unchecked [][]byte) string {
	parts := slices.Clone(unchecked)
	for _, o := range objects {
		switch {
		case o.kind == crdKind && c.belongsToSibling(objects[0], o):
		case o.unconvertedSum != nil:
			parts = append(parts, o.unconvertedSum)
		default:
			parts = append(parts, o.Sum[:])
		}
	}
	for _, d := range declared {
		parts = append(parts, sumOf(d.json))
	}
	return sumInAnyOrder(parts)
}

// contentID sums up a blob's properties and images. An image that is named by its digest is the same in every mirror.
func (b fbcBundle) contentID() string {
	var parts [][]byte
	add := func(kind string, value []byte) {
		sum := sha256.New()
		sum.Write([]byte(strconv.Quote(kind)))
		sum.Write(value)
		parts = append(parts, sum.Sum(nil))
	}
	withoutPlace := func(image string) []byte { return []byte(image[strings.LastIndex(image, "@")+1:]) }
	add("image", withoutPlace(b.Image))
	for _, related := range b.RelatedImages {
		add("relatedImage "+related.Name, withoutPlace(related.Image))
	}
	for _, p := range b.Properties {
		add("property "+p.Type, p.Value)
	}
	return sumInAnyOrder(parts)
}

func sumInAnyOrder(sums [][]byte) string {
	slices.SortFunc(sums, bytes.Compare)
	return hex.EncodeToString(sumOf(slices.Concat(sums...))[:16])
}

// crdInFolder names a CRD among the files of one folder.
type crdInFolder struct{ folder, name string }

// belongsToSibling reports whether only other CSVs of the same folder own a CRD. In the flat layout, every bundle carries those.
func (c *compiler) belongsToSibling(csv, crd object) bool {
	isOwn := slices.ContainsFunc(csv.csv.ownedCRDs, func(owned v1alpha1.CRDDescription) bool { return owned.Name == crd.name })
	return !isOwn && c.owned[crdInFolder{path.Dir(csv.file), crd.name}]
}
