package review

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/crdify/pkg/runner"
)

func version(name, flags, spec string) string {
	return "{name: " + name + ", " + flags + ", schema: {openAPIV3Schema: {type: object, properties: {spec: " + spec + "}}}}"
}

const stored, served = "served: true, storage: true", "served: true"

func withVersions(versions ...string) bundle {
	return shipping(crdOf("pots.acme.io", "scope: Namespaced, versions: ["+strings.Join(versions, ", ")+"]"))
}

func withSchema(spec string) bundle { return withVersions(version("v1", stored, spec)) }

func crdUpgrades() map[string]upgrade {
	fields := func(fields, more string) bundle {
		return withSchema("{type: object, properties: {" + fields + "}, " + more + "}")
	}
	text := func(more string) bundle { return fields("a: {type: string, "+more+"}", "") }
	list := func(item, more string) bundle { return withSchema("{type: array, items: " + item + ", " + more + "}") }
	const a, b = "a: {type: string}", ", b: {type: string}"
	const plain, one = "{type: string}", "{type: object, properties: {" + a + "}}"
	return map[string]upgrade{
		"a description":         {text(""), text("description: new"), ""},
		"a default":             {text("default: x"), text("default: z"), ""},
		"an optional field":     {text(""), fields(a+", b: {type: object, required: [c]}", ""), ""},
		"a required field":      {text(""), fields(a+b, "required: [b]"), "spec in pots.acme.io v1 must have b"},
		"required by default":   {text(""), fields(a+", b: {type: string, default: x}", "required: [b]"), ""},
		"a dropped field":       {fields(a+b, ""), text(""), "lost: spec.b in pots.acme.io v1"},
		"dropped in a list":     {list(one, ""), list("{type: object}", ""), "spec[].a"},
		"dropped but kept":      {fields(a+b, ""), fields(a, "x-kubernetes-preserve-unknown-fields: true"), ""},
		"now pruned":            {fields(a, "x-kubernetes-preserve-unknown-fields: true"), text(""), "not listed under spec"},
		"fields become a map":   {text(""), withSchema("{type: object, additionalProperties: {type: string}}"), ""},
		"another type":          {text(""), fields("a: {type: integer}", ""), "from string to integer"},
		"a wider type":          {text(""), fields("a: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}", ""), ""},
		"more values":           {text("enum: [x]"), text("enum: [x, z]"), ""},
		"fewer values":          {text("enum: [x, z]"), text("enum: [x]"), `may no longer be "z"`},
		"a looser bound":        {text("maxLength: 5"), text("maxLength: 9"), ""},
		"a tighter bound":       {text("maxLength: 9"), text("maxLength: 5"), "at most 5 characters"},
		"a pattern":             {text(""), text("pattern: ^x"), "must match ^x"},
		"no more pattern":       {text("pattern: ^x"), text(""), ""},
		"an atomic list":        {list(plain, ""), list(plain, "x-kubernetes-list-type: atomic"), ""},
		"a set":                 {list(plain, ""), list(plain, "x-kubernetes-list-type: set"), "may not repeat"},
		"a rule":                {text(""), fields(a, "x-kubernetes-validations: [{rule: '!has(self.a) || self.a != 1'}]"), "must pass the rule"},
		"a rule on a new field": {text(""), fields(a+b, "x-kubernetes-validations: [{rule: '!has(self.b) || has(self.a)'}]"), ""},
		"a new version":         {withSchema(one), withVersions(version("v1", served, one), version("v2", stored, one)), ""},
		"a differing version":   {withSchema(one), withVersions(version("v1", served, one), version("v2", stored, plain)), ""},
		"the stored version":    {withSchema(one), withVersions(version("v2", stored, one)), "drops the stored version v1"},
		"a served version":      {withVersions(version("v1", stored, one), version("v2", served, one)), withSchema(one), "v2 of pots.acme.io"},
		"an unserved version":   {withVersions(version("v1", stored, one), version("v2", "served: false", one)), withSchema(one), ""},
	}
}

func TestCRDs(t *testing.T) {
	check(t, CRDBreaking, crdUpgrades())
	beta := func(more string) bundle {
		return shipping(crdOf("pots.acme.io", "version: v1, validation: {openAPIV3Schema: {properties: {spec: {type: string}}}}, "+more))
	}
	check(t, CRDBreaking, map[string]upgrade{
		"from v1beta1":          {beta(""), withSchema("{type: string}"), ""},
		"narrower than v1beta1": {beta(""), withSchema("{type: string, minLength: 1}"), "may not be empty"},
		"another scope":         {beta(""), beta("scope: Cluster"), "from Namespaced to Cluster"},
	})
}

// The review decodes CRDs in its own way and gives crdify only a part of them, which must not change crdify's verdict.
func TestOLMv1RefusesWhatCrdifyDoes(t *testing.T) {
	crdify, err := runner.New(&olmV1Settings, runner.DefaultRegistry())
	if err != nil {
		t.Fatal(err)
	}
	whole := func(b bundle) *definition {
		var crd definition
		if err := json.Unmarshal(b.manifests(t)[1], &crd); err != nil {
			t.Fatal(err)
		}
		crd.Status.StoredVersions = []string{"v1"}
		return &crd
	}
	verdicts := map[bool]int{}
	for name, u := range crdUpgrades() {
		changes := Compare(u.from.read(t), u.to.read(t)).Changes
		isRefused := slices.ContainsFunc(changes, func(change Change) bool { return strings.HasPrefix(change.Message, "OLM v1 would refuse") })
		if want := crdify.Run(whole(u.from), whole(u.to)).HasFailures(); isRefused != want {
			t.Errorf("%s: crdify fails: %t, but the changes are %v", name, want, changes)
		}
		verdicts[isRefused]++
	}
	if len(verdicts) != 2 {
		t.Errorf("all verdicts are the same: %v", verdicts)
	}
}
