package compile

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"catalogsync/internal/artifact"
)

// withoutDescriptions returns a CRD whose schemas validate the same objects, and explain nothing.
func (o object) withoutDescriptions() (artifact.Content, error) {
	if o.trimmed != nil && o.trimmed.Load() != nil {
		return *o.trimmed.Load(), nil
	}
	data, err := dropDescriptions(o.Data)
	content := artifact.NewContent(data)
	if err == nil && o.trimmed != nil {
		o.trimmed.Store(&content)
	}
	return content, err
}

// dropDescriptions copies the JSON piece by piece. These CRDs are the largest that there are, and decoding them takes four times as long.
func dropDescriptions(crd []byte) ([]byte, error) {
	asWritten := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true)}
	var trimmed bytes.Buffer
	err := copyPart(jsontext.NewEncoder(&trimmed, asWritten...), jsontext.NewDecoder(bytes.NewBuffer(crd), asWritten...), wholeCRD)
	// The buffer has room to spare, which a Memo would keep.
	return bytes.Clone(bytes.TrimSpace(trimmed.Bytes())), err
}

// crdPart says what a JSON value is, by its place in a CRD.
type crdPart int

const (
	// plainData holds no schema, so it is copied whole. A default, an example and an enum are among these.
	plainData crdPart = iota
	wholeCRD
	crdSpec
	// schemaHolder is a version, or the field around its schema.
	schemaHolder
	schemaPart
	// schemasByName is keyed by the author's own names, so a property that is called `description` stays.
	schemasByName
)

// member returns the part under a key. The items of a list are the same part as the list.
func (p crdPart) member(key string) crdPart {
	switch p {
	case wholeCRD:
		if key == "spec" {
			return crdSpec
		}
	case crdSpec:
		if key == "versions" || key == "validation" {
			return schemaHolder
		}
	case schemaHolder:
		switch key {
		case "schema":
			return schemaHolder
		case "openAPIV3Schema":
			return schemaPart
		}
	case schemaPart:
		switch key {
		case "items", "additionalItems", "additionalProperties", "allOf", "anyOf", "oneOf", "not":
			return schemaPart
		case "properties", "patternProperties", "definitions", "dependencies":
			return schemasByName
		}
	case schemasByName:
		return schemaPart
	}
	return plainData
}

// copyPart copies the next value.
func copyPart(to *jsontext.Encoder, from *jsontext.Decoder, part crdPart) error {
	kind := from.PeekKind()
	if part == plainData || (kind != '{' && kind != '[') {
		value, err := from.ReadValue()
		return cmp.Or(err, to.WriteValue(value))
	}
	err := copyToken(to, from)
	for err == nil && from.PeekKind() != '}' && from.PeekKind() != ']' {
		if kind == '{' {
			err = copyMember(to, from, part)
		} else {
			err = copyPart(to, from, part)
		}
	}
	return cmp.Or(err, copyToken(to, from))
}

func copyMember(to *jsontext.Encoder, from *jsontext.Decoder, parent crdPart) error {
	token, err := from.ReadToken()
	if err != nil {
		return err
	}
	key := token.String()
	if parent == schemaPart && key == "description" {
		return from.SkipValue()
	}
	if err := to.WriteToken(token); err != nil {
		return err
	}
	return copyPart(to, from, parent.member(key))
}

func copyToken(to *jsontext.Encoder, from *jsontext.Decoder) error {
	token, err := from.ReadToken()
	return cmp.Or(err, to.WriteToken(token))
}
