package fbc

import (
	"errors"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A name is a key in the store, and nothing in Kubernetes has a longer one.
const maxNameLength = 253

var errNoSchema = errors.New("it has no `schema`")

// Head is what every blob says of itself.
type Head struct {
	Schema string `json:"schema"`
	// Package is the one that the blob belongs to. A blob of an unknown schema may have none.
	Package string `json:"package,omitempty"`
	Name    string `json:"name,omitempty"`
}

// Known reports whether the schema is one that OLM knows.
func (h Head) Known() bool {
	return h.Schema == SchemaPackage || h.Schema == SchemaChannel || h.Schema == SchemaBundle || h.Schema == SchemaDeprecations
}

var templateTypes = map[string]string{"olm.semver": "semver", "olm.template.basic": "basic", "olm.template.substitutes": "substitutes"}

// TemplateType returns the type by which `opm alpha render-template` knows the blob, or "" if it is no catalog template.
func (h Head) TemplateType() string { return templateTypes[h.Schema] }

func (h Head) String() string {
	if h.Name == "" {
		return h.Schema
	}
	return fmt.Sprintf("%s %q", h.Schema, h.Name)
}

// ReadHead fails if it cannot be told what a blob is, or which package it belongs to. As for opm, the case of a key does not matter.
func ReadHead(blob []byte) (Head, error) {
	var fields struct{ Schema, Package, Name jsontext.Value }
	// With both `schema` and `Schema`, nobody can tell which is meant, and opm refuses the blob too.
	if err := jsonv2.Unmarshal(blob, &fields, lenient, jsontext.AllowDuplicateNames(false)); err != nil {
		return Head{}, explain(err)
	}
	var head Head
	schemaErr := readText("schema", fields.Schema, &head.Schema)
	packageErr := readText("package", fields.Package, &head.Package)
	nameErr := readText("name", fields.Name, &head.Name)
	owner := "package"
	if head.Schema == SchemaPackage {
		owner, head.Package, packageErr = "name", head.Name, nameErr
	}
	switch {
	case schemaErr != nil || packageErr != nil:
		return head, errors.Join(schemaErr, packageErr)
	case head.Schema == "":
		return head, errNoSchema
	case len(head.Package) > maxNameLength:
		return Head{}, fmt.Errorf("%.80q is too long for the name of a package", head.Package)
	case !head.Known():
		return head, nameErr
	case head.Package == "" && head.Schema == SchemaBundle && head.Name == "":
		return head, fmt.Errorf("%s has no `package` or `name`; if this is a template, render it with `opm alpha render-template basic`", head)
	case head.Package == "":
		return head, fmt.Errorf("%s has no `%s`", head, owner)
	case head.Package == Extras:
		return head, fmt.Errorf("%q cannot be the name of a package", head.Package)
	}
	// A name that is not text is its package's own fault, and is reported when that is compiled.
	return head, nil
}

func readText(key string, value jsontext.Value, into *string) error {
	if value != nil && (value.Kind() != '"' || Decode(value, into) != nil) {
		return fmt.Errorf("`%s` must be text in quotes, and is %.40s", key, value)
	}
	return nil
}
