package changes

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/archive"
	"catalogsync/internal/curate"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/diff"
	"catalogsync/internal/report/pending"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var seeds = flag.Int("seeds", 2, "how many runs the property test of plan makes")

var (
	versions     = []string{"1.0.0", "1.1.0", "1.1.1", "1.2.0", "2.0.0", "2.1.0"}
	packageNames = []string{"a", "b", "c", "d"}
)

// TestAPlanIsWhatTheReloadDoes takes what gRPC serves, does to it what the plan says, and expects what gRPC serves after the reload.
func TestAPlanIsWhatTheReloadDoes(t *testing.T) {
	var retained sync.Map
	t.Cleanup(func() {
		for _, reason := range []curate.RetainReason{curate.RemovalHeld, curate.Rebuilt, curate.Replaced} {
			if _, seen := retained.Load(string(reason)); !seen {
				t.Errorf("no catalog retained anything as %s, so the runs prove little", reason)
			}
		}
	})
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, rand.New(rand.NewPCG(uint64(seed), 13)))
			// The first config selects everything, so no later poll brings what the store lacks.
			d := start(t, "sources:\n"+w.index()+w.folder())
			w.releaseYoungVersions(t)
			d.Sync("index")
			d.Sync("folder")
			changed := 0
			for step := range 15 {
				config := w.config()
				switch step % 5 {
				case 0:
					config = w.stages("minAge: 24h")
				case 1:
					// The last config selects everything too.
					w.replaceVersions(t, step)
					d.Sync("index")
					config = w.stages("minAge: 24h, " + pick(w, "channels: fast", "channels: fast, latest: 2", "channels: stabel"))
				}
				expected := observe(t, d)
				next := beside(t, d.Config, config)
				plan := decode[diff.Report](t, h.Run(t, 0, "plan", "--config", next, "--server", d.URL, "-o", "json").Stdout)
				if step%3 == 2 {
					d.Stop()
					equal(t, "the plan against the store", decode[diff.Report](t, h.Run(t, 0, "plan", "--config", next, "-o", "json").Stdout), plan)
					h.WriteFile(t, d.Config, config)
					d = d.Restart()
				} else {
					d.Reload(config)
				}
				settle(d)
				equal(t, "the config's error", d.Status().ConfigError, "")
				served := observe(t, d)
				if problems := expected.apply(plan, served); len(problems) > 0 {
					t.Fatalf("step %d, with the config\n%s\n%s", step, config, strings.Join(problems, "\n"))
				}
				for _, c := range plan.Catalogs {
					changed += len(c.Packages)
				}
				for _, item := range decode[pending.Report](t, d.Get("/api/v1/pending")).Retained {
					retained.Store(item.Reason, true)
				}
			}
			if changed < 12 {
				t.Errorf("the plans changed only %d packages, which proves little", changed)
			}
		})
	}
}

// world has two sources that hold packages of the same names: a file-based catalog, and a folder of single bundles.
type world struct {
	*rand.Rand
	indexDir, folderDir string
	packages            []*fbctest.Package
}

func newWorld(t *testing.T, random *rand.Rand) *world {
	w := &world{Rand: random, indexDir: t.TempDir(), folderDir: t.TempDir()}
	for _, name := range packageNames[:3] {
		p := fbctest.New(name, versions...)
		for i := 2; i < len(versions); i++ {
			if entry := &p.Channels[0].Entries[i]; w.chance(4) {
				entry.SkipRange = ">=" + versions[w.IntN(i)] + " <" + versions[i]
			} else if w.chance(4) && len(p.Channels[0].Entries[i-1].Skips) == 0 {
				entry.Replaces, entry.Skips = p.CSV(versions[i-2]), []string{p.CSV(versions[i-1])}
			}
		}
		first := w.IntN(3)
		p.Channels = append(p.Channels, fbctest.Channel{Name: "fast", Entries: fbctest.New(name, versions[first:first+3]...).Channels[0].Entries})
		w.packages = append(w.packages, p.Deprecate(fbctest.SchemaBundle, p.CSV(pick(w, versions...)), "old").Deprecate(fbctest.SchemaChannel, "fast", "slow"))
	}
	writeCatalog(t, w.indexDir, w.packages...)
	// These are enough for a catalog to hold their removal.
	for i := range 12 {
		writeCatalog(t, w.indexDir, fbctest.New(fmt.Sprint("many", i), versions[0]))
	}
	oldCRD := archive.File{Path: "manifests/old.yaml", Data: []byte("apiVersion: apiextensions.k8s.io/v1beta1\nkind: CustomResourceDefinition\n" +
		"metadata: {name: gadgets.example.com}\nspec: {group: example.com, version: v1, names: {kind: Gadget, plural: gadgets}}\n")}
	for _, name := range packageNames[1:] {
		operator := sample.New(name, versions[:4]...)
		for _, version := range operator.Versions {
			if w.chance(3) {
				version.Replaces = ""
			}
			h.WriteFiles(t, filepath.Join(w.folderDir, name, version.Version), append(operator.Bundle(version, "stable"), oldCRD))
		}
	}
	return w
}

