//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/cluster"
	"catalogsync/test/cnrtest"
	"catalogsync/test/harness"
)

// operatorSource makes an OperatorSource for the registry namespace of its name. The settings are further entries of its spec.
func (p *deployment) operatorSource(name, metadata string, settings ...string) {
	p.t.Helper()
	p.Create(p.t, cluster.OperatorSources, fmt.Sprintf(`{apiVersion: operators.coreos.com/v1, kind: OperatorSource, metadata: {name: %s, namespace: %s, %s},
		spec: {type: appregistry, endpoint: %q, registryNamespace: %[1]s, %[5]s}}`, name, p.namespace, metadata, p.registry.Endpoint(), strings.Join(settings, ", ")))
}

func (p *deployment) catalogSourceConfig(version, name, metadata, target, packages string, settings ...string) {
	p.t.Helper()
	resource := cluster.CatalogSourceConfigs
	resource.Version = version
	p.Create(p.t, resource, fmt.Sprintf(`{apiVersion: operators.coreos.com/%s, kind: CatalogSourceConfig, metadata: {name: %s, namespace: %s, %s},
		spec: {targetNamespace: %q, packages: %q, %s}}`, version, name, p.namespace, metadata, target, packages, strings.Join(settings, ", ")))
}

func (p *deployment) awaitPhase(resource cluster.Resource, name, phase, message string) *cluster.Object {
	p.t.Helper()
	return p.Await(p.t, resource, p.namespace, name, "is "+phase+": "+message, func(o *cluster.Object) bool {
		return o.Field("status", "currentPhase", "phase", "name") == phase && strings.Contains(o.Field("status", "currentPhase", "phase", "message"), message)
	})
}

func (p *deployment) awaitStatus(resource cluster.Resource, name, field, want string) {
	p.t.Helper()
	p.Await(p.t, resource, p.namespace, name, "has "+field+" "+want, func(o *cluster.Object) bool { return o.Field("status", field) == want })
}

const reconciled = "The object has been successfully reconciled"

func TestLegacyObjectsBecomeCatalogs(t *testing.T) {
	p := deployApart(t, "overlays/legacy")
	p.registry.PushOperator("my.source", "1.0.0", sample.New("a", "1.0.0"))
	p.registry.PushOperator("my.source", "2.0.0", sample.New("b", "1.0.0"))
	p.registry.SetPassword("robot", "password")
	p.registry.MakePrivate("my.source/b", "robot")
	p.setToken("quay", cnrtest.Token("robot", "password"))
	team := p.Namespace(t, "team")
	d := p.start("")
	p.operatorSource("my.source", "labels: {opsrc-provider: us}", "displayName: Mine", "publisher: Us", "authorizationToken: {secretName: quay}")
	p.catalogSourceConfig("v1", "old", "", team, "a, b,nothing")
	p.catalogSourceConfig("v2", "new", "", team, "b", "source: my.source", "csDisplayName: New")
	p.catalogSourceConfig("v2", "none", "", team, ",")
	p.catalogSourceConfig("v2", "lost", "", team, "a", "source: absent")
	p.catalogSourceConfig("v2", "nowhere", "", "no-such-namespace", "a")
	p.catalogSourceConfig("v2", "malformed", "", "Not A Name", "a")
	p.catalogSourceConfig("v2", "my.source", "", team, "a")

	p.awaitPhase(cluster.OperatorSources, "my.source", "Succeeded", reconciled)
	p.awaitStatus(cluster.OperatorSources, "my.source", "packages", "a,b")
	p.awaitPhase(cluster.CatalogSourceConfigs, "old", "Succeeded", "no package matches: nothing")
	p.awaitStatus(cluster.CatalogSourceConfigs, "old", "packageRepositioryVersions", "map[a:1.0.0 b:2.0.0]")
	p.awaitPhase(cluster.CatalogSourceConfigs, "none", "Succeeded", reconciled)
	expectEqual(t, "packages of an empty list", d.Catalog("none").Packages, 0)
	p.awaitPhase(cluster.CatalogSourceConfigs, "lost", "Configuring", `No source is named "absent"`)
	p.awaitPhase(cluster.CatalogSourceConfigs, "nowhere", "Configuring", `"no-such-namespace" not found`)
	p.awaitPhase(cluster.CatalogSourceConfigs, "malformed", "Failed", "targetNamespace")
	p.awaitPhase(cluster.CatalogSourceConfigs, "my.source", "Failed", "The name is taken")
	p.awaitEvent(p.namespace, "PackagesAdded", "a 1.0.0")
	harness.Contains(t, strings.Join(strings.Fields(p.Kubectl(t, "get", "opsrc,csc", "-n", p.namespace).Stdout), " "),
		"NAME TYPE ENDPOINT REGISTRY DISPLAYNAME PUBLISHER STATUS MESSAGE AGE", "my.source Mine Us Succeeded "+reconciled, "NAME STATUS MESSAGE AGE")

	source := p.AwaitConnected(t, p.namespace, "my.source")
	harness.Contains(t, fmt.Sprint(source.GetLabels()), "olm-visibility:hidden openshift-marketplace:true opsrc-datastore:true",
		"opsrc-owner-name:my.source opsrc-owner-namespace:"+p.namespace+" opsrc-provider:us")
	expectEqual(t, "packages behind a dotted name", fmt.Sprint(harness.Dial(t, d.GRPC, source.Field("spec", "address")).Packages()), "[a b]")
	subset := p.awaitAnnounced(d, team, "new")
	harness.Contains(t, fmt.Sprint(subset.GetLabels(), subset.Field("spec")), "csc-owner-name:new csc-owner-namespace:"+p.namespace, "displayName:New publisher:Custom")

	// Edits are followed, and one that breaks an object removes nothing.
	moved := p.Namespace(t, "moved")
	p.Patch(t, cluster.CatalogSourceConfigs, p.namespace, "old", `{"spec": {"packages": "a", "targetNamespace": "`+moved+`"}}`)
	p.awaitStatus(cluster.CatalogSourceConfigs, "old", "packageRepositioryVersions", "map[a:1.0.0]")
	p.awaitAnnounced(d, moved, "old")
	p.awaitGone(cluster.CatalogSources, team, "old")
	p.Patch(t, cluster.OperatorSources, p.namespace, "my.source", `{"metadata": {"labels": null}}`)
	p.Await(t, cluster.CatalogSources, p.namespace, "my.source", "loses the label", func(o *cluster.Object) bool { return o.GetLabels()["opsrc-provider"] == "" })
	p.Patch(t, cluster.OperatorSources, p.namespace, "my.source", `{"spec": {"endpoint": "not a URL"}}`)
	p.awaitPhase(cluster.OperatorSources, "my.source", "Failed", "the last good spec stays in use")
	expectEqual(t, "packages", fmt.Sprint(harness.Dial(t, d.GRPC, source.Field("spec", "address")).Packages()), "[a b]")

	p.Delete(t, cluster.OperatorSources, p.namespace, "my.source")
	p.awaitGone(cluster.CatalogSources, p.namespace, "my.source")
	p.awaitPhase(cluster.CatalogSourceConfigs, "new", "Configuring", "")
	expectEqual(t, "packages of a deleted source", len(d.Packages("old")), 0)
}

