package installs

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"catalogsync/internal/lists"
	d "catalogsync/test/dumptest"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

const stagesConfig = `catalogs:
  - name: stage
    sources: [up]
    rules:
      - {package: kettle, block: [1.1.0, 0.9.x]}
      - {package: odd, block: [1.0.0]}
      - {package: doomed, block: ["*"]}
      - {package: lamp, inChannels: [fast], block: [2.0.0]}
  - name: prod
    sources: [stage]
    rules: [{package: trimmed, latest: 1}]
`

func upstream() []*fbctest.Package {
	lamp := fbctest.New("lamp", "1.0.0", "2.0.0", "2.1.0")
	lamp.Channels = append(lamp.Channels, fbctest.Channel{Name: "fast", Entries: lamp.Channels[0].Entries},
		fbctest.Channel{Name: "old", Entries: lamp.Channels[0].Entries[:1]})
	lamp.Deprecate(fbctest.SchemaChannel, "old", "It has ended.")
	odd := fbctest.New("odd", "2.0.0")
	odd.Channels[0].Entries[0].SkipRange = "<2.0.0"
	// Only OLM v1 upgrades to a version that another skips.
	skipped := fbctest.New("skipped", "1.1.0", "1.2.0")
	skipped.Channels[0].Entries = []fbctest.Entry{
		{Name: "skipped.v1.1.0", Replaces: "skipped.v1.0.0"}, {Name: "skipped.v1.2.0", Skips: []string{"skipped.v1.1.0"}},
	}
	return []*fbctest.Package{
		fbctest.New("kettle", "1.0.0", "1.1.0", "1.2.0"), fbctest.New("trimmed", "1.0.0", "1.1.0", "1.2.0"), fbctest.New("doomed", "1.0.0"), lamp, odd, skipped,
		fbctest.New("aged", "1.0.0", "1.1.0").Deprecate(fbctest.SchemaBundle, "aged.v1.0.0", "It leaks."),
		fbctest.New("ended", "1.0.0").Deprecate(fbctest.SchemaPackage, "", "Use kettle."),
	}
}

func withSpec(objects []d.Object, key string, value any) []d.Object {
	objects[0].With("spec."+key, value)
	return objects
}

// extension selects the ClusterCatalog of a name, or with "" all.
func extension(catalog, pkg, version string) []d.Object {
	e := d.Extension(pkg, version)
	if catalog != "" {
		e.With("spec.source.catalog.selector.matchLabels", map[string]string{"olm.operatorframework.io/metadata.name": catalog})
	}
	return []d.Object{e}
}

func clusterCatalog(name, image string) d.Object {
	return d.Parse(`{apiVersion: olm.operatorframework.io/v1, kind: ClusterCatalog, metadata: {name: %s, labels: {tier: %[1]s}}, spec: {source: {image: {ref: %q}}}}`,
		name, image)
}

