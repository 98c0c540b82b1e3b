package property

import (
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"catalogsync/config"
	"catalogsync/internal/daemon"
	"catalogsync/internal/output/export"
	"catalogsync/sync"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var seeds = flag.Int("seeds", 24, "how many runs the model test of outputs makes; they take the kinds of source in turn")

const (
	stepsPerRun = 40
	publishedTo = "out/all"
	derivedTo   = "out/derived"
)

var (
	changingRepositories = []string{"alpha", "bravo", "charlie"}
	versions             = []string{"1.0.0", "1.1.0", "2.0.0"}
)

// TestOutputsLoseNothingAndKeepNothingStale holds two served catalogs, three exports and two published catalogs against the model.
// A failure prints its steps, and its name repeats it.
func TestOutputsLoseNothingAndKeepNothingStale(t *testing.T) {
	// The heap is small and each archive allocates a compressor, so the default would spend much of the time collecting.
	previous := debug.SetGCPercent(400)
	t.Cleanup(func() { debug.SetGCPercent(previous) })
	for seed := range *seeds {
		kind := kinds[seed%len(kinds)]
		t.Run(fmt.Sprint(seed, "-", kind.name), func(t *testing.T) {
			t.Parallel()
			r := newRun(t, kind, rand.New(rand.NewPCG(uint64(seed), 0)))
			for range stepsPerRun {
				r.step()
			}
			r.converge()
		})
	}
}

// run is a source, the product, its outputs and the model of them all.
type run struct {
	model
	t        *testing.T
	kind     kind
	random   *rand.Rand
	place    place
	target   *ocitest.Registry
	dir      string
	config   *config.Config
	core     *daemon.Core
	openedAt moment

	pushes int
	// hasBulk is set in the runs that have enough items to pass the bound on removals.
	hasBulk bool
	// refused is the package whose bundle repository takes no pushes.
	refused string
	// held is what each output was last seen to hold.
	held   map[string]output
	pulled map[string]int
	keys   map[keySet]*ocitest.Key
	// signOrder has every image that a signed place has held, the oldest first.
	signOrder []string
}

func newRun(t *testing.T, kind kind, random *rand.Rand) *run {
	r := &run{
		model: model{singleBundles: kind.singleBundles, wholePackages: kind.wholePackages, inFolder: kind.inFolder, pushed: stamps{}, memory: newMemory()},
		t:     t, kind: kind, random: random, place: kind.start(t), target: ocitest.New(t), dir: t.TempDir(),
		hasBulk: random.IntN(3) == 0, held: map[string]output{}, pulled: map[string]int{},
	}
	if kind.signed {
		r.keys, r.signedBy = map[keySet]*ocitest.Key{oldKey: ocitest.NewKey(t), newKey: ocitest.NewKey(t)}, map[string]keySet{}
		r.trusted = pick(r, 0, oldKey)
	}
	for _, repository := range changingRepositories {
		r.push(item{repository, versions[0]}, true)
		r.push(item{repository, pick(r, versions...)}, true)
	}
	r.toggleBulk()
	r.imagesOf = pick(r, "", "ops", "derived")
	r.loadConfig()
	r.open()
	t.Cleanup(func() { r.core.Close() })
	r.sync(false)
	r.exportAll()
	return r
}

func pick[T any](r *run, choices ...T) T { return choices[r.random.IntN(len(choices))] }

func (r *run) oneIn(n int) bool { return r.random.IntN(n) == 0 }

// step changes one thing. Then it may sync and may export, so that outputs also lag behind the store.
func (r *run) step() {
	some := item{pick(r, changingRepositories...), pick(r, versions...)}
	pick(r,
		func() { r.push(some, true) },
		func() { r.push(some, true) },
		func() { r.push(some, true) },
		func() { r.push(some, false) },
		func() { r.remove(r.pushed.where(func(i item) bool { return i == some })) },
		func() { r.remove(r.pushed.of(some.repository)) },
		r.toggleBulk,
		r.emptyOrRefill,
		func() { r.fail(outage{repository: some.repository, inListing: r.oneIn(2)}) },
		func() { r.fail(pick(r, outage{everything: true}, outage{}, outage{})) },
		func() { r.refuse(pick(r, some.repository, "", "")) },
		func() { r.reconfigure(some) },
		r.restart,
		r.loseStore,
		r.loseStore,
	)()
	if r.kind.signed && r.oneIn(4) {
		r.changeKeys()
	}
	if !r.oneIn(3) {
		r.sync(r.oneIn(8))
	}
	if r.checkServed(); r.oneIn(2) {
		r.exportAll()
	}
}

// converge mends everything, after which no output may differ from the source.
func (r *run) converge() {
	r.fail(outage{})
	r.refuse("")
	if r.settings, r.blocked = (settings{}), (item{}); r.kind.signed {
		r.trusted = newKey
	}
	r.applyConfig()
	for _, repository := range changingRepositories {
		for _, version := range versions {
			r.push(item{repository, version}, true)
		}
	}
	r.signImages(r.trusted)
	r.sync(true)
	r.exportAll()
	want := r.pushed.where(func(i item) bool {
		return r.singleBundles || r.wholePackages || r.pushed.of(i.repository).descending()[0] == i
	})
	for name, held := range r.held {
		r.expect(name+", at the end", want, held.stamps)
	}
}

func (r *run) push(i item, good bool) {
	r.pushes++
	r.t.Logf("push %v as %d, good: %t", i, r.pushes, good)
	r.place.put(i, stamped(i, r.pushes, good))
	if r.pushed[i] = r.pushes; !good {
		r.pushed[i] = 0
	}
}

func (r *run) remove(items stamps) {
	r.t.Logf("delete %v", items)
	for i := range items {
		r.place.remove(i)
		delete(r.pushed, i)
	}
}

func (r *run) toggleBulk() {
	if bulk := r.pushed.where(func(i item) bool { return strings.HasPrefix(i.repository, bulkPrefix) }); len(bulk) > 0 || !r.hasBulk {
		r.remove(bulk)
		return
	}
	for n := range bulkCount {
		r.push(item{fmt.Sprint(bulkPrefix, n), versions[0]}, true)
	}
}

func (r *run) emptyOrRefill() {
	if r.oneIn(3) {
		r.remove(maps.Clone(r.pushed))
		if r.oneIn(2) {
			r.loseStore()
		}
		return
	}
	for _, repository := range changingRepositories {
		r.push(item{repository, pick(r, versions...)}, true)
	}
}

func (r *run) fail(o outage) {
	r.outage = r.place.fail(o)
	r.t.Logf("outage %+v", r.outage)
}

func (r *run) refuse(name string) {
	if r.kind.byImage {
		return
	}
	r.t.Logf("the target refuses %q", name)
	r.refused = name
	r.target.Break("-bundles/"+name+"/", refusal)
}

// reconfigure polls at once, as a daemon does after a reload.
func (r *run) reconfigure(some item) {
	r.settings = settings{withoutBulk: r.oneIn(4), declaredOnly: r.singleBundles && r.oneIn(5), trusted: r.trusted}
	switch r.random.IntN(4) {
	case 0:
		r.excluded = some.repository
	case 1:
		r.pin = some
	case 2:
		if _, hasTags := r.place.(ociPlace); hasTags {
			r.hiddenTag = pick(r, versions[1:]...)
		}
	}
	if r.blocked = (item{}); r.oneIn(2) {
		r.blocked = item{pick(r, changingRepositories...), pick(r, versions...)}
	}
	if r.oneIn(3) {
		r.imagesOf = pick(r, "", "ops", "derived")
	}
	r.applyConfig()
	r.sync(false)
}

func (r *run) applyConfig() {
	r.t.Logf("config %+v %+v", r.settings, r.promotion)
	r.loadConfig()
	h.Check(r.t, r.core.Apply(r.config))
	r.applyKeys()
}

func (r *run) loadConfig() {
	lines, exclude := []string{r.publishing("ops", publishedTo)}, r.excluded
	if r.withoutBulk {
		exclude += "," + bulkPrefix + "*"
	}
	if exclude != "" {
		lines = append(lines, fmt.Sprintf("exclude: %q", exclude))
	}
	if r.pin != (item{}) {
		lines = append(lines, fmt.Sprintf("pins: '%s:%s'", r.pin.repository, r.pin.version))
	}
	if r.hiddenTag != "" {
		shown := slices.DeleteFunc(slices.Clone(versions), func(version string) bool { return version == r.hiddenTag })
		lines = append(lines, fmt.Sprintf("tags: %q", strings.Join(shown, ",")))
	}
	if r.declaredOnly {
		lines = append(lines, "inferEdges: false")
	}
	if r.trusted != 0 {
		lines = append(lines, r.verifySetting())
	}
	rules := ""
	if r.blocked != (item{}) {
		rules = fmt.Sprintf("{package: %s, block: %s}", r.blocked.repository, r.blocked.version)
	}
	// The catalog `unruled` is for exports of archives, which still hold what a rule blocks.
	text := "sources:\n" + r.place.entry(lines...) + "catalogs:\n  - {name: unruled, sources: [ops]}\n" +
		fmt.Sprintf("  - {name: derived, sources: [ops], rules: [%s], %s}\n", rules, r.publishing("derived", derivedTo))
	var err error
	r.config, err = config.Load(h.WriteFile(r.t, filepath.Join(r.dir, "config.yaml"), text))
	h.Check(r.t, err)
}

func (r *run) publishing(catalog, repository string) string {
	return r.target.Publish(repository, fmt.Sprint("serveImages: ", r.imagesOf == catalog))
}

func (r *run) open() {
	core, err := daemon.Open(r.config, slog.New(slog.DiscardHandler), daemon.OpenOptions{})
	h.Check(r.t, err)
	r.core, r.openedAt = core, r.tick()
}

func (r *run) restart() {
	r.t.Log("restart")
	r.core.Close()
	r.open()
}

func (r *run) loseStore() {
	r.t.Log("lose the store")
	r.core.Close()
	h.Check(r.t, os.RemoveAll(r.config.DataDir))
	r.memory = newMemory()
	r.open()
}

// sync does what the command of that name does.
func (r *run) sync(allowRemovals bool) {
	r.signImages(0)
	r.t.Logf("sync, allowing removals: %t", allowRemovals)
	r.core.PollAll(r.t.Context(), sync.Request{Recheck: true, AllowRemovals: allowRemovals})
	r.poll(allowRemovals)
	leave := allowRemovals && !r.outage.everything
	if leave {
		for _, held := range r.held {
			clear(held.sinceLeave)
		}
	}
	r.checkServed()

	outputs := r.core.NewOutputs()
	outputs.Publish(r.t.Context())
	problems := outputs.Described().Publishings()
	for _, name := range []string{"latest", "derived latest"} {
		r.held[name] = r.held[name].asOf(r.openedAt)
	}
	want, told := r.nextCatalog(r.held["latest"], leave, r.refused)
	r.settle("latest", want, readPublished(r.t, r.target, publishedTo, r.pulled), told, problems[0].Error)
	want, told = r.nextDerived(r.held["derived latest"], leave, r.refused)
	r.settle("derived latest", want, readPublished(r.t, r.target, derivedTo, r.pulled), told, problems[1].Error)
	if !r.kind.byImage {
		r.pushBundles(r.refused)
	}
	r.checkServed()
	if allowRemovals {
		r.restart() // The flag lasts for one process.
	}
}

func (r *run) exportAll() {
	r.t.Log("export")
	want, told := r.nextCatalog(r.held["fbc"], r.isAllowed(), "")
	dir, problems := r.export("fbc", export.Request{Catalog: "ops"})
	r.settle("fbc", want, readExportedFBC(r.t, dir), told, problems)
	for catalog, given := range map[string]stamps{"ops": r.originals(), "unruled": r.behindServed()} {
		name := "archives of " + catalog
		want, told := r.nextArchives(r.held[name], given)
		dir, problems := r.export(name, export.Request{Catalog: catalog, Archives: true})
		r.settle(name, want, readExportedArchives(r.t, dir), told, problems)
	}
}

func (r *run) export(name string, request export.Request) (dir, problems string) {
	return exportTo(r.t, r.core, filepath.Join(r.dir, name), request)
}

func (r *run) checkServed() {
	r.t.Helper()
	for _, catalog := range []string{"ops", "derived"} {
		var fbc strings.Builder
		h.Check(r.t, export.FBC(&fbc, r.core.Catalog(catalog).Snapshot))
		served, images := readFBC(r.t, fbc.String())
		r.expect("what "+catalog+" serves", r.servedIn(catalog), served)
		r.expect("what "+catalog+" serves by a published image", r.byImage(catalog), pullBundles(r.t, r.target, served, images, r.pulled))
	}
}

func (r *run) settle(name string, want output, got stamps, told bool, problems string) {
	r.t.Helper()
	if problems != "" {
		r.t.Logf("%s: %s", name, problems)
	}
	for repository := range r.stored.repositories() {
		if r.isUnconfirmed(repository) && strings.Contains(problems, "could not confirm what is stored of "+repository+",") {
			want, told = awaiting(want, repository, r.held[name], got), true
		}
	}
	r.expect(name, want.stamps, got)
	// The model has no edges, so it cannot tell whether a file with the same bundles is kept because its graph would change.
	keptForItsGraph := r.mayBeNewer(r.held[name]) && strings.Contains(problems, "may be newer than this store")
	if told != (problems != "") && !keptForItsGraph {
		r.t.Fatalf("%s: the user must be told of a problem: %t; was told: %q", name, told, problems)
	}
	r.held[name] = want
}

func (r *run) expect(what string, want, got stamps) {
	r.t.Helper()
	if !maps.Equal(want, got) {
		r.t.Fatalf("%s has lost (-) or is stale in (+):\n%s", what, cmp.Diff(want, got))
	}
}
