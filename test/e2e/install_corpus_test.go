//go:build e2e && long

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

const (
	wantedInstalls = 110
	waveSize       = 12
	// OLM retries a failing step for a minute before it fails the plan.
	wavePatience = 5 * time.Minute
)

// TestInstallCorpus subscribes to each package's default channel, in a namespace of its own.
func TestInstallCorpus(t *testing.T) {
	d := serveCorpus(t)
	c := cluster.Start(t, cluster.Options{OLM: true})
	c.CatalogSource(t, cluster.GlobalNamespace, "community", d.GRPC)

	failures, total := map[string]string{}, 0
	for i, wave := range waves(d.Dial("community").Bundles()) {
		total += len(wave)
		t.Run(fmt.Sprint("wave ", i+1), func(t *testing.T) { maps.Copy(failures, installAll(t, c, wave)) })
	}
	t.Logf("%d of %d packages reached a Complete InstallPlan", total-len(failures), total)
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		t.Logf("%s: %s", name, failures[name])
	}
	if total-len(failures) < wantedInstalls {
		t.Errorf("want at least %d", wantedInstalls)
	}
}

// waves groups packages so that none meets another's version of a CRD, be it through a dependency.
func waves(bundles []*api.Bundle) [][]string {
	provides, requires := map[string][]string{}, map[string][]string{}
	kinds := func(apis []*api.GroupVersionKind) (names []string) {
		for _, gvk := range apis {
			names = append(names, gvk.Kind+"."+gvk.Group)
		}
		return names
	}
	for _, b := range bundles {
		provides[b.PackageName] = append(provides[b.PackageName], kinds(b.ProvidedApis)...)
		requires[b.PackageName] = append(requires[b.PackageName], kinds(b.RequiredApis)...)
	}
	overlap := func(a, b []string) bool {
		return slices.ContainsFunc(a, func(kind string) bool { return slices.Contains(b, kind) })
	}
	var groups, taken [][]string
	for _, name := range slices.Sorted(maps.Keys(provides)) {
		touched := slices.Clone(provides[name])
		for _, kinds := range provides {
			if overlap(requires[name], kinds) {
				touched = append(touched, kinds...)
			}
		}
		i := 0
		for i < len(groups) && (len(groups[i]) == waveSize || overlap(touched, taken[i])) {
			i++
		}
		if i == len(groups) {
			groups, taken = append(groups, nil), append(taken, nil)
		}
		groups[i], taken[i] = append(groups[i], name), append(taken[i], touched...)
	}
	return groups
}

// installAll returns why each package that did not install did not, and leaves no CRD behind.
func installAll(t *testing.T, c *cluster.Cluster, packages []string) map[string]string {
	crdNames := func() (names []string) {
		for _, crd := range c.List(t, crdResource, "") {
			names = append(names, crd.GetName())
		}
		return names
	}
	before := crdNames()
	namespaces, waiting := map[string]string{}, map[string]string{}
	for _, name := range packages {
		namespaces[name], waiting[name] = c.Namespace(t, "install"), ""
	}
	for _, name := range packages {
		c.Subscribe(t, namespaces[name], name, cluster.GlobalNamespace, "community")
	}
	failures := map[string]string{}
	for deadline := time.Now().Add(wavePatience); len(waiting) > 0 && time.Now().Before(deadline); time.Sleep(time.Second) {
		for name := range waiting {
			problem, final := installState(t, c, namespaces[name], name)
			if waiting[name] = problem; !final {
				continue
			}
			if delete(waiting, name); problem != "" {
				failures[name] = problem
			}
			uninstall(t, c, namespaces[name])
		}
	}
	for name, problem := range waiting {
		failures[name] = problem
		uninstall(t, c, namespaces[name])
	}
	harness.Eventually(t, "the wave's CRDs are gone", func() bool {
		added := slices.DeleteFunc(crdNames(), func(name string) bool { return slices.Contains(before, name) })
		for _, name := range added {
			c.Delete(t, crdResource, "", name)
		}
		return len(added) == 0
	})
	t.Logf("%s; failed: %v", strings.Join(packages, " "), failures)
	return failures
}

func installState(t *testing.T, c *cluster.Cluster, namespace, name string) (problem string, final bool) {
	subscription := c.Get(t, cluster.Subscriptions, namespace, name)
	planName := subscription.Field("status", "installPlanRef", "name")
	if planName == "" {
		problem = conditionMessages(subscription)
		return "no InstallPlan: " + problem, strings.Contains(problem, "constraints not satisfiable")
	}
	plan := c.Get(t, cluster.InstallPlans, namespace, planName)
	phase := plan.Field("status", "phase")
	if phase == "Complete" {
		return "", true
	}
	return fmt.Sprintf("%s: %.600s", phase, conditionMessages(plan)+plan.Field("status", "message")), phase == "Failed"
}

func conditionMessages(object *cluster.Object) string {
	var messages []string
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, condition := range conditions {
		if message, _ := condition.(map[string]any)["message"].(string); message != "" {
			messages = append(messages, message)
		}
	}
	return strings.Join(messages, "; ")
}

// uninstall spares OLM from working on an operator whose plan has ended.
func uninstall(t *testing.T, c *cluster.Cluster, namespace string) {
	for _, resource := range []cluster.Resource{cluster.Subscriptions, cluster.InstallPlans, cluster.CSVs, cluster.CatalogSources} {
		for _, object := range c.List(t, resource, namespace) {
			c.Delete(t, resource, namespace, object.GetName())
		}
	}
}
