package catalog_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/limit"
	"catalogsync/internal/report/lint"
	h "catalogsync/test/harness"
)

func compileFiles(t testing.TB, files []archive.File) ([]catalog.Member, []catalog.Finding) {
	t.Helper()
	artifact, findings := lint.Compile(files, lint.Options{ConvertCRDs: true})
	if (artifact == nil) != catalog.HasError(findings) {
		t.Fatalf("there is an artifact: %t; the findings are %+v", artifact != nil, findings)
	}
	if artifact == nil {
		return nil, findings
	}
	return catalog.Assemble("test", []catalog.Part{{Repository: "repo", Artifact: artifact}})
}

func tidyOperator() sample.Operator {
	operator := sample.New("a", "1.0.0", "1.1.0")
	operator.Channels[0].Name, operator.Summary = "4.10", "Opérateur 🚀 a/b"
	return operator
}

func eachFile(change func(*archive.File)) []archive.File {
	files := tidyOperator().Files()
	for i := range files {
		change(&files[i])
	}
	return files
}

func replacing(pairs ...string) []archive.File {
	return eachFile(func(f *archive.File) { f.Data = []byte(strings.NewReplacer(pairs...).Replace(string(f.Data))) })
}

func plus(path, content string) []archive.File {
	return append(tidyOperator().Files(), archive.File{Path: path, Data: []byte(content)})
}

func singleFile(t testing.TB) []archive.File {
	files := tidyOperator().Files()
	list := func(items ...archive.File) (text string) {
		for _, item := range items {
			text += "- " + strings.ReplaceAll(string(item.Data), "\n", "\n  ") + "\n"
		}
		return text
	}
	data, err := yaml.Marshal(map[string]map[string]string{"data": {
		"packages": strings.ReplaceAll(list(files[0]), `"4.10"`, "4.10"), "clusterServiceVersions": list(files[1], files[3]), "customResourceDefinitions": list(files[2]),
	}})
	h.Check(t, err)
	return []archive.File{{Path: "bundle.yaml", Data: data}}
}

func asJSON(t *testing.T, data []byte) []byte {
	compact, err := yaml.YAMLToJSON(data)
	h.Check(t, err)
	var indented bytes.Buffer
	h.Check(t, json.Indent(&indented, compact, "", "\t"))
	return []byte(strings.NewReplacer("🚀", `\ud83d\ude80`, "/", `\/`).Replace(indented.String()))
}

