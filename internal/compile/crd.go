package compile

import (
	"fmt"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/manifest"
)

// crd is what the catalog needs to know of a CustomResourceDefinition.
type crd struct {
	provides []property.GVK
	// unserved are the versions that it lists and the API server does not serve.
	unserved []string
}

func readCRD(fields manifest.Object) crd {
	var found crd
	versions := []string{manifest.Field[string](fields, "spec", "version")}
	if fields["apiVersion"] == crdV1 {
		versions = nil // Only v1beta1 has that field.
	}
	for _, version := range manifest.Objects(fields, "spec", "versions") {
		name := manifest.Field[string](version, "name")
		versions = append(versions, name)
		if version["served"] == false || (version["served"] == nil && fields["apiVersion"] == crdV1) {
			found.unserved = append(found.unserved, name)
		}
	}
	for _, version := range versions {
		if version != "" {
			found.provides = append(found.provides, property.GVK{
				Group: manifest.Field[string](fields, "spec", "group"), Kind: manifest.Field[string](fields, "spec", "names", "kind"), Version: version,
			})
		}
	}
	return found
}

// crdFlaw says why the API server would refuse a v1 CRD, as far as that shows outside its schemas.
func crdFlaw(fields manifest.Object) string {
	name := manifest.Field[string](fields, "spec", "names", "plural") + "." + manifest.Field[string](fields, "spec", "group")
	if manifest.Field[string](fields, "metadata", "name") != name {
		return fmt.Sprintf("metadata.name must be its plural and its group, %s", name)
	}
	stored := 0
	for i, version := range manifest.Objects(fields, "spec", "versions") {
		if manifest.Field[manifest.Object](version, "schema", "openAPIV3Schema") == nil {
			return fmt.Sprintf("spec.versions[%d] must have a schema", i)
		}
		if version["storage"] == true {
			stored++
		}
	}
	if stored != 1 {
		return "spec.versions must have exactly one entry with `storage: true`"
	}
	return ""
}
