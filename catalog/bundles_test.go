package catalog_test

import (
	"bytes"
	"fmt"
	"slices"
	"sort"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/report/lint"
)

// looseBundle is a bundle of the package p, as an image or a folder holds it.
type looseBundle struct {
	version, replaces, skips, skipRange string
	// channels is a comma list, stable if empty. The default is the one marked with a star, if any.
	channels string
	tag      string
	extra    map[string]string
}

func (b looseBundle) files() []archive.File {
	channels, defaultChannel := strings.ReplaceAll(b.channels, "*", ""), ""
	if channels == "" {
		channels = "stable"
	}
	if _, marked, found := strings.Cut(b.channels, "*"); found {
		defaultChannel, _, _ = strings.Cut(marked, ",")
	}
	files := sample.Operator{Name: "p"}.Bundle(sample.Version{Version: b.version, Replaces: b.replaces, Skips: strings.Fields(b.skips), SkipRange: b.skipRange}, channels)
	annotations := &files[len(files)-1].Data
	*annotations = bytes.Replace(*annotations, fmt.Appendf(nil, "default.v1: %q", channels), fmt.Appendf(nil, "default.v1: %q", defaultChannel), 1)
	for path, text := range b.extra {
		files = append(files, archive.File{Path: path, Data: []byte(text)})
	}
	return files
}

// joinLoose returns the package, which may be nil, and a line for each finding.
func joinLoose(bundles ...looseBundle) (*catalog.Package, string) {
	var parts []catalog.Part
	var findings []catalog.Finding
	for _, b := range bundles {
		artifact, found := lint.Compile(b.files(), lint.Options{ConvertCRDs: true})
		if artifact == nil {
			findings = append(findings, found...)
			continue
		}
		if b.tag == "" {
			b.tag = b.version
		}
		parts = append(parts, catalog.Part{Repository: "p", Release: b.tag, Artifact: artifact})
	}
	members, found := catalog.Assemble("s", parts)
	var lines string
	for _, finding := range append(findings, found...) {
		lines += string(finding.Code) + " " + finding.Message + "\n"
	}
	if len(members) == 0 {
		return nil, lines
	}
	return members[0].Package, lines
}

// drawGraph writes each entry as VERSION>REPLACES[SKIPS], the head first, with a star on the default channel.
func drawGraph(pkg *catalog.Package) string {
	var words []string
	for _, channel := range pkg.Channels {
		words = append(words, map[bool]string{true: "*"}[channel.Name == pkg.DefaultChannel]+channel.Name+":")
		for _, entry := range channel.Entries {
			words = append(words, strings.TrimSuffix(strings.TrimSuffix(fmt.Sprint(entry.Name, ">", entry.Replaces, entry.Skips), "[]"), ">"))
		}
	}
	return strings.NewReplacer("p.v", "", ".0.0", "").Replace(strings.Join(words, " "))
}

func TestTheGraphRule(t *testing.T) {
	type b = looseBundle
	for name, c := range map[string]struct {
		bundles       []b
		want, finding string
	}{
		"no edges":                     {[]b{{version: "10.0.0"}, {version: "2.0.0"}, {version: "2.0.0-rc.1"}}, "*stable: 10>2 2>2-rc.1 2-rc.1", "inferred-edge"},
		"builds of one version":        {[]b{{version: "1.0.0+10"}, {version: "1.0.0+9"}}, "*stable: 1+10>1+9 1+9", "p.v1.0.0+9 to p.v1.0.0+10"},
		"written edges win":            {[]b{{version: "1.0.0", replaces: "2.0.0"}, {version: "2.0.0"}}, "*stable: 1>2 2", "stuck-version"},
		"skips count as edges":         {bundles: []b{{version: "1.0.0"}, {version: "2.0.0", skips: "1.0.0"}}, want: "*stable: 2>[1] 1"},
		"a skipRange declares an edge": {bundles: []b{{version: "1.0.0"}, {version: "2.0.0", skipRange: "<2.0.0"}}, want: "*stable: 2>1 1"},
		"a middle version was deleted": {[]b{{version: "1.0.0"}, {version: "3.0.0", replaces: "2.0.0"}, {version: "4.0.0", replaces: "3.0.0"}}, "*stable: 4>3 3>1[2] 1", ": p.v1.0.0 to p.v3.0.0;"},
		"a fork":                       {[]b{{version: "1.0.0"}, {version: "2.0.0", replaces: "1.0.0"}, {version: "3.0.0", replaces: "1.0.0"}}, "*stable: 3>1[2] 2>1 1", ": p.v2.0.0 to p.v3.0.0;"},
		"a version inside a chain":     {[]b{{version: "1.0.0"}, {version: "2.0.0"}, {version: "3.0.0", replaces: "1.0.0"}}, "*stable: 3>1[2] 2 1", ": p.v2.0.0 to p.v3.0.0;"},
		"a chain inside one edge": {
			[]b{{version: "1.0.0"}, {version: "2.0.0"}, {version: "3.0.0", replaces: "2.0.0"}, {version: "4.0.0", replaces: "1.0.0"}}, "*stable: 4>3[1] 3>2 2 1", ": p.v3.0.0 to p.v4.0.0;"},
		"the oldest was deleted": {[]b{{version: "2.0.0", replaces: "1.0.0"}}, "*stable: 2>1", "dangling-replaces"},
		"the highest default wins": {
			[]b{{version: "1.0.0", channels: "*a,b"}, {version: "2.0.0", channels: "*b"}, {version: "3.0.0", channels: "a"}}, "a: 3>1 1 *b: 2>1 1", "inferred-edge"},
		"no default":          {[]b{{version: "1.0.0", channels: "b"}, {version: "2.0.0", channels: "c"}, {version: "1.5.0", channels: "a"}}, "a: 1.5.0 b: 1 *c: 2", "wrong-default-channel p:2.0.0"},
		"a cycle":             {[]b{{version: "1.0.0", replaces: "2.0.0"}, {version: "2.0.0", replaces: "1.0.0"}}, "*stable: 2>1", "cycle p:1.0.0"},
		"two tags":            {bundles: []b{{version: "1.0.0"}, {version: "1.0.0", tag: "latest"}}, want: "*stable: 1"},
		"one name, two forms": {[]b{{version: "1.0.0", tag: "dev", skips: "0.1.0"}, {version: "1.0.0", tag: "v1.0.0"}}, "*stable: 1", "duplicate-csv p:dev"},
		"no version":          {[]b{{version: "1.0.0"}, {version: "2.x"}}, "*stable: 1", "invalid-version"},
	} {
		t.Run(name, func(t *testing.T) {
			pkg, findings := joinLoose(c.bundles...)
			if got := drawGraph(pkg); got != c.want || !strings.Contains(findings, c.finding) || (c.finding == "" && findings != "") {
				t.Errorf("got %q, want %q; findings: %s", got, c.want, findings)
			}
		})
	}
}