func TestARestartNeverTakesUnlistedForDeleted(t *testing.T) {
	p := deployApart(t, "overlays/legacy")
	p.registry.PushOperator("kept", "1.0.0", sample.New("a", "1.0.0"))
	p.operatorSource("kept", "")
	p.catalogSourceConfig("v2", "subset", "", p.namespace, "a")
	p.catalogSourceConfig("v2", "dropped", "", p.namespace, "a")
	d := p.start("")
	p.awaitStatus(cluster.OperatorSources, "kept", "packages", "a")
	uids := func() string {
		return fmt.Sprint(p.Get(t, cluster.CatalogSources, p.namespace, "kept").GetUID(), p.Get(t, cluster.CatalogSources, p.namespace, "subset").GetUID())
	}
	for _, name := range []string{"kept", "subset", "dropped"} {
		p.awaitAnnounced(d, p.namespace, name)
	}
	before := uids()
	d.Stop()
	p.Delete(t, cluster.CatalogSourceConfigs, p.namespace, "dropped")
	p.awaitGone(cluster.CatalogSourceConfigs, p.namespace, "dropped")

	p.account.Cut()
	p.registry.Break("packages", harness.Reply(http.StatusOK, "<html>"))
	d = d.Restart()
	expectEqual(t, "packages with no API server and no registry", fmt.Sprint(d.Packages("kept"), d.Packages("subset")), "[a] [a]")
	p.awaitProblem(d, "cannot watch operatorsources")
	harness.Eventually(t, "the daemon is ready", func() bool { return isReady(d) })
	p.account.Restore()
	p.awaitGone(cluster.CatalogSources, p.namespace, "dropped")
	p.awaitPhase(cluster.OperatorSources, "kept", "Configuring", "")
	d.Stop()

	// With a new store, nothing but the cluster says what should exist.
	p.registry.SetFault(nil)
	p.start("")
	p.awaitPhase(cluster.OperatorSources, "kept", "Succeeded", reconciled)
	expectEqual(t, "the CatalogSources' UIDs", uids(), before)
}