func TestMojibakeInJSONPassesThrough(t *testing.T) {
	members, findings := compileFiles(t, plus("1.0.0/x.json", `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x"}, "data": {"a": "\u0080\u0085\u0099"}}`))
	manifests, err := members[0].Bundles[0].Manifests()
	if h.Check(t, err); len(findings) > 0 || !bytes.Contains(manifests[1], []byte("\u0080\u0085\u0099")) {
		t.Errorf("got %q, %+v", manifests[1], findings)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := tidyOperator().Files()
	want, _ := compileFiles(t, clean)
	if want[0].DefaultChannel != "4.10" || want[0].Bundles[0].Summary != tidyOperator().Summary {
		t.Fatalf("the clean files give %+v", want[0])
	}
	together := func(path string, files ...archive.File) archive.File {
		joined := archive.File{Path: path}
		for _, file := range files {
			joined.Data = append(append(joined.Data, "---\n# a comment\n---\n"...), file.Data...)
		}
		return joined
	}
	for name, files := range map[string][]archive.File{
		"BOM":  eachFile(func(f *archive.File) { f.Data = append([]byte("\uFEFF"), f.Data...) }),
		"CRLF": replacing("\n", "\r\n"),
		"UTF-16": eachFile(func(f *archive.File) {
			f.Data, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(f.Data)
		}),
		".yml":         eachFile(func(f *archive.File) { f.Path = strings.Replace(f.Path, ".yaml", ".YML", 1) }),
		"no extension": eachFile(func(f *archive.File) { f.Path = strings.TrimSuffix(f.Path, ".yaml") }),
		"./":           eachFile(func(f *archive.File) { f.Path = "./more/./" + f.Path }),
		"JSON": eachFile(func(f *archive.File) {
			f.Path, f.Data = f.Path+".json", asJSON(t, f.Data)
		}),
		"joined files":             {clean[0], clean[3], clean[4], {Path: "1.0.0/all.yaml", Data: slices.Concat([]byte("\uFEFF"), clean[1].Data, []byte("---\n\uFEFF"), clean[2].Data)}},
		"a JSON stream with a BOM": {clean[0], clean[3], clean[4], {Path: "1.0.0/all.json", Data: slices.Concat([]byte("\uFEFF"), asJSON(t, clean[1].Data), asJSON(t, clean[2].Data))}},
		"an unquoted channel":      replacing(`"4.10"`, "4.10"),
		"letter case":              replacing("packageName", "PackageName", "currentCSV", "currentCsv"),
		"no default channel":       replacing(`defaultChannel: "4.10"`, ""),
		"YAML 1.1 booleans":        replacing("served: true", "served: yes"),
		"anchors":                  replacing("matchLabels: {", "matchLabels: &labels {", `labels: {app: "a"}`, "labels: {<<: *labels}"),
		"several documents":        {clean[0], together("1/all.yaml", clean[1:3]...), together("2/all.yaml", clean[4], clean[3])},
		"the flat layout":          {clean[0], together("a.yaml", clean[1]), together("b.yaml", clean[2]), together("c.yaml", clean[3])},
		"the single-file layout":   singleFile(t),
		"macOS litter":             plus("1.0.0/._csv.yaml", "\x00\x05\x16\x07"),
		"a README":                 plus("1.0.0/README.md", "# Title\n\n* a: b\n\t{{ not yaml"),
		"a kustomization":          plus("1.0.0/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"),
		"a copied folder":          append(plus("copy/csv.yaml", string(clean[1].Data)), archive.File{Path: "copy/crd.yaml", Data: clean[2].Data}),
	} {
		t.Run(name, func(t *testing.T) {
			unpacked, err := archive.Unpack(sample.Pack("top", files), limit.Default())
			h.Check(t, err)
			got, findings := compileFiles(t, unpacked)
			if len(findings) > 0 || got[0].Digest() != want[0].Digest() {
				t.Errorf("the result differs from the clean files'; findings: %+v", findings)
			}
		})
	}
}

func TestFindingsNameTheFileAndTheCause(t *testing.T) {
	clean := tidyOperator().Files()
	for _, c := range []struct {
		files []archive.File
		want  string
	}{
		{plus("1.0.0/x.yaml", "a: [b"), "warning unreadable-file repo: 1.0.0/x.yaml is left out: yaml: line"},
		{plus("1.0.0/x.yaml", "apiVersion: v1\nKind: Secret\nmetadata: {name: x}"), "keys are case-sensitive"},
		{plus("1.0.0/x.yaml", "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: x}"), "warning not-installable repo: 1.0.0/x.yaml: OLM cannot create a Deployment"},
		{plus("2.0.0/x.yaml", strings.ReplaceAll(string(clean[1].Data), "1.0.0", "2.0.0")), "warning unreachable-csv repo: 2.0.0/x.yaml: no channel reaches a.v2.0.0"},
		{clean[:4], "warning missing-crd repo: 1.1.0/csv.yaml: a.v1.1.0 owns CRD widgets.a.example.com"},
		{replacing(`defaultChannel: "4.10"`, "defaultChannel: beta"), "warning wrong-default-channel"},
		{replacing("  annotations:\n", "  annotations:\n    olm.properties: '[{'\n"), "warning invalid-properties"},
		{replacing("  annotations:\n", "  annotations:\n    certified: false\n"), "metadata.annotations has the wrong type: it must be text in quotes, but is of type bool"},
		{replacing("é", "\xe9"), "1.0.0/csv.yaml is left out: yaml: invalid trailing UTF-8"},
		{replacing("channels:\n", "channels: stable\nother:\n"), "package.yaml is left out: channels has the wrong type: it must be a list"},
		{replacing(`name: "4.10"`, "name: a/b"), "error invalid-name package.yaml"},
		{plus("other.yaml", "packageName: a\nchannels: [{name: x, currentCSV: a.v1.0.0}]"), "error duplicate-package package.yaml and other.yaml"},
		{replacing("channels:\n", "channels:\n  - {name: '4.10', currentCSV: a.v1.0.0}\n"), "error duplicate-channel"},
		{replacing(`packageName: "a"`, ""), `error invalid-name package.yaml: packageName ""`},
		{replacing("    currentCSV", "\tcurrentCSV"), "line 5 is indented with a tab"},
		{nil, "error no-package-file"},
	} {
		_, findings := compileFiles(t, c.files)
		var text strings.Builder
		for _, f := range findings {
			fmt.Fprintln(&text, f.Severity, f.Code, f.Message)
		}
		if !strings.Contains(text.String(), c.want) {
			t.Errorf("want %q in:\n%s", c.want, &text)
		}
	}
}

// Manifests must mean to us what they mean to kubectl, which reads them with sigs.k8s.io/yaml.
func TestManifestsPassThroughAsKubectlReadsThem(t *testing.T) {
	const scalars = "[yes, No, 'on', y, ~, 0755, 0x1F, 1_000, 1e3, 1.10, 12345678901234567890, 2020-01-02, 2020-01-02T03:04:05Z, !!str 1, !!binary aGk=, 1:30, <a&b>]"
	object := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: x}\nvalues: " + scalars + "\n1: {a: 1, a: 2}\n"
	members, _ := compileFiles(t, plus("1.0.0/x.yaml", object))
	manifests, err := members[0].Bundles[0].Manifests()
	h.Check(t, err)
	want, err := yaml.YAMLToJSON([]byte(object))
	h.Check(t, err)
	var got bytes.Buffer
	if json.HTMLEscape(&got, manifests[1]); got.String() != string(want) {
		t.Errorf("got  %s\nwant %s", &got, want)
	}
}

