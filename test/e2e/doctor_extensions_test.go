//go:build e2e && long

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
	"catalogsync/internal/report/doctor"
	"catalogsync/internal/status"
	"catalogsync/test/cluster"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// extensionCase is a ClusterExtension, by default of a package of its own name, in the namespace default and from the catalog prod.
type extensionCase struct {
	// selects has names of ClusterCatalogs, and wanted further keys of spec.source.catalog.
	name, pkg, namespace, selects, wanted string
	// from is a version that it installs beforehand, from a catalog that blocks nothing.
	from string
	// codes has doctor's risks, and says a part of their problems.
	codes, says string
	// refusal is a part of the error at which OLM stops, and reaches the version that is then installed.
	refusal, reaches string
}

func (e extensionCase) manifest() string {
	return fmt.Sprintf(`---
{apiVersion: olm.operatorframework.io/v1, kind: ClusterExtension, metadata: {name: %s}, spec: {namespace: %s, serviceAccount: {name: %s},
  source: {sourceType: Catalog, catalog: {packageName: %s,
    selector: {matchExpressions: [{key: olm.operatorframework.io/metadata.name, operator: In, values: [%s]}]}, %s}}}}
`, e.name, cmp.Or(e.namespace, "default"), cluster.Installer, cmp.Or(e.pkg, e.name), cmp.Or(e.selects, "prod"), e.wanted)
}

// Each package has the versions 1.0.0 to 4.0.0, and what packageFor adds.
func resolutionCases() []extensionCase {
	const none, noUpgrade = "no bundles found", "error upgrading"
	taken := func(pkg string) string {
		return "CustomResourceDefinition 'widgets." + pkg + ".example.com' already exists"
	}
	return []extensionCase{
		{name: "sound", wanted: "channels: [stable, beta]", reaches: "4.0.0"},
		{name: "package", pkg: "absent", codes: "package-gone", refusal: none},
		{name: "channel", wanted: "channels: [beta]", codes: "channel-gone", refusal: none},
		{name: "version", wanted: "version: 5.x", codes: "version-gone", refusal: none},
		{name: "version-ok", wanted: "version: '>=2, <4'", reaches: "3.0.0"},
		{name: "blocked", wanted: "version: 4.0.0", codes: "blocked-version version-gone", refusal: none},
		{name: "blocked-running", from: "4.0.0", codes: "blocked-version no-upgrade-path", refusal: noUpgrade, reaches: "4.0.0"},
		{name: "blocked-ok", reaches: "3.0.0"},
		{name: "jump", from: "1.0.0", wanted: "version: 3.0.0", codes: "upgrade-forbidden", refusal: noUpgrade, reaches: "1.0.0"},
		{name: "back", from: "2.0.0", wanted: "version: 1.0.0", codes: "upgrade-forbidden", refusal: noUpgrade, reaches: "2.0.0"},
		{name: "step", from: "1.0.0", wanted: "version: 2.0.0", reaches: "2.0.0"},
		{name: "stay", from: "1.0.0", wanted: "version: 1.0.0", reaches: "1.0.0"},
		{name: "certified", from: "1.0.0", wanted: "version: 3.0.0, upgradeConstraintPolicy: SelfCertified", reaches: "3.0.0"},
		{name: "stranded", from: "0.5.0", wanted: "channels: [stable]", codes: "no-upgrade-path", refusal: noUpgrade, reaches: "0.5.0"},
		{name: "stranded-ok", from: "1.0.0", wanted: "channels: [stable]", reaches: "4.0.0"},
		{name: "needy", codes: "refused-by-olmv1", says: "it has dependencies", refusal: "olm.package.required"},
		{name: "needy-later", from: "1.0.0", codes: "refused-by-olmv1", says: "needy-later.v4.0.0", refusal: "olm.package.required", reaches: "3.0.0"},
		{name: "needy-ok", wanted: "version: <4", reaches: "3.0.0"},
		{name: "nowhere", selects: "none", codes: "catalog-missing", refusal: none},
		{name: "disabled", selects: "paused", codes: "catalog-missing", refusal: none},
		{name: "waiting", selects: "prod, broken", codes: "catalog-unreachable", refusal: "not being served"},
		{name: "waiting-ok", selects: "prod, paused", reaches: "4.0.0"},
		{name: "tie", selects: "prod, twin", codes: "ambiguous-catalog", refusal: "same priority"},
		{name: "tie-ok", selects: "prod, twin, first", reaches: "4.0.0"},
		{name: "aged", wanted: "version: 4.0.0", codes: "deprecated-bundle", reaches: "4.0.0"},
		{name: "aged-ok", reaches: "3.0.0"},
		{name: "aged-tie", selects: "prod, twin", codes: "ambiguous-catalog", refusal: "same priority"},
		{name: "aged-yields", selects: "prod, first", wanted: "version: '>=3'", reaches: "3.0.0"},
		{name: "closed", wanted: "channels: [stable]", codes: "deprecated-channel", reaches: "4.0.0"},
		{name: "closed-ok", reaches: "4.0.0"},
		{name: "retired", codes: "deprecated-package", reaches: "4.0.0"},
		{name: "homeless", namespace: "absent", codes: "namespace-missing", refusal: `namespaces "absent" not found`},
		{name: "owner", from: "4.0.0", reaches: "4.0.0"},
		{name: "rival", pkg: "owner", namespace: "olm", codes: "api-conflict", says: "ClusterExtension owner", refusal: taken("owner")},
		{name: "sound-again", pkg: "sound", namespace: "olm", codes: "api-conflict", says: "ClusterExtension sound", refusal: taken("sound")},
		{name: "subscribed", codes: "api-conflict", says: "Subscription", refusal: taken("subscribed")},
		{name: "leftover", codes: "api-conflict", says: "widgets.leftover.example.com", refusal: taken("leftover")},
		{name: "leftover-ok", reaches: "4.0.0"},
		// Only OLM can find this one, so all that doctor has is extension-failed.
		{name: "imageless", refusal: "name unknown"},
	}
}

