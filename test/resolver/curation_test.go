package resolver

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/curate"
	"catalogsync/internal/graph"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

var curations = flag.Int("curations", 1000, "how many generated packages to curate")

// trial is one package, with a rule for it.
type trial struct {
	source *catalog.Package
	rule   config.Rule
	// lowest and highest are the ends of the rule's range.
	lowest, highest semver.Version
}

func newTrial(random *rand.Rand, source *catalog.Package) trial {
	t := trial{source: source, rule: config.Rule{Package: source.Name}}
	version := func() string { return pick(random, source.Bundles).Version }
	if random.IntN(3) == 0 {
		ends := []semver.Version{semver.MustParse(version()), semver.MustParse(version())}
		semver.Sort(ends)
		t.lowest, t.highest = ends[0], ends[1]
		// The second bound makes the range take prereleases.
		t.rule.Versions = fmt.Sprintf(">=%s >=0.0.0-0 <=%s", t.lowest, t.highest)
	}
	for range random.IntN(2 + min(len(source.Bundles), 12)/2) {
		t.rule.Block = append(t.rule.Block, version())
	}
	if random.IntN(3) == 0 {
		t.rule.Block = append(t.rule.Block, pick(random, source.Channels).Entries[0].Bundle.Version)
	}
	if random.IntN(5) == 0 {
		t.rule.Latest = new(1 + random.IntN(4))
	}
	if random.IntN(5) == 0 {
		t.rule.Channels = config.Names{pick(random, source.Channels).Name, pick(random, source.Channels).Name}
	}
	if random.IntN(5) == 0 {
		t.rule.DefaultChannel = pick(random, source.Channels).Name
	}
	return t
}

// wanted returns the entries that the rule keeps.
func (t trial) wanted(channel catalog.Channel) map[string]bool {
	var kept []installed
	for _, entry := range channel.Entries {
		bundle := installedFrom(entry.Bundle)
		blocked := slices.ContainsFunc(t.rule.Block, func(text string) bool {
			return text == entry.Bundle.Version || (!strings.Contains(text, "+") && semver.MustParse(text).EQ(*bundle.version))
		})
		inRange := t.rule.Versions == "" || (bundle.version.GTE(t.lowest) && bundle.version.LTE(t.highest))
		if !blocked && inRange && (t.rule.Channels == nil || slices.Contains(t.rule.Channels, channel.Name)) {
			kept = append(kept, bundle)
		}
	}
	if t.rule.Latest != nil {
		bundles := oldestFirst(t.source, &channel)
		slices.SortFunc(kept, func(a, b installed) int { return indexOf(bundles, b.name) - indexOf(bundles, a.name) })
		kept = kept[:min(len(kept), *t.rule.Latest)]
	}
	names := map[string]bool{}
	for _, bundle := range kept {
		names[bundle.name] = true
	}
	return names
}

// asFBC writes a package with none of the product's code, and so with nothing left out for opm's sake.
func asFBC(pkg *catalog.Package, name string) []byte {
	written := &fbctest.Package{Name: name, DefaultChannel: pkg.DefaultChannel}
	for _, bundle := range pkg.Bundles {
		written.Bundles = append(written.Bundles, fbctest.Bundle{Name: bundle.Name, Image: "example.com/bundle:1", Properties: []property.Property{property.MustBuildPackage(name, bundle.Version)}})
	}
	for _, channel := range pkg.Channels {
		blob := fbctest.Channel{Name: channel.Name}
		for _, e := range channel.Entries {
			blob.Entries = append(blob.Entries, fbctest.Entry{Name: e.Name, Replaces: e.Replaces, Skips: e.Skips, SkipRange: e.SkipRange})
		}
		written.Channels = append(written.Channels, blob)
	}
	return written.File().Data
}

func opmAccepts(pkg *catalog.Package) error {
	blobs, err := declcfg.LoadReader(bytes.NewReader(asFBC(pkg, pkg.Name)))
	if err == nil {
		_, err = declcfg.ConvertToModel(*blobs)
	}
	return err
}

func leadsOnlyUp(pkg *catalog.Package, channel *catalog.Channel) bool {
	source := newOracle(channel)
	return !slices.ContainsFunc((&promises{source: pkg}).runnable(channel), func(from installed) bool {
		return from.version != nil && slices.ContainsFunc(source.stepsFrom(olmV1, from), func(e *oracleEntry) bool { return compareVersions(*e.version, *from.version) < 0 })
	})
}

