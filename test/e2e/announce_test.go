//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/serve/grpcserver"
	"catalogsync/internal/status"
	"catalogsync/test/cluster"
	"catalogsync/test/cnrtest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// This test is not parallel, since every namespace sees its catalogs.
func TestPushInstallUpgradeAndDelete(t *testing.T) {
	c := sharedCluster(t)
	c.Kubectl(t, "apply", "-k", deployPath())
	p := newDeployment(t, c.Kubectl(t, "kustomize", deployPath()).Stdout, "catalogsync", cluster.GlobalNamespace)
	p.registry.PushOperator("first", "1.0.0", sample.New("keeper", "1.0.0"))
	p.registry.PushOperator("second", "1.0.0", sample.New("neighbour", "1.0.0"))
	d := p.start("sources:\n" + p.registry.Source("first", "displayName: First", "publisher: Us") + p.registry.Source("second"))
	first := c.AwaitConnected(t, p.catalogs, "first")
	c.AwaitConnected(t, p.catalogs, "second")
	expectEqual(t, "spec", first.Field("spec"), "map[address:first.catalogsync.svc:50051 displayName:First publisher:Us sourceType:grpc]")

	team := c.Namespace(t, "team")
	c.Subscribe(t, team, "rocket", p.catalogs, "first")
	c.AwaitUnresolved(t, team, "rocket", "no operators found")
	for _, versions := range [][]string{{"1.0.0"}, {"1.0.0", "1.1.0"}} {
		head := versions[len(versions)-1]
		p.registry.PushOperator("first", head, sample.New("rocket", versions...))
		d.Sync("first")
		polled := time.Now()
		c.AwaitInstallPlan(t, team, "rocket.v"+head)
		t.Logf("from the end of the poll to the InstallPlan for %s: %s", head, time.Since(polled).Round(10*time.Millisecond))
		c.AwaitCSV(t, team, "rocket.v"+head)
	}
	p.awaitGone(cluster.CSVs, team, "rocket.v1.0.0")

	p.registry.Delete("first/rocket")
	d.Sync("first")
	p.awaitAnnounced(d, p.catalogs, "first")
	late := c.Namespace(t, "late")
	c.Subscribe(t, late, "rocket", p.catalogs, "first")
	c.AwaitUnresolved(t, late, "rocket", "no operators found")
	expectEqual(t, "InstallPlans for the deleted package", len(c.List(t, cluster.InstallPlans, late)), 0)

	// Each name on the one port gives its own catalog alone.
	other := c.Namespace(t, "other")
	c.Subscribe(t, other, "neighbour", p.catalogs, "first")
	c.AwaitUnresolved(t, other, "neighbour", "no operators found")
	c.Patch(t, cluster.Subscriptions, other, "neighbour", `{"spec": {"source": "second"}}`)
	c.AwaitCSV(t, other, "neighbour.v1.0.0")
	expectEqual(t, "problems", fmt.Sprint(d.Status().Kubernetes.Problems), "[]")
}

