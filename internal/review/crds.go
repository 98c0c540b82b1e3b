package review

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type (
	definition = apiextensionsv1.CustomResourceDefinition
	schema     = apiextensionsv1.JSONSchemaProps
)

// breaks are the ways in which an upgrade breaks CRDs.
type breaks struct {
	refused, unserved, dropped, retyped, narrowed []string
}

func (c *comparison) compareCRDs() {
	var found breaks
	var unread []string
	check := newOLMv1Check()
	for i, after := range c.to.CRDs {
		before := c.from.crd(after.Name)
		switch {
		case after.json == nil:
			unread = append(unread, after.Name+" is owned, but its manifest is missing")
		case before == nil, bytes.Equal(before.json, after.json), i > 0 && c.to.CRDs[i-1].Name == after.Name:
		case before.json == nil:
			unread = append(unread, after.Name+" has no manifest in the earlier bundle")
		default:
			old, oldErr := parseCRD(before)
			next, nextErr := parseCRD(&after)
			if err := cmp.Or(nextErr, oldErr); err != nil {
				unread = append(unread, fmt.Sprintf("%s does not parse: %v", after.Name, err))
				continue
			}
			found.compare(old, next)
			check.run(old, next)
		}
	}
	c.risk(Unreviewed, false, "CRDs could not be compared", unread)
	c.risk(CRDBreaking, true, "The API server refuses this change of a CRD, so the upgrade fails", found.refused)
	c.risk(CRDBreaking, false, "No longer serves CRD versions, so their clients fail", found.unserved)
	c.risk(CRDBreaking, false, "Changes the type of CRD fields", found.retyped)
	c.risk(CRDBreaking, false, "Drops CRD fields, whose values are then lost", found.dropped)
	c.risk(CRDBreaking, false, "Narrows what CRDs accept, so existing objects may be invalid", found.narrowed)
	c.change(TopicOLMv1, "OLM v1 would refuse the upgrade, unless its CRD check is turned off", sorted(check.refusals))
	c.change(TopicOLMv1, "These CRDs change too much to tell whether OLM v1 would refuse the upgrade", check.skipped)
}

func (b *breaks) compare(before, after *definition) {
	name := clip(after.Name)
	if before.Spec.Scope != after.Spec.Scope {
		b.refused = append(b.refused, fmt.Sprintf("%s changes its scope from %s to %s", name, before.Spec.Scope, after.Spec.Scope))
	}
	if before.Spec.Names.Kind != after.Spec.Names.Kind {
		b.refused = append(b.refused, fmt.Sprintf("%s changes its kind from %s to %s", name, before.Spec.Names.Kind, after.Spec.Names.Kind))
	}
	for _, old := range before.Spec.Versions {
		i := indexOfVersion(after, old.Name)
		switch {
		case i < 0 && old.Storage:
			b.refused = append(b.refused, name+" drops the stored version "+old.Name)
		case !old.Served && !old.Storage:
		case i < 0, old.Served && !after.Spec.Versions[i].Served:
			b.unserved = append(b.unserved, old.Name+" of "+name)
		default:
			next := after.Spec.Versions[i]
			walk := schemaWalk{b, name + " " + clip(old.Name)}
			walk.compare("", old.Schema.OpenAPIV3Schema, next.Schema.OpenAPIV3Schema)
			if hasScale(old) && !hasScale(next) {
				b.unserved = append(b.unserved, "the scale subresource in "+old.Name+" of "+name)
			}
		}
	}
}

func indexOfVersion(crd *definition, name string) int {
	return slices.IndexFunc(crd.Spec.Versions, func(version apiextensionsv1.CustomResourceDefinitionVersion) bool { return version.Name == name })
}

func hasScale(version apiextensionsv1.CustomResourceDefinitionVersion) bool {
	return version.Subresources != nil && version.Subresources.Scale != nil
}

// parseCRD returns a CRD of v1 or v1beta1 as a cluster would hold it in v1. Every version has a schema.
func parseCRD(crd *CRD) (*definition, error) {
	var manifest struct {
		Spec struct {
			apiextensionsv1.CustomResourceDefinitionSpec
			// In v1beta1, all versions may share these.
			Validation   *apiextensionsv1.CustomResourceValidation
			Subresources *apiextensionsv1.CustomResourceSubresources
		}
	}
	if err := decodeBounded(crd.json, &manifest, nestedSchemas); err != nil {
		return nil, err
	}
	parsed := &definition{Spec: manifest.Spec.CustomResourceDefinitionSpec}
	parsed.Name = crd.Name
	parsed.Spec.Scope = apiextensionsv1.ResourceScope(crd.Scope)
	if len(parsed.Spec.Versions) == 0 {
		parsed.Spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{{Name: crd.Versions[0].Name, Served: true, Storage: true}}
	}
	if manifest.Spec.Validation != nil && len(parsed.Spec.Versions)*bytes.Count(crd.json, []byte("{")) > maxValues {
		return nil, fmt.Errorf("its versions hold more than %d objects", maxValues)
	}
	for i := range parsed.Spec.Versions {
		version := &parsed.Spec.Versions[i]
		version.Subresources = cmp.Or(version.Subresources, manifest.Spec.Subresources)
		version.Schema = cmp.Or(version.Schema, manifest.Spec.Validation.DeepCopy(), &apiextensionsv1.CustomResourceValidation{})
		version.Schema.OpenAPIV3Schema = cmp.Or(version.Schema.OpenAPIV3Schema, &schema{Type: "object", XPreserveUnknownFields: new(true)})
		if version.Storage {
			parsed.Status.StoredVersions = []string{version.Name}
		}
	}
	return parsed, nil
}

// nestedSchemas decodes in one pass. Kubernetes' own types read a nested schema again at each level above it.
var nestedSchemas = jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(
	jsonv2.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ *schema) error {
		const maxDepth = 200
		if decoder.StackDepth() > maxDepth {
			return errors.New("its schema is nested too deeply")
		}
		return jsonv2.SkipFunc
	}),
	jsonv2.UnmarshalFromFunc(func(decoder *jsontext.Decoder, items *apiextensionsv1.JSONSchemaPropsOrArray) error {
		switch decoder.PeekKind() {
		case '{':
			return jsonv2.UnmarshalDecode(decoder, &items.Schema)
		case '[':
			return jsonv2.UnmarshalDecode(decoder, &items.JSONSchemas)
		default:
			return decoder.SkipValue()
		}
	}),
	jsonv2.UnmarshalFromFunc(func(decoder *jsontext.Decoder, more *apiextensionsv1.JSONSchemaPropsOrBool) error {
		if decoder.PeekKind() != '{' {
			return jsonv2.UnmarshalDecode(decoder, &more.Allows)
		}
		more.Allows = true
		return jsonv2.UnmarshalDecode(decoder, &more.Schema)
	}),
	// The API server allows no dependencies in a schema.
	jsonv2.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ *apiextensionsv1.JSONSchemaPropsOrStringArray) error {
		return decoder.SkipValue()
	}),
))
