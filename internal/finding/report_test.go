package finding

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestANoteIsAboutItsScopeUnlessBundlesShareIt(t *testing.T) {
	var report Report
	for _, bundle := range []string{"p.v1", "p.v2"} {
		exit := report.Enter(Subject{Package: "p", Bundle: bundle})
		report.AddAt("crd.yaml", MissingCRD, "shared")
		report.AddOn(bundle+".yaml", NoChannel, "is its own")
		exit()
	}
	report.Add(LimitExceeded, "after")
	want := []Note{
		{MissingCRD, "crd.yaml: shared", Subject{Package: "p", File: "crd.yaml"}},
		{NoChannel, "p.v1.yaml is its own", Subject{Package: "p", Bundle: "p.v1", File: "p.v1.yaml"}},
		{NoChannel, "p.v2.yaml is its own", Subject{Package: "p", Bundle: "p.v2", File: "p.v2.yaml"}},
		{LimitExceeded, "after", Subject{}},
	}
	if diff := cmp.Diff(want, report.Notes); diff != "" {
		t.Error(diff)
	}
}
