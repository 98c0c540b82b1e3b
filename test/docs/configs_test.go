package docs

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"catalogsync/config"
	h "catalogsync/test/harness"
)

type mapping = map[string]any

// judges are the loader and the schema.
type judges struct {
	t      *testing.T
	schema *jsonschema.Schema
}

func newJudges(t *testing.T) judges {
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(h.Root(), schemaFile))
	h.Check(t, err)
	return judges{t, schema}
}

func (j judges) judge(text string) (loader, schema error) {
	var document any
	h.Check(j.t, yaml.Unmarshal([]byte(text), &document))
	asJSON, err := json.Marshal(document)
	h.Check(j.t, err)
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
	h.Check(j.t, err)
	return config.Check([]byte(text)), j.schema.Validate(instance)
}

func (j judges) expectValid(where, text string) {
	j.t.Helper()
	if loader, schema := j.judge(text); loader != nil || schema != nil {
		j.t.Errorf("%s:\n%s\nThe loader says: %v\nThe schema says: %v", where, text, loader, schema)
	}
}

func TestTheShippedConfigsAreValid(t *testing.T) {
	j, checked := newJudges(t), map[string]int{}
	for _, name := range projectFiles(t, ".yaml") {
		folder, _, _ := strings.Cut(name, "/")
		var object struct {
			Sources any
			Data    map[string]string
		}
		text := read(t, name)
		// The chart's templates are not YAML.
		if (folder != "examples" && folder != "deploy") || yaml.Unmarshal([]byte(text), &object) != nil {
			continue
		}
		if inConfigMap := object.Data["config.yaml"]; inConfigMap != "" {
			text = inConfigMap
		} else if object.Sources == nil {
			continue
		}
		j.expectValid(name, text)
		checked[folder]++
	}
	if checked["examples"] == 0 || checked["deploy"] == 0 {
		t.Errorf("configs were not found in both folders: %v", checked)
	}
}

var (
	hereDocument = regexp.MustCompile(`(?ms)<<'?(?:END|EOF)'?\n(.*?)^(?:END|EOF)$`)
	variable     = regexp.MustCompile(`\$\w+`)
	elidedDigest = regexp.MustCompile(`sha256:[0-9a-f]*…`)
)

func TestTheConfigsInTheManualAreValid(t *testing.T) {
	j, keys, checked := newJudges(t), schemaKeys(t), 0
	for name, p := range readPages(t) {
		for _, text := range yamlTexts(p) {
			var fragment any
			if err := yaml.Unmarshal([]byte(elidedDigest.ReplaceAllString(text, "sha256:"+strings.Repeat("0", 64))), &fragment); err != nil {
				t.Errorf("%s: %v:\n%s", name, err, text)
			}
			if whole := complete(fragment, keys); whole != nil {
				encoded, err := yaml.Marshal(whole)
				h.Check(t, err)
				j.expectValid(name, string(encoded))
				checked++
			}
		}
	}
	if checked == 0 {
		t.Error("no config was found")
	}
}

// yamlTexts returns a page's blocks of YAML, and the whole configs that its scripts write.
func yamlTexts(p page) (texts []string) {
	for _, b := range p.blocks {
		if b.language == "yaml" {
			texts = append(texts, b.text)
			continue
		}
		for _, match := range hereDocument.FindAllStringSubmatch(b.text, -1) {
			if strings.Contains("\n"+match[1], "\nsources:") {
				texts = append(texts, variable.ReplaceAllString(match[1], "registry.example.com/stand-in"))
			}
		}
	}
	return texts
}

// complete makes a whole config of the part that a page shows: some top-level keys, keys of a source or a catalog, or rules.
// It returns nil for any other YAML.
func complete(fragment any, keys map[string]node) mapping {
	if rules, isList := fragment.([]any); isList && len(rules) > 0 {
		if first, _ := rules[0].(mapping); first["package"] != nil {
			fragment = mapping{"rules": rules}
		}
	}
	shown, _ := fragment.(mapping)
	hasKeyUnder := func(prefix string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(shown)), func(key string) bool { return keys[prefix+key].Name != "" })
	}
	within := func(section mapping) []any {
		maps.Copy(section, shown)
		return []any{section}
	}
	switch {
	case shown["apiVersion"] != nil || shown["jobs"] != nil:
		return nil
	case shown["config"] != nil: // These are the chart's values.
		return complete(shown["config"], keys)
	case hasKeyUnder(""):
		return withStandIns(shown)
	case shown["name"] != nil || shown["image"] != nil:
		return nil
	case hasKeyUnder("catalogs[]."):
		return withStandIns(mapping{"catalogs": within(mapping{"name": "shown", "sources": []any{"upstream"}})})
	case hasKeyUnder("sources[]."):
		return mapping{"sources": within(standIn("shown"))}
	}
	return nil
}

func standIn(name any) mapping {
	return mapping{"name": name, "type": "fbc", "image": "registry.example.com/stand-in:v1"}
}

// withStandIns gives sources to a config that shows none.
func withStandIns(whole mapping) mapping {
	if whole["sources"] != nil {
		return whole
	}
	needed := map[any]bool{"stand-in": true}
	catalogs, _ := whole["catalogs"].([]any)
	for _, catalog := range catalogs {
		names, _ := catalog.(mapping)["sources"].([]any)
		for _, name := range names {
			needed[name] = true
		}
	}
	for _, catalog := range catalogs {
		delete(needed, catalog.(mapping)["name"])
	}
	var sources []any
	for name := range needed {
		sources = append(sources, standIn(name))
	}
	whole["sources"] = sources
	return whole
}

