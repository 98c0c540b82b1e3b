package blackbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// written is a bundle folder of the package p, as an author might have changed it.
type written []archive.File

func bundleOfP(version string) written {
	return sample.Operator{Name: "p"}.Bundle(sample.Version{Version: version}, "stable")
}

func (w written) with(path, content string) written {
	return append(slices.Clone(w), file(path, content))
}

func (w written) replacing(from, to string) written {
	changed := slices.Clone(w)
	for i := range changed {
		changed[i].Data = bytes.Replace(changed[i].Data, []byte(from), []byte(to), 1)
	}
	if slices.EqualFunc(w, changed, func(a, b archive.File) bool { return bytes.Equal(a.Data, b.Data) }) {
		panic("no file holds " + from)
	}
	return changed
}

func (w written) inSpec(line string) written {
	return w.replacing("  displayName:", "  "+line+"\n  displayName:")
}

func (w written) annotated(line string) written {
	return w.replacing("  annotations:\n", "  annotations:\n    "+line+"\n")
}

func (w written) needing(entries string) written {
	return w.with("metadata/dependencies.yaml", "dependencies: ["+entries+"]")
}

// serveFolders serves the bundles from folders, and checks that opm takes the FBC.
func serveFolders(t *testing.T, bundles ...written) (*h.Daemon, *declcfg.DeclarativeConfig) {
	t.Helper()
	dir := t.TempDir()
	for i, bundle := range bundles {
		h.WriteFiles(t, filepath.Join(dir, "p", fmt.Sprint(i)), bundle)
	}
	daemon := h.StartDaemon(t, "sources:\n"+ocitest.Entry(ns, "type: directory", "path: "+dir))
	daemon.Settle(ns)
	fbc, err := declcfg.LoadReader(strings.NewReader(daemon.Get("/catalogs/" + ns + "/api/v1/all")))
	h.Check(t, err)
	_, err = declcfg.ConvertToModel(*fbc)
	h.Check(t, err)
	return daemon, fbc
}

// listedFirstVersion returns p.v1.0.0 as ListBundles has it.
func listedFirstVersion(t *testing.T, daemon *h.Daemon) *api.Bundle {
	t.Helper()
	const name = "p.v1.0.0"
	bundles := daemon.Dial(ns).Bundles()
	i := slices.IndexFunc(bundles, func(b *api.Bundle) bool { return b.CsvName == name })
	if i < 0 {
		t.Fatalf("%s is not served: %+v", name, daemon.Source(ns).Findings)
	}
	return bundles[i]
}

func propertyLines(bundle *api.Bundle) string {
	var lines strings.Builder
	for _, p := range bundle.Properties {
		fmt.Fprintln(&lines, p.Type, p.Value)
	}
	return lines.String()
}

const goodDependency = `{type: olm.package, value: {packageName: q, version: ">=1.0.0"}}`