func TestAnyBundlesMakeOneHeadInAnyOrder(t *testing.T) {
	versions := []string{"1.0.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0", "6.0.0"}
	edge := rapid.SampledFrom(append([]string{"", "", "", ""}, versions...))
	rapid.Check(t, func(t *rapid.T) {
		var bundles []looseBundle
		for _, version := range rapid.SliceOfNDistinct(rapid.SampledFrom(versions), 1, 6, rapid.ID).Draw(t, "versions") {
			bundles = append(bundles, looseBundle{version: version, replaces: edge.Draw(t, "replaces"), skips: edge.Draw(t, "skips")})
		}
		pkg, findings := joinLoose(bundles...)
		if pkg == nil {
			return
		}
		entries := pkg.Channels[0].Entries
		if len(entries)+strings.Count("\n"+findings, "\ncycle") != len(bundles) {
			t.Fatalf("a bundle is missing from %s with no finding", drawGraph(pkg))
		}
		// Taking away entries that nothing supersedes must start with the head alone, and leave none.
		for left := slices.Clone(entries); len(left) > 0; {
			rest := slices.DeleteFunc(slices.Clone(left), func(e catalog.Entry) bool {
				return !slices.ContainsFunc(left, func(other catalog.Entry) bool { return other.Supersedes(e.Name) })
			})
			if len(rest) == len(left) || (len(left) == len(entries) && (len(rest) != len(left)-1 || (len(rest) > 0 && rest[0].Name == entries[0].Name))) {
				t.Fatalf("%s has a cycle, or not one head", drawGraph(pkg))
			}
			left = rest
		}
		if shuffled, _ := joinLoose(rapid.Permutation(bundles).Draw(t, "order")...); shuffled.Digest() != pkg.Digest() {
			t.Fatalf("%s became %s in another order", drawGraph(pkg), drawGraph(shuffled))
		}
	})
}

func TestDeclaredDependenciesAndProperties(t *testing.T) {
	pkg, findings := joinLoose(looseBundle{version: "1.0.0", extra: map[string]string{
		"metadata/dependencies.yaml": `dependencies: [{type: olm.package, value: {packageName: q, version: ">1.0.0"}},
  {type: olm.gvk, value: {group: g, version: v1, kind: K}}, {type: olm.label, value: {label: l}}, {type: olm.constraint, value: {cel: {rule: "true"}}}]`,
		"metadata/properties.yaml": `properties: [{type: olm.maxOpenShiftVersion, value: "4.8"}, {type: olm.package, value: {packageName: other, version: 9.0.0}}]`,
	}})
	properties, err := pkg.Bundles[0].Properties()
	var got []string
	for _, p := range properties {
		got = append(got, p.Type+" "+string(p.Value))
	}
	want := []string{
		`olm.constraint {"cel":{"rule":"true"}}`,
		`olm.gvk {"group":"p.example.com","kind":"Widget","version":"v1"}`,
		`olm.gvk.required {"group":"g","kind":"K","version":"v1"}`,
		`olm.label.required {"label":"l"}`,
		`olm.maxOpenShiftVersion "4.8"`,
		`olm.package {"packageName":"p","version":"1.0.0"}`,
		`olm.package.required {"packageName":"q","versionRange":">1.0.0"}`,
	}
	if err != nil || strings.Count(findings, "\n") != 1 || !strings.Contains(findings, "properties[1] (olm.package) is left out") || !slices.Equal(got, want) {
		t.Errorf("%v %s\n%s", err, findings, strings.Join(got, "\n"))
	}
}

