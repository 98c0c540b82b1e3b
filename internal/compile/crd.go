package compile

import (
	"fmt"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/artifact"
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

// withoutDescriptions returns a CRD whose schemas validate the same objects, and explain nothing.
func (o object) withoutDescriptions() (artifact.Content, error) {
	if o.trimmed != nil && o.trimmed.Load() != nil {
		return *o.trimmed.Load(), nil
	}
	fields, err := manifest.DecodeObject(o.Data)
	if err != nil {
		return artifact.Content{}, err
	}
	dropDescriptions(manifest.Field[any](fields, "spec", "validation", "openAPIV3Schema"))
	for _, version := range manifest.Objects(fields, "spec", "versions") {
		dropDescriptions(manifest.Field[any](version, "schema", "openAPIV3Schema"))
	}
	data, err := manifest.Encode(fields)
	content := artifact.NewContent(data)
	if err == nil && o.trimmed != nil {
		o.trimmed.Store(&content)
	}
	return content, err
}

// dropDescriptions takes a schema or a list of them. It follows only the keywords that hold schemas,
// so a property named `description` stays, and so does all that is in a default, an example or an enum.
func dropDescriptions(value any) {
	switch schema := value.(type) {
	case []any:
		for _, each := range schema {
			dropDescriptions(each)
		}
	case manifest.Object:
		delete(schema, "description")
		for _, keyword := range []string{"items", "additionalItems", "additionalProperties", "allOf", "anyOf", "oneOf", "not"} {
			dropDescriptions(schema[keyword])
		}
		for _, keyword := range []string{"properties", "patternProperties", "definitions", "dependencies"} {
			for _, each := range manifest.Field[manifest.Object](schema, keyword) {
				dropDescriptions(each)
			}
		}
	}
}
