package doctor

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"catalogsync/catalog"
	"catalogsync/internal/lists"
	"catalogsync/internal/status"
)

// chain returns a package whose channel stable has the versions in order. A version may be followed by a space and further keys of its bundle.
// One that starts with a name and a slash is also the head of a channel of that name, and stable then ends before it.
func chain(t *testing.T, name string, versions ...string) *catalog.Package {
	t.Helper()
	draft := catalog.Package{Name: name, DefaultChannel: "stable", Channels: []catalog.Channel{{Name: "stable"}}}
	previous := ""
	for _, text := range versions {
		version, keys, _ := strings.Cut(text, " ")
		if channel, rest, found := strings.Cut(version, "/"); found {
			version, draft.Channels = rest, append(draft.Channels, catalog.Channel{Name: channel})
		}
		bundle := new(catalog.Bundle)
		if err := yaml.Unmarshal(fmt.Appendf(nil, "{name: %s.v%s, version: %[2]s, %s}", name, version, keys), bundle); err != nil {
			t.Fatal(err)
		}
		channel := &draft.Channels[len(draft.Channels)-1]
		channel.Entries = append(channel.Entries, catalog.Entry{Name: bundle.Name, Replaces: previous})
		draft.Bundles, previous = append(draft.Bundles, bundle), bundle.Name
	}
	pkg, err := catalog.NewPackage(draft)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

const widget = "provides: [{group: example.com, version: v1, kind: Widget}]"

func needing(kind, value string) string {
	return fmt.Sprintf("needs: {requirements: [{type: %s, value: %s}]}", kind, value)
}

func needingPackage(name, versions string) string {
	return needing("olm.package.required", fmt.Sprintf("{packageName: %s, versionRange: '%s'}", name, versions))
}

// in moves documents to another namespace, and leaves their catalog where it is.
func in(namespace, documents string) string {
	return strings.ReplaceAll(documents, " namespace: ns", " namespace: "+namespace)
}

func groupWith(spec, annotations string) string {
	return fmt.Sprintf("---\n{kind: OperatorGroup, metadata: {name: group, namespace: ns, annotations: {%s}}, spec: {%s}}\n", annotations, spec)
}

func TestWhatOLMv0ChecksBeforeAnInstall(t *testing.T) {
	options := Options{
		GlobalNamespace: "ns",
		Catalogs: []status.Graphs{catalogOf("main",
			chain(t, "db", "1.0.0 "+widget, "fast/2.0.0 "+widget), chain(t, "clone", "1.0.0 "+strings.Replace(widget, "v1", "v2", 1)),
			chain(t, "wide", "1.0.0", "2.0.0"), chain(t, "broken", "1.0.0"), chain(t, "bare", "1.0.0"),
			chain(t, "new", "1.0.0 needs: {minKubeVersion: 1.32.0}"),
			chain(t, "app", "1.0.0 "+needingPackage("db", ">=2.0.0")), chain(t, "lonely", "1.0.0 "+needingPackage("none", ">=1.0.0")),
			chain(t, "deep", "1.0.0 "+needingPackage("lonely", ">=1.0.0")), chain(t, "greedy", "1.0.0", "2.0.0 "+needingPackage("none", ">=1.0.0")),
			chain(t, "hen", "1.0.0 "+needingPackage("egg", ">=1.0.0")), chain(t, "egg", "1.0.0 "+needingPackage("hen", ">=1.0.0")),
			chain(t, "narrow", "1.0.0 "+needingPackage("wide", ">=1.0.0")), chain(t, "modest", "1.0.0 "+needingPackage("wide", "<2.0.0")),
			chain(t, "versioned", "1.0.0 provides: [{group: a, version: v1, kind: B}, {group: a, version: v2, kind: B}]"),
			chain(t, "picky", "1.0.0 "+needing("olm.label.required", "{label: a}")),
		)},
		Bundles: declarations{
			"wide.v2.0.0": {InstallModes: modes("AllNamespaces")}, "broken.v1.0.0": {RefusedByOLMv0: []string{"it is broken"}}, "bare.v1.0.0": {},
		},
	}
	const (
		made      = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: ns}}\n"
		openShift = "---\n{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, status: {desired: {version: %s}}}\n"
		// dump makes the files a dump that has all catalogs and CSVs.
		dump = "---\n{kind: CatalogSource, metadata: {name: main, namespace: ns, uid: a}}\n" +
			"---\n{kind: ClusterServiceVersion, metadata: {name: packageserver, namespace: olm}}\n"
	)
	sub := func(pkg string) string { return subscribe(pkg, "", "") }
	second := func(spec, state string) string {
		return strings.Replace(subscribe("db", spec, state), "{name: db, namespace", "{name: second, namespace", 1)
	}
	db, own, all := sub("db"), groupWith("targetNamespaces: [ns]", ""), groupWith("", "")
	passed := subscribe("wide", "", "installedCSV: wide.v2.0.0") + object("ClusterServiceVersion", "wide.v2.0.0", "status: {phase: Succeeded}")
	watching := func(namespace, target string) string {
		return in(namespace, db+groupWith("targetNamespaces: ["+target+"]", ""))
	}
	for _, test := range []struct{ name, documents, codes, says string }{
		{"a mode that the head lacks", sub("wide") + own, "install-mode", "supports only AllNamespaces"},
		{"a mode that it has", sub("wide") + all, "", ""},
		{"a mode that the upgrade drops", subscribe("wide", "", "installedCSV: wide.v1.0.0") + own, "install-mode", "wide.v2.0.0"},
		{"a startingCSV that has the mode", subscribe("wide", "startingCSV: wide.v1.0.0", "") + own, "", ""},
		{"a CSV that OLM has passed in its group", passed + strings.Replace(own, "name: group", "name: group, uid: a", 1), "", ""},
		{"that CSV in a group that is changed", passed + own, "install-mode", ""},
		{"no group in the files", sub("wide"), "", "OperatorGroup"},
		{"variants of the group", sub("wide") + own + all, "", "several versions"},
		{"a selector, and no cluster", sub("wide") + groupWith("selector: {matchLabels: {a: b}}", ""), "", "what its selector matches"},
		{"an index with no modes", sub("bare") + own, "", "only its image names"},
		{"a CSV that no OLM installs", sub("broken"), "not-installable", "it is broken"},
		{"a new namespace with no group", made + db, "operator-group", "0 OperatorGroups"},
		{"an empty target", db + groupWith("targetNamespaces: ['']", ""), "operator-group", "targets no namespace"},
		{"targets that are no list", db + groupWith("targetNamespaces: ns", ""), "malformed", "must be a list"},
		{"a new namespace with no account", made + db + groupWith("serviceAccountName: a", ""), "group-account-missing", ""},
		{"with the account", made + db + groupWith("serviceAccountName: a", "") + object("ServiceAccount", "a", ""), "", ""},
		{"an account that may be there", db + groupWith("serviceAccountName: a", ""), "", "whether the ServiceAccount"},

		{"two channels of one package", subscribe("db", "channel: stable", "") + second("channel: fast", ""), "duplicate-subscription", ""},
		{"the very same twice", db + second("", ""), "", ""},
		{"the same again, once installed", subscribe("db", "channel: fast", "installedCSV: db.v2.0.0") + second("channel: fast", ""), "duplicate-subscription", ""},
		{"one kind in two packages", db + sub("clone"), "api-conflict", "Widget.example.com"},
		{"groups that overlap", watching("a", "c") + watching("b", "c"), "api-conflict", "OperatorGroup a/group"},
		{"a group's own namespace counts", watching("a", "c") + watching("b", "a"), "api-conflict", ""},
		{"a group of all namespaces, first", in("a", db+all) + watching("b", "b"), "api-conflict", ""},
		{"a group of all namespaces, last", watching("a", "a") + in("b", db+all), "api-conflict", ""},
		{"groups apart", watching("a", "a") + watching("b", "b"), "", ""},
		{"an annotation that OLM would prune", in("a", groupWith("", "olm.providedAPIs: Widget.v1.example.com")) + db + own, "", ""},
		{"a static group's claim", in("a", groupWith("staticProvidedAPIs: true", "olm.providedAPIs: Widget.v1.example.com")) + db + own, "api-conflict", ""},
		{"a static group without the API", db + groupWith("staticProvidedAPIs: true", ""), "static-apis", "Widget.v1.example.com"},
		{"a static group with it", db + groupWith("staticProvidedAPIs: true", "olm.providedAPIs: 'A.v1.b, Widget.v1.example.com'"), "", ""},

		{"with one of the CRD's versions", sub("versioned") + groupWith("staticProvidedAPIs: true", "olm.providedAPIs: B.v2.a"), "", ""},

		{"global catalogs hidden", in("a", db+groupWith("", hidesGlobals+": 'true'")), "catalog-not-visible", "hides all"},
		{"another team's catalog", strings.Replace(db, "sourceNamespace: ns", "sourceNamespace: team", 1), "catalog-not-visible", "namespace team"},

		{"a dependency that is there", dump + sub("app"), "", ""},
		{"one that is not", dump + sub("lonely"), "dependency-unmet", "cannot resolve it"},
		{"one that another catalog may have", sub("lonely"), "", "whether another catalog"},
		{"beside a foreign catalog", dump + object("CatalogSource", "other", "") + sub("lonely"), "", "whether another catalog"},
		{"one that is installed", dump + sub("lonely") + object("ClusterServiceVersion", "none.v1.0.0",
			"spec: {version: 1.0.0}, status: {phase: Succeeded}"), "unowned-csv", ""},
		{"a dependency's dependency", dump + sub("deep"), "dependency-unmet", "and for that package none"},
		{"a circle", dump + sub("hen"), "", ""},
		{"a provider held to another channel", dump + sub("app") + subscribe("db", "channel: stable", ""), "dependency-unmet", ""},
		{"only the head is unmet", dump + sub("greedy"), "dependency-unmet", "installs greedy.v1.0.0 instead"},
		{"only the upgrade is unmet", dump + subscribe("greedy", "", "installedCSV: greedy.v1.0.0"), "dependency-unmet", "does not upgrade"},
		{"a dependency that lacks the mode", dump + sub("narrow") + own, "install-mode", "OLM installs wide.v2.0.0 for it"},
		{"one that another need holds to a version with it", dump + sub("narrow") + sub("modest") + own, "", ""},
		{"one that a Subscription holds to it", dump + sub("narrow") + subscribe("wide", "startingCSV: wide.v1.0.0", "") + own, "", ""},
		{"one that a group of all namespaces has", dump + sub("app") + own + in("a", db+all), "api-conflict", "OLM installs db.v2.0.0 for it"},
		{"a label", dump + sub("picky"), "", "by a label"},

		{"Kubernetes too old", fmt.Sprintf(openShift, "4.18.3") + sub("new"), "kubernetes-too-old", "OpenShift 4.18"},
		{"a CSV that waits for Kubernetes", fmt.Sprintf(openShift, "4.18.3") + subscribe("new", "", "installedCSV: new.v1.0.0") +
			object("ClusterServiceVersion", "new.v1.0.0", "status: {phase: Pending}"), "kubernetes-too-old", ""},
		{"Kubernetes new enough", fmt.Sprintf(openShift, "4.19.0") + sub("new"), "", ""},
		{"Kubernetes unknown", sub("new"), "", "minKubeVersion"},
	} {
		t.Run(test.name, func(t *testing.T) { expect(t, examine(t, options, test.documents), test.codes, test.says) })
	}
}

