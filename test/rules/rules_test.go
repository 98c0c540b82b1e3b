package rules

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestBlockingAVersionOfEachKindOfSource(t *testing.T) {
	operator := sample.New("op", "1.0.0", "2.0.0", "3.0.0", "4.0.0")
	operator.Versions[2].SkipRange = ">=1.5.0 <3.0.0"
	for kind, source := range map[string]func(*testing.T) string{
		"appregistry": func(t *testing.T) string {
			registry := h.NewRegistry(t)
			registry.PushOperator("up", "1.0.0", operator)
			return registry.Source("up")
		},
		"directory": func(t *testing.T) string {
			dir := t.TempDir()
			for _, version := range operator.Versions {
				writeBundle(t, dir, "op", version)
			}
			return folderSource(dir)
		},
		"oci": func(t *testing.T) string {
			registry := ocitest.New(t)
			for _, version := range operator.Versions {
				registry.Push("ops/op:"+version.Version, ocitest.Bundle(t, operator.Bundle(version, "stable")))
			}
			return registry.Source("up", "ops")
		},
		"fbc": func(t *testing.T) string {
			pkg := fbctest.Inline("op", "1.0.0", "2.0.0", "3.0.0", "4.0.0").Deprecate(fbctest.SchemaBundle, "op.v3.0.0", "It loses data.")
			pkg.Channels[0].Entries[2].SkipRange = operator.Versions[2].SkipRange
			return fbcSource(t, pkg)
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := serve(t, source(t), "rules: [{package: op, block: [3.0.0]}]")
			const repaired = "op/stable 4.0.0 replaces 2.0.0 skips 3.0.0 range >=1.5.0 <3.0.0"
			s.expectEntries("op/stable 1.0.0", "op/stable 2.0.0 replaces 1.0.0", repaired)
			s.expectFindings()
			h.Equal(t, "the source's bundles", s.Catalog("up").Bundles, 4)
			h.Contains(t, strings.Join(strings.Fields(s.Get("/api/v1/graphs")), ""), `"bridged":["op.v2.0.0"]`, `"bridgedRange":`)

			ours := s.Dial("prod")
			_, err := ours.GetBundle(t.Context(), &api.GetBundleRequest{PkgName: "op", ChannelName: "stable", CsvName: "op.v3.0.0"})
			h.Equal(t, "the blocked bundle is refused", err != nil, true)
			clients := map[string]*h.Client{"gRPC": ours}
			for name, dir := range map[string]string{"HTTP": fbctest.Stream(t, s.Daemon, "prod"), "the export": fbctest.Export(t, s.Daemon, "prod")} {
				clients[name] = h.ServeWithOpm(t, dir)
				h.Equal(t, "the entries of "+name, listed(clients[name], entry), listed(ours, entry))
			}
			if kind == "oci" {
				return // OLM pulls these bundles, so no CSV is inline.
			}
			for name, client := range clients {
				head, err := client.GetBundleThatReplaces(t.Context(), &api.GetReplacementRequest{PkgName: "op", ChannelName: "stable", CsvName: "op.v3.0.0"})
				h.Check(t, err)
				bundles := client.Bundles()
				inList := bundles[slices.IndexFunc(bundles, func(b *api.Bundle) bool { return b.CsvName == "op.v4.0.0" })]
				for _, bundle := range []*api.Bundle{head, inList} {
					h.Equal(t, "the CSV in "+name, entryInCSV(t, bundle.CsvJson), repaired)
					h.Equal(t, "the CSV is among the objects in "+name, slices.Contains(bundle.Object, bundle.CsvJson), true)
				}
			}
		})
	}
}

func entryInCSV(t *testing.T, text string) string {
	var csv v1alpha1.ClusterServiceVersion
	h.Check(t, json.Unmarshal([]byte(text), &csv))
	return entry(&api.Bundle{PackageName: "op", ChannelName: "stable", CsvName: csv.Name, Replaces: csv.Spec.Replaces, Skips: csv.Spec.Skips, SkipRange: csv.Annotations["olm.skipRange"]})
}