func TestTakingOverFromMarketplace(t *testing.T) {
	p := deployApart(t, "overlays/legacy")
	team := p.Namespace(t, "team")
	p.registry.PushOperator("community", "1.0.0", sample.New("heir", "1.0.0"))
	p.registry.PushOperator("early", "1.0.0", sample.New("elder", "1.0.0"))

	// A daemon with no cluster access stands in for marketplace's registry pods.
	pods := harness.StartDaemon(t, p.sources("community", "early")+"catalogs: [{name: installed, sources: [community]}]\n")
	pods.Settle("community")
	p.RouteServices(t, p.namespace, pods.GRPC)
	leaveBehind := func(name, namespace, owner string) {
		labels := fmt.Sprintf("labels: {%s-owner-name: %s, %[1]s-owner-namespace: %[3]s}", owner, name, p.namespace)
		p.Create(t, cluster.Services, fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: %s, %s}, spec: {ports: [{name: grpc, port: 50051}]}}", name, p.namespace, labels))
		p.Create(t, cluster.CatalogSources, fmt.Sprintf(`{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: %s, namespace: %s, %s},
			spec: {sourceType: grpc, address: "%[1]s.%[4]s.svc:50051"}}`, name, namespace, labels, p.namespace))
	}
	const sourceFinalizer, configFinalizer = "finalizer.operatorsources.operators.coreos.com", "finalizer.catalogsourceconfigs.operators.coreos.com"
	p.operatorSource("community", "finalizers: ["+sourceFinalizer+", example.com/theirs]")
	leaveBehind("community", p.namespace, "opsrc")
	p.catalogSourceConfig("v2", "installed", "finalizers: ["+configFinalizer+"]", team, "heir", "source: community")
	leaveBehind("installed", team, "csc")
	// Marketplace 4.1 went through a CatalogSourceConfig of the same name.
	p.catalogSourceConfig("v1", "early", `labels: {opsrc-datastore: "true"}, finalizers: [`+configFinalizer+"]", p.namespace, "elder")
	p.operatorSource("early", "finalizers: ["+sourceFinalizer+"]")
	leaveBehind("early", p.namespace, "csc")
	p.operatorSource("stuck", "finalizers: ["+sourceFinalizer+"]")
	p.Delete(t, cluster.OperatorSources, p.namespace, "stuck")

	subscriptions := map[string]string{p.namespace: "community", team: "installed"}
	for namespace, source := range subscriptions {
		p.Subscribe(t, namespace, "heir", namespace, source)
	}
	for namespace := range subscriptions {
		p.AwaitCSV(t, namespace, "heir.v1.0.0")
	}
	original := p.Get(t, cluster.CatalogSources, p.namespace, "community")

	p.registry.Break("packages", harness.Reply(http.StatusOK, "<html>"))
	p.registry.PushOperator("community", "1.1.0", sample.New("heir", "1.0.0", "1.1.0"))
	d := p.start("")
	p.awaitGone(cluster.OperatorSources, p.namespace, "stuck")
	source := p.awaitPhase(cluster.OperatorSources, "community", "Configuring", d.Settle("community").Message)
	expectEqual(t, "finalizers", fmt.Sprint(source.GetFinalizers()), "[example.com/theirs]")
	expectEqual(t, "the CatalogSource before we have content", p.Get(t, cluster.CatalogSources, p.namespace, "community").Field("spec"), original.Field("spec"))

	pods.Stop()
	p.registry.SetFault(nil)
	d.Sync("community")
	d.Sync("early")
	for namespace := range subscriptions {
		p.AwaitCSV(t, namespace, "heir.v1.1.0")
		expectEqual(t, "the Subscription's generation", p.Get(t, cluster.Subscriptions, namespace, "heir").GetGeneration(), 1)
	}
	expectEqual(t, "the CatalogSource's UID", p.awaitAnnounced(d, p.namespace, "community").GetUID(), original.GetUID())
	p.awaitAnnounced(d, p.namespace, "early")
	p.awaitPhase(cluster.OperatorSources, "early", "Succeeded", reconciled)
	p.awaitPhase(cluster.CatalogSourceConfigs, "early", "Succeeded", "is served directly")
	expectEqual(t, "problems", fmt.Sprint(d.Status().Kubernetes.Problems), "[]")

	p.Delete(t, cluster.CatalogSourceConfigs, p.namespace, "installed")
	p.awaitGone(cluster.CatalogSourceConfigs, p.namespace, "installed")
	p.awaitGone(cluster.CatalogSources, team, "installed")
	expectEqual(t, "marketplace's Service exists", p.Get(t, cluster.Services, p.namespace, "installed").Exists(), true)
}