func TestObjectsAreRepairedAndRemoved(t *testing.T) {
	p := deployApart(t, ".")
	for _, source := range []string{"main", "3scale", "catalogsync"} {
		p.registry.PushOperator(source, "1.0.0", sample.New("in-"+source, "1.0.0"))
	}
	team := p.Namespace(t, "team")
	p.forbidden = team
	derived := "catalogs:\n  - {name: subset, sources: [main], targetNamespace: " + team + "}\n"
	d := p.start(p.sources("main", "3scale", "catalogsync") + derived)
	for _, name := range []string{"3scale", "catalogsync"} {
		address := p.AwaitConnected(t, p.catalogs, name).Field("spec", "address")
		expectEqual(t, "address", address, grpcserver.Alias(name)+"."+p.namespace+".svc:50051")
		expectEqual(t, "packages", fmt.Sprint(harness.Dial(t, d.GRPC, address).Packages()), "[in-"+name+"]")
	}
	p.awaitProblem(d, "forbidden")
	p.Kubectl(t, "create", "rolebinding", "catalogsync-catalogs", "-n", team, "--clusterrole=catalogsync-catalogs", "--serviceaccount="+p.namespace+":catalogsync")
	p.awaitAnnounced(d, team, "subset")

	for _, edit := range []struct {
		resource         cluster.Resource
		namespace, patch string
	}{
		{cluster.CatalogSources, p.catalogs, `{"spec": {"address": "wrong.invalid:1", "displayName": "Edited"}}`},
		{cluster.CatalogSources, p.catalogs, `{"spec": {"image": "registry.example.com/other"}}`},
		{cluster.CatalogSources, p.catalogs, `{"metadata": {"labels": null, "annotations": null}}`},
		{cluster.Services, p.namespace, `{"spec": {"selector": {"extra": "key"}, "ports": [{"name": "grpc", "port": 9}]}}`},
		{cluster.Services, p.namespace, `{"metadata": {"labels": null, "annotations": null}}`},
	} {
		shape := func(o *cluster.Object) string { return fmt.Sprint(o.Field("spec"), o.GetLabels(), o.GetAnnotations()) }
		before := p.Get(t, edit.resource, edit.namespace, "main")
		p.Patch(t, edit.resource, edit.namespace, "main", edit.patch)
		p.Await(t, edit.resource, edit.namespace, "main", "is repaired after "+edit.patch, func(o *cluster.Object) bool { return shape(o) == shape(before) })
	}

	// A catalog that has been emptied keeps its objects.
	p.registry.Delete("main/in-main")
	d.Sync("main")
	p.Delete(t, cluster.CatalogSources, p.catalogs, "main")
	p.Delete(t, cluster.Services, p.namespace, "main")
	p.awaitAnnounced(d, p.catalogs, "main")
	p.Await(t, cluster.Services, p.namespace, "main", "is back", (*cluster.Object).Exists)

	d.Reload(p.config + p.sources("main", "catalogsync") + derived)
	p.awaitGone(cluster.CatalogSources, p.catalogs, "3scale")
	p.awaitGone(cluster.Services, p.namespace, grpcserver.Alias("3scale"))

	// The next daemon has a new store, and no mention of the team's namespace.
	d.Stop()
	p.start(p.sources("main"))
	p.awaitGone(cluster.CatalogSources, team, "subset")
	p.awaitGone(cluster.CatalogSources, p.catalogs, "catalogsync")
	p.awaitGone(cluster.Services, p.namespace, "subset")
	p.awaitGone(cluster.Services, p.namespace, grpcserver.Alias("catalogsync"))
	expectEqual(t, "deploy/'s Service exists", p.Get(t, cluster.Services, p.namespace, "catalogsync").Exists(), true)
	expectEqual(t, "the remaining catalog exists", p.Get(t, cluster.CatalogSources, p.catalogs, "main").Exists(), true)
}

// BZ 1731338.
func TestForeignObjectsAreLeftAlone(t *testing.T) {
	p := deployApart(t, ".")
	p.registry.PushOperator("taken", "1.0.0", sample.New("a", "1.0.0"))
	p.registry.PushOperator("shadowed", "1.0.0", sample.New("b", "1.0.0"))
	p.Apply(t, fmt.Sprintf(`
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata: {name: taken, namespace: %s}
spec: {sourceType: grpc, address: "theirs.invalid:50051"}
---
apiVersion: v1
kind: Service
metadata: {name: shadowed, namespace: %s}
spec: {ports: [{port: 80}]}`, p.catalogs, p.namespace))
	service := p.Get(t, cluster.Services, p.namespace, "shadowed")
	d := p.start(p.sources("taken", "shadowed"))
	for _, object := range []string{"CatalogSource " + p.catalogs + "/taken", "Service " + p.namespace + "/shadowed"} {
		p.awaitProblem(d, object+" is not ours")
		p.awaitEvent(p.catalogs, "NameConflict", object)
	}
	harness.Contains(t, p.AwaitConnected(t, p.catalogs, "shadowed").Field("spec", "address"), grpcserver.Alias("shadowed"))

	d.Reload(p.config + p.sources("taken"))
	p.awaitGone(cluster.Services, p.namespace, grpcserver.Alias("shadowed"))
	expectEqual(t, "their Service's version", p.Get(t, cluster.Services, p.namespace, "shadowed").GetResourceVersion(), service.GetResourceVersion())
	theirs := p.Get(t, cluster.CatalogSources, p.catalogs, "taken")
	expectEqual(t, "their CatalogSource", fmt.Sprint(theirs.GetGeneration(), theirs.GetLabels()), "1 map[]")
	expectEqual(t, "Events", len(p.events(p.catalogs, "NameConflict")), 2)

	p.Delete(t, cluster.CatalogSources, p.catalogs, "taken")
	p.awaitAnnounced(d, p.catalogs, "taken")
}

