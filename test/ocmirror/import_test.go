// Package ocmirror tests `import` through the binary.
package ocmirror

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/alpha/model"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

// These are an ImageSetConfiguration's parts, which the tests write as JSON.
type (
	operator struct {
		Catalog          string   `json:"catalog"`
		TargetCatalog    string   `json:"targetCatalog"`
		Full             bool     `json:"full,omitempty"`
		SkipDependencies bool     `json:"skipDependencies,omitempty"`
		Packages         []wanted `json:"packages,omitempty"`
	}
	// wanted is a package or a channel.
	wanted struct {
		Name           string   `json:"name"`
		MinVersion     string   `json:"minVersion,omitempty"`
		MaxVersion     string   `json:"maxVersion,omitempty"`
		DefaultChannel string   `json:"defaultChannel,omitempty"`
		Channels       []wanted `json:"channels,omitempty"`
	}
)

// selects works out from oc-mirror's rules, with opm's model and another library of versions, the entries that are wanted.
func (o operator) selects(t *testing.T, index model.Model) (entries []string) {
	find := func(list []wanted, name string) (wanted, bool) {
		if i := slices.IndexFunc(list, func(w wanted) bool { return w.Name == name }); i >= 0 {
			return list[i], true
		}
		return wanted{}, len(list) == 0
	}
	for _, pkg := range index {
		ofPackage, isPackageWanted := find(o.Packages, pkg.Name)
		for _, channel := range pkg.Channels {
			limits, isChannelWanted := find(ofPackage.Channels, channel.Name)
			if !isPackageWanted || !isChannelWanted {
				continue
			}
			if len(ofPackage.Channels) == 0 {
				limits = ofPackage
			}
			head, err := channel.Head()
			h.Check(t, err)
			for _, bundle := range channel.Bundles {
				isWanted := o.Full || bundle == head
				if limits.MinVersion+limits.MaxVersion != "" {
					isWanted = (limits.MinVersion == "" || bundle.Version.GE(semver.MustParse(limits.MinVersion))) &&
						(limits.MaxVersion == "" || bundle.Version.LE(semver.MustParse(limits.MaxVersion)))
				}
				if isWanted {
					entries = append(entries, pkg.Name+" "+channel.Name+" "+bundle.Name)
				}
			}
		}
	}
	return slices.Sorted(slices.Values(entries))
}

// thirds returns the versions that lie a third and two thirds of the way up a channel.
func thirds(channel *model.Channel) (low, high string) {
	var versions semver.Versions
	for _, bundle := range channel.Bundles {
		versions = append(versions, bundle.Version)
	}
	semver.Sort(versions)
	return versions[len(versions)/3].String(), versions[len(versions)*2/3].String()
}

