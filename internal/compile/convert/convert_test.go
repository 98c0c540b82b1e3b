package convert

import (
	"strings"
	"testing"

	"catalogsync/internal/limit"
	"catalogsync/internal/manifest"
)

// parse reads YAML in which KEEP stands for the marker that keeps unknown fields, and ANY for a schema that takes anything.
func parse(t *testing.T, text string) object {
	t.Helper()
	text = strings.NewReplacer("KEEP", preserveUnknown+": true", "ANY", "{nullable: true, "+preserveUnknown+": true}", "\t", " ").Replace(text)
	documents, err := (&manifest.Parser{Limits: limit.Default()}).Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return documents[0].Object
}

func same(t *testing.T, got, want object) {
	t.Helper()
	gotJSON, _ := manifest.Encode(got)
	if wantJSON, _ := manifest.Encode(want); string(gotJSON) != string(wantJSON) {
		t.Errorf("\n got %s\nwant %s", gotJSON, wantJSON)
	}
}

func convertSchema(t *testing.T, schema, more string) (object, string) {
	t.Helper()
	crd := parse(t, "{apiVersion: apiextensions.k8s.io/v1beta1, spec: {version: v1, validation: {openAPIV3Schema: "+schema+"}, "+more+"}}")
	_, loosened := Object(crd)
	return manifest.Field[object](manifest.Objects(crd, "spec", "versions")[0], "schema", "openAPIV3Schema"), strings.Join(loosened, ", ")
}

func TestFieldsAreRepairedWithTheLeastLoosening(t *testing.T) {
	const structure = ".f (structure inside allOf, anyOf, oneOf or not)"
	for name, c := range map[string]struct{ from, want, loosened string }{
		"checks of values stay": {from: "{type: string, pattern: ^a, enum: [a], maxLength: 3, format: date}", want: "{type: string, pattern: ^a, enum: [a], maxLength: 3, format: date}"},
		"objects keep unknown fields at every level": {
			from: "{type: array, items: {type: object, required: [a], properties: {a: {type: object}}}}",
			want: "{type: array, items: {type: object, KEEP, required: [a], properties: {a: {type: object, KEEP}}}}"},
		"no type":            {from: "{minimum: 1}", want: "{minimum: 1, nullable: true, KEEP}"},
		"no items":           {from: "{type: array, minItems: 1}", want: "{type: array, minItems: 1, items: ANY}"},
		"a tuple":            {"{type: array, items: [{type: string}]}", "{type: array, items: ANY}", ".f (items)"},
		"an invalid type":    {"{type: quantity}", "ANY", ".f (type)"},
		"a misspelled type":  {"{type: bool}", "{type: boolean}", ".f (type bool read as boolean)"},
		"null or a list":     {from: "{anyOf: [{type: nullable}, {type: array, items: {type: string}}]}", want: "{type: array, nullable: true, items: {type: string}}"},
		"a capital":          {from: "{type: String}", want: "{type: string}"},
		"a look-ahead":       {"{type: string, pattern: '(?!a)', minLength: 1}", "{type: string, minLength: 1}", ".f (pattern)"},
		"unique items":       {"{type: array, items: {type: string}, uniqueItems: true}", "{type: array, items: {type: string}}", ".f (uniqueItems)"},
		"a reference":        {"{$ref: '#/a'}", "ANY", ".f ($ref)"},
		"no effect before":   {from: "{type: string, default: a, colour: red}", want: "{type: string}"},
		"a map":              {from: "{type: object, additionalProperties: {type: string}}", want: "{type: object, additionalProperties: {type: string}}"},
		"a map of anything":  {from: "{type: object, additionalProperties: true}", want: "{type: object, KEEP}"},
		"fields and a map":   {"{type: object, properties: {a: {type: string}}, additionalProperties: false}", "{type: object, KEEP, properties: {a: {type: string}}}", ".f (additionalProperties)"},
		"a number or a name": {from: "{anyOf: [{type: string}, {type: integer}]}", want: "{x-kubernetes-int-or-string: true}"},
		"one type in all branches": {
			from: "{oneOf: [{type: string, pattern: a}, {type: string, pattern: b}]}", want: "{type: string, oneOf: [{pattern: a}, {pattern: b}]}"},
		"a oneOf that would get stricter": {"{oneOf: [{type: string}, {type: boolean}]}", "{anyOf: [{}, {}], nullable: true, KEEP}", structure},
		"a not that would get stricter":   {"{not: {type: string}}", "ANY", structure},
		"a field named only in a branch": {
			from: "{type: object, anyOf: [{properties: {a: {minimum: 1}}}]}", want: "{type: object, KEEP, properties: {a: ANY}, anyOf: [{properties: {a: {minimum: 1}}}]}"},
		"a set": {from: "{type: array, items: {type: string}, x-kubernetes-list-type: set}", want: "{type: array, items: {type: string}, x-kubernetes-list-type: set}"},
		"a list with an optional key": {
			"{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [a], items: {type: object, properties: {a: {type: string}}}}",
			"{type: array, items: {type: object, KEEP, properties: {a: {type: string}}}}", ".f (x-kubernetes-list-type)"},
	} {
		t.Run(name, func(t *testing.T) {
			got, loosened := convertSchema(t, "{properties: {f: "+c.from+"}}", "")
			if same(t, got, parse(t, "{type: object, KEEP, properties: {f: "+c.want+"}}")); loosened != c.loosened {
				t.Errorf("loosened %q, want %q", loosened, c.loosened)
			}
		})
	}
}

