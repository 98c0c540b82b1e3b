package manifest

import (
	"fmt"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"catalogsync/internal/limit"
)

// What a value costs in memory beside its text, for the count of alias growth.
const nodeOverhead = 16

// Kubernetes reads YAML 1.1, where these are booleans unless quoted.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"true": true, "True": true, "TRUE": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
	"false": false, "False": false, "FALSE": false,
}

// walker turns YAML nodes into JSON values. It is passed by value, so its fields hold for one subtree.
type walker struct {
	parser  *Parser
	asText  bool
	inAlias bool
	depth   int
	// repeatedKeys, if it is set, collects the keys whose earlier value is lost.
	repeatedKeys *[]string
}

func (w walker) value(node *yaml.Node) (any, error) {
	w.depth++
	if w.depth > w.parser.Limits.YAMLDepth {
		return nil, fmt.Errorf("line %d: nesting %w", node.Line, limit.Exceeded("yamlDepth", w.parser.Limits.YAMLDepth))
	}
	if err := w.count(node); err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.AliasNode:
		w.inAlias = true
		return w.value(node.Alias)
	case yaml.MappingNode:
		return w.mapping(node)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if items[i], err = w.value(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	default:
		return w.scalar(node)
	}
}

func (w walker) count(node *yaml.Node) error {
	if !w.inAlias {
		return nil
	}
	w.parser.Expanded += limit.Bytes(nodeOverhead + len(node.Value))
	if w.parser.Expanded > w.parser.Limits.AliasGrowth {
		return fmt.Errorf("line %d: what aliases expand to %w", node.Line, limit.Exceeded("aliasGrowth", w.parser.Limits.AliasGrowth))
	}
	return nil
}

func (w walker) mapping(node *yaml.Node) (Object, error) {
	object := make(Object, len(node.Content)/2)
	merged := false
	for pair := range slices.Chunk(node.Content, 2) {
		key, keyWalker := pair[0], w
		if key.Kind == yaml.AliasNode {
			key, keyWalker.inAlias = key.Alias, true
		}
		if key.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: a key must be text; if this is a {{ template }}, render it first", key.Line)
		}
		if err := keyWalker.count(key); err != nil {
			return nil, err
		}
		value, err := w.value(pair[1])
		if err != nil {
			return nil, err
		}
		if key.Tag == "!!merge" {
			merge(object, value)
			merged = true
			continue
		}
		// To set a key that a merge has brought is what merges are for.
		if earlier, set := object[key.Value]; set && !merged && w.repeatedKeys != nil && !reflect.DeepEqual(earlier, value) {
			*w.repeatedKeys = append(*w.repeatedKeys, fmt.Sprintf("%s (line %d)", key.Value, key.Line))
		}
		object[key.Value] = value
	}
	return object, nil
}

func merge(into Object, from any) {
	switch from := from.(type) {
	case []any:
		for _, each := range from {
			merge(into, each)
		}
	case Object:
		for key, value := range from {
			if _, set := into[key]; !set {
				into[key] = value
			}
		}
	}
}

func (w walker) scalar(node *yaml.Node) (any, error) {
	if node.Tag != "!!null" && w.asText {
		return node.Value, nil
	}
	if node.Style == 0 && len(node.Value) <= len("false") {
		if value, ok := oldBooleans[node.Value]; ok {
			return value, nil
		}
	}
	if node.Tag == "!!str" || node.Tag == "!!timestamp" {
		return node.Value, nil
	}
	var value any
	err := node.Decode(&value)
	return value, err
}
