package review

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// knownKinds are those that OLM installs from a bundle. Any other might do anything, if a later OLM takes it.
var knownKinds = []string{
	csvKind, crdKind, accountKind, roleKind, clusterRoleKind, roleBindingKind, clusterRoleBindingKind,
	"ConfigMap", "Secret", "Service", "NetworkPolicy", "PodDisruptionBudget", "PriorityClass", "VerticalPodAutoscaler",
	"PrometheusRule", "ServiceMonitor", "PodMonitor",
	"ConsoleYAMLSample", "ConsoleQuickStart", "ConsoleCLIDownload", "ConsoleLink", "ConsolePlugin",
}

// compareObjects names every object that differs, so that no difference between two bundles goes unmentioned.
func (c *comparison) compareObjects() {
	// Some bundles ship an object twice.
	before := map[string][][]byte{}
	for _, o := range c.from.shippedObjects() {
		before[o.String()] = append(before[o.String()], o.json)
	}
	var differences, unknown []string
	if !c.isInstall {
		if keys := differingKeys(c.from.objects[0].json, c.to.objects[0].json, ""); len(keys) > 0 {
			differences = append(differences, "the CSV differs in "+strings.Join(keys, ", "))
		}
	}
	seen := map[string]int{}
	for _, o := range c.to.shippedObjects() {
		name := o.String()
		nth := seen[name]
		existed := nth < len(before[name])
		seen[name]++
		switch {
		case existed && bytes.Equal(before[name][nth], o.json):
			continue
		case existed:
			differences = append(differences, name+" differs")
		default:
			differences = append(differences, "adds "+name)
		}
		switch {
		case !slices.Contains(knownKinds, o.kind):
			unknown = append(unknown, name+" is of a kind that is not reviewed")
		case nth > 0 && o.kind == crdKind:
			unknown = append(unknown, name+" is shipped twice")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if seen[name] < len(before[name]) {
			differences = append(differences, "drops "+name)
		}
	}
	c.risk(Unreviewed, false, "Ships objects that a person must read", unknown)
	if !c.isInstall {
		c.change(TopicObjects, "Manifests", differences)
	}
}

func (c *comparison) compareMakers() {
	if before, after := c.from.Maker.Provider, c.to.Maker.Provider; before != after && !c.isInstall {
		c.change(TopicMaker, "Provider", []string{fmt.Sprintf("%q (was %q)", after, before)})
	}
}

func (p *Profile) shippedObjects() []object {
	return p.objects[min(1, len(p.objects)):]
}

// openedKeys are the parts of a CSV whose own keys say more than they do.
var openedKeys = []string{"", "metadata", "metadata.annotations", "spec", "spec.install", "spec.install.spec"}

func differingKeys(before, after jsontext.Value, path string) []string {
	if bytes.Equal(before, after) {
		return nil
	}
	var a, b map[string]jsontext.Value
	if !slices.Contains(openedKeys, path) || decode(before, &a) != nil || decode(after, &b) != nil {
		return []string{path}
	}
	var keys []string
	for _, key := range sorted(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))) {
		keys = append(keys, differingKeys(a[key], b[key], strings.TrimPrefix(path+"."+key, "."))...)
	}
	return keys
}

// canonical returns JSON that is the same for equal values. It is only given what was decoded from JSON, which always encodes.
func canonical[T any](value T) []byte {
	data, _ := jsonv2.Marshal(value, asOLM)
	text := jsontext.Value(data)
	_ = text.Canonicalize(jsontext.AllowInvalidUTF8(true))
	return text
}
