package catalog_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
	"catalogsync/internal/report/lint"
)

func partOf(t *testing.T, repository string, files []archive.File) catalog.Part {
	t.Helper()
	artifact, findings := lint.Compile(files, lint.Options{ConvertCRDs: true})
	if artifact == nil {
		t.Fatal(findings)
	}
	return catalog.Part{Repository: repository, Artifact: artifact}
}

func TestAssemblingSaysWhyEachBundleIsLeftOut(t *testing.T) {
	single := func(repository, version, replaces string) catalog.Part {
		part := partOf(t, repository, looseBundle{version: version, replaces: replaces}.files())
		part.Release = version
		return part
	}
	pinned := func(part catalog.Part, pin string) catalog.Part { part.MaxVersion = pin; return part }
	declaredOnly := func(part catalog.Part) catalog.Part { part.Inference = graph.InferNothing; return part }
	one, two := single("p", "1.0.0", ""), single("p", "2.0.0", "1.0.0")
	for name, test := range map[string]struct {
		parts []catalog.Part
		want  []string
	}{
		"nothing":            {[]catalog.Part{one, two}, nil},
		"a pin":              {[]catalog.Part{pinned(one, "1.0.0"), pinned(two, "1.0.0")}, []string{"p.v2.0.0 pin pins"}},
		"a pin below all":    {[]catalog.Part{pinned(one, "0.1.0")}, []string{"p.v1.0.0 pin pins"}},
		"a pin on a copy":    {[]catalog.Part{one, two, pinned(single("q", "2.0.0", "1.0.0"), "1.0.0")}, nil},
		"no edge":            {[]catalog.Part{declaredOnly(one), declaredOnly(single("p", "2.0.0", ""))}, []string{"p.v1.0.0 notJoined not-joined"}},
		"a cycle":            {[]catalog.Part{single("p", "1.0.0", "2.0.0"), two}, []string{"p.v1.0.0 rejected cycle"}},
		"another repository": {[]catalog.Part{one, single("q", "9.0.0", "")}, []string{"p.v9.0.0 clash package-clash"}},
		"two whole packages": {[]catalog.Part{one, partOf(t, "q", sample.New("p", "1.0.0", "3.0.0").Files())}, []string{"p.v3.0.0 clash package-clash"}},
	} {
		var got []string
		for _, a := range new(catalog.Assembler).Assemble("up", test.parts).Absences.Of("p") {
			got = append(got, fmt.Sprintf("%s %s %s%s", a.Bundle, a.Reason, a.Rule, a.Code))
			if a.Source != "up" || a.Message == "" {
				t.Errorf("%s: %+v lacks its source or its message", name, a)
			}
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAFindingHasFieldsForWhatItIsAbout(t *testing.T) {
	unreached := sample.New("p", "1.0.0")
	unreached.Versions = append(unreached.Versions, sample.Version{Version: "2.0.0"})
	const csv = "csv.yaml"
	brokenHead := sample.New("p", "1.0.0").Files()
	for i, file := range brokenHead {
		if strings.HasSuffix(file.Path, csv) {
			brokenHead[i].Data = slices.Concat(file.Data, []byte("\n\tbroken: ["))
		}
	}
	dangling := sample.New("p", "1.0.0")
	dangling.Versions[0].Replaces = "0.9.0"
	for code, test := range map[finding.Code]struct {
		files []archive.File
		want  finding.Subject
	}{
		finding.UnreachableCSV:   {unreached.Files(), finding.Subject{Bundle: "p.v2.0.0", Version: "2.0.0", File: "2.0.0/csv.yaml"}},
		finding.UnreadableFile:   {brokenHead, finding.Subject{File: "1.0.0/" + csv}},
		finding.MissingHead:      {brokenHead, finding.Subject{Package: "p", Bundle: "p.v1.0.0", File: "package.yaml", CausedBy: "1.0.0/" + csv}},
		finding.DanglingReplaces: {dangling.Files(), finding.Subject{Package: "p", Bundle: "p.v1.0.0", Version: "1.0.0", File: "1.0.0/" + csv}.With("p.v0.9.0")},
		finding.InvalidDependency: {
			looseBundle{version: "1.0.0", extra: map[string]string{"metadata/dependencies.yaml": "dependencies: [1]"}}.files(),
			finding.Subject{Package: "p", Bundle: "p.v1.0.0", Version: "1.0.0", File: "metadata/dependencies.yaml"},
		},
	} {
		_, findings := lint.Compile(test.files, lint.Options{ConvertCRDs: true})
		// The store and the API keep findings as JSON.
		data, _ := json.Marshal(findings)
		var decoded []catalog.Finding
		if err := json.Unmarshal(data, &decoded); err != nil {
			t.Fatal(err)
		}
		var got []finding.Subject
		for _, found := range decoded {
			if found.Code == code {
				got = append(got, found.Subject)
			}
		}
		if diff := cmp.Diff([]finding.Subject{test.want}, got); diff != "" {
			t.Errorf("%s: %s", code, diff)
		}
	}
}
