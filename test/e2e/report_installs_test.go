//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/cluster"
	h "catalogsync/test/harness"
)

var installSeries = regexp.MustCompile(`(?m)^catalogsync_installs\{catalog="prod",install_namespace="(.*)",package="(.*)",state="(.*)",version="(.*)"\} (\d+)$`)

func installsIn(metrics string) (all []string) {
	for _, match := range installSeries.FindAllStringSubmatch(metrics, -1) {
		all = append(all, strings.TrimSpace(strings.Join(match[1:], " ")))
	}
	return all
}

// This has an API server of its own, with no OLM, since it takes rights and CRDs away.
func TestTheDaemonReportsInstallsAsFarAsItCan(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{CRDs: true})
	for _, namespace := range []string{"catalogsync", "a", "b"} {
		c.Kubectl(t, "create", "namespace", namespace)
	}
	c.Kubectl(t, "apply", "-f", deployPath("base", "rbac.yaml"))
	c.Kubectl(t, "delete", "clusterrolebinding", "catalogsync-installs")
	account := c.Account(t, "catalogsync", "catalogsync")
	setInstalled := func(namespace, name, csv string) {
		c.Kubectl(t, "patch", "subscription", name, "-n", namespace, "--subresource=status", "--type=merge",
			"-p", fmt.Sprintf(`{"status": {"installedCSV": %q, "lastUpdated": "2026-01-01T00:00:00Z"}}`, csv))
	}
	subscribe := func(namespace, pkg, source, csv string) {
		c.Create(t, cluster.Subscriptions, fmt.Sprintf(`{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription,
			metadata: {name: %s, namespace: %s}, spec: {name: %[1]s, sourceNamespace: olm, source: %[3]s}}`, pkg, namespace, source))
		setInstalled(namespace, pkg, csv)
	}
	subscribe("a", "cache", "prod", "cache.v1.0.0")
	subscribe("a", "queue", "prod", "queue.v1.0.0")
	subscribe("a", "theirs", "other", "theirs.v1.0.0")

	registry := h.NewRegistry(t)
	registry.PushOperator("main", "1.1.0", sample.New("cache", "1.0.0", "1.1.0"))
	registry.PushOperator("main", "1.0.0", sample.New("queue", "1.0.0"))
	token := h.WriteFile(t, t.TempDir()+"/token", "secret")
	config := "kubernetes: {enabled: true, catalogNamespace: olm, reportInstalls: true}\nwebhookTokenFile: " + token + "\nsources:\n" + registry.Source("main") +
		"catalogs: [{name: prod, sources: [main], rules: [{package: cache, block: ['<1.1.0']}]}]\n"
	env := []string{"KUBECONFIG=" + account.Kubeconfig, "KUBERNETES_SERVICE_HOST="}
	d := h.StartDaemon(t, config, env...)
	expect := func(d *h.Daemon, problem string, want ...string) {
		t.Helper()
		h.Eventually(t, fmt.Sprintf("the installs are %q, with the problem %q", want, problem), func() bool {
			said, metrics := d.Status().Installs.Problem, d.Get("/metrics")
			isKnown := strings.Contains(metrics, "\ncatalogsync_installs_known 1\n")
			return strings.Contains(said, problem) && isKnown == (problem == "") && slices.Equal(installsIn(metrics), want)
		})
	}
	countRequests := func(resource string) (count int) {
		for _, request := range account.Requests(t) {
			count += strings.Count(request.RequestURI, "/"+resource)
		}
		return count
	}

	t.Log("Without the rights it serves, and complains once.")
	expect(d, "may not read Subscriptions")
	c.Await(t, cluster.CatalogSources, "olm", "prod", "exists", (*cluster.Object).Exists)
	h.Eventually(t, "it has tried again", func() bool { return countRequests("subscriptions") >= 3 })
	expectEqual(t, "ready", isReady(d), true)
	expectEqual(t, "the lines about it", strings.Count(d.Log(), "forbidden"), 1)

	t.Log("With them it reports, although OLM v1 is absent.")
	c.Kubectl(t, "apply", "-f", deployPath("base", "rbac.yaml"))
	const blocked, current = "a cache blocked 1.0.0 1", "a queue current 1.0.0 1"
	expect(d, "", blocked, current)
	h.Equal(t, "the status", d.Status().Installs.States, map[string]int{"blocked": 1, "current": 1})

	t.Log("OLM v1 arrives.")
	crd := moduleFile(t, "test/tools/catalogd", "github.com/operator-framework/operator-controller",
		"helm/olmv1/base/operator-controller/crd/standard/olm.operatorframework.io_clusterextensions.yaml")
	c.Kubectl(t, "apply", "-f", crd)
	c.AwaitCRDs(t)
	c.Apply(t, `{apiVersion: olm.operatorframework.io/v1, kind: ClusterExtension, metadata: {name: cache}, spec: {namespace: b, serviceAccount: {name: installer},
  source: {sourceType: Catalog, catalog: {packageName: cache, selector: {matchLabels: {olm.operatorframework.io/metadata.name: prod}}}}}}`)
	c.Kubectl(t, "patch", "clusterextension", "cache", "--subresource=status", "--type=merge",
		"-p", `{"status": {"install": {"bundle": {"name": "cache.v1.0.0", "version": "1.0.0"}}}}`)
	expect(d, "", blocked, current, "b cache blocked 1.0.0 1")

	t.Log("Those who come through a proxy see namespaces only with the token.")
	_, _, metrics := d.Do(http.MethodGet, "/metrics", "X-Forwarded-For", "192.0.2.1")
	h.Equal(t, "without it", installsIn(metrics), []string{"cache blocked 1.0.0 2", "queue current 1.0.0 1"})
	_, _, metrics = d.Do(http.MethodGet, "/metrics", "X-Forwarded-For", "192.0.2.1", "Authorization", "Bearer secret")
	h.Equal(t, "with it", installsIn(metrics), []string{blocked, current, "b cache blocked 1.0.0 1"})

	for _, path := range []string{"/", "/catalogs/prod/packages/cache"} {
		h.Contains(t, d.Get(path), "in <bdi>a, b<")
		_, _, page := d.Do(http.MethodGet, path, "X-Forwarded-For", "192.0.2.1")
		expectEqual(t, path+" names a namespace", strings.Contains(page, "<bdi>a, b<"), false)
		h.Contains(t, page, ">blocked<")
	}

	t.Log("OLM v1 goes again, and a CSV's version counts for more than its name.")
	c.Kubectl(t, "delete", "-f", crd)
	c.Create(t, cluster.CSVs, `{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: cache.v7.0.0, namespace: a},
		spec: {displayName: Cache, version: 0.9.0, install: {strategy: deployment}}}`)
	setInstalled("a", "cache", "cache.v7.0.0")
	const old = "a cache blocked 0.9.0 1"
	expect(d, "", old, current)
	expectEqual(t, "the requests for CSVs", countRequests("clusterserviceversions"), 3)

	t.Log("An upgrade that has only begun changes nothing.")
	c.Create(t, cluster.CSVs, `{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: cache.v1.1.0, namespace: a},
		spec: {displayName: Cache, version: 1.1.0, replaces: cache.v7.0.0, install: {strategy: deployment}}}`)
	setInstalled("a", "cache", "cache.v1.1.0")
	h.Eventually(t, "it has read both CSVs", func() bool { return countRequests("clusterserviceversions") >= 5 })
	expect(d, "", old, current)

	t.Log("An outage keeps only the bad news, and what changed meanwhile shows afterwards.")
	account.Cut()
	expect(d, "cannot watch", old)
	c.Delete(t, cluster.Subscriptions, "a", "cache")
	account.Restore()
	expect(d, "", current)

	t.Log("A catalog that leaves the config takes its CatalogSource along, and not the news of who depends on it.")
	withoutProd, _, _ := strings.Cut(config, "catalogs:")
	d.Reload(withoutProd)
	expect(d, "", "a queue removed 1.0.0 1")
	d.Reload(config)
	expect(d, "", current)

	t.Log("The key waits for a restart.")
	d.Reload(strings.Replace(config, "reportInstalls: true", "reportInstalls: false", 1))
	h.Equal(t, "the keys that wait", d.Status().RestartNeeded, []string{"kubernetes"})
	expect(d, "", current)
	d.Stop()

	t.Log("A new store that cannot sync takes nothing for removed.")
	registry.Break("", h.Reply(http.StatusServiceUnavailable, "down"))
	expect(h.StartDaemon(t, config, env...), "", "a queue unknown 1.0.0 1")
}
