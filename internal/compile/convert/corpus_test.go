package convert_test

import (
	"reflect"
	"slices"
	"testing"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"catalogsync/test/corpuscrd"
	"catalogsync/test/harness"
)

type object = corpuscrd.Object

// Null is left out: the server deals with it before it validates.
var probes = []any{"", "x", int64(-1), int64(1), int64(1 << 20), 1.5, true, []any{}, []any{"x"}, []any{object{}}, object{}, object{"x": "y"}, object{"x": int64(1)}}

// comparison tries values of every type on each field of a schema, before and after.
type comparison struct {
	t                       *testing.T
	crd                     *corpuscrd.CRD
	fields, refused, looser int
}

func (c *comparison) compare(path string, before, after spec.Schema) {
	c.fields++
	fitted, fits := corpuscrd.Validator(before), corpuscrd.Validator(after)
	for _, probe := range probes {
		switch was, is := fitted(probe), fits(probe); {
		case was && !is && !slices.Contains([]string{"", ".apiVersion", ".kind", ".metadata"}, path): // The server itself fixes the types of those.
			c.t.Errorf("%s: %s now refuses %#v", c.crd.Origin, path, probe)
		case !was && is && !c.crd.Loosened:
			c.t.Errorf("%s: %s now takes %#v, and no finding says so", c.crd.Origin, path, probe)
		case !was && is:
			c.looser++
		case !was:
			c.refused++
		}
	}
	for name, field := range before.Properties {
		if path != ".metadata" || name == "name" {
			c.compare(path+"."+name, field, after.Properties[name])
		}
	}
	if before.Items != nil && before.Items.Schema != nil {
		c.compare(path+"[]", *before.Items.Schema, *after.Items.Schema)
	}
	if before.AdditionalProperties != nil && before.AdditionalProperties.Schema != nil && after.AdditionalProperties != nil {
		c.compare(path+".*", *before.AdditionalProperties.Schema, *after.AdditionalProperties.Schema)
	}
}

func TestCorpusIsNoStricterAndLooserOnlyWithAFinding(t *testing.T) {
	harness.Long(t)
	crds, loosened, unreadable := corpuscrd.Load(t), 0, 0
	c := comparison{t: t}
	for _, c.crd = range crds {
		if c.crd.Loosened {
			loosened++
		}
		for _, version := range corpuscrd.Versions(c.crd.Converted) {
			name := version["name"].(string)
			original := corpuscrd.Schema(c.crd.Original, name)
			if before := corpuscrd.Parse(original); len(original) > 0 && reflect.DeepEqual(before, spec.Schema{}) {
				unreadable++
			} else {
				c.compare("", before, corpuscrd.Parse(corpuscrd.Schema(c.crd.Converted, name)))
			}
			if shared := corpuscrd.Field(c.crd.Original, "spec", "subresources"); shared != nil && !reflect.DeepEqual(shared, version["subresources"]) {
				t.Errorf("%s: %s lost its subresources", c.crd.Origin, name)
			}
			columns, _ := corpuscrd.Field(c.crd.Original, "spec", "additionalPrinterColumns").([]any)
			if kept, _ := version["additionalPrinterColumns"].([]any); len(kept) < len(columns) {
				t.Errorf("%s: %s lost printer columns", c.crd.Origin, name)
			}
		}
		if len(corpuscrd.Versions(c.crd.Converted)) < max(1, len(corpuscrd.Versions(c.crd.Original))) {
			t.Errorf("%s lost a version", c.crd.Origin)
		}
	}
	t.Logf("%d CRDs, %d loosened, %d schemas that the library cannot read; on %d fields, %d of %d refused values are still refused",
		len(crds), loosened, unreadable, c.fields, c.refused, c.refused+c.looser)
	if c.refused < 99*c.looser || c.refused == 0 {
		t.Error("too little validation was kept")
	}
}
