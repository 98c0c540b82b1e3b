package convert

import (
	"maps"
	"slices"
	"strings"

	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
)

// unwrapOptional turns "null, or else this schema" into a nullable schema, which keeps the types that a branch would lose.
func unwrapOptional(schema object) {
	for _, key := range []string{"anyOf", "oneOf"} {
		branches := manifest.Objects(schema, key)
		null := slices.IndexFunc(branches, func(branch object) bool {
			return len(branch) == 1 && (branch["type"] == "null" || branch["type"] == "nullable")
		})
		if null < 0 || len(branches) != 2 {
			continue
		}
		other := branches[1-null]
		// additionalProperties means "other than the properties beside it", so the two cannot change company.
		mixes := func(a, b object) bool { return a["properties"] != nil && b["additionalProperties"] != nil }
		clashes := slices.ContainsFunc(slices.Collect(maps.Keys(other)), func(key string) bool { return schema[key] != nil && key != "description" })
		if !clashes && !mixes(schema, other) && !mixes(other, schema) {
			delete(schema, key)
			maps.Copy(schema, other)
			schema["nullable"] = true
		}
	}
}

// junctors repairs allOf, anyOf, oneOf and not, whose branches may check values in v1 but not structure.
func (r *repairer) junctors(schema object, path string) {
	for _, key := range []string{"anyOf", "oneOf"} {
		branches := manifest.Objects(schema, key)
		types := branchTypes(branches)
		switch {
		case schema["type"] != nil:
		case slices.Equal(types, []string{"integer", "string"}) && len(branches) == 2 && onlyTypes(branches):
			schema[intOrString] = true
			delete(schema, key)
		case len(types) == 1 && types[0] != "" && keywords["type"](types[0]):
			schema["type"] = types[0]
		}
	}
	before := len(r.loosened)
	r.branches(schema, schema, path)
	if len(r.loosened) > before {
		r.loosened = r.loosened[:before]
		r.loosen(path, "structure inside allOf, anyOf, oneOf or not")
	}
}

func branchTypes(branches []object) []string {
	types := lists.Map(branches, func(branch object) string { return manifest.Field[string](branch, "type") })
	slices.Sort(types)
	return slices.Compact(types)
}

func onlyTypes(branches []object) bool {
	return !slices.ContainsFunc(branches, func(branch object) bool { return len(branch) > 1 })
}

// branches strips structure from the junctors in holder, which check the value that outer describes.
func (r *repairer) branches(holder, outer object, path string) {
	loosens := func(branches ...object) bool {
		before := len(r.loosened)
		for _, branch := range branches {
			r.branch(branch, outer, path)
		}
		return len(r.loosened) > before
	}
	loosens(manifest.Objects(holder, "allOf")...)
	loosens(manifest.Objects(holder, "anyOf")...)
	// Looser branches would make these two stricter: more values would match twice, or be negated.
	if loosens(manifest.Objects(holder, "oneOf")...) {
		if holder["anyOf"] == nil {
			holder["anyOf"] = holder["oneOf"]
		}
		delete(holder, "oneOf")
	}
	if negated := manifest.Field[object](holder, "not"); negated != nil && loosens(negated) {
		delete(holder, "not")
	}
}

func (r *repairer) branch(branch, outer object, path string) {
	r.keywords(branch, path)
	if branch["type"] == manifest.Field[string](outer, "type") {
		delete(branch, "type")
	}
	r.drop(branch, path, "type")
	r.drop(branch, path, "additionalProperties")
	for key := range branch {
		if slices.Contains([]string{"description", "title", "default", "nullable"}, key) || strings.HasPrefix(key, "x-kubernetes-") {
			delete(branch, key)
		}
	}
	// Whatever a branch names must also be declared outside it.
	properties := manifest.Field[object](branch, "properties")
	r.drop(properties, path, "metadata")
	for name := range properties {
		r.branch(child(properties, name), child(child(outer, "properties"), name), path)
	}
	if items := manifest.Field[object](branch, "items"); items != nil {
		r.branch(items, child(outer, "items"), path)
	}
	r.branches(branch, outer, path)
}
