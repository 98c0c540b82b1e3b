package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	encoding "golang.org/x/text/encoding/unicode"
)

const minimal = "sources:\n  - name: a\n    endpoint: https://quay.example.com/cnr\n    registryNamespace: ns\n"

func write(t *testing.T, dir, text string) string {
	path := filepath.Join(dir, "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustLoad(t *testing.T, dir, text string) *Config {
	t.Helper()
	cfg, err := Load(write(t, dir, text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestDefaultsPathsAndVariables(t *testing.T) {
	t.Setenv("CATALOGSYNC_LISTEN_HTTP", ":9090")
	t.Setenv("CATALOGSYNC_RETENTION", "1h")
	t.Setenv("CATALOGSYNC_KUBERNETES_ENABLED", "true")
	t.Setenv("CATALOGSYNC_LIMITS_FILES", "7")
	dir := t.TempDir()
	got := mustLoad(t, dir, "retention: 5h\n"+minimal+"    caFile: tls/ca.pem\n    maxRemovalPercent: 0\n")
	want := defaults()
	want.DataDir, want.Retention, want.Limits.Files = filepath.Join(dir, "data"), time.Hour, 7
	want.Listen, want.Kubernetes.Enabled = Listen{GRPC: "127.0.0.1:50051", HTTP: ":9090"}, true
	want.Sources = []Source{{
		Name: "a", Type: "appregistry", Endpoint: "https://quay.example.com/cnr", RegistryNamespace: "ns",
		CAFile: filepath.Join(dir, "tls", "ca.pem"), RequestTimeout: 30 * time.Second, ConvertCRDs: true,
	}}
	if diff := cmp.Diff(&want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = minimal + "    displayName: Opérateurs\n    packages: [x, y]\n    paused: true\n    registryPoll: {interval: 90s}\n"
	utf16, err := encoding.UTF16(encoding.LittleEndian, encoding.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	want := mustLoad(t, dir, clean)
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":             "\uFEFF" + clean,
		"UTF-16":          utf16,
		"markers":         "---\n# comment\n" + clean + "---\n",
		"letter case":     strings.NewReplacer("sources", "Sources", "registryNamespace", "RegistryNamespace", "true", "True", "90s", "90S").Replace(clean),
		"yes":             strings.Replace(clean, "true", "yes", 1),
		"quotes":          strings.NewReplacer("true", `"true"`, "90s", "'1m30s'", "ns\n", "' ns '\n").Replace(clean),
		"a comma string":  strings.Replace(clean, "[x, y]", `",x, y,,x "`, 1),
		"empty sections":  "kubernetes:\ncatalogs:\n" + clean + "    authorizationToken: {}\n    publish: {}\n    exclude:\n    convertCRDs:\n",
		"a merge":         strings.Replace(clean, "paused: true", "<<: {paused: true}", 1),
		"JSON with a BOM": "\uFEFF{\n\t\"sources\": [{\"name\": \"a\", \"endpoint\": \"https://quay.example.com/cnr\", \"registryNamespace\": \"ns\", \"displayName\": \"Op\\u00e9rateurs\", \"packages\": \"x,y\", \"paused\": true, \"registryPoll\": {\"interval\": \"90s\"}}]\n}",
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, mustLoad(t, dir, text)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestErrorsNameTheKeyAndTheFix(t *testing.T) {
	source := func(setting string) string { return minimal + "    " + setting + "\n" }
	for _, c := range []struct{ text, want string }{
		{"", "sources: list at least one"},
		{"sources:\n  name: a\n", `line 2: sources: must be a list; start each entry with "- name:"`},
		{"sources:\n  - name: a\n", "sources[0].registryNamespace"},
		{"sorces:\n" + minimal, `line 1: sorces: unknown key; did you mean "sources"?`},
		{"listen: {htp: }\n" + minimal, `listen.htp: unknown key; did you mean "http"?`},
		{"listen: {http: 8080}\n" + minimal, "listen.http: YAML reads this as 8080"},
		{"listen: {http: '8080'}\n" + minimal, `listen.http: "8080" is not an address`},
		{"retention: 1month\n" + minimal, "retention: \"1month\" is not a duration"},
		{"limits: {blobSize: big}\n" + minimal, `limits.blobSize: "big" is not a size`},
		{"limits: {files: 0}\n" + minimal, "limits.files: must be above zero"},
		{"kubernetes: {legacyAPI: true}\n", "kubernetes.legacyAPI: needs kubernetes.enabled"},
		{minimal + "paused: true\n", "paused: unknown key; check its indentation"},
		{minimal + "---\n" + minimal, "a second YAML document"},
		{minimal + minimal, "already defined at line 1"},
		{minimal + "\tpaused: true\n", "line 5 is indented with a tab"},
		{strings.Replace(minimal, "name: ", "name:\u00a0", 1), "line 2 has a non-breaking space"},
		{"```yaml\n" + minimal + "```\n", "line 1 is a Markdown fence"},
		{source("displayName: Op\xe9rateurs"), "UTF-8"},
		{source("Name: b"), "sources[0].Name: set twice"},
		{source("registryPoll: 10m"), "sources[0].registryPoll: must be a mapping with keys from: interval, schedule"},
		// BZ 1920526
		{source("registryPoll: {interval: 0}"), "sources[0].registryPoll.interval"},
		{source("registryPoll: {interval: 0s}"), "sources[0].registryPoll.interval: 0s is too short"},
		{source("registryPoll: {interval: -1s}"), "sources[0].registryPoll.interval: -1s is too short"},
		{source("registryPoll: {interval: 30}"), `sources[0].registryPoll.interval: "30" is not a duration`},
		{source("registryPoll: {interval: 45mError}"), `sources[0].registryPoll.interval: "45mError" is not a duration`},
		{source("registryPoll: {schedule: 0 0 30 2 *}"), `sources[0].registryPoll.schedule: "0 0 30 2 *": that date never comes`},
		{source("registryPoll: {schedule: TZ=UTC}"), "only a time zone"},
		{source("registryPoll: {schedule: '@every 0s'}"), "at least 1s"},
		{source("registryPoll: {schedule: '@daily', interval: 1m}"), "not both"},
		{source("packages: [1.10]"), "sources[0].packages: YAML reads this as 1.1, which is not text; put it in quotes"},
		{source("packages: ['a[']"), "not a valid glob"},
		{source("packages: etcd:1.0.0"), "put it under the source's pins"},
		{source("pins: [etcd]"), `write it like "etcd:1.0.0"`},
		{source("pins: ['a:1', 'a:2']"), "pinned twice"},
		{source("paused: maybe"), "neither true nor false"},
		{source("maxRemovalPercent: 150"), "from 0 to 100"},
		{source("maxRemovalPercent: 0.5"), "not a whole number"},
		{source("type: helm"), "use appregistry, oci, directory or fbc"},
		{source("authorizationToken: {file: a, env: B}"), "only one of"},
		{source("authorizationToken: {secretName: a}"), "needs kubernetes.enabled"},
		{source("authorizationToken: basic s3cret"), "keys from: file, env, secretName"},
		{source("authorizationToken: {env: basic s3cret}"), "not its value"},
		{source("publish: {repository: 'https://r.example.com/x'}"), "with no scheme or tag"},
		{strings.Replace(minimal, "https://", "https://me:s3cret@", 1), "must not hold credentials"},
		{strings.Replace(minimal, "https://", "", 1), "such as https://quay.example.com/cnr"},
		{strings.Replace(minimal, "name: a", "name: My_Source", 1), "lower-case"},
		{"sources: [{name: a, type: oci, endpoint: 'http://r.example.com', registryNamespace: x}]", "needs insecure: true"},
		{minimal + "catalogs: [{name: a, sources: [a]}]", `catalogs[0].name: "a" is taken`},
		{minimal + "catalogs: [{name: b, sources: [c]}]", `catalogs[0].sources: no source is named "c"`},
		{minimal + strings.Repeat("#", 1<<20), "larger than 1.0 MiB; CATALOGSYNC_MAXCONFIGSIZE raises"},
	} {
		_, err := Load(write(t, t.TempDir(), c.text))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.200s\ngives: %v\nwant: %s", c.text, err, c.want)
		}
	}
}

func TestTheSizeLimitCanBeRaised(t *testing.T) {
	t.Setenv("CATALOGSYNC_MAXCONFIGSIZE", "2MiB")
	if cfg := mustLoad(t, t.TempDir(), minimal+strings.Repeat("#", 1<<20)); len(cfg.Sources) != 1 {
		t.Errorf("sources: %v", cfg.Sources)
	}
}

func FuzzParseNames(f *testing.F) {
	for _, seed := range []string{",strimzi-kafka-operator-test", "a, b ,,a", "etcd*,[a-", "\u00a0a\n", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		names := ParseNames(list)
		for i, name := range names {
			if name == "" || strings.Contains(name, ",") || strings.ContainsFunc(name, unicode.IsSpace) || slices.Index(names, name) != i || !strings.Contains(list, name) || !names.Match(name) {
				t.Fatalf("%q gives %q", list, names)
			}
		}
		if again := ParseNames(" ,"+strings.Join(names, ", "), list); !slices.Equal(again, names) {
			t.Fatalf("%q gives %q, and then %q", list, names, again)
		}
	})
}