// sail has the graph that opm's semver template makes, and a second channel.
func sail() *fbctest.Package {
	p := fbctest.New("sail", "1.27.0", "1.28.0", "1.28.1", "1.28.3", "1.29.0-rc.1")
	p.Channels = []fbctest.Channel{
		{Name: "stable", Entries: []fbctest.Entry{
			{Name: p.CSV("1.27.0")}, {Name: p.CSV("1.28.0")}, {Name: p.CSV("1.28.1")},
			{Name: p.CSV("1.28.3"), Replaces: p.CSV("1.27.0"), Skips: []string{p.CSV("1.28.0"), p.CSV("1.28.1")}},
		}},
		{Name: "fast", Entries: []fbctest.Entry{{Name: p.CSV("1.28.3")}, {Name: p.CSV("1.29.0-rc.1"), Replaces: p.CSV("1.28.3")}}},
	}
	return p.Deprecate(fbctest.SchemaChannel, "stable", "It has ended.")
}

func TestEachRule(t *testing.T) {
	t.Parallel()
	s := serve(t, fbcSource(t, sail(), fbctest.New("other", "1.0.0")))
	for _, c := range []struct {
		rules, head       string
		entries, findings []string
	}{
		{
			rules: `{package: sail, channels: [stable], block: [1.28.3]}`, head: "1.28.1",
			entries:  []string{"stable 1.27.0", "stable 1.28.0", "stable 1.28.1 replaces 1.27.0 skips 1.28.0"},
			findings: []string{"inferred-edge | sail.v1.28.0 to sail.v1.28.1 | sail.v1.27.0 to sail.v1.28.1"},
		},
		{
			rules: `{package: "s*", channels: ["f*"]}`, head: "1.29.0-rc.1",
			entries:  []string{"fast 1.28.3", "fast 1.29.0-rc.1 replaces 1.28.3"},
			findings: []string{`wrong-default-channel | "stable" | the default is "fast"`},
		},
		{
			rules: `{package: sail, defaultChannel: fast, latest: 1}`, head: "1.29.0-rc.1",
			entries: []string{"fast 1.29.0-rc.1 replaces 1.28.3", "stable 1.28.3 replaces 1.27.0 skips 1.28.0,1.28.1"},
		},
		{
			rules: `{package: sail, versions: ">= 1.28, < 2"}, {package: sail, latest: 2, block: ["1.28.1"]}`, head: "1.28.3",
			entries: []string{"fast 1.28.3", "stable 1.28.0", "stable 1.28.3 replaces 1.27.0 skips 1.28.0,1.28.1"},
		},
		{
			// A block takes in prereleases, which a range on its own passes over.
			rules: `{package: sail, block: [">=1.28"], defaultChannel: fast}`, head: "1.27.0",
			entries:  []string{"stable 1.27.0"},
			findings: []string{`rule-unmet | rules[0].defaultChannel is "fast"`},
		},
		{
			rules: `{package: sale}, {package: sail, versions: 1.27.x, channels: [stable, stabel], block: [1.28.2]}`, head: "1.27.0",
			entries:  []string{"stable 1.27.0"},
			findings: []string{`rule-unmet | rules[0].package | "sale"`, `rule-unmet | rules[1].channels | "stabel"`, `rule-unmet | rules[1].block | "1.28.2"`},
		},
		{rules: `{package: sail, versions: "~2.0"}`, findings: []string{"emptied-package | package sail | rules[0].versions"}},
	} {
		t.Log(c.rules)
		s.set("rules: [" + c.rules + "]")
		want := []string{"other/stable 1.0.0"}
		for _, text := range c.entries {
			want = append(want, "sail/"+text)
		}
		s.expectEntries(want...)
		s.expectFindings(c.findings...)
		h.Equal(t, "the default head", strings.TrimPrefix(s.Head("prod", "sail"), "sail.v"), c.head)
		h.Exec(t, h.Opm(t), "validate", fbctest.Stream(t, s.Daemon, "prod")).Expect(t, 0)
	}
	s.set(`rules: [{package: "*", versions: ">=0.0.0-0", latest: 9}]`)
	h.Equal(t, "the digest under rules that change nothing", s.Catalog("prod").Digest, s.Catalog("up").Digest)

	s.set("rules: [{package: sail, block: [1.28]}]")
	h.Contains(t, s.Log(), "catalogs[0].rules[0].block[0]: YAML reads this as 1.28")
	h.Equal(t, "the digest after a bad reload", s.Catalog("prod").Digest, s.Catalog("up").Digest)
}

