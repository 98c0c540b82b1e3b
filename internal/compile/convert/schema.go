package convert

import (
	"maps"
	"slices"

	"catalogsync/internal/manifest"
)

const (
	preserveUnknown = "x-kubernetes-preserve-unknown-fields"
	intOrString     = "x-kubernetes-int-or-string"
	embedded        = "x-kubernetes-embedded-resource"
	listType        = "x-kubernetes-list-type"
	listMapKeys     = "x-kubernetes-list-map-keys"
	mapType         = "x-kubernetes-map-type"
)

// repairer makes a schema structural. It never makes one stricter, and notes where it makes one looser.
type repairer struct {
	// keepUnknown is v1beta1's default of not pruning, which v1 must be told at every level.
	keepUnknown bool
	loosened    []string
}

func (r *repairer) loosen(path, what string) {
	if path == "" {
		path = "the root"
	}
	r.loosened = append(r.loosened, path+" ("+what+")")
}

func (r *repairer) root(schema object) object {
	if schema == nil {
		return object{"type": "object", preserveUnknown: true}
	}
	schema["type"] = "object"
	delete(schema, "nullable")
	r.drop(schema, "", "additionalProperties")
	r.schema(schema, "")
	if metadata := manifest.Field[object](schema, "properties", "metadata"); metadata != nil {
		r.metadata(metadata)
	}
	return schema
}

// drop removes a keyword, which loosens the schema unless the keyword allowed everything.
func (r *repairer) drop(schema object, path, key string) {
	if value, ok := schema[key]; ok && value != nil && (value != true || key != "additionalProperties") {
		r.loosen(path, key)
	}
	delete(schema, key)
}

// metadata may restrict only the name; the server owns the rest.
func (r *repairer) metadata(schema object) {
	properties := manifest.Field[object](schema, "properties")
	for name, property := range properties {
		if name != "name" && name != "generateName" {
			if restricts(property) {
				r.loosen(".metadata."+name, "only names may be restricted")
			}
			delete(properties, name)
		}
	}
	if schema["required"] != nil {
		r.loosen(".metadata", "required")
	}
	keepOnly(schema, "type", "properties")
	if len(properties) == 0 {
		delete(schema, "properties")
	}
}

// restricts reports whether a metadata field's schema says more than its type, which the server checks anyway.
func restricts(value any) bool {
	schema, _ := value.(object)
	for key, nested := range schema {
		switch key {
		case "type", "description", "format", "nullable", preserveUnknown:
		case "items", "additionalProperties":
			if restricts(nested) {
				return true
			}
		case "properties":
			if slices.ContainsFunc(slices.Collect(maps.Values(manifest.Field[object](schema, key))), restricts) {
				return true
			}
		default:
			return true
		}
	}
	return false
}

func (r *repairer) schema(schema object, path string) {
	if path != "" {
		unwrapOptional(schema)
	}
	r.keywords(schema, path)
	r.junctors(schema, path)
	if path == "" || schema[embedded] == true {
		resourceFields(schema)
	}

	properties := manifest.Field[object](schema, "properties")
	for name := range properties {
		r.nested(properties, name, path+"."+name)
	}
	if extra := schema["additionalProperties"]; extra == true || (extra != nil && len(properties) > 0) {
		// v1 allows fields or a map, not both; and with a bare `true` it prunes inside the values.
		r.drop(schema, path, "additionalProperties")
		if extra != false {
			schema[preserveUnknown] = true
		}
	} else if extra != nil && extra != false {
		r.nested(schema, "additionalProperties", path+".*")
	}
	if schema["items"] != nil || schema["type"] == "array" {
		r.nested(schema, "items", path+"[]")
	}

	switch {
	case schema[intOrString] == true:
		delete(schema, preserveUnknown)
	case schema["type"] == nil:
		// With no type it took any value, null included.
		schema[preserveUnknown], schema["nullable"] = true, true
	case schema["type"] == "object" && r.keepUnknown && schema["additionalProperties"] == nil:
		schema[preserveUnknown] = true
	}
	r.topology(schema, path)
}

func (r *repairer) nested(parent object, key, path string) {
	if _, isSchema := parent[key].(object); !isSchema && parent[key] != nil {
		r.loosen(path, "not a schema")
	}
	r.schema(child(parent, key), path)
}

// resourceFields gives the fields of every resource the types that v1 insists on.
func resourceFields(schema object) {
	schema["type"] = "object"
	for name, want := range map[string]string{"apiVersion": "string", "kind": "string", "metadata": "object"} {
		if properties := manifest.Field[object](schema, "properties"); properties != nil {
			if _, declared := properties[name]; declared {
				child(properties, name)["type"] = want
			}
		}
	}
}

// topology drops list and map markers whose conditions v1beta1 did not enforce and the schema does not meet.
func (r *repairer) topology(schema object, path string) {
	if schema["type"] != "object" {
		delete(schema, mapType)
	}
	items := manifest.Field[object](schema, "items")
	valid := schema["type"] == "array"
	switch schema[listType] {
	case nil:
		valid = false
	case "atomic":
	case "set":
		valid = valid && (isScalar(items) || items[mapType] == "atomic") && items["nullable"] != true
	case "map":
		keys := manifest.Field[[]any](schema, listMapKeys)
		valid = valid && len(keys) > 0 && items["type"] == "object" && items["nullable"] != true
		for _, key := range keys {
			name, _ := key.(string)
			field := manifest.Field[object](items, "properties", name)
			always := field["default"] != nil || slices.Contains(manifest.Field[[]any](items, "required"), key)
			valid = valid && isScalar(field) && always && field["nullable"] != true
		}
	default:
		valid = false
	}
	if !valid {
		r.drop(schema, path, listType)
	}
	if schema[listType] != "map" {
		delete(schema, listMapKeys)
	}
}

func isScalar(schema object) bool {
	return schema["type"] != nil && schema["type"] != "object" && schema["type"] != "array"
}