func TestEachInstallHasTheFirstStateThatFits(t *testing.T) {
	t.Parallel()
	copied := d.CSV("elsewhere", "kettle.v1.1.0", "1.1.0").With("status.reason", "Copied")
	loaded := d.Parse(`{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: mine, namespace: openshift-marketplace},
  spec: {image: "mirror.example.com/olm/catalogs/prod:latest"}}`)
	theirs, ours := clusterCatalog("vendor", "vendor.example.com/index:1"), clusterCatalog("mine", "mirror.example.com/olm/catalogs/prod:latest")
	byTier := func(tier string) []d.Object {
		return append(withSpec(extension("", "kettle", "1.1.0"), "source.catalog.selector.matchLabels.tier", tier), theirs, ours)
	}
	upgrading := func(phase string) []d.Object {
		objects := d.Installed("prod", "kettle", "1.2.0")
		objects[1].With("status.phase", phase).With("spec.replaces", "kettle.v1.1.0")
		return append(objects, d.CSV("kettle", "kettle.v1.1.0", "1.1.0").With("status.phase", "Replacing"))
	}
	planning := func(from, to string) []d.Object {
		objects := withSpec(d.Installed("prod", "kettle", from), "installPlanApproval", "Manual")
		objects[0].With("status.currentCSV", "kettle.v"+to)
		return objects
	}
	cases := []struct {
		name    string
		objects []d.Object
		// state is empty if it is not judged. says is a part of the reason or the next step.
		state, says string
	}{
		{"the head", d.Installed("prod", "kettle", "1.2.0"), "current", "the head"},
		{"a copied CSV", append(d.Installed("prod", "kettle", "1.2.0"), copied), "current", ""},
		{"an older version", d.Installed("prod", "kettle", "1.0.0"), "behind", "OLM upgrades it to 1.2.0."},
		{"manual approval", withSpec(d.Installed("prod", "kettle", "1.0.0"), "installPlanApproval", "Manual"), "behind", "Approve the upgrade to 1.2.0."},
		{"no channel", withSpec(d.Installed("prod", "lamp", "1.0.0"), "channel", ""), "behind", "2.0.0"},
		{"a block", d.Installed("stage", "kettle", "1.1.0"), "blocked", "OLM upgrades it to 1.2.0."},
		{"an earlier stage's block", d.Installed("prod", "kettle", "1.1.0"), "blocked", "rules[0].block of catalog stage"},
		{"a block, in the source's own catalog", d.Installed("up", "kettle", "1.1.0"), "behind", "Catalog stage blocks this version."},
		{"a plan for a blocked version", planning("1.0.0", "1.1.0"), "behind", "Delete its InstallPlan, which would install the blocked version 1.1.0."},
		{"a plan for a sound version", planning("1.0.0", "1.2.0"), "behind", "Approve the upgrade to 1.2.0."},
		{"a first plan for a blocked version", []d.Object{d.Subscription("a", "prod", "kettle", "").With("status.currentCSV", "kettle.v1.1.0")}, "", "Delete its"},
		{"a blocked version that upstream lacks", d.Installed("prod", "kettle", "0.9.3"), "blocked", "Publish a version"},
		{"an unfinished upgrade from a blocked version", upgrading("Pending"), "blocked", "The upgrade to 1.2.0 has begun."},
		{"a finished one", upgrading("Succeeded"), "current", ""},
		{"a block of all versions", d.Installed("prod", "doomed", "1.0.0"), "blocked", "Uninstall"},
		{"a block in its channel", withSpec(d.Installed("prod", "lamp", "2.0.0"), "channel", "fast"), "blocked", "2.1.0"},
		{"a block in another channel", d.Installed("prod", "lamp", "2.0.0"), "behind", ""},
		{"a name with no version", []d.Object{d.Subscription("a", "prod", "odd", "odd-v7.1.5"), d.CSV("a", "odd-v7.1.5", "1.0.0")}, "blocked", "2.0.0"},
		{"a name with another version", []d.Object{d.Subscription("a", "prod", "odd", "odd.v1.0.0"), d.CSV("a", "odd.v1.0.0", "1.5.0")}, "behind", ""},
		{"no CSV in the dump", d.Installed("prod", "kettle", "1.1.0")[:1], "blocked", ""},
		{"absent through latest", d.Installed("prod", "trimmed", "1.0.0"), "behind", "1.2.0"},
		{"a package that is gone", d.Installed("prod", "gone", "1.0.0"), "removed", "no package gone"},
		{"a channel that is gone", withSpec(d.Installed("prod", "kettle", "1.0.0"), "channel", "beta"), "stranded", "Switch to channel stable."},
		{"no edge", d.Installed("prod", "kettle", "0.5.0"), "stranded", "nothing in the channel replaces kettle.v0.5.0"},
		{"above the head", d.Installed("prod", "kettle", "3.0.0"), "stranded", "above the channel's head"},
		{"an edge that OLM v0 does not take", d.Installed("up", "skipped", "1.0.0"), "stranded", "never installs"},
		{"a deprecated version", d.Installed("prod", "aged", "1.0.0"), "deprecated", "It leaks."},
		{"a deprecated channel", withSpec(d.Installed("prod", "lamp", "1.0.0"), "channel", "old"), "deprecated", "Switch to channel stable or fast."},
		{"a deprecated package", d.Installed("prod", "ended", "1.0.0"), "deprecated", "another operator"},
		{"somebody else's catalog", d.Installed("vendor", "kettle", "1.1.0"), "", "is not one of ours. Catalog stage blocks this version."},
		{"our image under another name", append(d.Installed("mine", "kettle", "1.1.0"), loaded), "blocked", ""},
		{"a CSV with no Subscription", append(extension("vendor", "lamp", "1.0.0"), d.CSV("a", "kettle.v1.1.0", "1.1.0")), "", "No Subscription owns it"},
		{"nothing installed yet", []d.Object{d.Subscription("a", "prod", "kettle", "")}, "", "not installed it yet"},

		{"v1, the head", extension("prod", "kettle", "1.2.0"), "current", ""},
		{"v1, an edge that OLM v0 does not take", extension("up", "skipped", "1.0.0"), "behind", "OLM upgrades it to 1.1.0."},
		{"v1, a block", extension("prod", "kettle", "1.1.0"), "blocked", "1.2.0"},
		{"v1, a block and no selector", extension("", "kettle", "1.1.0"), "blocked", ""},
		{"v1, our catalog by label", byTier("mine"), "blocked", ""},
		{"v1, another catalog by label", byTier("vendor"), "", "selects none of our catalogs"},
		{"v1, a block that another catalog undoes", append(extension("", "kettle", "1.1.0"), ours, clusterCatalog("up", "example.com/up:1")), "blocked", "Select only catalog prod"},
		{"v1, another catalog by name", extension("vendor", "kettle", "1.0.0"), "", "selects none of our catalogs"},
		{"v1, a package that is gone", extension("prod", "gone", "1.0.0"), "removed", ""},
		{"v1, a package that the only catalog lacks", append(extension("", "gone", "1.0.0"), ours), "removed", ""},
		{"v1, a package that another may have", append(extension("", "gone", "1.0.0"), ours, theirs), "", "not ours"},
		{"v1, a version that another may have", append(extension("", "kettle", "3.0.0"), ours, theirs), "", "not ours"},
		{"v1, no edge", extension("prod", "kettle", "0.5.0"), "stranded", ""},
		{"v1, no edge needed", withSpec(extension("prod", "kettle", "0.5.0"), "source.catalog.upgradeConstraintPolicy", "SelfCertified"), "behind", "1.2.0"},
		{"v1, a channel that is gone", withSpec(extension("prod", "kettle", "1.0.0"), "source.catalog.channels", []string{"beta"}), "stranded", "no channel beta"},
		{"v1, a pin", withSpec(extension("prod", "kettle", "1.0.0"), "source.catalog.version", "1.0.0"), "behind", "allow 1.2.0"},
		{"v1, a pin on what is not served", withSpec(extension("prod", "trimmed", "1.0.0"), "source.catalog.version", "1.0.x"), "stranded", "allow 1.2.0"},
	}
	var clusters []string
	for _, test := range cases {
		clusters = append(clusters, d.Flag(t, test.name, test.objects...))
	}
	config := synced(t, "sources:\n"+source(t, "up", upstream()...)+stagesConfig)
	fromStore := judge(t, 0, append(clusters, "--config", config)...)
	verdicts := slices.Concat(fromStore.Installs, fromStore.NotJudged)
	// One case has two installs, of which the first counts.
	h.Equal(t, "the number of installs", len(verdicts), len(cases)+1)
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			got := verdicts[slices.IndexFunc(verdicts, func(v verdict) bool { return v.Cluster == test.name })]
			h.Equal(t, "the state, since "+got.Reason, got.State, test.state)
			h.Contains(t, got.Reason+" "+got.Next, test.says)
		})
	}
	daemon := h.StartDaemonAt(t, config)
	daemon.Settle("up")
	h.Equal(t, "the daemon's report", judge(t, 0, append(clusters, "--server", daemon.URL)...), fromStore)
}