// releaseYoungVersions gives minAge something to hold back.
func (w *world) releaseYoungVersions(t *testing.T) {
	p := w.packages[0]
	young := fbctest.New(p.Name, versions[len(versions)-1], "3.0.0")
	p.Bundles, p.Channels[0].Entries = append(p.Bundles, young.Bundles[1]), append(p.Channels[0].Entries, young.Channels[0].Entries[1])
	writeCatalog(t, w.indexDir, p)
	h.WriteFiles(t, filepath.Join(w.folderDir, "d", "3.0.0"), sample.Operator{Name: "d"}.Bundle(sample.Version{Version: "3.0.0", Replaces: versions[3]}, "stable"))
}

// replaceVersions gives a hold something to retain. It rebuilds a version of one package, and replaces all of another's second channel.
func (w *world) replaceVersions(t *testing.T, step int) {
	rebuilt, replaced := w.packages[1], w.packages[2]
	for i := range rebuilt.Bundles {
		if i == 2 || w.chance(3) {
			rebuilt.Bundles[i].Image += "-again"
		}
	}
	next := fbctest.New(replaced.Name, fmt.Sprint("4.", step, ".0"))
	replaced.Bundles, replaced.Channels[1].Entries = append(replaced.Bundles[:len(versions)], next.Bundles...), next.Channels[0].Entries
	writeCatalog(t, w.indexDir, rebuilt, replaced)
}

// stages returns a config that selects everything, in which prod derives from test. Only test has the settings of the rule.
func (w *world) stages(rule string) string {
	return "sources:\n" + w.index() + w.folder() + "catalogs:\n" +
		"  - {name: test, sources: [index, folder], rules: [{package: '*', " + rule + "}]}\n" +
		"  - {name: prod, sources: [test], rules: [{package: '*', minAge: 1d}]}\n"
}

func (w *world) chance(oneIn int) bool { return w.IntN(oneIn) == 0 }

func pick(w *world, choices ...string) string { return choices[w.IntN(len(choices))] }

// some returns each of the settings with a chance of one in three.
func (w *world) some(settings ...string) []string {
	return slices.DeleteFunc(settings, func(string) bool { return !w.chance(3) })
}

func (w *world) index(settings ...string) string {
	return fbctest.PathSource("index", w.indexDir, settings...)
}

func (w *world) folder(settings ...string) string {
	return ocitest.Entry("folder", append(settings, "type: directory", "path: "+w.folderDir)...)
}

func (w *world) config() string {
	selection := func() []string {
		return w.some("exclude: "+pick(w, packageNames...), "packages: '"+pick(w, "[a-c]", "[b-d]")+"'", "pins: '"+pick(w, packageNames...)+":"+pick(w, versions...)+"'")
	}
	text, sources := "sources:\n"+w.index(selection()...), []string{"index"}
	if !w.chance(5) {
		text, sources = text+w.folder(append(selection(), w.some("inferEdges: false", "convertCRDs: false")...)...), append(sources, "folder")
	}
	text += "catalogs:\n"
	for _, name := range []string{"test", "prod"} {
		if w.chance(6) {
			continue
		}
		w.Shuffle(len(sources), func(i, j int) { sources[i], sources[j] = sources[j], sources[i] })
		var rules []string
		for range w.IntN(4) {
			rules = append(rules, "{"+strings.Join(append(w.some(
				pick(w, "channels: stable", "channels: fast", "defaultChannel: fast"), "versions: '"+pick(w, ">=", "<")+pick(w, versions...)+"'",
				"block: ['"+pick(w, versions...)+"']", fmt.Sprint("latest: ", 1+w.IntN(3)), pick(w, "minAge: 24h", "minAge: 24h", "inChannels: stable", "inChannels: fast"),
			), "package: '"+pick(w, "*", "a", "b", "c", "d")+"'"), ", ")+"}")
		}
		settings := append(w.some("packages: '"+pick(w, "[ab]", "[b-d]")+"'"), "name: "+name, "sources: ["+strings.Join(sources, ", ")+"]", "rules: ["+strings.Join(rules, ", ")+"]")
		text += "  - {" + strings.Join(settings, ", ") + "}\n"
		// The next catalog may be a later stage.
		if w.chance(2) {
			sources = append(sources[:w.IntN(len(sources))], name)
		}
	}
	return text
}

