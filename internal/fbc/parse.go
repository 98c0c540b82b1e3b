package fbc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"catalogsync/internal/limit"
	"catalogsync/internal/manifest"
	"catalogsync/internal/redact"
)

var errNoMapping = errors.New("it is no blob, which is a mapping with a `schema`")

// Blob is one blob as compact JSON with sorted keys, which is the form that opm too gives it before anything else.
type Blob struct {
	Head
	JSON []byte
	// Ambiguity, if it is set, is a key that the blob has twice. The last value counts, as it does for opm.
	Ambiguity string
	// Refusal, if it is set, says which limit the blob is past. JSON is then only its outline, and its package cannot be served.
	Refusal string
}

// Parse returns the document's blob. One that holds only comments has none, and a list has several.
func (d Document) Parse(limits limit.Set) ([]Blob, error) {
	if d.tooLarge != nil {
		return d.refuse(fmt.Errorf("line %d: %w", d.Line, d.tooLarge), limits)
	}
	blobs, err := d.parse(limits)
	if limit.IsExceeded(err) {
		return d.outline().refuse(err, limits)
	}
	return blobs, err
}

// refuse takes the outline of a document that is past a limit. It fails with that cause unless the outline tells whose blob it is.
func (d Document) refuse(cause error, limits limit.Set) ([]Blob, error) {
	blobs, err := d.parse(limits)
	if err != nil || len(blobs) != 1 {
		return nil, cause
	}
	blobs[0].Refusal = redact.Line(cause.Error())
	return blobs, nil
}

func (d Document) parse(limits limit.Set) (blobs []Blob, err error) {
	if d.IsJSON {
		blobs, err = d.parseJSON(limits)
	} else {
		blobs, err = d.parseYAML(limits)
	}
	if err != nil && d.notJSON != nil {
		return nil, d.notJSON
	}
	for i := 0; i < len(blobs) && err == nil; i++ {
		if blobs[i].Head, err = ReadHead(blobs[i].JSON); err != nil {
			err = &HeadError{cmp.Or(blobs[i].Package, blobs[i].Name), err}
		}
	}
	if _, hasLine := errors.AsType[syntaxError](err); err != nil && !hasLine {
		err = fmt.Errorf("line %d: %w", d.Line, err)
	}
	return blobs, err
}

// HeadError is about a blob that parses, and does not say properly what it is.
type HeadError struct {
	// LikelyPackage is its `package`, or else its `name`. It may be empty.
	LikelyPackage string
	error
}

// IsForeign reports whether an error is about a mapping that has none of a blob's head, such as a manifest or a tool's settings.
func IsForeign(err error) bool {
	headless, parsed := errors.AsType[*HeadError](err)
	return parsed && headless.LikelyPackage == "" && errors.Is(headless.error, errNoSchema)
}

func (d Document) parseJSON(limits limit.Set) ([]Blob, error) {
	value := jsontext.Value(bytes.Clone(d.Text))
	if value.Kind() != '{' {
		return nil, errNoMapping
	}
	if err := checkShape(value, limits); err != nil {
		return nil, err
	}
	err := value.Format(jsontext.ReorderRawObjects(true), jsontext.AllowInvalidUTF8(true), jsontext.EscapeForJS(true))
	repeated, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	if !isSyntax || !errors.Is(err, jsontext.ErrDuplicateName) {
		return []Blob{{JSON: value}}, err
	}
	var object manifest.Object
	if err := json.Unmarshal(d.Text, &object); err != nil {
		return nil, err
	}
	encoded, err := manifest.Encode(object)
	return []Blob{{JSON: encoded, Ambiguity: redact.Line(repeated.JSONPointer.LastToken())}}, err
}

// checkShape holds JSON to the limits that the YAML parser has.
func checkShape(value []byte, limits limit.Set) error {
	tokens := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	// A key and the end of a mapping or a list are tokens too.
	for range 2 * limits.YAMLNodes {
		if _, err := tokens.ReadToken(); err != nil || tokens.StackDepth() == 0 {
			return err
		} else if tokens.StackDepth() > limits.YAMLDepth {
			return fmt.Errorf("nesting %w", limit.Exceeded("yamlDepth", limits.YAMLDepth))
		}
	}
	return fmt.Errorf("the number of values %w", limit.Exceeded("yamlNodes", limits.YAMLNodes))
}

// syntaxError names its own line.
type syntaxError struct{ error }

func (e syntaxError) Unwrap() error { return e.error }

func (d Document) parseYAML(limits limit.Set) ([]Blob, error) {
	parser := manifest.Parser{Limits: limits}
	documents, err := parser.Parse(d.Text)
	if err != nil {
		// The parser counts lines from the start of its input, and a message must count them from the start of the file.
		parser = manifest.Parser{Limits: limits}
		documents, err = parser.Parse(append(bytes.Repeat([]byte("\n"), d.Line-1), d.Text...))
	}
	if err != nil {
		return nil, syntaxError{err}
	} else if parser.NotMappings > 0 {
		return nil, errNoMapping
	}
	blobs := make([]Blob, len(documents))
	for i, document := range documents {
		if blobs[i].JSON, err = manifest.Encode(document.Object); err != nil {
			return nil, err
		}
		if len(document.RepeatedKeys) > 0 {
			// The line is left out, since it counts from the document's start.
			key, _, _ := strings.Cut(document.RepeatedKeys[0], " (line ")
			blobs[i].Ambiguity = redact.Line(key)
		}
	}
	return blobs, nil
}