func TestTheGlobalNamespaceIsToldFromTheObjects(t *testing.T) {
	from := func(namespace, state string) string {
		return strings.Replace(subscribe(namespace, "", state), "sourceNamespace: ns", "sourceNamespace: "+namespace, 1)
	}
	const health = "catalogHealth: [{catalogSourceRef: {namespace: shelf}}]"
	expect(t, examine(t, Options{}, from("shelf", "")), "", "--global-namespace")
	expect(t, examine(t, Options{}, from("shelf", health)), "", "")
	expect(t, examine(t, Options{}, from("olm", health)), "catalog-not-visible", "in shelf")
	expect(t, examine(t, Options{}, from("shelf", "")+from("olm", "")), "catalog-not-visible", "in olm")
}

// extension returns a ClusterExtension that selects catalog main. wanted has further keys of spec.source.catalog.
func extension(pkg, wanted, installed string) string {
	state := ""
	if installed != "" {
		state = fmt.Sprintf("install: {bundle: {name: %s.v%s, version: %[2]s}}", pkg, installed)
	}
	return fmt.Sprintf("---\n{kind: ClusterExtension, metadata: {name: %s}, status: {%s}, spec: {namespace: ns, source: {sourceType: Catalog, "+
		"catalog: {packageName: %[1]s, %[3]s%[4]s}}}}\n", pkg, state, selectsMain, wanted)
}

