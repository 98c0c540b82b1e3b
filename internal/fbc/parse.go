package fbc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"catalogsync/internal/compile/manifest"
	"catalogsync/internal/limit"
	"catalogsync/internal/redact"
)

var errNoMapping = errors.New("it is no blob, which is a mapping with a `schema`")

// Blob is one blob as compact JSON with sorted keys, which is the form that opm too gives it before anything else.
type Blob struct {
	Head
	JSON []byte
	// Ambiguity, if it is set, says which keys the blob has twice. The last of each counts, as it does for opm.
	Ambiguity string
}

// Parse returns the document's blob. One that holds only comments has none, and a list has several.
func (d Document) Parse(limits limit.Set) (blobs []Blob, err error) {
	if d.IsJSON {
		blobs, err = d.parseJSON()
	} else if blobs, err = d.parseYAML(limits); err != nil && d.notJSON != nil {
		return nil, d.notJSON
	}
	for i := 0; i < len(blobs) && err == nil; i++ {
		blobs[i].Head, err = ReadHead(blobs[i].JSON)
	}
	if _, hasLine := errors.AsType[syntaxError](err); err != nil && !hasLine {
		err = fmt.Errorf("line %d: %w", d.Line, err)
	}
	return blobs, err
}

func (d Document) parseJSON() ([]Blob, error) {
	value := jsontext.Value(bytes.Clone(d.Text))
	if value.Kind() != '{' {
		return nil, errNoMapping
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
	return []Blob{{JSON: encoded, Ambiguity: string(repeated.JSONPointer)}}, err
}

// syntaxError names its own line.
type syntaxError struct{ error }

func (e syntaxError) Unwrap() error { return e.error }

func (d Document) parseYAML(limits limit.Set) ([]Blob, error) {
	parser := manifest.Parser{Limits: limits}
	documents, err := parser.Parse(d.Text)
	if err != nil || slices.ContainsFunc(documents, func(d manifest.Document) bool { return d.RepeatedKeys != nil }) {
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
		blobs[i].Ambiguity = redact.FirstFew(document.RepeatedKeys)
	}
	return blobs, nil
}