func packageFor(name, registry string) *fbctest.Package {
	pkg := fbctest.Inline(name, "1.0.0", "2.0.0", "3.0.0", "4.0.0")
	switch family, _, _ := strings.Cut(name, "-"); family {
	case "needy":
		pkg.Bundles[3].Properties = append(pkg.Bundles[3].Properties, fbctest.Property("olm.package.required", `{"packageName": "sound", "versionRange": ">=1.0.0"}`))
	case "stranded":
		pkg.Bundles = append(pkg.Bundles, fbctest.Inline(name, "0.5.0").Bundles...)
		pkg.Channels = append(pkg.Channels, fbctest.Channel{Name: "old", Entries: []fbctest.Entry{{Name: pkg.CSV("0.5.0")}}})
	case "aged":
		pkg.Deprecate(fbctest.SchemaBundle, pkg.CSV("4.0.0"), "It is old.")
	case "closed":
		pkg.Deprecate(fbctest.SchemaChannel, "stable", "It is closed.")
	case "retired":
		pkg.Deprecate(fbctest.SchemaPackage, "", "It is retired.")
	case "imageless":
		pkg.Bundles[3].Image = registry + "/absent:1"
	}
	return pkg
}

// bundleCase is a package whose 1.0.0 is sound and is installed first. Its 2.0.0 differs by an edit of the CSV, or by a further file.
type bundleCase struct {
	name string
	// edits has pairs of an old and a new text. In them and in the file, NAME stands for the name.
	edits      []string
	path, file string
	// says is doctor's reason, and refusal OLM's. Both are empty for a sound case.
	says, refusal string
}