func describe(pkg *catalog.Package) string {
	if pkg == nil {
		return "  nothing\n"
	}
	var text strings.Builder
	for _, channel := range pkg.Channels {
		for _, e := range channel.Entries {
			fmt.Fprintf(&text, "  %s: %s replaces %q, skips %v, has the range %q\n", channel.Name, e.Name, e.Replaces, e.Skips, e.SkipRange)
		}
	}
	return text.String()
}

// examiner gathers the results of trials, to put them before opm and OLM's resolver in one run of each.
type examiner struct {
	*testing.T
	seen      map[string]int
	fbc       bytes.Buffer
	questions []question
	// mustArrive has, for each question, the bundles that OLM has to take to the head.
	mustArrive [][]graph.Node
}

func (x *examiner) run(title string, t trial) {
	result, _ := curate.Curate(context.Background(), curate.Input{
		Config:  config.Catalog{Name: "curated", Rules: []config.Rule{t.rule}},
		Sources: []*curate.Source{{Snapshot: catalog.NewSnapshot([]catalog.Member{{Package: t.source}})}},
	})
	member, _ := result.Snapshot.Package(t.source.Name)
	p := promises{source: t.source, served: member.Package, result: result, seen: x.seen}
	valid := opmAccepts(t.source) == nil
	for _, channel := range t.source.Channels {
		if arriving := p.checkChannel(&channel, t.wanted(channel), valid && leadsOnlyUp(t.source, &channel)); len(arriving) > 0 && len(p.broken) == 0 {
			x.ask(title, p.served.Channel(channel.Name), arriving)
		}
	}
	p.checkDefault(t.rule.DefaultChannel)
	if p.served != nil && len(result.Absences) == 0 && p.served.DefaultChannel == t.source.DefaultChannel {
		x.seen["unchanged packages"]++
		p.require(p.served.Digest() == t.source.Digest(), "the digest has changed")
	}
	if p.served != nil && valid {
		err := opmAccepts(p.served)
		p.require(err == nil, "opm refuses the result: %v", err)
		p.require(describe(p.served.FBC()) == describe(p.served), "the FBC has only\n%s", describe(p.served.FBC()))
		x.seen["results for opm"]++
		x.fbc.Write(asFBC(p.served, fmt.Sprint("result-", x.seen["results for opm"])))
	}
	if p.served != nil && !valid {
		p.checkLossInFBC()
	}
	if len(p.broken) > 0 {
		x.Fatalf("%s: %s\nthe rule is %+v\nthe source has\n%sthe result has\n%s", title, strings.Join(p.broken, "\n"), t.rule, describe(t.source), describe(p.served))
	}
}

func (x *examiner) ask(title string, channel *catalog.Channel, arriving []installed) {
	// The resolver is slow, so a long run asks only about its first channels.
	const mostQuestions = 1500
	if len(x.questions) == mostQuestions || !slices.ContainsFunc(channel.Entries, func(e catalog.Entry) bool { return e.Repaired }) {
		return
	}
	q := question{Title: title + ", channel " + channel.Name}
	for _, e := range channel.Entries {
		node := graph.Node{Name: e.Name, Version: e.Bundle.Version}
		q.Entries, q.Installed = append(q.Entries, graph.Entry{Node: node, Replaces: e.Replaces, Skips: e.Skips, SkipRange: e.SkipRange}), append(q.Installed, node)
	}
	var nodes []graph.Node
	for _, from := range arriving {
		if from.version == nil {
			continue // A cluster's CSV always has one.
		}
		if nodes = append(nodes, graph.Node{Name: from.String(), Version: from.version.String()}); channel.Entry(from.name) == nil {
			q.Installed = append(q.Installed, nodes[len(nodes)-1])
		}
	}
	x.questions, x.mustArrive = append(x.questions, q), append(x.mustArrive, nodes)
}

