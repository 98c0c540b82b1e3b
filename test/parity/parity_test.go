// Package parity holds the compiler against `opm render`, on real bundles.
package parity

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/alpha/model"
	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/proto"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/compile"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	h "catalogsync/test/harness"
)

// fewBundles are early in the archive, so that little of it has to be unpacked.
var fewBundles = []string{"3scale-community-operator", "ack-acm-controller/1.0.0", "ack-apigateway-controller/1.0.4"}

// explainedBy has the findings that can account for a difference in each aspect. None accounts for another name or version.
var explainedBy = map[string][]finding.Code{
	"properties":     {finding.InvalidProperties, finding.DiffersFromOpm, finding.AmbiguousValue, finding.UnreadableFile},
	"dependencies":   {finding.InvalidProperties, finding.DiffersFromOpm},
	"related images": {finding.NotInFBC},
}

// refusalCodes are the warnings that can say why opm refuses a bundle.
var refusalCodes = []finding.Code{finding.MissingCRD, finding.NotInstallable, finding.UnreadableFile, finding.InvalidProperties, finding.DiffersFromOpm, finding.CRDLoosened}

// TestAgreementWithOpmRender takes a sample, or the whole 2026 set if CATALOGSYNC_PARITY is `full`.
func TestAgreementWithOpmRender(t *testing.T) {
	h.Opm(t)
	wanted := fewBundles
	if os.Getenv("CATALOGSYNC_PARITY") == "full" {
		wanted = nil
	} else {
		t.Setenv("CATALOGSYNC_OPM_CACHE", "") // The cache is by package, and the sample has parts of packages.
	}
	root := h.Operators2026(t, wanted...)
	if wanted != nil {
		addRefusedBundles(t, root)
	}
	var mu sync.Mutex
	outcomes, total := map[string]int{}, 0
	packages := bundleFolders(t, root)
	t.Run("packages", func(t *testing.T) {
		for _, name := range slices.Sorted(maps.Keys(packages)) {
			total += len(packages[name])
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				rendered := renderPackage(t, root, name, packages[name])
				for _, folder := range packages[name] {
					outcome := compare(t, root, folder, rendered)
					mu.Lock()
					outcomes[outcome]++
					mu.Unlock()
				}
			})
		}
	})
	for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
		t.Logf("%5d of %d: %s", outcomes[outcome], total, outcome)
	}
	if outcomes[agreed] == 0 {
		t.Error("no bundle agrees")
	}
	if wanted != nil && (outcomes[refusedAndHeld] != 1 || outcomes[refusedAndReported] != 2) {
		t.Error("of the bundles that opm refuses, one must be held back and two reported")
	}
}

// addRefusedBundles writes a package with three bundles that opm refuses, since it accepts all of the 2026 set.
func addRefusedBundles(t *testing.T, root string) {
	for i, edit := range [][2]string{
		{"kind: Widget, version: v1", "kind: Widget, version: v2"},
		{"", ""},
		{"kind: ClusterServiceVersion", "kind: ConfigMap"},
		{"storage: true", "storage: sure"},
	} {
		version := fmt.Sprintf("1.%d.0", i)
		files := sample.Operator{Name: "flawed"}.Bundle(sample.Version{Version: version}, "stable")
		for i := range files {
			files[i].Data = bytes.Replace(files[i].Data, []byte(edit[0]), []byte(edit[1]), 1)
		}
		h.WriteFiles(t, filepath.Join(root, "flawed", version), files)
	}
}

const (
	agreed             = "opm accepts, and we agree"
	refusedAndHeld     = "opm refuses, and we hold it back"
	refusedAndReported = "opm refuses, and we serve it with a finding"
)

// compare returns the kind of outcome for one bundle, and fails the test if no finding explains it.
func compare(t *testing.T, root, folder string, rendered rendering) string {
	ours, notes := compileFolder(t, filepath.Join(root, folder))
	explained := func(codes []finding.Code) bool {
		return slices.ContainsFunc(notes, func(n finding.Note) bool { return slices.Contains(codes, n.Code) })
	}
	reason, refused := rendered.Refused[folder]
	switch {
	case refused && ours == nil:
		return refusedAndHeld
	case refused && explained(refusalCodes):
		t.Logf("%s: opm says %.300q, and we say %.600s", folder, reason, fmt.Sprint(notes))
		return refusedAndReported
	case refused:
		t.Errorf("%s is served with %v, while opm says %s", folder, notes, reason)
		return "unexplained"
	case ours == nil:
		cause := notes[slices.IndexFunc(notes, func(n finding.Note) bool { return n.Code.IsError() })]
		t.Logf("%s is held back: %s", folder, cause.Message)
		return "opm accepts, and we hold it back with " + string(cause.Code)
	}
	// Two folders can hold one name, and then the nearer of opm's bundles is this folder's.
	different, theirs := []string{"name"}, facts{}
	for _, bundle := range rendered.Bundles {
		if bundle.Name != ours["name"][0] {
			continue
		}
		each := factsOf(t, bundle, dependenciesByOpm(t, bundle))
		if aspects := ours.differences(each); len(theirs) == 0 || len(aspects) < len(different) {
			different, theirs = aspects, each
		}
	}
	for _, aspect := range different {
		report := fmt.Sprintf("%s differs in %s: only we have %q, and only opm has %q", folder, aspect, without(ours[aspect], theirs[aspect]), without(theirs[aspect], ours[aspect]))
		if !explained(explainedBy[aspect]) {
			t.Errorf("%s; the findings are %v", report, notes)
			return "unexplained"
		}
		t.Log(report)
	}
	if len(different) > 0 {
		return "opm accepts, and a finding explains a difference in " + strings.Join(different, " and ")
	}
	return agreed
}