// OLM 3009.
func TestASourceThatNeverSyncedBlocksNothing(t *testing.T) {
	p := deployApart(t, ".")
	p.registry.PushOperator("dead", "1.0.0", sample.New("late", "1.0.0"))
	p.registry.PushOperator("alive", "1.0.0", sample.New("survivor", "1.0.0"))
	p.registry.Break("dead", harness.Reply(http.StatusOK, "<html>"))
	d := p.start(p.sources("dead", "alive"))
	expectEqual(t, "phase", d.Settle("dead").Phase, status.Failed)
	p.AwaitConnected(t, p.catalogs, "alive")
	p.Subscribe(t, p.catalogs, "survivor", p.catalogs, "alive")
	p.AwaitCSV(t, p.catalogs, "survivor.v1.0.0")
	expectEqual(t, "packages of the dead source", len(d.Packages("dead")), 0)
	expectEqual(t, "it has a CatalogSource", p.Get(t, cluster.CatalogSources, p.catalogs, "dead").Exists(), false)

	p.registry.SetFault(nil)
	d.Sync("dead")
	p.awaitAnnounced(d, p.catalogs, "dead")
}

// OLM 3733.
func TestEventsAreBatchedAndIdlePollsWriteNothing(t *testing.T) {
	p := deployApart(t, ".")
	for i := range 25 {
		p.registry.PushOperator("main", "1.0.0", sample.New(fmt.Sprintf("p%02d", i), "1.0.0"))
	}
	d := p.start("sources:\n" + p.registry.Source("main", "registryPoll: {interval: 1s}"))
	p.awaitEvent(p.catalogs, "PackagesAdded", "and 15 more")
	expectEqual(t, "Events of the first sync", len(p.events(p.catalogs, "PackagesAdded")), 1)

	p.registry.PushOperator("main", "1.1.0", sample.New("p00", "1.0.0", "1.1.0"))
	p.registry.Delete("main/p01")
	p.registry.Push("main/p02", "1.1.0", []byte("not a gzip"))
	p.awaitEvent(p.catalogs, "PackagesUpdated", "p00")
	p.awaitEvent(p.catalogs, "PackagesRemoved", "p01")
	p.awaitEvent(p.catalogs, "PackagesRejected", "p02:1.1.0")
	p.awaitAnnounced(d, p.catalogs, "main")
	harness.Contains(t, p.Kubectl(t, "describe", "catalogsource", "main", "-n", p.catalogs).Stdout, "PackagesAdded", "PackagesRejected")

	idle := func(polls float64) {
		const series = `catalogsync_syncs_total{result="unchanged",source="main"}`
		from := d.Metric(series)
		harness.Eventually(t, "the idle polls are done", func() bool { return d.Metric(series) >= from+polls })
	}
	before := len(p.writes())
	if before == 0 {
		t.Fatal("the audit log has none of the writes so far")
	}
	idle(10)
	d = d.Restart()
	idle(2)
	expectEqual(t, "writes in ten idle polls and a restart", fmt.Sprint(p.writes()[before:]), "[]")
}

func (p *deployment) setToken(secret, token string) {
	p.Apply(p.t, fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s, namespace: %s}\ndata: {token: %s}",
		secret, p.namespace, base64.StdEncoding.EncodeToString([]byte(token))))
}

