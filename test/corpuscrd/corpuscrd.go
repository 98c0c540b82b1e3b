// Package corpuscrd pairs each CRD of the corpus with its converted form and its examples.
// It reads the corpus with Kubernetes' own decoder, so that it owes nothing to ours.
package corpuscrd

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/limit"
	"catalogsync/internal/report/lint"
	"catalogsync/test/harness"
)

// Object is a manifest, or a part of one.
type Object = map[string]any

// CRD is one distinct CRD.
type CRD struct {
	// Origin is the first place that holds it.
	Origin              string
	Original, Converted Object
	Loosened            bool
	// Examples come from the alm-examples of the CSVs beside it.
	Examples []Example
}

// Example is an object of a version that its CRD serves.
type Example struct {
	Version string
	Object  Object
}

// Load returns the distinct CRDs of both sets, whether or not a channel reaches them.
func Load(t testing.TB) []*CRD {
	t.Helper()
	var all []*CRD
	known := map[string]*CRD{}
	for _, set := range []string{harness.Set2019, harness.Set2020} {
		blobs := harness.CorpusBlobs(t, set)
		for _, repository := range slices.Sorted(maps.Keys(blobs)) {
			folders := readFolders(t, blobs[repository])
			for _, folder := range slices.Sorted(maps.Keys(folders)) {
				examples := almExamples(folders[folder])
				for _, object := range folders[folder] {
					if object["kind"] != "CustomResourceDefinition" {
						continue
					}
					data, err := json.Marshal(object)
					harness.Check(t, err)
					crd := known[string(data)]
					if crd == nil {
						crd = &CRD{Origin: path.Join(set, repository, path.Base(folder), text(object, "metadata", "name")), Original: object}
						crd.convert(t, data)
						known[string(data)], all = crd, append(all, crd)
					}
					crd.addExamples(examples)
				}
			}
		}
	}
	return all
}

func readFolders(t testing.TB, blob []byte) map[string][]Object {
	files, err := archive.Unpack(blob, limit.Default())
	harness.Check(t, err)
	folders := map[string][]Object{}
	for _, file := range files {
		for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(file.Data)); ; {
			var object Object
			if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatalf("%s: %v", file.Path, err)
			}
			objects := []Object{object}
			for _, key := range []string{"customResourceDefinitions", "clusterServiceVersions"} {
				var flat []Object
				harness.Check(t, yaml.Unmarshal([]byte(text(object, "data", key)), &flat))
				objects = append(objects, flat...)
			}
			folders[path.Dir(file.Path)] = append(folders[path.Dir(file.Path)], objects...)
		}
	}
	return folders
}

func almExamples(objects []Object) (all []Object) {
	for _, object := range objects {
		var examples []Object
		// Some authors' examples are not JSON, and so are no objects.
		if json.Unmarshal([]byte(text(object, "metadata", "annotations", "alm-examples")), &examples) == nil {
			all = append(all, examples...)
		}
	}
	return all
}

// convert compiles a sample bundle that also holds the CRD.
func (c *CRD) convert(t testing.TB, data []byte) {
	operator := sample.New("carrier", "1.0.0")
	operator.Extra = []archive.File{{Path: "1.0.0/subject.json", Data: data}}
	artifact, findings := lint.Compile(operator.Files(), lint.Options{ConvertCRDs: true})
	if artifact == nil {
		t.Fatalf("%s: %v", c.Origin, findings)
	}
	c.Loosened = slices.ContainsFunc(findings, func(f catalog.Finding) bool { return f.Code == "crd-loosened" })
	members, _ := catalog.Assemble("", []catalog.Part{{Artifact: artifact}})
	manifests, err := members[0].Bundles[0].Manifests()
	harness.Check(t, err)
	for _, manifest := range manifests {
		var object Object
		if harness.Check(t, json.Unmarshal(manifest, &object)); text(object, "metadata", "name") == text(c.Original, "metadata", "name") {
			c.Converted = object
			return
		}
	}
	t.Fatalf("%s is not served: %v", c.Origin, findings)
}

func (c *CRD) addExamples(objects []Object) {
	for _, version := range Versions(c.Converted) {
		for _, object := range objects {
			example := Example{text(version, "name"), object}
			if version["served"] == true && object["kind"] == text(c.Original, "spec", "names", "kind") &&
				object["apiVersion"] == text(c.Original, "spec", "group")+"/"+example.Version &&
				!slices.ContainsFunc(c.Examples, func(e Example) bool { return reflect.DeepEqual(e, example) }) {
				c.Examples = append(c.Examples, example)
			}
		}
	}
}

// Versions returns the entries of a CRD's spec.versions.
func Versions(crd Object) (versions []Object) {
	list, _ := Field(crd, "spec", "versions").([]any)
	for _, version := range list {
		versions = append(versions, version.(Object))
	}
	return versions
}

// Schema returns a version's schema from a CRD of either form, or nil.
func Schema(crd Object, version string) Object {
	schema, _ := Field(crd, "spec", "validation", "openAPIV3Schema").(Object)
	for _, each := range Versions(crd) {
		if own, ok := Field(each, "schema", "openAPIV3Schema").(Object); ok && each["name"] == version {
			return own
		}
	}
	return schema
}

// Parse returns a schema as the API server's library holds it. If the library cannot read it, it checks nothing.
func Parse(schema Object) spec.Schema {
	var parsed spec.Schema
	if data, err := json.Marshal(schema); err != nil || json.Unmarshal(data, &parsed) != nil {
		return spec.Schema{}
	}
	return parsed
}

// Validator returns a function that reports whether the API server's library accepts a value.
func Validator(schema spec.Schema) func(value any) bool {
	// The server spells this out before it calls the library.
	if either, _ := schema.Extensions.GetBool("x-kubernetes-int-or-string"); either {
		schema.Type = spec.StringOrArray{"integer", "string"}
	}
	validator := validate.NewSchemaValidator(&schema, nil, "", strfmt.Default)
	return func(value any) bool { return validator.Validate(value).IsValid() }
}

// Field returns the value at a path, or nil.
func Field(object Object, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	return value
}

func text(object Object, path ...string) string {
	value, _ := Field(object, path...).(string)
	return value
}