func TestFindingsAboutABundle(t *testing.T) {
	for name, c := range map[string]struct{ path, text, finding, refusal string }{
		"nothing amiss": {path: "manifests/role.yaml", text: "{apiVersion: rbac.authorization.k8s.io/v1beta1, kind: Role, metadata: {name: a}}"},
		"a removed API": {"manifests/budget.yaml", "{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: a}}",
			"removed-api p:1.0.0: manifests/budget.yaml: PodDisruptionBudget needs policy/v1beta1, which Kubernetes 1.25 removed", "it uses a removed API"},
		"another kind": {"manifests/job.yaml", "{apiVersion: batch/v1, kind: Job, metadata: {name: a}}", "not-installable", "it holds an unsupported kind"},
		"a loosened CRD": {path: "manifests/old.yaml", finding: "crd-loosened p:1.0.0: manifests/old.yaml: to serve CRD as.b.c as v1, its validation was loosened at .spec (type)",
			text: "{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition, metadata: {name: as.b.c}, spec: {group: b.c, names: {plural: as, kind: A}, version: v1, validation: {openAPIV3Schema: {properties: {spec: {type: map}}}}}}"},
		"a dependency": {path: "metadata/dependencies.yaml", text: "dependencies: [{type: olm.gvk, value: {group: g, version: v1, kind: K}}]", refusal: "it has dependencies"},
	} {
		t.Run(name, func(t *testing.T) {
			pkg, findings := joinLoose(looseBundle{version: "1.0.0", extra: map[string]string{c.path: c.text}})
			if refusal := pkg.Bundles[0].RefusedByOLMv1; refusal != c.refusal || !strings.Contains(findings, c.finding) || (c.finding == "" && findings != "") {
				t.Errorf("OLM v1's refusal is %q; findings: %s", refusal, findings)
			}
		})
	}
}

func TestInferredEdgesDoNotPushABundlePastAMessage(t *testing.T) {
	// The top bundle replaces the oldest, and is made to skip the two long branches that its skipRange covers.
	version := func(major, patch int) string {
		return fmt.Sprintf("%d.0.%d-%s", major, patch, strings.Repeat("x", 200))
	}
	const length = 25
	var branches []looseBundle
	for major := 1; major <= 2; major++ {
		branches = append(branches, looseBundle{version: version(major, 0)})
		for patch := 1; patch < length; patch++ {
			branches = append(branches, looseBundle{version: version(major, patch), replaces: version(major, patch-1)})
		}
	}
	top := func(kibibytes int) looseBundle {
		padding := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: " + strings.Repeat("a", 4<<20-kibibytes<<10) + "}}"
		return looseBundle{version: "3.0.0", replaces: version(1, 0), skipRange: "<3.0.0", extra: map[string]string{"manifests/padding.yaml": padding}}
	}
	spare := sort.Search(32, func(kibibytes int) bool {
		alone, _ := joinLoose(top(kibibytes))
		return alone != nil
	})
	pkg, findings := joinLoose(append(branches, top(spare))...)
	if len(pkg.Bundles) != 2*length || !strings.Contains(findings, `bundle-too-large p:3.0.0: with the edges that join it to channel "stable"`) {
		t.Errorf("%d bundles are served; findings: %.500s", len(pkg.Bundles), findings)
	}
}

func TestOnlyAChangedPackageIsJoinedAgain(t *testing.T) {
	part := func(name, version string) catalog.Part {
		artifact, findings := lint.Compile(sample.Operator{Name: name}.Bundle(sample.Version{Version: version}, "stable"), lint.Options{})
		if artifact == nil {
			t.Fatal(findings)
		}
		return catalog.Part{Repository: name, Release: version, Artifact: artifact}
	}
	var assembler catalog.Assembler
	parts := []catalog.Part{part("a", "1.0.0"), part("b", "1.0.0")}
	before := assembler.Assemble("s", parts).Members
	after := assembler.Assemble("s", append(parts, part("b", "2.0.0"))).Members
	if head := after[1].Channels[0].Head(); after[0].Package != before[0].Package || head.Name != "b.v2.0.0" || !slices.Equal(head.Inferred, []string{"b.v1.0.0"}) {
		t.Errorf("a was joined again, or b was not: its head is %+v", head)
	}
}