func TestABundleThatWouldBreakOLMIsHeldBack(t *testing.T) {
	t.Parallel()
	next := bundleOfP("2.0.0")
	second := func(entry string) written { return next.needing(goodDependency + ", " + entry) }
	const entry = "metadata/dependencies.yaml: dependencies[1]"
	manyEdges := fmt.Sprintf(`{"stable": {"skips": [%s"z"]}}`, strings.Repeat(`"`+strings.Repeat("x", 250)+`",`, 18_000))
	for name, c := range map[string]struct {
		bundle        written
		code, message string
	}{
		"a short version":      {second(`{type: olm.package, value: {packageName: r, version: "<2.5"}}`), "invalid-dependency", entry},
		"no value":             {second(`{type: olm.package, packageName: r, version: ">1.0.0"}`), "invalid-dependency", entry},
		"no type":              {second(`{packageName: r}`), "invalid-dependency", entry},
		"a number":             {second(`{type: olm.gvk, value: {group: g, kind: K, version: 1}}`), "invalid-dependency", entry},
		"an unknown key":       {second(`{type: olm.constraint, value: {pakage: {}}}`), "invalid-dependency", "pakage"},
		"an empty constraint":  {second(`{type: olm.constraint, value: {all: {constraints: [{failureMessage: m}]}}}`), "invalid-dependency", entry},
		"a rule":               {second(`{type: olm.constraint, value: {cel: {rule: "properties.exists("}}}`), "invalid-dependency", "cel.rule"},
		"no list":              {next.with("metadata/dependencies.yaml", "dependencies: "+goodDependency), "invalid-dependency", "must be a list"},
		"no YAML":              {next.needing("{"), "invalid-dependency", "metadata/dependencies.yaml does not parse"},
		"in the annotation":    {next.annotated(`olm.properties: '[{"type": "olm.package.required", "value": {"packageName": "r"}}]'`), "invalid-dependency", "csv.yaml: olm.properties[0]"},
		"a release":            {next.inSpec(`release: "` + strings.Repeat("a", 21) + `"`), "invalid-bundle", "spec.release"},
		"edges past a message": {next.replacing("annotations:\n  operators", "annotations:\n  catalogsync/channel-edges: '"+manyEdges+"'\n  operators"), "bundle-too-large", `channel "stable"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			daemon, fbc := serveFolders(t, bundleOfP("1.0.0"), c.bundle)
			wantFinding(t, daemon.Source(ns).Findings, catalog.Error, c.code, c.message)
			wantHead(t, daemon, "p", "1.0.0")
			equal(t, "the bundles over gRPC and in the FBC", []int{len(daemon.Dial(ns).Bundles()), len(fbc.Bundles)}, []int{1, 1})
		})
	}
}

func TestWhatIsDroppedOrWouldNotInstallIsReported(t *testing.T) {
	t.Parallel()
	b := bundleOfP("1.0.0")
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	for name, c := range map[string]struct {
		bundle                  written
		code, message, property string
	}{
		"an unknown dependency": {b.needing(`{type: olm.pakage, value: {a: b}}, ` + goodDependency), "invalid-properties", "dependencies[0] (olm.pakage)",
			`olm.package.required {"packageName":"q","versionRange":">=1.0.0"}` + "\n" + `olm.pakage {"a":"b"}`},
		"a property with no type": {b.with("metadata/properties.yaml", "properties: [{value: 1}, {type: tier, value: gold}]"), "invalid-properties", "properties[0]", `tier "gold"`},
		"a version as a number": {b.with("metadata/properties.yaml", "properties: [{type: olm.maxOpenShiftVersion, value: 4.30}]"),
			"ambiguous-value", "metadata/properties.yaml: properties[0].value is written 4.30", `olm.maxOpenShiftVersion "4.30"`},
		"a release as a number":   {b.inSpec("release: 3"), "ambiguous-value", "spec.release is a number", `"release":"3"`},
		"a misplaced list":        {b.with("manifests/dependencies.yaml", "dependencies: ["+goodDependency+"]"), "invalid-properties", "manifests/dependencies.yaml", ""},
		"an absent version":       {b.replacing("kind: Widget, version: v1", "kind: Widget, version: v2"), "missing-crd", `csv.yaml: spec.customresourcedefinitions.owned[0] owns version "v2"`, ""},
		"an unserved version":     {b.replacing("served: true", "served: false"), "missing-crd", "does not serve", ""},
		"another kind":            {b.replacing("kind: Widget, version", "kind: Gadget, version"), "missing-crd", `as kind "Gadget"`, ""},
		"a schema's type":         {b.replacing("type: object\n", "type: object\n          required: true\n"), "not-installable", "spec.versions[0].schema.openAPIV3Schema.required must be a list", ""},
		"no stored version":       {b.replacing("storage: true", "storage: false"), "not-installable", "storage: true", ""},
		"a label as a number":     {b.with("manifests/a.yaml", strings.Replace(configMap, "name: a", "name: a, labels: {v: 1.10}", 1)), "not-installable", "metadata.labels.v must be text", ""},
		"a short minKubeVersion":  {b.inSpec(`minKubeVersion: "1.30"`), "not-installable", "spec.minKubeVersion", ""},
		"a required CRD":          {b.replacing("    owned:", "    required: [{name: gadgets, kind: Gadget, version: v1}]\n    owned:"), "not-installable", "required[0].name", ""},
		"large annotations":       {b.annotated("text: " + strings.Repeat("x", 256<<10)), "not-installable", "256 KiB", ""},
		"an image":                {b.inSpec("relatedImages: [{name: a, image: REPLACE_ME}]"), "not-in-fbc", "spec.relatedImages[0]", ""},
		"a key set twice":         {b.inSpec("version: 0.9.0"), "ambiguous-value", "version (line", `"version":"1.0.0"`},
		"two CSVs":                {b.with("manifests/old.yaml", string(bundleOfP("0.9.0")[0].Data)), "ambiguous-value", "manifests/old.yaml: CSV p.v0.9.0 is left out", ""},
		"two manifests in a file": {b.with("manifests/a.yaml", configMap+"\n---\n"+strings.Replace(configMap, "name: a", "name: b", 1)), "differs-from-opm", "manifests/a.yaml holds 2", ""},
		"no kind":                 {b.with("manifests/a.yaml", "metadata: {name: a}"), "unreadable-file", "manifests/a.yaml: a document is left out", ""},
		"a folder in manifests":   {b.with("manifests/more/a.yaml", configMap), "unreadable-file", "manifests/more/a.yaml is left out", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			daemon, fbc := serveFolders(t, c.bundle)
			wantFinding(t, daemon.Source(ns).Findings, catalog.Warning, c.code, c.message)
			h.Contains(t, propertyLines(listedFirstVersion(t, daemon)), c.property)
			equal(t, "the bundles in the FBC", len(fbc.Bundles), 1)
		})
	}
}

func TestABundleWithNoChannelIsNotRefused(t *testing.T) {
	t.Parallel()
	daemon, _ := serveFolders(t, bundleOfP("1.0.0"), bundleOfP("2.0.0").replacing(`channels.v1: "stable"`, `channels.v1: ""`))
	wantFinding(t, daemon.Source(ns).Findings, catalog.Warning, "no-channel", "metadata/annotations.yaml", "p.v2.0.0")
	wantHead(t, daemon, "p", "2.0.0")
}

func TestAnAnnotationThatNoneReadsMayBeAnything(t *testing.T) {
	t.Parallel()
	daemon, _ := serveFolders(t, bundleOfP("1.0.0").replacing("annotations:\n  operators", "annotations:\n  owners: [a, b]\n  operators"))
	wantHead(t, daemon, "p", "1.0.0")
}

func TestAPackageFileDoesNotHideABundlesDependencies(t *testing.T) {
	t.Parallel()
	registry := h.NewRegistry(t)
	registry.Push(ns+"/p", "1.0.0", sample.Pack("top", bundleOfP("1.0.0").needing(goodDependency).with("package.yaml", "packageName: p\nchannels: [{name: stable, currentCSV: p.v1.0.0}]")))
	h.Contains(t, propertyLines(listedFirstVersion(t, start(t, registry))), `olm.package.required {"packageName":"q"`)
}

func TestEveryBuildOfAVersionIsExported(t *testing.T) {
	t.Parallel()
	build := func(name, release string) written {
		return bundleOfP("1.0.0").replacing(`"p.v1.0.0"`, name).inSpec("release: " + release)
	}
	for name, c := range map[string]struct {
		bundles []written
		want    []string
	}{
		"releases":       {[]written{build("p-v1.0.0-9", `"9"`), build("p-v1.0.0-10", "10")}, []string{"1.0.0 10", "1.0.0 9"}},
		"build metadata": {[]written{bundleOfP("1.0.0+9"), bundleOfP("1.0.0+10")}, []string{"1.0.0+10", "1.0.0+9"}},
		// opm would refuse the whole catalog for a release on a bundle of this name.
		"a free name":           {[]written{build("p.v1.0.0", `"9"`)}, []string{"1.0.0"}},
		"a head that FBC lacks": {[]written{bundleOfP("1.0.0"), bundleOfP("2.0")}, []string{"1.0.0"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, fbc := serveFolders(t, c.bundles...)
			var got []string
			for _, bundle := range fbc.Bundles {
				parsed, err := property.Parse(bundle.Properties)
				h.Check(t, err)
				got = append(got, strings.TrimSpace(parsed.Packages[0].Version+" "+parsed.Packages[0].Release))
			}
			equal(t, "the exported versions", got, c.want)
		})
	}
}

func TestABundleThatFBCCannotExpressTakesNoNeighbour(t *testing.T) {
	t.Parallel()
	replacing := func(version, older string) written {
		return sample.Operator{Name: "p"}.Bundle(sample.Version{Version: version, Replaces: older}, "stable")
	}
	chain := []written{bundleOfP("1.0.0"), replacing("2.0", "1.0.0"), replacing("2.1", "2.0"), replacing("3.0.0", "2.1")}
	daemon, fbc := serveFolders(t, chain...)
	equal(t, "the entries in the FBC", fmt.Sprint(fbc.Channels[0].Entries), "[{p.v3.0.0 p.v1.0.0 [p.v2.1 p.v2.0] } {p.v1.0.0  [] }]")
	h.Contains(t, fmt.Sprint(daemon.Source(ns).Findings), "p.v3.0.0 is offered straight to p.v1.0.0, p.v2.0")

	config, err := os.ReadFile(daemon.Config)
	h.Check(t, err)
	daemon.Reload(strings.Replace(string(config), "type: directory", "type: directory\n    inferEdges: false", 1))
	h.Contains(t, fmt.Sprint(daemon.Settle(ns).Findings), "p.v1.0.0 is left out of channel")
	if all := daemon.Get("/catalogs/" + ns + "/api/v1/all"); strings.Contains(all, `"p.v1.0.0"`) {
		t.Errorf("with inferEdges: false, the FBC still has an edge that nobody declared: %s", all)
	}
}

func TestWhatOLMv1Refuses(t *testing.T) {
	t.Parallel()
	b := bundleOfP("1.0.0")
	webhooks := func(fields ...string) written {
		return b.inSpec("webhookdefinitions: [{" + strings.Join(fields, "}, {") + "}]")
	}
	const validating = "type: ValidatingAdmissionWebhook, generateName: a.example.com, deploymentName: p"
	const converting = "type: ConversionWebhook, generateName: a.example.com, deploymentName: p"
	for name, c := range map[string]struct {
		bundle written
		reason string
	}{
		"a PodMonitor":          {b.with("manifests/a.yaml", "{apiVersion: monitoring.coreos.com/v1, kind: PodMonitor, metadata: {name: a}}"), ""},
		"one name in two types": {webhooks(validating, strings.Replace(validating, "Validating", "Mutating", 1)), ""},
		"a Subscription":        {b.with("manifests/a.yaml", "{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: a}}"), "unsupported kind"},
		"olm.properties":        {b.annotated(`olm.properties: '{"type": "a"}'`), "olm.properties annotation is malformed"},
		"a CRD twice":           {b.with("manifests/copy.yaml", string(b[1].Data)), "a CRD twice"},
		"a Deployment's name":   {b.replacing(`- name: "p"`, "- name: P_1"), "is not a DNS subdomain"},
		"a Deployment twice":    {b.replacing("      deployments:\n", "      deployments:\n        - name: p\n"), "deployments[1] repeats"},
		"no such Deployment":    {webhooks(validating + "2"), "none of its Deployments"},
		"a webhook twice":       {webhooks(validating, validating), "webhookdefinitions[1] repeats"},
		"a webhook's name":      {webhooks(strings.Replace(validating, "a.example", "A_example", 1)), "generateName"},
		"every group":           {webhooks(validating + `, rules: [{apiGroups: ["*"]}]`), "intercepts the API group"},
		"other webhooks":        {webhooks(validating + ", rules: [{apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations]}]"), "intercepts webhook configurations"},
		"a conversion's modes":  {webhooks(converting), "the only install mode"},
		"another's CRD":         {webhooks(converting + ", conversionCRDs: [a.b]"), "does not own"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			daemon, _ := serveFolders(t, c.bundle)
			page := daemon.Get("/catalogs/" + ns + "/packages/p")
			equal(t, "whether the page says that OLM v1 refuses it", strings.Contains(page, "Would refuse it"), c.reason != "")
			h.Contains(t, page, c.reason)
		})
	}
}

func TestABundlePastAnInstallPlanLosesOnlyItsDescriptions(t *testing.T) {
	t.Parallel()
	const schema = `
          description: "TEXT"
          properties:
            description: {type: string, description: gone}
            list: {type: array, items: {type: object, description: gone, additionalProperties: {type: string, description: gone}}}
            mode: {type: object, default: {description: a}, example: {description: b}, enum: [{description: c}], anyOf: [{description: gone}], maxProperties: 9007199254740993}
`
	const want = `{"properties":{"description":{"type":"string"},"list":{"items":{"additionalProperties":{"type":"string"},"type":"object"},"type":"array"},` +
		`"mode":{"anyOf":[{}],"default":{"description":"a"},"enum":[{"description":"c"}],"example":{"description":"b"},"maxProperties":9007199254740993,"type":"object"}},"type":"object",`
	described := func(text string) written {
		return bundleOfP("1.0.0").replacing("type: object\n", "type: object"+strings.Replace(schema, "TEXT", text, 1))
	}
	for name, text := range map[string]string{"past etcd": strings.Repeat("x", 1600<<10), "once escaped": strings.Repeat("<", 300<<10), "past gRPC": strings.Repeat("x", 5<<20)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			daemon, fbc := serveFolders(t, described(text))
			wantFinding(t, daemon.Source(ns).Findings, catalog.Warning, "large-bundle", "p.v1.0.0", "without their descriptions")
			single, err := daemon.Dial(ns).GetBundle(t.Context(), &api.GetBundleRequest{PkgName: "p", ChannelName: "stable", CsvName: "p.v1.0.0"})
			h.Check(t, err)
			h.Contains(t, single.Object[1], want)
			h.Contains(t, single.CsvJson, `"description":"A sample operator."`)
			equal(t, "the listed manifests", listedFirstVersion(t, daemon.Restart()).Object, single.Object)
			h.Contains(t, fbc.Bundles[0].Objects[1], text, "gone")
		})
	}
	t.Run("within the limit", func(t *testing.T) {
		t.Parallel()
		daemon, _ := serveFolders(t, described(strings.Repeat("x", 1400<<10)))
		equal(t, "the findings", daemon.Source(ns).Findings, []catalog.Finding{})
		h.Contains(t, listedFirstVersion(t, daemon).Object[1], "gone")
	})
	t.Run("still too large", func(t *testing.T) {
		t.Parallel()
		// It is just short of what is rejected, so that the client's own limit checks ours.
		filler, err := json.Marshal(strings.Repeat("x", 4<<20-9000))
		h.Check(t, err)
		daemon, _ := serveFolders(t, described("a").with("manifests/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: "+string(filler)+"}}"))
		wantFinding(t, daemon.Source(ns).Findings, catalog.Warning, "large-bundle", "must be served by image")
		equal(t, "the manifests", len(listedFirstVersion(t, daemon).Object), 3)
	})
}