// facts is what gRPC serves, as a value for each path such as prod/a/channel/stable/head.
type facts map[string]string

func observe(t *testing.T, d *h.Daemon) facts {
	f := facts{}
	for _, c := range d.Status().Catalogs {
		f[c.Name+"/"] = ""
		client := d.Dial(c.Name)
		deprecated := func(path string, deprecation *api.Deprecation) {
			if deprecation != nil {
				f[path] = deprecation.Message
			}
		}
		for _, name := range client.Packages() {
			pkg, err := client.GetPackage(t.Context(), &api.GetPackageRequest{Name: name})
			h.Check(t, err)
			in := c.Name + "/" + name + "/"
			f[in+"default"] = pkg.DefaultChannelName
			for _, channel := range pkg.Channels {
				f[in+"channel/"+channel.Name+"/head"] = channel.CsvName
				deprecated(in+"deprecated/"+channel.Name, channel.Deprecation)
			}
		}
		for _, b := range client.Bundles() {
			in := c.Name + "/" + b.PackageName + "/"
			// The CSV is left out, since an inline one is given its channel's edges.
			others := slices.DeleteFunc(b.Object, func(object string) bool { return strings.Contains(object, `"kind":"ClusterServiceVersion"`) })
			f[in+"bundle/"+b.CsvName] = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, b.Version, b.BundlePath, others)))
			f[in+"channel/"+b.ChannelName+"/entry/"+b.CsvName] = ""
			deprecated(in+"deprecated/"+b.CsvName, b.Deprecation)
			for kind, names := range map[diff.EdgeType][]string{diff.Replaces: {b.Replaces}, diff.Skips: b.Skips, diff.SkipRange: {b.SkipRange}} {
				for _, from := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
					f[in+edgePath(diff.Edge{Channel: b.ChannelName, Type: kind, From: from, To: b.CsvName})] = ""
				}
			}
		}
		h.Check(t, client.Conn.Close())
	}
	return f
}

func edgePath(e diff.Edge) string {
	return fmt.Sprintf("edge/%s/%s/%s/%s", e.Channel, e.To, e.Type, e.From)
}

// apply does to the facts what a plan says, and returns each way in which the plan did not fit them or they then differ from those served.
// A plan does not give a bundle's content, so that is taken from what is served.
func (f facts) apply(plan diff.Report, served facts) (problems []string) {
	change := func(kind diff.Kind, path, value string) {
		if old, present := f[path]; present != (kind != diff.Added) || (kind == diff.Updated && old == value) {
			problems = append(problems, fmt.Sprintf("the plan has %s as %s, which it cannot be", path, kind))
		}
		if f[path] = value; kind == diff.Removed {
			delete(f, path)
		}
	}
	move := func(path string, m diff.Move) {
		if m != (diff.Move{}) {
			if f[path] != m.From {
				problems = append(problems, fmt.Sprintf("the plan moves %s from %q, and it was %q", path, m.From, f[path]))
			}
			change(diff.KindOf(m.From != "", m.To != ""), path, m.To)
		}
	}
	for _, c := range plan.Catalogs {
		if c.Kind != diff.Updated {
			change(c.Kind, c.Name+"/", "")
		}
		for _, p := range c.Packages {
			in := c.Name + "/" + p.Name + "/"
			move(in+"default", p.DefaultChannel)
			for _, b := range p.Bundles {
				change(b.Kind, in+"bundle/"+b.Name, served[in+"bundle/"+b.Name])
			}
			for _, channel := range p.Channels {
				move(in+"channel/"+channel.Name+"/head", channel.Head)
				entries := in + "channel/" + channel.Name + "/entry/"
				for _, name := range channel.Entered {
					change(diff.Added, entries+name, "")
				}
				for _, name := range channel.Left {
					change(diff.Removed, entries+name, "")
				}
			}
			for _, edge := range p.Edges {
				change(edge.Kind, in+edgePath(edge), "")
			}
			for _, d := range p.Deprecations {
				change(d.Kind, in+"deprecated/"+d.Channel+d.Bundle, d.Message)
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if value, present := served[path]; !present || value != f[path] {
			problems = append(problems, fmt.Sprintf("by the plan %s is %q; served: %t, %q", path, f[path], present, value))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(served)) {
		if _, predicted := f[path]; !predicted {
			problems = append(problems, "the plan lacks "+path)
		}
	}
	return problems
}