func TestThreeOfFortyClustersRunABlockedVersion(t *testing.T) {
	t.Parallel()
	args := []string{"installs", "--config", kettleConfig(t)}
	for i := range 40 {
		version := "1.2.0"
		if i%13 == 7 {
			version = "1.1.0"
		}
		args = append(args, d.Flag(t, fmt.Sprintf("edge-%02d", i), d.Installed("prod", "kettle", version)...))
	}
	h.Equal(t, "the report", h.Run(t, 0, args...).Stdout, `blocked: kettle 1.1.0, from prod
  Where:  edge-07/kettle, edge-20/kettle, edge-33/kettle
  Why:    The version is blocked: rules[0].block of catalog prod has "1.1.0".
  Next:   OLM upgrades it to 1.2.0.

STATE    PACKAGE  VERSION  CATALOG  WHERE                       NOTE
current  kettle   1.2.0    prod     edge-00/kettle and 36 more  It is the head.

40 installs in 40 clusters: 3 blocked, 37 current.
`)
	h.Contains(t, h.Run(t, 1, append(args, "kettle", "--fail-on", "blocked,removed")...).Stderr, "--fail-on matches 3 installs")
	h.Run(t, 0, append(args, "--fail-on", "stranded")...)
	h.Contains(t, h.Run(t, 2, append(args, "--fail-on", "blokked")...).Stderr, "blokked")
	h.Contains(t, h.Run(t, 2, append(args, "ketle")...).Stderr, "ketle")
}