func TestSecretsRotateAndOutagesStopNothing(t *testing.T) {
	p := deployApart(t, ".")
	push := func(versions ...string) {
		p.registry.PushOperator("main", versions[len(versions)-1], sample.New("hidden", versions...))
	}
	push("1.0.0")
	p.registry.MakePrivate("main/hidden", "robot")
	p.registry.SetPassword("robot", "first-password")
	sources := "sources:\n" + p.registry.Source("main", "authorizationToken: {secretName: quay}")
	d := p.start(sources)
	harness.Contains(t, d.Settle("main").Message, "Secret quay", "no such Secret")
	tokens := []string{cnrtest.Token("robot", "first-password"), cnrtest.Token("robot", "second-password")}
	p.setToken("quay", tokens[0])
	expectEqual(t, "phase", d.Sync("main").Phase, status.Succeeded)

	p.registry.SetPassword("robot", "second-password")
	push("1.0.0", "1.1.0")
	expectEqual(t, "phase with a revoked token", d.Sync("main").Phase, status.Failed)
	seen := d.Get("/api/v1/status")
	p.setToken("quay", tokens[1])
	d.Sync("main")
	expectEqual(t, "head", d.Head("main", "hidden"), "hidden.v1.1.0")
	announced := p.awaitAnnounced(d, p.catalogs, "main").GetAnnotations()["catalogsync/digest"]

	p.account.Cut()
	push("1.0.0", "1.1.0", "1.2.0")
	expectEqual(t, "phase in the outage", d.Sync("main").Phase, status.Succeeded)
	expectEqual(t, "head in the outage", d.Head("main", "hidden"), "hidden.v1.2.0")
	p.awaitProblem(d, "cannot read CatalogSource")
	expectEqual(t, "ready in the outage", isReady(d), true)
	expectEqual(t, "digest in the outage", p.Get(t, cluster.CatalogSources, p.catalogs, "main").GetAnnotations()["catalogsync/digest"], announced)
	p.account.Restore()
	p.awaitAnnounced(d, p.catalogs, "main")
	p.awaitEvent(p.catalogs, "PackagesUpdated", "1.2.0")

	once := harness.Exec(t, "env", slices.Concat(p.env, []string{harness.Binary(), "sync", "--config", harness.WriteConfig(t, p.config+sources)})...).Expect(t, 0)
	harness.Contains(t, once.Stdout, "hidden")
	seen += d.Log() + once.Stderr + p.Kubectl(t, "get", "events,catalogsources", "-n", p.catalogs, "-o", "yaml").Stdout
	for _, token := range tokens {
		bare := token[strings.LastIndex(token, " ")+1:]
		expectEqual(t, "a token is shown", strings.Contains(seen, bare) || strings.Contains(seen, base64.StdEncoding.EncodeToString([]byte(token))), false)
	}
}

func TestAnOCISourcesSecretGoesIntoItsCatalogSources(t *testing.T) {
	p := deployApart(t, ".")
	images, operator := ocitest.New(t), sample.New("imaged", "1.0.0")
	images.Push("bundles/imaged:v1.0.0", ocitest.Bundle(t, operator.Bundle(operator.Versions[0], "stable")))
	p.Kubectl(t, "create", "secret", "docker-registry", "pull", "-n", p.namespace, "--docker-server", images.Host, "--docker-username=robot", "--docker-password=password")
	config := func(settings ...string) string {
		return "sources:\n" + images.Source("images", "bundles", settings...) + "catalogs: [{name: subset, sources: [images]}]\n"
	}
	awaitSecrets := func(want string) {
		for _, name := range []string{"images", "subset"} {
			p.Await(t, cluster.CatalogSources, p.catalogs, name, "has the secrets "+want, func(o *cluster.Object) bool { return o.Exists() && o.Field("spec", "secrets") == want })
		}
	}
	d := p.start(config("authorizationToken: {secretName: pull}"))
	awaitSecrets("[pull]")
	d.Reload(p.config + config())
	awaitSecrets("")
}
