package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"catalogsync/internal/manifest"
)

// checkKeys compares the file's shape with the schema. Viper cannot: it has no line
// numbers, misses unknown keys with no value, and ignores a second document.
func checkKeys(data []byte) error {
	var problems []error
	documents := yaml.NewDecoder(bytes.NewReader(data))
	for first := true; ; first = false {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return errors.Join(problems...)
		} else if err != nil {
			return manifest.ExplainSyntax(err, data)
		}
		root := document.Content[0]
		if !first && root.Tag != "!!null" {
			return fmt.Errorf("line %d: a second YAML document starts here; remove the --- above it", root.Line)
		}
		// This is where yaml refuses repeated keys and runaway aliases, before we follow any.
		if err := root.Decode(new(any)); err != nil {
			return err
		}
		var object struct{ Kind string }
		if root.Decode(&object) == nil && object.Kind == "ImageSetConfiguration" {
			return errors.New("this is an ImageSetConfiguration of oc-mirror; `catalogsync import FILE` prints the config for it")
		}
		problems = append(problems, checkNode(root, reflect.TypeFor[Config](), "")...)
	}
}

func checkNode(node *yaml.Node, want reflect.Type, key string) []error {
	var problems []error
	isList := want.Kind() == reflect.Slice && want.Elem().Kind() == reflect.Struct
	switch {
	case node.Kind == yaml.AliasNode:
		return checkNode(node.Alias, want, key)
	case node.Tag == "!!null":
	case isList && node.Kind != yaml.SequenceNode:
		return []error{fmt.Errorf("line %d: %s: must be a list; start each entry with \"- %s:\"", node.Line, key, keysOf(want.Elem())[0])}
	case isList:
		for i, item := range node.Content {
			problems = append(problems, checkNode(item, want.Elem(), fmt.Sprintf("%s[%d]", key, i))...)
		}
	case want.Kind() == reflect.Struct && node.Kind != yaml.MappingNode:
		// The value is not quoted, since it may be a token that was pasted in.
		return []error{fmt.Errorf("line %d: %s: must be a mapping with keys from: %s", node.Line, cmp.Or(key, "the file"), strings.Join(keysOf(want), ", "))}
	case want.Kind() == reflect.Struct:
		return checkMapping(node, want, key)
	}
	return problems
}

func checkMapping(node *yaml.Node, want reflect.Type, parent string) []error {
	var problems []error
	known := keysOf(want)
	seen := map[int]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		name, value := pair[0], pair[1]
		key := strings.TrimPrefix(parent+"."+name.Value, ".")
		field := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name.Value) })
		switch {
		case name.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			for _, merged := range value.Content {
				problems = append(problems, checkNode(merged, want, parent)...)
			}
		case name.Tag == "!!merge":
			problems = append(problems, checkNode(value, want, parent)...)
		case field < 0:
			problems = append(problems, fmt.Errorf("line %d: %s: unknown key; %s", name.Line, key, suggest(name.Value, known)))
		case seen[field]:
			problems = append(problems, fmt.Errorf("line %d: %s: set twice; keep one", name.Line, key))
		default:
			seen[field] = true
			problems = append(problems, checkNode(value, want.Field(field).Type, key)...)
		}
	}
	return problems
}

func suggest(unknown string, known []string) string {
	distance := func(key string) int {
		return levenshtein.ComputeDistance(strings.ToLower(key), strings.ToLower(unknown))
	}
	closest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(closest) <= len(closest)/3 {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	return "check its indentation, or use one of: " + strings.Join(known, ", ")
}

func keysOf(section reflect.Type) []string {
	var keys []string
	for field := range section.Fields() {
		keys = append(keys, field.Tag.Get("mapstructure"))
	}
	return keys
}

// scalarKeys lists the keys that a variable can set: viper sees only those that are bound.
func scalarKeys(section reflect.Type, prefix string) []string {
	var keys []string
	for field := range section.Fields() {
		key := prefix + field.Tag.Get("mapstructure")
		if field.Type.Kind() == reflect.Struct {
			keys = append(keys, scalarKeys(field.Type, key+".")...)
		} else if field.Type.Kind() != reflect.Slice {
			keys = append(keys, key)
		}
	}
	return keys
}
