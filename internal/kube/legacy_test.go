package kube

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"catalogsync/config"
)

func parse(t *testing.T, k kind, metadata, spec string) (legacyObject, error) {
	t.Helper()
	var o object
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {%s}, spec: %s}", k.apiVersion, k.name, metadata, spec), &o); err != nil {
		t.Fatal(err)
	}
	return parseLegacy(k, &o)
}

const goodSource = `{endpoint: "https://quay.example.com/cnr", registryNamespace: team}`

// Our CRDs refuse most of these, but marketplace's may have let them in.
func TestAMalformedObjectNamesItsField(t *testing.T) {
	for _, test := range []struct {
		kind             kind
		name, spec, want string
	}{
		{operatorSourceKind, "a", `null`, "endpoint: must be"},
		{operatorSourceKind, "a", `[]`, "spec: has the wrong type (array)"},
		{operatorSourceKind, "a", `{authorizationToken: hunter2}`, "authorizationToken: has the wrong type (string)"},
		{operatorSourceKind, "a", `{authorizationToken: {secretName: "basic hunter2"}}`, "secretName: must be the name of a Secret"},
		{operatorSourceKind, "a", `{endpoint: "https://me:hunter2@quay.example.com", registryNamespace: team}`, "must not hold credentials"},
		{operatorSourceKind, strings.Repeat("a", 64), goodSource, "metadata.name"},
		{catalogSourceConfigKind, "a", `{targetNamespace: team, packages: [a, b]}`, "packages: has the wrong type (array)"},
		{catalogSourceConfigKind, "a", `{packages: a}`, "targetNamespace"},
	} {
		_, err := parse(t, test.kind, "name: "+test.name, test.spec)
		if text := fmt.Sprint(err); !strings.Contains(text, test.want) || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %q, want %q and no secret", test.spec, text, test.want)
		}
	}
}

func TestExtendGivesEachNameOneOwner(t *testing.T) {
	var legacy Legacy
	add := func(k kind, metadata, spec string) {
		o, err := parse(t, k, metadata, spec)
		if err != nil {
			t.Fatal(err)
		}
		legacy = append(legacy, o)
	}
	const subset = `{targetNamespace: team, packages: ", a,a"}`
	add(operatorSourceKind, "name: file", goodSource)
	add(catalogSourceConfigKind, "name: older", subset)
	add(operatorSourceKind, "name: older", goodSource)
	add(catalogSourceConfigKind, `name: parent, labels: {opsrc-datastore: "true"}`, subset)
	add(operatorSourceKind, "name: parent", goodSource)
	add(catalogSourceConfigKind, "name: orphan, labels: {opsrc-owner-name: orphan}", subset)

	cfg := &config.Config{Sources: []config.Source{{Name: "file"}}, Kubernetes: config.Kubernetes{LegacyPollInterval: time.Minute}}
	extended := legacy.Extend(cfg)
	if s := extended.Sources; len(s) != 2 || s[0].Endpoint != "" || s[1].Name != "parent" || *s[1].RegistryPoll.Interval != time.Minute {
		t.Errorf("sources: %+v", s)
	}
	if got, want := fmt.Sprint(extended.Catalogs), "[{older [file parent] [a] team Custom Custom}]"; got != want {
		t.Errorf("catalogs: got %s, want %s", got, want)
	}
	if len(cfg.Sources) != 1 || len(cfg.Catalogs) != 0 {
		t.Errorf("the config file's own content changed: %+v", cfg)
	}
}
