// Package manifest reads YAML and JSON files the way kubectl does, within limits.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"go.yaml.in/yaml/v3"

	"catalogsync/internal/limit"
)

// Object is a manifest, or a part of one, that passes through with all its fields.
type Object = map[string]any

// Parser reads the files of one archive. They share one allowance for alias growth.
type Parser struct {
	Limits limit.Set
	// NotMappings counts the documents that were passed over because they hold something other than a mapping.
	NotMappings int
	// Expanded is what aliases have expanded to so far.
	Expanded limit.Bytes
}

// Document is one YAML document. An item of a top-level list counts as one.
type Document struct {
	Object Object
	// RepeatedKeys are those that a mapping sets again to another value, each with its line.
	RepeatedKeys []string
	// Alone is set if the document is all of its file, in YAML so ordinary that every parser reads it in the same way.
	Alone bool
	node  func() *yaml.Node
}

// Parse returns the documents of a file that are mappings.
func (p *Parser) Parse(data []byte) ([]Document, error) {
	// No byte counts for more than one value, so a small file need not be counted.
	if len(data) > p.Limits.YAMLNodes && countNodes(data) > p.Limits.YAMLNodes {
		return nil, fmt.Errorf("the number of values %w", limit.Exceeded("yamlNodes", p.Limits.YAMLNodes))
	}
	asWritten := true
	if bytes.Contains(data, bom) { // Files that were joined have one each.
		asWritten = false
		data = bytes.ReplaceAll(bytes.TrimPrefix(data, bom), append([]byte("\n"), bom...), []byte("\n"))
	}
	if converted, err := fromJSON(data); err == nil {
		data, asWritten = converted, false
	}
	documents, ok := p.parseQuickly(data)
	if !ok {
		return p.parseWhole(data)
	}
	// Kubernetes splits a file at each such line, and a comment before the first counts as a document.
	if len(documents) == 1 && (!asWritten || bytes.Contains(data, []byte("\n---"))) {
		documents[0].Alone = false
	}
	return documents, nil
}

func (p *Parser) parseWhole(data []byte) ([]Document, error) {
	var documents []Document
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil && strings.Contains(err.Error(), "exceeded max depth") { // The parser's own limit, far past ours.
			return nil, fmt.Errorf("nesting %w", limit.Exceeded("yamlDepth", p.Limits.YAMLDepth))
		} else if err != nil {
			return nil, ExplainSyntax(err, data)
		}
		nodes := root.Content
		if len(nodes) == 1 && nodes[0].Kind == yaml.SequenceNode {
			nodes = nodes[0].Content
		}
		for _, node := range nodes {
			var repeated []string
			value, err := walker{parser: p, repeatedKeys: &repeated}.value(node)
			if err != nil {
				return nil, err
			}
			if object, ok := value.(Object); ok {
				documents = append(documents, Document{Object: object, RepeatedKeys: repeated, node: func() *yaml.Node { return node }})
			} else if value != nil {
				p.NotMappings++
			}
		}
	}
}

// DecodeText decodes a document whose scalars are all text as typed, so that 4.10 is not 4.1.
func (p *Parser) DecodeText(document Document, into any) error {
	value, err := walker{parser: p, asText: true}.value(document.node())
	if err != nil {
		return err
	}
	data, err := Encode(value)
	if err != nil {
		return err
	}
	return Decode(data, into)
}

// countNodes estimates a file's values from its punctuation. The parser takes some 200 bytes
// for each, and has no limit of its own.
func countNodes(data []byte) int {
	count := 0
	for _, mark := range []string{",", ":", "[", "{", "?", "- ", "-\t", "-\n", "-\r", "-\x00"} {
		count += bytes.Count(data, []byte(mark))
	}
	return count
}

var (
	bom         = []byte("\uFEFF")
	unprintable = regexp.MustCompile(`[\x{7F}-\x{9F}\x{FFFE}\x{FFFF}]`)
)

// fromJSON rewrites a stream of JSON values as YAML documents. YAML is only nearly a superset:
// it refuses \/, surrogate pairs, some raw characters, and values with no --- between them.
func fromJSON(data []byte) ([]byte, error) {
	var documents []byte
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			escape := func(raw []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(raw)[0]) }
			return unprintable.ReplaceAllFunc(documents, escape), nil
		} else if err != nil {
			return nil, err
		}
		// Bare numbers would get past the count of values.
		if _, isObject := value.(Object); !isObject && documents != nil {
			return nil, errors.New("not a stream of objects")
		}
		encoded, err := Encode(value)
		if err != nil {
			return nil, err
		}
		documents = fmt.Appendf(documents, "--- %s\n", encoded)
	}
}

// DecodeObject reads JSON so that Encode gives each number back as it was written.
func DecodeObject(data []byte) (object Object, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&object)
	return object, err
}

// AsEncodingJSON has the options that read JSON as encoding/json does, but in one pass. That takes a third of the time.
var AsEncodingJSON = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

var embeddedStruct = regexp.MustCompile(`\b[A-Z]\w*\.`)

// Decode is json.Unmarshal with an error that speaks of the manifest and not of Go types.
func Decode(data []byte, into any) error {
	if jsonv2.Unmarshal(data, into, AsEncodingJSON) == nil {
		return nil
	}
	// OLM uses encoding/json, so that has the last word on what is refused.
	err := json.Unmarshal(data, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		key := embeddedStruct.ReplaceAllString(wrong.Field, "")
		return fmt.Errorf("%s has the wrong type: it must be %s, but is of type %s", key, KindInWords(wrong.Type.Kind()), wrong.Value)
	}
	return err
}

// KindInWords says what an author must write for a Go value of some kind.
func KindInWords(kind reflect.Kind) string {
	switch kind {
	case reflect.String:
		return "text in quotes"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a mapping"
	case reflect.Bool:
		return "true or false"
	}
	return "a number"
}

// Field follows keys into an object. It returns the zero value if they lead nowhere or to another type.
func Field[T any](object Object, keys ...string) T {
	for _, key := range keys[:len(keys)-1] {
		object, _ = object[key].(Object)
	}
	value, _ := object[keys[len(keys)-1]].(T)
	return value
}

// Objects returns the mappings in the list at keys.
func Objects(object Object, keys ...string) []Object {
	items := Field[[]any](object, keys...)
	objects := slices.Grow([]Object(nil), len(items))
	for _, item := range items {
		if each, ok := item.(Object); ok {
			objects = append(objects, each)
		}
	}
	return objects
}