func TestMetadataKeepsOnlyItsChecksOfNames(t *testing.T) {
	got, loosened := convertSchema(t, `{properties: {kind: {}, metadata: {required: [labels], properties: {
		name: {type: string, maxLength: 9}, namespace: {pattern: a}, labels: {type: object}}}}}`, "")
	same(t, got, parse(t, "{type: object, KEEP, properties: {kind: {type: string}, metadata: {type: object, properties: {name: {type: string, maxLength: 9}}}}}"))
	if loosened != ".metadata (required), .metadata.namespace (only names may be restricted)" {
		t.Errorf("loosened %s", loosened)
	}
}

func TestACRDThatPrunedStillPrunesAndDefaults(t *testing.T) {
	const schema = "{type: object, properties: {f: {type: object, properties: {a: {type: string, default: b}}}}}"
	got, _ := convertSchema(t, schema, "preserveUnknownFields: false")
	same(t, got, parse(t, schema))
}

func TestVersionsTakeWhatWasShared(t *testing.T) {
	crd := parse(t, `{apiVersion: apiextensions.k8s.io/v1beta1, status: {storedVersions: null},
		metadata: {name: a, namespace: placeholder, labels: {a: b}},
		spec: {group: apps.k8s.io, version: v1, names: {kind: A}, subresources: {status: {}}, additionalPrinterColumns: [{name: A, JSONPath: .a}],
			versions: [{name: v1, served: true}, {name: v2, storage: true, schema: {openAPIV3Schema: {required: [spec]}}}],
			conversion: {strategy: Webhook, webhookClientConfig: {service: {name: a}}}}}`)
	Object(crd)
	const shared = "subresources: {status: {}}, additionalPrinterColumns: [{name: A, jsonPath: .a}]"
	same(t, crd, parse(t, `{apiVersion: apiextensions.k8s.io/v1,
		metadata: {name: a, labels: {a: b}, annotations: {api-approved.kubernetes.io: "unapproved, converted from v1beta1"}},
		spec: {group: apps.k8s.io, scope: Namespaced, names: {kind: A}, versions: [
				{name: v1, served: true, storage: false, schema: {openAPIV3Schema: {type: object, KEEP}}, `+shared+`},
				{name: v2, served: false, storage: true, schema: {openAPIV3Schema: {type: object, KEEP, required: [spec]}}, `+shared+`}],
			conversion: {strategy: Webhook, webhook: {clientConfig: {service: {name: a}}, conversionReviewVersions: [v1beta1]}}}}`))
}

func TestOtherObjects(t *testing.T) {
	for from, want := range map[string]string{
		"rbac.authorization.k8s.io/v1beta1": "rbac.authorization.k8s.io/v1",
		"apiextensions.k8s.io/v1":           "apiextensions.k8s.io/v1",
		"policy/v1beta1":                    "policy/v1beta1",
	} {
		const rest = ", rules: [{verbs: [get]}], spec: {version: v1}}"
		o := parse(t, "{apiVersion: "+from+rest)
		if converted, _ := Object(o); converted != (from != want) {
			t.Errorf("%s: converted is %t", from, converted)
		}
		same(t, o, parse(t, "{apiVersion: "+want+rest))
	}
}