const oneSource = "sources: [{name: a, type: fbc, image: r.example.com/a}]\n"

func source(keys string) string { return "sources: [{name: a, " + keys + "}]" }
func index(keys string) string  { return source("type: fbc, image: r.example.com/a, " + keys) }
func catalog(keys string) string {
	return oneSource + "catalogs: [{name: b, sources: [a], " + keys + "}]"
}
func rule(keys string) string { return catalog("rules: [{package: p, " + keys + "}]") }

func TestBothAcceptEachFormOfAValue(t *testing.T) {
	j := newJudges(t)
	for _, text := range []string{
		"kubernetes: {enabled: true, legacyAPI: true}",
		oneSource + "retention: 1w2d\nlisten: {grpc: ':0', http: '[::1]:80', shutdownDelay: 1.5s}",
		oneSource + "limits: {blobSize: 1000, fileSize: 1.5 GB, listSize: 64Mi, imageSize: 10gb}",
		source("endpoint: 'https://q.example.com/cnr', registryNamespace: n, packages: 'x, y'"),
		source("type: oci, endpoint: r.example.com, registryNamespace: n/m, repositories: [x], tags: 'v*', inferEdges: false, verify: {publicKeys: []}"),
		source("type: directory, path: p, inferEdges: false, registryPoll: {schedule: '@daily'}"),
		index("verify: {publicKeys: k.pub}"),
		index("verify: {trustedRoot: r.json, identities: [{issuer: 'https://i.example.com', subject: s}]}"),
		catalog("kubernetesVersion: v1.34.2+k3s1, openshiftVersion: '4.21'"),
		catalog("rules: , approved: , rewriteImages: ") + "\nregistries:",
		rule("block: 1.2.3, minAge: 0s, upgrades: [{from: 1.0.0, to: 2.0.0}]"),
	} {
		j.expectValid("a valid config", text)
	}
}

func TestBothRefuseABadConfig(t *testing.T) {
	j := newJudges(t)
	for _, text := range []string{
		"{}",
		"sources: []",
		"sources: {name: a}",
		"sources: [{type: directory, path: p}]",
		"sources: [{name: My_Source, type: directory, path: p}]",
		oneSource + "catalog: []",
		oneSource + "dataDir: ''",
		oneSource + "retention: 30",
		oneSource + "retention: -1h",
		oneSource + "retention: 1month",
		oneSource + "listen: {http: 8080}",
		oneSource + "listen: {http: localhost}",
		oneSource + "limits: {blobSize: big}",
		oneSource + "limits: {files: 0}",
		oneSource + "registries: [{insecure: true}]",
		oneSource + "catalogs: [{name: b}]",
		oneSource + "catalogs: [{name: b, sources: []}]",
		source("endpoint: 'https://q.example.com/cnr'"),
		source("image: r.example.com/a"),
		source("type: helm"),
		source("type: oci, registryNamespace: n"),
		source("type: directory"),
		source("type: directory, path: p, verify: {publicKeys: [k.pub]}"),
		source("type: directory, path: ''"),
		source("type: oci, endpoint: '', registryNamespace: n"),
		source("type: oci, endpoint: r.example.com, registryNamespace: ''"),
		source("type: fbc"),
		source("type: fbc, image: ''"),
		index("path: p"),
		index("tags: [v1]"),
		index("inferEdges: true"),
		index("paused: maybe"),
		index("packages: [1.10]"),
		index("maxRemovalPercent: 101"),
		index("registryPoll: 10m"),
		index("registryPoll: {interval: 1m, schedule: '@daily'}"),
		index("authorizationToken: {file: f, env: E}"),
		index("authorizationToken: {env: basic abc}"),
		index("verify: {}"),
		index("verify: {publicKeys: }"),
		index("verify: {publicKeys: [k.pub], trustedRoot: r.json}"),
		index("verify: {trustedRoot: r.json, identities: [{subject: s}]}"),
		index("verify: {publicKeys: ''}"),
		index("verify: {publicKeys: [k.pub], signedAs: []}"),
		index("publish: {tags: [v1]}"),
		index("publish: {repository: r.example.com/b, tags: []}"),
		index("mirror: {to: m.example.com}"),
		catalog("dependencies: all"),
		catalog("kubernetesVersion: 1.30"),
		catalog("mirror: {}"),
		catalog("rewriteImages: [{from: quay.io}]"),
		catalog("approved: [{bundle: p.v1.0.0, content: 'sha256:12'}]"),
		catalog("rules: [{latest: 1}]"),
		catalog("rules: [{package: 'p,q'}]"),
		rule("minimumAge: 1d"),
		rule("latest: 0"),
		rule("channels: []"),
		rule("inChannels: ''"),
		rule("block: ''"),
		rule("versions: ''"),
		rule("versions: [1.x, 2.x]"),
		rule("block: [1.30]"),
		rule("approval: sometimes"),
		rule("approval: "),
		rule("upgrades: [{to: 1.0.0}]"),
	} {
		if loader, schema := j.judge(text); loader == nil || schema == nil {
			t.Errorf("%s\nThe loader says: %v\nThe schema says: %v", text, loader, schema)
		}
	}
}