func TestARetainedVersionIsCurrent(t *testing.T) {
	t.Parallel()
	dir := h.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("kettle", "1.0.0")))
	config := synced(t, "sources:\n"+fbctest.PathSource("up", dir)+"catalogs: [{name: prod, sources: [up], rules: [{package: kettle, minAge: 7d}]}]\n")
	h.WriteFiles(t, dir, fbctest.Files(fbctest.New("kettle", "2.0.0")))
	h.Run(t, 0, "sync", "--config", config)
	got := judge(t, 0, "--config", config,
		d.Flag(t, "retained", d.Installed("prod", "kettle", "1.0.0")...), d.Flag(t, "ahead", d.Installed("prod", "kettle", "2.0.0")...)).Installs
	h.Equal(t, "the states", []string{got[0].State, got[1].State}, []string{"current", "current"})
	h.Contains(t, got[1].Reason, "still waiting")
}

func TestAWaitingVersionCanBeStranded(t *testing.T) {
	t.Parallel()
	dir := h.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("kettle", "2.0.0")))
	config := synced(t, "sources:\n"+fbctest.PathSource("up", dir)+"catalogs: [{name: prod, sources: [up], rules: [{package: kettle, minAge: 7d}]}]\n")
	h.WriteFiles(t, dir, fbctest.Files(fbctest.New("kettle", "1.0.0", "2.0.0", "3.0.0")))
	h.Run(t, 0, "sync", "--config", config)
	got := judge(t, 0, "--config", config,
		d.Flag(t, "pinned below the head", withSpec(extension("prod", "kettle", "1.0.0"), "source.catalog.version", "1.0.0")...),
		d.Flag(t, "in a channel that is gone", withSpec(d.Installed("prod", "kettle", "3.0.0"), "channel", "beta")...)).Installs
	h.Equal(t, "the states", []string{got[0].State, got[1].State}, []string{"stranded", "stranded"})
}

