package compile

import (
	"strings"
	"testing"
)

func TestOnlyTheDescriptionsOfSchemasAreDropped(t *testing.T) {
	// DROPPED stands for a description that must go. All else must stay as it is written.
	const crd = `{"description":"a","metadata":{"annotations":{"description":"b"}},"spec":{` +
		`"validation":{"openAPIV3Schema":{DROPPED"type":"object"}},` +
		`"versions":[{"additionalPrinterColumns":[{"description":"c"}],"description":"d","schema":{"openAPIV3Schema":{DROPPED"properties":{` +
		`"description":{DROPPED"default":{"description":"e"},"enum":[{"description":"f"}],"pattern":"\u003c\/é"},` +
		`"items":{"items":{DROPPED"maximum":9007199254740993,"minimum":1.0}},` +
		`"properties":{"additionalProperties":true,"anyOf":[{DROPPED"not":{DROPPED"type":"string"}},{}],"dependencies":{"a":["description"]}}}}}}]}}`
	whole := strings.ReplaceAll(crd, "DROPPED", `"description":"Some \"words\".",`)
	got, err := dropDescriptions([]byte(whole))
	if want := strings.ReplaceAll(crd, "DROPPED", ""); err != nil || string(got) != want {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
	for length := range len(whole) {
		if _, err := dropDescriptions([]byte(whole[:length])); err == nil {
			t.Fatalf("no error for %s", whole[:length])
		}
	}
}
