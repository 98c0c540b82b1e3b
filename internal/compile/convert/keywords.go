package convert

import (
	"regexp"
	"slices"
	"strings"

	"catalogsync/internal/manifest"
)

// keywords holds what v1 understands, each with the test that its value must pass.
var keywords = map[string]func(any) bool{
	"type": func(v any) bool {
		return slices.Contains([]any{"object", "array", "string", "integer", "number", "boolean"}, v)
	},
	"pattern": func(v any) bool {
		pattern, ok := v.(string)
		_, err := regexp.Compile(pattern)
		return ok && err == nil
	},
	"additionalProperties": func(v any) bool { return is[bool](v) || is[object](v) },
	"uniqueItems":          func(v any) bool { return v == false },

	"format": is[string], "enum": is[[]any], "required": listOf[string], "nullable": is[bool],
	"maximum": manifest.IsNumber, "minimum": manifest.IsNumber, "multipleOf": manifest.IsNumber,
	"exclusiveMaximum": is[bool], "exclusiveMinimum": is[bool],
	"maxLength": is[int], "minLength": is[int], "maxItems": is[int], "minItems": is[int],
	"maxProperties": is[int], "minProperties": is[int],
	"properties": is[object], "items": is[object], "not": is[object],
	"allOf": listOf[object], "anyOf": listOf[object], "oneOf": listOf[object],
	intOrString: is[bool], embedded: is[bool], listType: is[string], listMapKeys: listOf[string], mapType: is[string],
	"x-kubernetes-validations": listOf[object],
}

// refused keywords did validate, or were meant to, and v1 has no place for them.
var refused = []string{"$ref", "additionalItems", "dependencies", "patternProperties"}

// misspelledTypes matched no value, so the type that was meant is the smallest step that lets one in.
var misspelledTypes = map[string]string{
	"bool": "boolean", "int": "integer", "int32": "integer", "int64": "integer", "float": "number", "double": "number", "list": "array",
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

func listOf[T any](value any) bool {
	items, ok := value.([]any)
	return ok && !slices.ContainsFunc(items, func(item any) bool { return !is[T](item) })
}

// keywords leaves only those that v1 accepts. Unknown ones never had an effect, so they go unreported.
func (r *repairer) keywords(schema object, path string) {
	if name, ok := schema["type"].(string); ok {
		schema["type"] = strings.ToLower(name)
		if meant, misspelled := misspelledTypes[strings.ToLower(name)]; misspelled {
			schema["type"] = meant
			r.loosen(path, "type "+name+" read as "+meant)
		}
	}
	for key, value := range schema {
		valid, known := keywords[key]
		switch {
		case known && valid(value):
		case known || slices.Contains(refused, key):
			r.drop(schema, path, key)
		case (key == "description" || key == "title") && is[string](value):
		case key == "example", key == "externalDocs" && is[object](value):
		case key == preserveUnknown && value == true:
		case key == "default" && !r.keepUnknown: // v1beta1 applied defaults only where it pruned.
		default:
			delete(schema, key)
		}
	}
}