// FuzzCompile splits its input into files at form feeds, each with its path on the first line.
// Whatever compiles must open, and must give an FBC that opm's own validation accepts.
func FuzzCompile(f *testing.F) {
	skipping := sample.New("a", "1.0.0", "1.1.0", "1.2.0")
	skipping.Versions[2].Skips, skipping.Versions[2].SkipRange = []string{"1.1.0"}, "<1.2.0"
	bundle := append(skipping.Bundle(skipping.Versions[2], "stable", "fast"), archive.File{
		Path: "metadata/dependencies.yaml", Data: []byte("dependencies: [{type: olm.package, value: {packageName: b, version: '>1.0.0'}}]"),
	})
	oldCRD := plus("1.0.0/old.yaml", "apiVersion: apiextensions.k8s.io/v1beta1\nkind: CustomResourceDefinition\nmetadata: {name: x}\nspec: {group: g, version: v1, names: {kind: X},\n"+
		" validation: {openAPIV3Schema: {properties: {a: {type: array, oneOf: [{items: {type: string}}], x-kubernetes-list-type: map}}}}}")
	for _, files := range [][]archive.File{skipping.Files(), singleFile(f), bundle, oldCRD} {
		var seed []byte
		for _, file := range files {
			seed = fmt.Appendf(seed, "%s\n%s\f", file.Path, file.Data)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var files []archive.File
		for piece := range bytes.SplitSeq(data, []byte("\f")) {
			path, content, _ := bytes.Cut(piece, []byte("\n"))
			files = append(files, archive.File{Path: string(path), Data: content})
		}
		members, _ := compileFiles(t, files)
		var fbc bytes.Buffer
		for _, member := range members {
			h.Check(t, member.WriteFBC(&fbc))
		}
		loaded, err := declcfg.LoadReader(&fbc)
		h.Check(t, err)
		_, err = declcfg.ConvertToModel(*loaded)
		h.Check(t, err)
	})
}
