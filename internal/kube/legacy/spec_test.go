package legacy

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"catalogsync/config"
	"catalogsync/internal/kube"
)

func parseYAML(t *testing.T, k kube.Kind, metadata, spec string) (Spec, error) {
	t.Helper()
	var o kube.Object
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {%s}, spec: %s}", k.APIVersion, k.Name, metadata, spec), &o); err != nil {
		t.Fatal(err)
	}
	return parse(k, &o)
}

const goodSource = `{endpoint: "https://quay.example.com/cnr", registryNamespace: team}`

// Our CRDs refuse most of these, but marketplace's may have let them in.
func TestAMalformedObjectNamesItsField(t *testing.T) {
	for _, test := range []struct {
		kind             kube.Kind
		name, spec, want string
	}{
		{kube.OperatorSource, "a", `null`, "endpoint: must be"},
		{kube.OperatorSource, "a", `[]`, "spec: has the wrong type (array)"},
		{kube.OperatorSource, "a", `{authorizationToken: hunter2}`, "authorizationToken: has the wrong type (string)"},
		{kube.OperatorSource, "a", `{authorizationToken: {secretName: "basic hunter2"}}`, "secretName: must be the name of a Secret"},
		{kube.OperatorSource, "a", `{endpoint: "https://me:hunter2@quay.example.com", registryNamespace: team}`, "must not hold credentials"},
		{kube.OperatorSource, strings.Repeat("a", 64), goodSource, "metadata.name"},
		{kube.CatalogSourceConfig, "a", `{targetNamespace: team, packages: [a, b]}`, "packages: has the wrong type (array)"},
		{kube.CatalogSourceConfig, "a", `{packages: a}`, "targetNamespace"},
	} {
		_, err := parseYAML(t, test.kind, "name: "+test.name, test.spec)
		if text := fmt.Sprint(err); !strings.Contains(text, test.want) || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %q, want %q and no secret", test.spec, text, test.want)
		}
	}
}

// Marketplace's CRDs keep unknown keys, and the policy on Secrets sees only the true ones.
func TestAKeyInAnotherCaseNamesNoSecret(t *testing.T) {
	const spec = `{endpoint: "https://quay.example.com/cnr", registryNamespace: team, authorizationToken: {secretname: theirs}}`
	parsed, err := parseYAML(t, kube.OperatorSource, "name: a", spec)
	if err != nil || parsed.OperatorSource.AuthorizationToken.SecretName != "" {
		t.Errorf("got %+v and %v", parsed.OperatorSource, err)
	}
}

func TestExtendGivesEachNameOneOwner(t *testing.T) {
	var specs Specs
	add := func(k kube.Kind, metadata, spec string) {
		o, err := parseYAML(t, k, metadata, spec)
		if err != nil {
			t.Fatal(err)
		}
		specs = append(specs, o)
	}
	const subset = `{targetNamespace: team, packages: ", a,a"}`
	add(kube.OperatorSource, "name: file", goodSource)
	add(kube.CatalogSourceConfig, "name: older", subset)
	add(kube.OperatorSource, "name: older", goodSource)
	add(kube.CatalogSourceConfig, `name: parent, labels: {opsrc-datastore: "true"}`, subset)
	add(kube.OperatorSource, "name: parent", goodSource)
	add(kube.CatalogSourceConfig, "name: orphan, labels: {opsrc-owner-name: orphan}", subset)

	cfg := &config.Config{Sources: []config.Source{{Name: "file"}}, Kubernetes: config.Kubernetes{LegacyPollInterval: time.Minute}}
	extended := specs.Extend(cfg)
	if s := extended.Sources; len(s) != 2 || s[0].Endpoint != "" || s[1].Name != "parent" || *s[1].RegistryPoll.Interval != time.Minute {
		t.Errorf("sources: %+v", s)
	}
	want := []config.Catalog{{Name: "older", Sources: config.Names{"file", "parent"}, Packages: config.Names{"a"}, TargetNamespace: "team", DisplayName: "Custom", Publisher: "Custom"}}
	if !reflect.DeepEqual(extended.Catalogs, want) {
		t.Errorf("catalogs: got %+v, want %+v", extended.Catalogs, want)
	}
	if len(cfg.Sources) != 1 || len(cfg.Catalogs) != 0 {
		t.Errorf("the config file's own content changed: %+v", cfg)
	}
}

// Stores hold this JSON, so its names cannot change.
func TestStoredSpecsStayReadable(t *testing.T) {
	const stored = `[{"kind":"OperatorSource","name":"a","uid":"1","created":10,"labels":{"team":"x"},` +
		`"source":{"endpoint":"https://quay.example.com/cnr","registryNamespace":"team","authorizationToken":{"secretName":"quay"},"displayName":"A","publisher":"P"}},` +
		`{"kind":"CatalogSourceConfig","name":"b","uid":"2","created":20,` +
		`"subset":{"targetNamespace":"team","packages":"p,q","source":"a","csDisplayName":"B","csPublisher":"Q"}}]`
	var specs Specs
	if err := json.Unmarshal([]byte(stored), &specs); err != nil {
		t.Fatal(err)
	}
	if again := string(kube.Encode(specs)); again != stored {
		t.Errorf("stored again as %s", again)
	}
	cfg := specs.Extend(&config.Config{})
	want := []config.Catalog{{Name: "b", Sources: config.Names{"a"}, Packages: config.Names{"p", "q"}, TargetNamespace: "team", DisplayName: "B", Publisher: "Q"}}
	if len(cfg.Sources) != 1 || cfg.Sources[0].AuthorizationToken.SecretName != "quay" || !reflect.DeepEqual(cfg.Catalogs, want) {
		t.Errorf("config: %+v", cfg)
	}
}
