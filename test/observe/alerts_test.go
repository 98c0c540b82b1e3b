package observe

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"catalogsync/test/harness"
	"catalogsync/test/promtest"
)

func readProjectFile(t *testing.T, path string) []byte {
	data, err := os.ReadFile(filepath.Join(harness.Root(), path))
	harness.Check(t, err)
	return data
}

func promtool(t *testing.T) string { return harness.Tool(t, "promtool", "install Debian's prometheus") }

func TestEachAlertFiresAndStaysQuiet(t *testing.T) {
	rules, alerts := promtest.ShippedRules(t)
	harness.Exec(t, promtool(t), "check", "rules", rules).Expect(t, 0)
	firing, quiet := map[string]bool{}, map[string]bool{}
	for _, name := range []string{"alerts.yaml", "alerts-of-days.yaml"} {
		cases := readProjectFile(t, "test/observe/testdata/"+name)
		harness.Exec(t, promtool(t), "test", "rules", harness.WriteFile(t, filepath.Join(filepath.Dir(rules), name), string(cases))).Expect(t, 0)

		var file struct {
			Tests []struct {
				Checks []struct {
					AlertName string
					Expected  []json.RawMessage `json:"exp_alerts"`
				} `json:"alert_rule_test"`
			}
		}
		harness.Check(t, yaml.Unmarshal(cases, &file))
		for _, test := range file.Tests {
			for _, check := range test.Checks {
				if len(check.Expected) > 0 {
					firing[check.AlertName] = true
				} else {
					quiet[check.AlertName] = true
				}
			}
		}
	}
	for _, a := range alerts {
		if !firing[a.Alert] || !quiet[a.Alert] {
			t.Errorf("%s: seen firing %t, seen quiet %t", a.Alert, firing[a.Alert], quiet[a.Alert])
		}
	}
}

func TestEachAlertLinksToItsRunbookSection(t *testing.T) {
	_, alerts := promtest.ShippedRules(t)
	for _, a := range alerts {
		path, anchor, _ := strings.Cut(a.Annotations.Runbook, "#")
		if anchor != strings.ToLower(a.Alert) {
			t.Errorf("%s links to %s", a.Alert, a.Annotations.Runbook)
		}
		harness.Contains(t, string(readProjectFile(t, path)), "\n### "+a.Alert+"\n")
	}
}

func TestOverlayShipsDashboardRulesAndMonitor(t *testing.T) {
	kubectl := harness.Tool(t, "kubectl", "see .ci/run")
	type port struct{ Name string }
	type object struct {
		Kind     string
		Metadata struct {
			Name, Namespace string
			Labels          map[string]string
		}
		Data map[string]string
		Spec struct {
			Selector  struct{ MatchLabels map[string]string }
			Ports     []port
			Endpoints []struct{ Port string }
		}
	}
	objects := map[string]object{}
	for document := range strings.SplitSeq(harness.Exec(t, kubectl, "kustomize", filepath.Join(harness.Root(), "deploy/overlays/monitoring")).Expect(t, 0).Stdout, "\n---\n") {
		var o object
		harness.Check(t, yaml.Unmarshal([]byte(document), &o))
		objects[o.Kind+" "+o.Metadata.Namespace+"/"+o.Metadata.Name] = o
	}
	dashboard := objects["ConfigMap catalogsync/catalogsync-dashboard"]
	if dashboard.Metadata.Labels["grafana_dashboard"] != "1" || strings.TrimSpace(dashboard.Data["catalogsync.json"]) != strings.TrimSpace(string(readProjectFile(t, dashboardFile))) {
		t.Errorf("the dashboard's ConfigMap is %+v", dashboard.Metadata)
	}
	if _, shipped := objects["PrometheusRule catalogsync/catalogsync"]; !shipped {
		t.Error("there is no PrometheusRule")
	}
	monitor, service := objects["ServiceMonitor catalogsync/catalogsync"].Spec, objects["Service catalogsync/catalogsync"]
	if len(monitor.Endpoints) != 1 || !slices.ContainsFunc(service.Spec.Ports, func(p port) bool { return p.Name == monitor.Endpoints[0].Port }) {
		t.Errorf("the monitor scrapes %v, and the Service has %v", monitor.Endpoints, service.Spec.Ports)
	}
	for label, value := range monitor.Selector.MatchLabels {
		if service.Metadata.Labels[label] != value {
			t.Errorf("the Service lacks the label %s=%s", label, value)
		}
	}
}