func TestAnImportedConfigServesWhatOCMirrorSelectsOfARealCatalog(t *testing.T) {
	t.Parallel()
	files, r, dir := fbctest.Corpus(t, fbctest.Catalog421), ocitest.New(t), t.TempDir()
	r.Push("community/index:v4.21", fbctest.Image(t, fbctest.ConfigsLayer(t, files...)))
	loaded, err := declcfg.LoadFS(t.Context(), os.DirFS(h.WriteFiles(t, dir, files)))
	h.Check(t, err)
	index, err := declcfg.ConvertToModel(*loaded)
	h.Check(t, err)

	each := func(choose func(pkg *model.Package, channels []string) wanted) (packages []wanted) {
		for _, name := range slices.Sorted(maps.Keys(index)) {
			chosen := choose(index[name], slices.Sorted(maps.Keys(index[name].Channels)))
			chosen.Name = name
			packages = append(packages, chosen)
		}
		return packages
	}
	firstChannel := each(func(_ *model.Package, channels []string) wanted {
		return wanted{DefaultChannel: channels[0], Channels: []wanted{{Name: channels[0]}}}
	})
	between := func(hasMin, hasMax bool) []wanted {
		return each(func(pkg *model.Package, _ []string) (w wanted) {
			low, high := thirds(pkg.DefaultChannel)
			if hasMin {
				w.MinVersion = low
			}
			if hasMax {
				w.MaxVersion = high
			}
			return w
		})
	}
	byChannel := each(func(pkg *model.Package, channels []string) (w wanted) {
		for i, name := range channels {
			low, high := thirds(pkg.Channels[name])
			choices := []wanted{{MinVersion: low, MaxVersion: high}, {}, {MinVersion: low}, {MaxVersion: high}}
			chosen := choices[(i+len(pkg.Name))%len(choices)]
			chosen.Name = name
			w.Channels = append(w.Channels, chosen)
		}
		return w
	})
	const needy, needed = "rabbitmq-messaging-topology-operator", "rabbitmq-cluster-operator"
	operators := []operator{
		{TargetCatalog: "heads"},
		{TargetCatalog: "full", Full: true},
		{TargetCatalog: "packages", Packages: []wanted{{Name: needy}, {Name: "slurm-operator"}}, SkipDependencies: true},
		{TargetCatalog: "full-packages", Packages: []wanted{{Name: "clusterpulse"}}, Full: true},
		{TargetCatalog: "channels", Packages: firstChannel},
		{TargetCatalog: "full-channels", Packages: firstChannel, Full: true},
		{TargetCatalog: "from", Packages: between(true, false)},
		{TargetCatalog: "up-to", Packages: between(false, true)},
		{TargetCatalog: "between", Packages: between(true, true)},
		{TargetCatalog: "by-channel", Packages: byChannel},
		{TargetCatalog: "dependencies", Packages: []wanted{{Name: needy}}},
	}
	for i := range operators {
		operators[i].Catalog = r.Host + "/community/index:v4.21"
	}
	list, err := json.Marshal(operators)
	h.Check(t, err)
	imported := h.Run(t, 0, "import", imageSet(t, "v2alpha1", "{operators: "+string(list)+"}")).Stdout
	d := h.StartDaemon(t, strings.Replace(imported, "type: fbc\n", "type: fbc\n    insecure: true\n", 1))
	d.Settle("heads-upstream")

	for _, o := range operators {
		t.Run(o.TargetCatalog, func(t *testing.T) {
			if o.TargetCatalog == "dependencies" {
				o.Packages = append(o.Packages, wanted{Name: needed})
			}
			want := o.selects(t, index)
			t.Logf("%d entries are wanted", len(want))
			h.Equal(t, "some entries are wanted", len(want) > 0, true)
			h.Equal(t, "the served entries", servedBy(t, d, o.TargetCatalog), want)
		})
	}
}

func servedBy(t *testing.T, d *h.Daemon, catalog string) (entries []string) {
	served, err := declcfg.LoadReader(strings.NewReader(d.Get("/catalogs/" + catalog + "/api/v1/all")))
	h.Check(t, err)
	for _, channel := range served.Channels {
		for _, entry := range channel.Entries {
			entries = append(entries, channel.Package+" "+channel.Name+" "+entry.Name)
		}
	}
	return slices.Sorted(slices.Values(entries))
}

func imageSet(t *testing.T, version, mirror string) string {
	text := fmt.Sprintf("kind: ImageSetConfiguration\napiVersion: mirror.openshift.io/%s\nmirror: %s\n", version, mirror)
	return h.WriteFile(t, filepath.Join(t.TempDir(), "imageset.yaml"), text)
}

func TestTheImportOfAWholeFile(t *testing.T) {
	t.Parallel()
	want, err := os.ReadFile("testdata/config.yaml")
	h.Check(t, err)
	result := h.Run(t, 0, "import", "testdata/imageset.yaml", "--to", "docker://mirror.example.com/olm")
	h.Equal(t, "the config", result.Stdout, string(want))
	h.Contains(t, result.Stderr, "OpenShift releases are left to oc-mirror", "Helm charts are left to oc-mirror", "blockedImages: cannot be expressed")
	h.Run(t, 0, "check", "--config", "testdata/config.yaml")
	h.Contains(t, h.Run(t, 0, "import", "testdata/imageset.yaml").Stderr, "these need --to, and are left out: registry.example.com/ubi9/ubi:latest")
}

func TestCheckPointsToImport(t *testing.T) {
	t.Parallel()
	problem := h.Run(t, 2, "check", "--config", "testdata/imageset.yaml").Stderr
	h.Contains(t, problem, "`catalogsync import")
	h.Equal(t, "the lines of the error", strings.Count(problem, "\n"), 1)
}