const selectsMain = "selector: {matchLabels: {olm.operatorframework.io/metadata.name: main}}, "

func TestWhatOLMv1ChecksAndBlocks(t *testing.T) {
	db := chain(t, "db", "1.0.0 "+widget, "2.0.0 "+widget, "3.0.0 "+widget)
	main := catalogOf("main", db, chain(t, "clone", "1.0.0 "+widget), chain(t, "old", "0.5.0", "1.0.0", "2.0.0 refusedByOLMv1: it has dependencies"),
		chain(t, "own", "1.0.0 refusedByOLMv1: it has no AllNamespaces install mode"), twoChannels(t, "retired", "", catalog.Deprecation{Message: "gone"}))
	main.KeptOut.Blocks = []catalog.Block{{Package: "db", Versions: []string{"0.9.0"}}}
	aging := func(versions ...string) *catalog.Package {
		deprecate := func(version string) catalog.Deprecation {
			return catalog.Deprecation{Bundle: "aging.v" + version, Message: "old"}
		}
		return twoChannels(t, "aging", "", lists.Map(versions, deprecate)...)
	}
	main.Packages = slices.Insert(main.Packages, 0, aging("3.0.0"))
	options := Options{Catalogs: []status.Graphs{main, catalogOf("second", db, aging("1.0.0", "2.0.0", "3.0.0")), catalogOf("third", aging("3.0.0"))}}
	crd := func(metadata string) string {
		return "---\n{kind: CustomResourceDefinition, metadata: {name: widgets.example.com, " + metadata + "}, spec: {group: example.com, names: {kind: Widget}}}\n"
	}
	const handedTo = "uid: a, labels: {app.kubernetes.io/managed-by: Helm}, annotations: {meta.helm.sh/release-namespace: ns, meta.helm.sh/release-name: "
	anywhere := func(pkg string) string { return strings.Replace(extension(pkg, "", ""), selectsMain, "", 1) }
	clusterCatalog := func(name string, priority int) string {
		return fmt.Sprintf("---\n{kind: ClusterCatalog, metadata: {name: %s, uid: a}, spec: {priority: %d}}\n", name, priority)
	}
	for _, test := range []struct{ name, documents, codes, says string }{
		{"sound", extension("db", "channels: [stable, beta], version: '>=1 <3'", "1.0.0"), "", ""},
		{"blocked, on a channel that is not there", extension("db", "channels: [beta]", "0.9.0"), "blocked-version channel-gone", "It runs db.v0.9.0"},
		{"pinned to a blocked version", extension("db", "version: 0.9.0", ""), "blocked-version version-gone", "It asks for 0.9.0"},
		{"a Subscription on a blocked version", subscribe("db", "", "installedCSV: db.v0.9.0"), "blocked-version no-upgrade-path", ""},
		{"a Subscription that starts at one", subscribe("db", "startingCSV: db.v0.9.0", ""), "blocked-version starting-csv-gone", ""},
		{"no package", extension("none", "", ""), "package-gone", ""},
		{"a package that another catalog may have", anywhere("none"), "", "may use catalogs that are not ours"},
		{"no version", extension("db", "version: 4.x", ""), "version-gone", "such as 3.0.0"},
		{"a jump", extension("db", "version: 3.0.0", "1.0.0"), "upgrade-forbidden", ""},
		{"a step back", extension("db", "version: 1.0.0", "2.0.0"), "upgrade-forbidden", ""},
		{"a jump that is certified", extension("db", "version: 3.0.0, upgradeConstraintPolicy: SelfCertified", "1.0.0"), "", ""},
		{"a version with no way on", extension("db", "", "0.5.0"), "no-upgrade-path", ""},
		{"a refused head", extension("old", "", ""), "refused-by-olmv1", "it has dependencies"},
		{"a refused head two steps on", extension("old", "", "0.5.0"), "refused-by-olmv1", "Its upgrades lead to old.v2.0.0"},
		{"a range below it", extension("old", "version: <2", ""), "", ""},
		{"deprecated", extension("retired", "", ""), "deprecated-package", ""},
		{"one CRD in two packages", extension("db", "", "") + extension("clone", "", ""), "api-conflict", ""},
		{"one package twice", extension("db", "", "") + strings.Replace(extension("db", "", ""), "{name: db}", "{name: again}", 1), "api-conflict", ""},
		{"a CRD that OLM v0 has", extension("db", "", "") + subscribe("clone", "", "installedCSV: clone.v1.0.0"), "api-conflict", "Subscription ns/clone"},
		{"a CRD that was left behind", extension("db", "", "") + crd("uid: a"), "api-conflict", "release-name=db"},
		{"a CRD that is handed over", extension("db", "", "") + crd(handedTo+"db}"), "", ""},
		{"a CRD of another release", extension("db", "", "") + crd(handedTo+"other}"), "api-conflict", ""},
		{"a CRD of its own", extension("db", "", "1.0.0") + crd("uid: a, labels: {olm.operatorframework.io/owner-name: db}"), "", ""},
		{"a CRD that is only a manifest", extension("db", "", "") + crd(""), "", ""},
		{"only its own namespace", extension("own", "", ""), "refused-by-olmv1", "AllNamespaces"},
		{"with a namespace to watch", strings.Replace(extension("own", "", ""), "spec: {", "spec: {config: {inline: {watchNamespace: ns}}, ", 1), "", ""},
		{"a catalog that is not served", anywhere("db") + clusterCatalog("main", 0) +
			"---\n{kind: ClusterCatalog, metadata: {name: theirs, uid: a}, status: {conditions: [{type: Progressing, message: no image}]}}",
			"catalog-unreachable", "no image"},
		{"a channel that the API refuses", extension("db", "channels: [Stable]", ""), "malformed", "Stable"},
		{"two catalogs of one priority", anywhere("db") + clusterCatalog("main", 0) + clusterCatalog("second", 0), "ambiguous-catalog", ""},
		{"two of different priorities", anywhere("db") + clusterCatalog("main", 0) + clusterCatalog("second", 1), "", ""},
		{"two that deprecate the same", anywhere("aging") + clusterCatalog("main", 0) + clusterCatalog("third", 0), "ambiguous-catalog", ""},
		{"a higher one that deprecates all", anywhere("aging") + clusterCatalog("main", 0) + clusterCatalog("second", 1), "", ""},
		{"no catalog selected", extension("db", "", "") + clusterCatalog("second", 0), "catalog-missing", ""},
		{"a range that is none", extension("db", "version: latest", ""), "malformed", "latest"},
		{"a version that YAML reads as a number", extension("db", "version: 1.0", ""), "malformed", "is a number"},
		{"OLM's own words", strings.Replace(extension("db", "", ""), "status: {}",
			"status: {conditions: [{type: Progressing, status: 'True', reason: Retrying}]}", 1),
			"extension-failed", "Retrying"},
	} {
		t.Run(test.name, func(t *testing.T) { expect(t, examine(t, options, test.documents), test.codes, test.says) })
	}
}