func bundleCases() []bundleCase {
	without := func(modes ...string) []string {
		return lists.FlatMap(modes, func(mode string) []string { return []string{mode + ", supported: true", mode + ", supported: false"} })
	}
	inSpec := func(line string) []string { return []string{"  provider:\n", "  " + line + "\n  provider:\n"} }
	webhooks := func(each ...string) []string {
		return inSpec("webhookdefinitions: [{admissionReviewVersions: [v1], sideEffects: None, containerPort: 443, " +
			strings.Join(each, "}, {admissionReviewVersions: [v1], sideEffects: None, containerPort: 443, ") + "}]")
	}
	validating := func(name, deployment, group, resource string) string {
		return fmt.Sprintf("type: ValidatingAdmissionWebhook, generateName: %s, deploymentName: %s, failurePolicy: Ignore, "+
			"rules: [{apiGroups: [%s], apiVersions: [v9], resources: [%s], operations: [CREATE]}]", name, deployment, group, resource)
	}
	converting := func(name, group string) string {
		return fmt.Sprintf("type: ConversionWebhook, generateName: %s, deploymentName: NAME, webhookPath: /convert, conversionCRDs: [widgets.%s]", name, group)
	}
	const hook, group = "a.NAME.example.com", "NAME.example.com"
	sound, onlyAll := validating(hook, "NAME", group, "widgets"), without("OwnNamespace", "SingleNamespace", "MultiNamespace")
	return []bundleCase{
		{name: "modes", edits: without("AllNamespaces"), says: "no AllNamespaces", refusal: "do not support targeting all namespaces"},
		{name: "service", edits: inSpec("apiservicedefinitions: {owned: [{name: as, group: NAME.example.org, version: v1, kind: A, deploymentName: NAME}]}"),
			says: "it owns APIServices", refusal: "apiServiceDefintions are not supported"},
		{name: "requires", edits: []string{"    owned:\n", "    required: [{name: widgets.sound.example.com, kind: Widget, version: v1}]\n    owned:\n"},
			says: "it has dependencies", refusal: "olm.gvk.required"},
		{name: "constraint", path: "metadata/dependencies.yaml", file: "dependencies: [{type: olm.constraint, value: {cel: {rule: 'true'}}}]",
			says: "it has dependencies", refusal: "olm.constraint"},
		{name: "crd-missing", edits: []string{"    owned:\n", "    owned:\n      - {name: gadgets.NAME.example.com, kind: Gadget, version: v1}\n"},
			says: "an owned CRD is missing", refusal: "not found in bundle"},
		{name: "crd-twice", path: "manifests/again.yaml", file: crdOf("NAME", ""), says: "it holds a CRD twice", refusal: "duplicate custom resource definition"},
		{name: "kind", path: "manifests/job.yaml", file: "apiVersion: batch/v1\nkind: Job\nmetadata: {name: NAME}",
			says: "an unsupported kind", refusal: "unsupported resource"},
		{name: "kind-ok", path: "manifests/map.yaml", file: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: NAME}"},
		{name: "removed", path: "manifests/budget.yaml", file: "apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: {name: NAME}",
			says: "a removed API", refusal: `no matches for kind "PodDisruptionBudget"`},
		{name: "flawed", path: "manifests/map.yaml", file: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: NAME}\ndata: {a: 1}",
			says: "a malformed manifest", refusal: "cannot unmarshal number"},
		// OLM would refuse the author's image, but this bundle is published in a new one.
		{name: "folder-ok", path: "manifests/more/notes.txt", file: "Notes"},
		{name: "notes", path: "manifests/notes.txt", file: "Notes", says: "a file that is no manifest", refusal: "notes.txt"},
		{name: "properties", edits: []string{"  annotations:\n", "  annotations:\n    olm.properties: '{'\n"},
			says: "olm.properties annotation is malformed", refusal: "failed to unmarshal csv.metadata.annotations"},
		{name: "deployment-name", edits: []string{`- name: "NAME"`, "- name: Not_A_Name"}, says: "is not a DNS subdomain", refusal: "strategy deployment name"},
		{name: "deployment-twice", edits: []string{"      deployments:\n", "      deployments:\n        - {name: NAME, spec: {}}\n"},
			says: "repeats the name", refusal: "duplicate strategy deployment"},
		{name: "hook-ok", edits: webhooks(sound)},
		{name: "hook-astray", edits: webhooks(validating(hook, "other", group, "widgets")), says: "none of its Deployments", refusal: "non-existent deployment"},
		{name: "hook-name", edits: webhooks(validating("Not_A_Name", "NAME", group, "widgets")), says: "is not a DNS subdomain", refusal: "has invalid name"},
		{name: "hook-twice", edits: webhooks(sound, sound), says: "repeats the name", refusal: "duplicate webhook"},
		{name: "convert-ok", edits: slices.Concat(onlyAll, webhooks(converting(hook, group)))},
		{name: "convert-other", edits: slices.Concat(onlyAll, webhooks(converting(hook, "example.org"))), says: "does not own", refusal: "not owned bundle"},
		{name: "convert-twice", edits: slices.Concat(onlyAll, webhooks(converting(hook, group), converting("b"+hook, group))),
			says: "a second time", refusal: "reference same custom resource definition"},

		// v1.5.1, which runs here, installs these. doctor goes by v1.11, which refuses them in CheckConversionWebhookSupport and CheckWebhookRules.
		{name: "convert-modes", edits: webhooks(converting(hook, group)), says: "as the only install mode"},
		{name: "hook-olm", edits: webhooks(validating(hook, "NAME", "olm.operatorframework.io", "clusterextensions")), says: "intercepts the API group"},
		{name: "hook-hooks", edits: webhooks(validating(hook, "NAME", "admissionregistration.k8s.io", "validatingwebhookconfigurations")),
			says: "intercepts webhook configurations"},
	}
}