func TestWhatWasOursIsNotTakenForSomebodyElses(t *testing.T) {
	t.Parallel()
	kettle := fbctest.New("kettle", "1.0.0")
	config := synced(t, "sources:\n"+source(t, "prod", kettle, fbctest.New("lamp", "1.0.0"))+source(t, "old", kettle))
	h.WriteFile(t, config, "sources:\n"+source(t, "prod", kettle))
	h.Run(t, 0, "sync", "--config", config)

	catalogSource := func(name string) d.Object {
		return d.Parse("{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: %s, namespace: openshift-marketplace}}", name)
	}
	amongOthers := func(pkg, message string) []d.Object {
		e := d.Extension(pkg, "1.0.0").With("status.conditions", []d.Object{{"type": "Progressing", "status": "True", "message": message}})
		return []d.Object{e, clusterCatalog("prod", "example.com/ours:1"), clusterCatalog("vendor", "example.com/theirs:1")}
	}
	clusters := []string{
		d.Flag(t, "its catalog is gone", append(d.Installed("old", "kettle", "1.0.0"), catalogSource("prod"))...),
		d.Flag(t, "another has taken the name", append(d.Installed("old", "kettle", "1.0.0"), catalogSource("old"))...),
		d.Flag(t, "somebody else's is gone", append(d.Installed("vendor", "kettle", "1.0.0"), catalogSource("prod"))...),
		d.Flag(t, "no catalog has it", amongOthers("lamp", `no bundles found for package "lamp"`)...),
		d.Flag(t, "another catalog has it", amongOthers("lamp", "Desired state reached")...),
		d.Flag(t, "ours never had it", amongOthers("stove", `no bundles found for package "stove"`)...),
	}
	got := judge(t, 0, append(clusters, "--config", config)...)
	h.Equal(t, "those with a state", lists.Map(got.Installs, func(v verdict) string { return v.Cluster + ": " + v.State }),
		[]string{"its catalog is gone: removed", "no catalog has it: removed"})
	daemon := h.StartDaemonAt(t, config)
	daemon.Settle("prod")
	h.Equal(t, "the daemon's report", judge(t, 0, append(clusters, "--server", daemon.URL)...), got)
}

func TestABlockDoesNotReachAnotherSourcesPackage(t *testing.T) {
	t.Parallel()
	config := synced(t, "sources:\n"+source(t, "up", fbctest.New("lamp", "2.0.0"))+source(t, "own", fbctest.New("kettle", "2.0.0"))+`catalogs:
  - {name: stage, sources: [up], rules: [{package: "*", block: [1.0.0]}]}
  - {name: prod, sources: [stage, own]}
`)
	got := judge(t, 0, "--config", config, d.Flag(t, "a", slices.Concat(d.Installed("prod", "kettle", "1.0.0"), d.Installed("prod", "lamp", "1.0.0"))...)).Installs
	h.Equal(t, "the states", []string{got[0].State, got[1].State}, []string{"stranded", "blocked"})
}

func TestWhatCannotBeJudgedFailsTheCommand(t *testing.T) {
	t.Parallel()
	neverSynced := h.WriteConfig(t, "sources:\n"+fbctest.PathSource("up", filepath.Join(t.TempDir(), "missing"))+
		"catalogs: [{name: prod, sources: [up], rules: [{package: kettle, block: [1.1.0]}]}]\n")
	h.Run(t, 1, "sync", "--config", neverSynced)
	got := judge(t, 1, "--config", neverSynced, d.Flag(t, "a", d.Installed("prod", "kettle", "1.0.0")...), d.Flag(t, "b", d.Installed("prod", "kettle", "1.1.0")...))
	h.Contains(t, got.NotJudged[0].Reason, "never been synced")
	h.Equal(t, "the state that the config alone decides", got.Installs[0].State, "blocked")

	got = judge(t, 1, "--config", kettleConfig(t), d.Flag(t, "a", d.Subscription("a", "prod", "kettle", "kettle-v1.1.0")))
	h.Contains(t, got.NotJudged[0].Reason, "version is not known")
}

func TestAPackageThatOnlyWaitsNeedNotBeRestored(t *testing.T) {
	t.Parallel()
	dir := h.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("lamp", "1.0.0")))
	config := synced(t, "sources:\n"+fbctest.PathSource("up", dir)+"catalogs: [{name: prod, sources: [up], rules: [{package: kettle, minAge: 7d}]}]\n")
	h.WriteFiles(t, dir, fbctest.Files(fbctest.New("kettle", "1.0.0")))
	h.Run(t, 0, "sync", "--config", config)
	got := judge(t, 0, "--config", config, d.Flag(t, "east", d.Installed("prod", "kettle", "1.0.0")...)).Installs[0]
	h.Equal(t, "the state", got.State, "removed")
	h.Contains(t, got.Next, "`catalogsync pending`")
}