func TestWhatCannotBeExpressedIsSaid(t *testing.T) {
	t.Parallel()
	const index = "catalog: registry.example.com/team/index:v1"
	for _, c := range []struct{ version, mirror, note, config string }{
		{"v1alpha2", "{operators: [{" + index + ", packages: [{name: db, minBundle: db.v2}]}]}", "before db.v2 is selected too", "packages:\n      - db\n    dep"},
		{"v2alpha1", "{operators: [{" + index + ", packages: [{name: db, bundles: [{name: db.v2}]}]}]}", "all of package db", "packages:\n      - db\n    dep"},
		{"v2alpha1", "{operators: [{" + index + ", packages: [{name: db, selectors: [{matchLabels: {a: b}}]}]}]}", "every related image", "latest: 1"},
		{"v2alpha1", "{operators: [{catalog: 'oci:///srv/index'}, {" + index + "}]}", "operators[0].catalog: an OCI layout", "name: index\n"},
		{"v2alpha1", "{operators: [{" + index + "}, {" + index + "2}]}", "published to m.example.com/team/index-v12", "name: index-v12-upstream"},
		{"v1alpha2", "{operators: [{" + index + ", targetName: ours}]}", "head of every channel", "repository: m.example.com/team/ours"},
		{"v2alpha1", "{operators: [{" + index + "}], additionalImages: [{name: busybox, targetTag: x}]}", "keeps its own", "docker.io/library/busybox:latest"},
	} {
		result := h.Run(t, 0, "import", imageSet(t, c.version, c.mirror), "--to", "m.example.com")
		h.Contains(t, result.Stderr, c.note)
		h.Contains(t, result.Stdout, c.note, c.config)
	}
}

func TestABadFileGetsAClearErrorAndNoConfig(t *testing.T) {
	t.Parallel()
	with := func(keys string) string {
		return imageSet(t, "v2alpha1", "{operators: [{catalog: registry.example.com/index:v1, "+keys+"}]}")
	}
	holding := func(text string) string { return h.WriteFile(t, filepath.Join(t.TempDir(), "imageset.yaml"), text) }
	for file, want := range map[string]string{
		with("pakages: []"):                                                    "line 3: pakages: unknown key",
		with("packages: db"):                                                   "line 3: must be a list",
		with("packages: [db]"):                                                 "line 3: must be a mapping",
		with("packages: [{}]"):                                                 "packages[0].name: is required",
		with("packages: [~]"):                                                  "line 3: an entry of a list is empty",
		with("packages: [{name: 'd*'}]"):                                       "no wildcard",
		with("packages: [{name: db}, {name: db}]"):                             "listed twice",
		with("packages: [{name: db, minVersion: soon}]"):                       "is not a version",
		with("packages: [{name: db, minVersion: 2.0, maxVersion: 1.9}]"):       "is above maxVersion",
		with("full: true, packages: [{name: db, minVersion: 1.0.0}]"):          "full: true",
		with("packages: [{name: db, minVersion: 1, channels: [name: a]}]"):     "beside channels",
		with("packages: [{name: db, defaultChannel: b, channels: [name: a]}]"): "none of the package's channels",
		imageSet(t, "v2alpha1", "{platform: {graph: true}}"):                   "stays with oc-mirror",
		imageSet(t, "v2alpha1", "{operators: [{full: true}]}"):                 "catalog: must name an image",
		imageSet(t, "v2alpha1", "{}\n---\nkind: x"):                            "second YAML document",
		imageSet(t, "v3", "{}"):                                                "apiVersion",
		holding("kind: DeleteImageSetConfiguration\ndelete: {}"):               "kind: ImageSetConfiguration",
		holding(""):                         "kind: ImageSetConfiguration",
		holding(strings.Repeat("#", 2<<20)): "larger than",
		"absent.yaml":                       "no such file",
	} {
		result := h.Run(t, 2, "import", file)
		h.Contains(t, result.Stderr, want)
		h.Equal(t, "the output", result.Stdout, "")
	}
	h.Contains(t, h.Run(t, 2, "import", with(""), "--to", "file://archive").Stderr, "write --to like")
}