// push returns the extension that upgrades to the second bundle.
func (b bundleCase) push(t *testing.T, registry *ocitest.Registry) extensionCase {
	t.Helper()
	operator, named := sample.New(b.name, "1.0.0", "2.0.0"), strings.NewReplacer("NAME", b.name).Replace
	files := operator.Bundle(operator.Versions[1], "stable")
	files[0].Data = []byte(strings.NewReplacer(lists.Map(b.edits, named)...).Replace(string(files[0].Data)))
	if b.path != "" {
		files = append(files, archive.File{Path: b.path, Data: []byte(named(b.file))})
	}
	registry.Push("bundles/"+b.name+":v1.0.0", ocitest.Bundle(t, operator.Bundle(operator.Versions[0], "stable")))
	registry.Push("bundles/"+b.name+":v2.0.0", ocitest.Bundle(t, files))
	extension := extensionCase{name: b.name, from: "1.0.0", says: b.says, refusal: b.refusal, reaches: "2.0.0"}
	if b.says != "" {
		extension.codes = "refused-by-olmv1"
	}
	if b.refusal != "" {
		extension.reaches = "1.0.0"
	}
	return extension
}

// crdOf returns a sample operator's CRD, with further keys of its metadata.
func crdOf(name, metadata string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.%s.example.com, %s}
spec: {group: %[1]s.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}
`, name, metadata)
}

// publishCases publishes the catalogs prod, twin and first, and returns all the cases.
func publishCases(t *testing.T, registry *ocitest.Registry) (*h.Daemon, []extensionCase) {
	t.Helper()
	cases := resolutionCases()
	packages := lists.Map(cases, func(each extensionCase) *fbctest.Package { return packageFor(each.name, registry.Host) })
	for _, each := range bundleCases() {
		cases = append(cases, each.push(t, registry))
	}
	d := h.StartDaemon(t, "sources:\n"+fbctest.PathSource("index", h.WriteFiles(t, t.TempDir(), fbctest.Files(packages...)))+
		registry.Source("images", "bundles")+fmt.Sprintf(`catalogs:
  - name: prod
    sources: [index, images]
    rules: [{package: blocked, block: [4.0.0]}, {package: blocked-running, block: [4.0.0]}, {package: blocked-ok, block: [4.0.0]}]
    %s
  - {name: twin, sources: [index, images], %s}
  - {name: first, sources: [index], rules: [{package: aged-yields, versions: 4.x}], %s}