func (x *examiner) finish(cases ...string) {
	x.Log(x.seen)
	for _, name := range cases {
		if x.seen[name] < 10 {
			x.Errorf("too few %s to test them: %d", name, x.seen[name])
		}
	}
	x.Run("opm validate", func(t *testing.T) {
		folder := t.TempDir()
		h.Check(t, os.WriteFile(filepath.Join(folder, "catalog.json"), x.fbc.Bytes(), 0o600))
		if out, err := exec.CommandContext(t.Context(), h.Opm(t), "validate", folder).CombinedOutput(); err != nil {
			t.Errorf("%v\n%.4000s", err, out)
		}
	})
	x.Run("OLM v0's resolver", func(t *testing.T) {
		for i, olm := range askOLM(t, x.questions) {
			q, next := x.questions[i], map[string]string{}
			for k, from := range q.Installed {
				next[from.Name] = olm.Upgrades[k].Installs
			}
			for _, from := range x.mustArrive[i] {
				at := from.Name
				for steps := 0; at != q.Entries[0].Name && steps <= len(q.Entries); steps++ {
					at = next[at]
				}
				if at != q.Entries[0].Name || olm.Fresh.Installs != at {
					t.Fatalf("%s: OLM does not take %s to the head: %v", q.Title, from.Name, next)
				}
			}
		}
	})
}

var ladder = []string{"0.9.0", "1.0.0-rc.1", "1.0.0", "1.0.1", "1.0.2", "1.1.0-next", "1.1.0", "1.1.1", "1.2.0", "1.10.0", "2.0.0", "2.0.1", "3.0.0"}