// Two bundles that only skip each other have no path to the head, so their versions place them after it.
func TestWhatOnlyADownwardEdgeCouldJoinIsLeftOut(t *testing.T) {
	t.Parallel()
	pkg := fbctest.New("op", "1.0.0", "2.0.0", "3.0.0", "4.0.0")
	entries := pkg.Channels[0].Entries
	entries[2].Replaces, entries[2].Skips = "", []string{"op.v4.0.0"}
	entries[3].Replaces, entries[3].Skips = "", []string{"op.v3.0.0"}
	s := serve(t, fbcSource(t, pkg), "rules: [{package: op, block: [4.0.0]}]")
	s.expectEntries("op/stable 1.0.0", "op/stable 2.0.0 replaces 1.0.0")
	s.expectFindings("not-joined | op.v3.0.0 | an older bundle")
}

func TestClusterVersions(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(version, inSpec, inAnnotations string, extra ...archive.File) {
		files := sample.Operator{Name: "op"}.Bundle(sample.Version{Version: version}, "stable")
		files[0].Data, files[2].Data = append(files[0].Data, "  "+inSpec+"\n"...), append(files[2].Data, "  "+inAnnotations+"\n"...)
		h.WriteFiles(t, dir+"/op/"+version, append(files, extra...))
	}
	write("1.0.0", "", "", archive.File{Path: "metadata/properties.yaml", Data: []byte("properties: [{type: olm.maxOpenShiftVersion, value: 4.20}]")})
	write("2.0.0", "", "com.redhat.openshift.versions: v4.9-v4.20")
	write("3.0.0", "minKubeVersion: 1.34.0", `com.redhat.openshift.versions: "=v4.21"`)
	write("4.0.0", "minKubeVersion: 1.34.2", "com.redhat.openshift.versions: 4.20")
	write("5.0.0", "minKubeVersion: 1.9.0", "com.redhat.openshift.versions: any")
	s := serve(t, folderSource(dir))
	for setting, majors := range map[string]string{
		`kubernetesVersion: "1.33"`: "125", `kubernetesVersion: "1.34"`: "1235", `kubernetesVersion: v1.34.2-gke.1`: "12345",
		`openshiftVersion: "4.8"`: "15", `openshiftVersion: "4.20.7"`: "1245", `openshiftVersion: "4.21"`: "345", `openshiftVersion: "4.22"`: "45",
	} {
		t.Log(setting)
		s.set(setting)
		var want []string
		for _, major := range majors {
			want = append(want, "op.v"+string(major)+".0.0")
		}
		if s.expectBundles(want...); strings.HasPrefix(setting, "openshift") {
			s.expectFindings(`unclear-limit | "any" of op.v5.0.0`)
		}
	}

	pkg := fbctest.New("op", "1.0.0", "2.0.0", "3.0.0", "4.0.0")
	for i, limit := range [][2]string{
		{"olm.maxOpenShiftVersion", `"4.20"`}, {"olm.csv.metadata", `{"annotations": {"com.redhat.openshift.versions": ">=4.22"}}`},
		{"olm.csv.metadata", `{"minKubeVersion": "1.30.0"}`}, {"olm.csv.metadata", `{"minKubeVersion": "1.35.0"}`},
	} {
		pkg.Bundles[i].Properties = append(pkg.Bundles[i].Properties, fbctest.Property(limit[0], limit[1]))
	}
	serve(t, fbcSource(t, pkg), `kubernetesVersion: "1.34"`, `openshiftVersion: "4.21"`).expectEntries("op/stable 3.0.0 replaces 2.0.0 skips 1.0.0")
}