`, registry.Publish("catalogs/prod"), registry.Publish("catalogs/twin"), registry.Publish("catalogs/first")))
	d.Settle("index")
	d.Settle("images")
	h.Eventually(t, "the catalogs are published", func() bool {
		return !slices.ContainsFunc(d.Status().Publishings(), func(p status.Publishing) bool { return p.Image == "" })
	})
	return d, cases
}

func applyClusterCatalogs(t *testing.T, c *cluster.Cluster, registry string) {
	t.Helper()
	for name, spec := range map[string]string{"prod": "", "twin": "", "first": "priority: 1", "broken": "", "paused": "availabilityMode: Unavailable"} {
		c.Create(t, cluster.ClusterCatalogs, fmt.Sprintf(`{apiVersion: olm.operatorframework.io/v1, kind: ClusterCatalog,
			metadata: {name: %s, labels: {olm.operatorframework.io/metadata.name: %[1]s}},
			spec: {source: {type: Image, image: {ref: "%s/catalogs/%[1]s:latest"}}, %[3]s}}`, name, registry, spec))
		c.Await(t, cluster.ClusterCatalogs, "", name, "has been tried", func(o *cluster.Object) bool {
			return conditionIn(o, "Serving").Status == metav1.ConditionTrue || (slices.Contains([]string{"broken", "paused"}, name) && o.Field("status") != "")
		})
	}
}

// conditionIn returns an empty condition unless OLM has set it for the present spec.
func conditionIn(o *cluster.Object, kind string) metav1.Condition {
	var conditions []metav1.Condition
	data, _ := json.Marshal(manifest.Objects(o.Object, "status", "conditions")) // It came as JSON.
	_ = json.Unmarshal(data, &conditions)
	return lists.First(conditions, func(c metav1.Condition) bool { return c.Type == kind && c.ObservedGeneration == o.GetGeneration() })
}

// isOutcome also wants OLM to report just the deprecations that doctor names.
func (e extensionCase) isOutcome(o *cluster.Object) bool {
	progress := conditionIn(o, "Progressing")
	if o.Field("status", "install", "bundle", "version") != e.reaches {
		return false
	} else if e.refusal != "" {
		return progress.Reason != "Succeeded" && strings.Contains(progress.Message, e.refusal)
	}
	for _, subject := range []string{"Package", "Channel", "Bundle"} {
		if (conditionIn(o, subject+"Deprecated").Status == metav1.ConditionTrue) != (e.codes == "deprecated-"+strings.ToLower(subject)) {
			return false
		}
	}
	return progress.Reason == "Succeeded" && conditionIn(o, "Installed").Status == metav1.ConditionTrue
}

func manifestsOf(cases []extensionCase) string {
	return strings.Join(lists.Map(cases, extensionCase.manifest), "")
}

// applyExtensions waits until each has its outcome.
func applyExtensions(t *testing.T, c *cluster.Cluster, cases []extensionCase) {
	t.Helper()
	c.Apply(t, manifestsOf(cases))
	var undecided []string
	defer func() {
		for _, line := range undecided {
			t.Log(line)
		}
	}()
	h.Eventually(t, "OLM has refused each faulty case, and installed each sound one", func() bool {
		// The list is long, and OLM needs the API server too.
		time.Sleep(time.Second)
		undecided = nil
		objects := lists.Group(c.List(t, cluster.Extensions, ""), (*cluster.Object).GetName)
		for _, each := range cases {
			if o := objects[each.name][0]; !each.isOutcome(o) {
				undecided = append(undecided, fmt.Sprintf("%s has %s, and OLM says: %s", each.name, o.Field("status", "install"), conditionIn(o, "Progressing").Message))
			}
		}
		return len(undecided) == 0
	})
}

// The catalogs go as published images through catalogd to operator-controller. OLM v0 runs too, to own one CRD.
func TestDoctorForeseesWhatOLMv1Refuses(t *testing.T) {
	t.Parallel()
	c, registry := cluster.Start(t, cluster.Options{OLM: true}), ocitest.New(t)
	c.StartOLMv1(t, registry.Host)
	d, cases := publishCases(t, registry)
	applyClusterCatalogs(t, c, registry.Host)

	namespace := c.Namespace(t, "v0")
	c.CatalogSource(t, namespace, "prod", d.GRPC)
	c.Subscribe(t, namespace, "subscribed", namespace, "prod")
	c.AwaitCSV(t, namespace, "subscribed.v4.0.0")
	c.Apply(t, crdOf("leftover", "")+crdOf("leftover-ok",
		"labels: {app.kubernetes.io/managed-by: Helm}, annotations: {meta.helm.sh/release-name: leftover-ok, meta.helm.sh/release-namespace: default}"))
	upgrading := lists.Filter(cases, func(each extensionCase) bool { return each.from != "" })
	applyExtensions(t, c, lists.Map(upgrading, func(each extensionCase) extensionCase {
		return extensionCase{name: each.name, selects: "twin", wanted: "version: " + each.from, reaches: each.from}
	}))

	foresees := func(when string, cases []extensionCase, args ...string) {
		t.Helper()
		var report doctor.Report
		output := h.Run(t, 1, slices.Concat([]string{"doctor", "-o", "json", "--server", d.URL, "--kubeconfig", c.Kubeconfig, "--cluster", "test"}, args)...)
		h.Check(t, json.Unmarshal([]byte(output.Stdout), &report))
		for _, each := range cases {
			risks := lists.Filter(report.Risks, func(risk doctor.Risk) bool { return strings.Fields(risk.Object)[1] == each.name })
			codes := slices.Sorted(slices.Values(lists.Map(risks, func(risk doctor.Risk) string { return risk.Code })))
			if !slices.Equal(codes, slices.Sorted(strings.FieldsSeq(each.codes))) || !strings.Contains(fmt.Sprint(risks), each.says) {
				t.Errorf("%s, %s: want the risks %q and the text %q, got %+v", each.name, when, each.codes, each.says, risks)
			}
		}
	}
	write := func(cases ...extensionCase) string {
		return h.WriteFile(t, filepath.Join(t.TempDir(), "extensions.yaml"), manifestsOf(cases))
	}
	malformed := []extensionCase{
		{name: "range", wanted: "version: latest", codes: "malformed", refusal: "invalid version expression"},
		{name: "capital", wanted: "channels: [Stable]", codes: "malformed", refusal: "channels entries must be valid"},
		{name: "policy", wanted: "upgradeConstraintPolicy: Ignore", codes: "malformed", refusal: "Unsupported value"},
	}
	all := slices.Concat(cases, malformed)
	foresees("before it is applied", all, "-f", write(all...))

	for _, each := range malformed {
		h.Contains(t, c.Try(t, "create", "-f", write(each)).Expect(t, 1).Stderr, each.refusal)
	}
	applyExtensions(t, c, cases)
	foresees("once OLM has decided", lists.Map(cases, func(each extensionCase) extensionCase {
		if each.refusal != "" {
			each.codes += " extension-failed"
		} else if each.codes == "refused-by-olmv1" {
			// OLM has installed it after all, and doctor does not argue.
			each.codes, each.says = "", ""
		}
		return each
	}))
}