// generateChannel bends a chain as authors do. A wild one also has edges that lead down, and entries that opm finds stranded.
func generateChannel(random *rand.Rand, wild bool) (entries []catalog.Entry) {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	rungs := slices.DeleteFunc(slices.Clone(ladder), func(string) bool { return oneIn(3) })
	if wild && len(rungs) > 1 {
		i, k := random.IntN(len(rungs)), pick(random, []int{random.IntN(len(rungs)), len(rungs) - 1})
		rungs[i], rungs[k] = rungs[k], rungs[i]
	}
	ranges := 1 + random.IntN(6)
	for i, version := range rungs {
		entry := catalog.Entry{Name: nameOf(version)}
		lower := func() string { return ladder[random.IntN(max(1, slices.Index(ladder, version)))] }
		if i > 0 {
			// The entry replaces one further back, or none, and skips what lies between.
			back := 1
			for back <= i && oneIn(3) {
				back++
			}
			for k := i - back + 1; k < i; k++ {
				if !wild || k == i-1 || !oneIn(3) {
					entry.Skips = append(entry.Skips, entries[k].Name)
				}
				if oneIn(2) {
					entries[k].Replaces = ""
				}
			}
			if back <= i {
				entry.Replaces = entries[i-back].Name
			}
		}
		if version != ladder[0] && oneIn(8) {
			entry.Skips = append(entry.Skips, pick(random, []string{nameOf(lower()), "gone-before-" + strings.ReplaceAll(version, ".", "-")}))
		}
		if version != ladder[0] && oneIn(ranges) {
			entry.SkipRange = pick(random, []string{"<" + version, ">=" + lower() + " <" + version, "<=" + lower(), lower(), "0.x"})
			if wild && oneIn(3) {
				entry.SkipRange = generateRange(random, version)
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

func generatePackage(random *rand.Rand) *catalog.Package {
	for wild := random.IntN(3) == 0; ; {
		draft := catalog.Package{Name: "op", DefaultChannel: "stable"}
		for _, name := range []string{"stable", "fast"}[:1+random.IntN(2)] {
			draft.Channels = append(draft.Channels, catalog.Channel{Name: name, Entries: generateChannel(random, wild)})
		}
		for _, version := range ladder {
			if slices.ContainsFunc(draft.Channels, func(c catalog.Channel) bool { return c.Entry(nameOf(version)) != nil }) {
				draft.Bundles = append(draft.Bundles, &catalog.Bundle{Name: nameOf(version), Version: version})
			}
		}
		if pkg, err := catalog.NewPackage(draft); err == nil && (wild || opmAccepts(pkg) == nil) {
			return pkg
		}
	}
}

func TestRandomRulesOnGeneratedGraphs(t *testing.T) {
	t.Parallel()
	x := &examiner{T: t, seen: map[string]int{}}
	for i := range uint64(*curations) {
		random := rand.New(rand.NewPCG(*firstSeed+i, 1))
		x.run(fmt.Sprint("seed ", *firstSeed+i), newTrial(random, generatePackage(random)))
	}
	x.finish("new heads", "required steps", "bridged edges", "inferred edges", "new default channels", "emptied packages", "unchanged packages")
}

func TestAVersionKeepsItsRequiredStepThoughItsNameAloneGetsNoEdge(t *testing.T) {
	t.Parallel()
	// The way from 0.9.0 leads up to 1.1.0, down to 1.0.0, and up again.
	draft := catalog.Package{Name: "op", DefaultChannel: "stable", Channels: []catalog.Channel{{Name: "stable"}}}
	previous := nameOf("0.9.0")
	for _, version := range []string{"1.1.0", "1.0.0", "2.0.0"} {
		draft.Bundles = append(draft.Bundles, &catalog.Bundle{Name: nameOf(version), Version: version})
		draft.Channels[0].Entries, previous = append(draft.Channels[0].Entries, catalog.Entry{Name: nameOf(version), Replaces: previous}), nameOf(version)
	}
	pkg, err := catalog.NewPackage(draft)
	h.Check(t, err)
	entries, _, err := pkg.Channel("stable").Graph().Repair(func(name string) bool { return name != nameOf("1.1.0") }, nil, new(graph.Budget))
	if err != nil {
		t.Fatal(err)
	}
	steps, arrives := graph.New(entries).Path(graph.V0, graph.Node{Name: nameOf("0.9.0"), Version: "0.9.0"})
	if !arrives || len(steps) != 2 || steps[0].Version != "1.0.0" {
		t.Errorf("0.9.0 goes by %+v in\n%s", steps, describeEntries(entries))
	}
	(&examiner{T: t, seen: map[string]int{}}).run("1.1.0 blocked", trial{source: pkg, rule: config.Rule{Package: "op", Block: config.Ranges{"1.1.0"}}})
}

// withoutManifests drops the two properties that are nearly all of the corpus, and that take long to parse.
func withoutManifests(file []byte) io.Reader {
	var kept bytes.Buffer
	dropping := false
	for line := range bytes.Lines(file) {
		if line[0] != ' ' && line[0] != '\n' {
			dropping = bytes.HasPrefix(line, []byte("- type: "+property.TypeCSVMetadata)) || bytes.HasPrefix(line, []byte("- type: "+property.TypeBundleObject))
		}
		if !dropping {
			kept.Write(line)
		}
	}
	return &kept
}

func packageOf(t *testing.T, blobs *declcfg.DeclarativeConfig) *catalog.Package {
	draft := catalog.Package{Name: blobs.Packages[0].Name, DefaultChannel: blobs.Packages[0].DefaultChannel}
	for _, bundle := range blobs.Bundles {
		properties, err := property.Parse(bundle.Properties)
		h.Check(t, err)
		draft.Bundles = append(draft.Bundles, &catalog.Bundle{Name: bundle.Name, Version: properties.Packages[0].Version})
	}
	for _, blob := range blobs.Channels {
		channel := catalog.Channel{Name: blob.Name}
		for _, e := range blob.Entries {
			channel.Entries = append(channel.Entries, catalog.Entry{Name: e.Name, Replaces: e.Replaces, Skips: e.Skips, SkipRange: e.SkipRange})
		}
		draft.Channels = append(draft.Channels, channel)
	}
	pkg, err := catalog.NewPackage(draft)
	h.Check(t, err)
	return pkg
}

func TestRandomRulesOnTheCorpus(t *testing.T) {
	t.Parallel()
	x := &examiner{T: t, seen: map[string]int{}}
	for _, name := range []string{fbctest.Catalog421, fbctest.Catalog416} {
		for _, file := range fbctest.Corpus(t, name) {
			if !strings.HasSuffix(file.Path, "/catalog.yaml") {
				continue
			}
			blobs, err := declcfg.LoadReader(withoutManifests(file.Data))
			h.Check(t, err)
			pkg := packageOf(t, blobs)
			x.seen["packages"]++
			for i := range uint64(max(1, *curations/400)) {
				random := rand.New(rand.NewPCG(*firstSeed+i, uint64(x.seen["packages"])))
				x.run(fmt.Sprintf("%s/%s, seed %d", name, file.Path, *firstSeed+i), newTrial(random, pkg))
			}
		}
	}
	x.finish("packages", "new heads", "required steps", "bridged edges")
}