func without(all, others []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(each string) bool { return slices.Contains(others, each) })
}

// facts has a sorted set of lines for each aspect of a bundle.
type facts map[string][]string

func (f facts) differences(other facts) []string {
	return slices.DeleteFunc([]string{"name", "version", "properties", "dependencies", "related images"}, func(aspect string) bool {
		return slices.Equal(f[aspect], other[aspect])
	})
}

func factsOf(t *testing.T, bundle declcfg.Bundle, dependencies []*api.Dependency) facts {
	line := func(kind string, value []byte) string {
		var decoded any
		h.Check(t, json.Unmarshal(value, &decoded))
		sorted, err := json.Marshal(decoded)
		h.Check(t, err)
		return kind + " " + string(sorted)
	}
	found := facts{"name": {bundle.Name}}
	for _, p := range bundle.Properties {
		aspect := "properties"
		if p.Type == property.TypePackage {
			aspect = "version"
		}
		found[aspect] = append(found[aspect], line(p.Type, p.Value))
	}
	for _, d := range dependencies {
		found["dependencies"] = append(found["dependencies"], line(d.Type, []byte(d.Value)))
	}
	for _, related := range bundle.RelatedImages {
		found["related images"] = append(found["related images"], related.Name+"="+related.Image)
	}
	for aspect, lines := range found {
		found[aspect] = slices.Compact(slices.Sorted(slices.Values(lines)))
	}
	return found
}

// dependenciesByOpm returns what `opm serve` would send for a rendered bundle.
func dependenciesByOpm(t *testing.T, bundle declcfg.Bundle) []*api.Dependency {
	served, err := api.ConvertModelBundleToAPIBundle(model.Bundle{Package: new(model.Package), Channel: new(model.Channel), Properties: bundle.Properties})
	h.Check(t, err)
	return served.Dependencies
}

// compileFolder returns no facts for a bundle that is held back.
func compileFolder(t *testing.T, dir string) (facts, []finding.Note) {
	var files []archive.File
	h.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !bundleformat.Holds(path) {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		files = append(files, archive.File{Path: path, Data: data})
		return err
	}))
	draft, notes := compile.Compile(files, compile.Options{ConvertCRDs: true, Limits: limit.Default()})
	if draft == nil {
		return nil, notes
	}
	// opm renders a bundle apart from any graph, so ours is put in a channel of its own.
	stored := &draft.Bundles[0]
	if stored.Placement == nil {
		t.Fatalf("%s did not compile as a single bundle", dir)
	}
	stored.Placement.Channels, stored.Placement.ChannelEdges = []string{"only"}, nil
	// The FBC would only repeat the other manifests, which are not compared.
	stored.Manifests, stored.Trimmed = stored.Manifests[:1], nil
	opened, err := catalog.Load(draft.Index, draft)
	h.Check(t, err)
	members, joined := catalog.Assemble("parity", []catalog.Part{{Repository: stored.Placement.Package, Artifact: opened}})
	if len(members) != 1 {
		t.Fatalf("%s makes no package: %v", dir, joined)
	}
	var fbc bytes.Buffer
	h.Check(t, members[0].WriteFBC(&fbc))
	exported := decodeBundles(t, &fbc)
	if len(exported) == 0 {
		i := slices.IndexFunc(joined, func(f catalog.Finding) bool { return f.Code == finding.NotInFBC })
		if i < 0 {
			t.Fatalf("%s is not in the FBC, and has only the findings %v", dir, joined)
		}
		notes = append(notes, finding.Note{Code: finding.NotInFBC, Message: joined[i].Message})
		exported = []declcfg.Bundle{{}}
	}
	// All but the images comes from the message, since that is what OLM gets.
	data, err := members[0].Bundles[0].AppendMessage(nil, false)
	h.Check(t, err)
	var message api.Bundle
	h.Check(t, proto.Unmarshal(data, &message))
	served := declcfg.Bundle{Name: message.CsvName, RelatedImages: exported[0].RelatedImages}
	for _, p := range message.Properties {
		served.Properties = append(served.Properties, property.Property{Type: p.Type, Value: json.RawMessage(p.Value)})
	}
	return factsOf(t, served, message.Dependencies), notes
}
