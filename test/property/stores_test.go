package property

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/config"
	"catalogsync/internal/daemon"
	"catalogsync/internal/output/export"
	"catalogsync/sync"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// TestNoStoreTakesAnOutputBackInTime restores, damages and loses the store, renames its sources, and lets packages leave and return.
// It does not predict what an output holds. It asks that an output keeps all that has been right ever since it was last
// up to date, that it holds nothing which has been wrong for all that time, and that one sound poll brings it up to date.
func TestNoStoreTakesAnOutputBackInTime(t *testing.T) {
	unsigned := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return k.signed })
	for seed := range *seeds / 2 {
		first, second := unsigned[seed%len(unsigned)], unsigned[(seed+seed/len(unsigned)+1)%len(unsigned)]
		t.Run(fmt.Sprint(seed, "-", first.name, "-", second.name), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, rand.New(rand.NewPCG(uint64(seed), 1)), first, second)
			for range stepsPerRun {
				s.step()
			}
			s.mend()
			s.poll()
			s.exportAll()
		})
	}
}

// upstream is one source, as its owner sees it.
type upstream struct {
	kind
	place place
	// name is what the config calls it now.
	name string
	// changing has the repositories that the run changes. One more stays, since an empty source holds its removals.
	changing []string
	pushed   stamps
	// withdrawn has what was deleted last from each repository, and may return unchanged.
	withdrawn map[string]stamps
	outage    outage
}

// offers returns what a sound poll serves of the source.
func (u *upstream) offers() stamps {
	return u.pushed.where(func(i item) bool {
		return u.singleBundles || u.wholePackages || u.pushed.of(i.repository).descending()[0] == i
	})
}

// bounds is what an output may hold, given all that its sources have offered since it was last up to date.
type bounds struct {
	// always has been right for all that time, and ever was on offer at some moment of it.
	always stamps
	ever   map[form]bool
}

func (b *bounds) widen(right stamps, offered ...stamps) {
	b.always = b.always.where(func(i item) bool { return right[i] == b.always[i] })
	for _, items := range offered {
		for i, stamp := range items {
			b.ever[form{i, stamp}] = true
		}
	}
}

// site is two sources, a catalog that merges them, and the outputs of the first source and of that catalog.
type site struct {
	t             *testing.T
	random        *rand.Rand
	first, second *upstream
	target        *ocitest.Registry
	dir           string
	config        *config.Config
	core          *daemon.Core

	pushes, renames int
	backups         []string
	// isUpToDate is set from a poll that met no failure until the next change.
	isUpToDate bool
	bounds     map[string]*bounds
	pulled     map[string]int
}

const merged = "merged"

func newSite(t *testing.T, random *rand.Rand, first, second kind) *site {
	s := &site{t: t, random: random, target: ocitest.New(t), dir: t.TempDir(), bounds: map[string]*bounds{}, pulled: map[string]int{}}
	s.first = s.newUpstream(first, "first", "yankee", "alpha", "bravo", "charlie")
	s.second = s.newUpstream(second, "second", "zulu", "charlie", "delta")
	s.loadConfig()
	s.open()
	t.Cleanup(func() { s.core.Close() })
	s.poll()
	s.exportAll()
	s.backUp()
	return s
}

func (s *site) newUpstream(k kind, name, lasting string, changing ...string) *upstream {
	u := &upstream{kind: k, place: k.start(s.t), name: name, changing: changing, pushed: stamps{}, withdrawn: map[string]stamps{}}
	for _, repository := range append([]string{lasting}, changing...) {
		s.push(u, item{repository, versions[0]})
	}
	return u
}

func oneOf[T any](s *site, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *site) step() {
	u := oneOf(s, s.first, s.first, s.second)
	some := item{oneOf(s, u.changing...), oneOf(s, versions...)}
	fail := func() {
		s.fail(u, oneOf(s, outage{everything: true}, outage{repository: some.repository, inListing: oneOf(s, true, false)}))
	}
	s.isUpToDate = false
	oneOf(s,
		func() { s.push(u, some) },
		func() { s.push(u, some) },
		func() { s.withdraw(u, some.repository, u.pushed.where(func(i item) bool { return i == some })) },
		func() { s.withdraw(u, some.repository, u.pushed.of(some.repository)) },
		func() { s.bringBack(u) },
		func() { s.bringBack(u) },
		fail,
		s.mend,
		s.mend,
		s.mend,
		s.backUp,
		func() { oneOf(s, fail, fail, func() {})(); s.restore() },
		func() { s.restoreAfterAWithdrawal(u, some.repository) },
		func() { oneOf(s, fail, func() {})(); oneOf(s, s.damage, s.damage, s.loseStore)() },
		func() { s.rename(u) },
	)()
	for name, b := range s.bounds {
		b.widen(s.right(name), s.offered(name)...)
	}
	if oneOf(s, true, true, true, false) {
		s.poll()
	}
	if oneOf(s, true, true, false) {
		s.exportAll()
	}
}

// offered returns what the sources of an output offer, in the order of their precedence.
func (s *site) offered(output string) []stamps {
	if strings.HasSuffix(output, merged) {
		return []stamps{s.first.offers(), s.second.offers()}
	}
	return []stamps{s.first.offers()}
}

// right returns what an output holds when it is up to date.
func (s *site) right(output string) stamps {
	all := stamps{}
	for _, items := range s.offered(output) {
		taken := all.repositories()
		maps.Copy(all, items.where(func(i item) bool { return !taken[i.repository] }))
	}
	return all
}

func (s *site) push(u *upstream, i item) {
	s.pushes++
	s.put(u, i, s.pushes)
}

func (s *site) put(u *upstream, i item, stamp int) {
	s.t.Logf("%s: push %v as %d", u.name, i, stamp)
	u.place.put(i, stamped(i, stamp, true))
	u.pushed[i] = stamp
}

func (s *site) withdraw(u *upstream, repository string, items stamps) {
	s.t.Logf("%s: delete %v", u.name, items)
	for i := range items {
		u.place.remove(i)
		delete(u.pushed, i)
	}
	u.withdrawn[repository] = items
}

func (s *site) bringBack(u *upstream) {
	for _, repository := range u.changing {
		for _, i := range u.withdrawn[repository].descending() {
			s.put(u, i, u.withdrawn[repository][i])
		}
	}
	clear(u.withdrawn)
}

func (s *site) fail(u *upstream, o outage) {
	u.outage = u.place.fail(o)
	s.t.Logf("%s: outage %+v", u.name, u.outage)
}

func (s *site) mend() {
	s.fail(s.first, outage{})
	s.fail(s.second, outage{})
}

func (s *site) rename(u *upstream) {
	s.renames++
	name := fmt.Sprint("renamed-", s.renames)
	s.t.Logf("rename %s to %s", u.name, name)
	u.name = name
	s.loadConfig()
	h.Check(s.t, s.core.Apply(s.config))
	s.poll()
}

func (s *site) loadConfig() {
	entry := func(u *upstream, settings ...string) string {
		return strings.Replace(u.place.entry(settings...), "name: ops", "name: "+u.name, 1)
	}
	text := "sources:\n" + entry(s.first, s.target.Publish("out/first")) + entry(s.second) +
		fmt.Sprintf("catalogs:\n  - {name: %s, sources: [%s, %s], %s}\n", merged, s.first.name, s.second.name, s.target.Publish("out/"+merged))
	var err error
	s.config, err = config.Load(h.WriteFile(s.t, filepath.Join(s.dir, "config.yaml"), text))
	h.Check(s.t, err)
}

func (s *site) open() {
	var err error
	s.core, err = daemon.Open(s.config, slog.New(slog.DiscardHandler), daemon.OpenOptions{})
	h.Check(s.t, err)
}

// whileStopped changes the store. Then it polls, as a daemon does at its start.
func (s *site) whileStopped(what string, change func(dataDir string)) {
	s.t.Log(what)
	s.core.Close()
	change(s.config.DataDir)
	s.open()
	s.poll()
}

func (s *site) backUp() {
	s.whileStopped(fmt.Sprint("make backup ", len(s.backups)), func(dataDir string) {
		backup := s.t.TempDir()
		h.Check(s.t, os.CopyFS(backup, os.DirFS(dataDir)))
		s.backups = append(s.backups, backup)
	})
}

func (s *site) restore() {
	n := s.random.IntN(len(s.backups))
	s.whileStopped(fmt.Sprint("restore backup ", n), func(dataDir string) {
		h.Check(s.t, os.RemoveAll(dataDir))
		h.Check(s.t, os.CopyFS(dataDir, os.DirFS(s.backups[n])))
	})
}

// restoreAfterAWithdrawal leaves the store with something that the outputs have lost, and with no way to learn that.
func (s *site) restoreAfterAWithdrawal(u *upstream, repository string) {
	s.mend()
	s.backUp()
	highest := u.pushed.of(repository).descending()
	s.withdraw(u, repository, u.pushed.where(func(i item) bool { return len(highest) > 0 && i == highest[0] }))
	s.poll()
	s.exportAll()
	s.fail(u, outage{repository: repository, inListing: oneOf(s, true, false)})
	s.restore()
}

func (s *site) loseStore() {
	s.whileStopped("lose the store", func(dataDir string) { h.Check(s.t, os.RemoveAll(dataDir)) })
}

func (s *site) damage() {
	folders := oneOf(s, []string{"archives", "compiled"}, []string{"archives", "compiled"}, []string{"archives"}, []string{"compiled"})
	s.whileStopped(fmt.Sprint("damage ", folders), func(dataDir string) {
		for _, folder := range folders {
			for name := range readFiles(s.t, filepath.Join(dataDir, folder, "*")) {
				h.WriteFile(s.t, name, "rot")
			}
		}
	})
}

func (s *site) poll() {
	s.t.Log("sync")
	s.core.PollAll(s.t.Context(), sync.Request{Recheck: true})
	s.isUpToDate = s.first.outage == (outage{}) && s.second.outage == (outage{})
	outputs := s.core.NewOutputs()
	outputs.Publish(s.t.Context())
	publishings := outputs.Described().Publishings()
	for n, name := range []string{"first", merged} {
		s.check("latest of "+name, readPublished(s.t, s.target, "out/"+name, s.pulled), publishings[n].Error)
	}
}

func (s *site) exportAll() {
	s.t.Log("export")
	for _, output := range []struct{ name, catalog string }{{"first", s.first.name}, {merged, merged}} {
		dir, problems := exportTo(s.t, s.core, filepath.Join(s.dir, "fbc-"+output.name), export.Request{Catalog: output.catalog})
		s.check("the FBC of "+output.name, readExportedFBC(s.t, dir), problems)
		dir, problems = exportTo(s.t, s.core, filepath.Join(s.dir, "archives-"+output.name), export.Request{Catalog: output.catalog, Archives: true})
		s.check("the archives of "+output.name, readExportedArchives(s.t, dir), problems)
	}
}

func exportTo(t *testing.T, core *daemon.Core, dir string, request export.Request) (_, problems string) {
	var stream bytes.Buffer
	h.Check(t, core.Export(&stream, request))
	result, err := export.Save(dir, request.Archives, &stream)
	if err == nil {
		err = result.Problems
	}
	if err != nil {
		problems = err.Error()
	}
	return dir, problems
}

func (s *site) check(output string, got stamps, problems string) {
	s.t.Helper()
	if problems != "" {
		s.t.Logf("%s: %s", output, problems)
	}
	if s.isUpToDate {
		right := s.right(output)
		if !maps.Equal(got, right) || problems != "" {
			s.t.Fatalf("after a sound poll %s holds %v, and not %v", output, got, right)
		}
		s.bounds[output] = &bounds{always: right, ever: map[form]bool{}}
		s.bounds[output].widen(right, s.offered(output)...)
	}
	b := s.bounds[output]
	if lost := b.always.where(func(i item) bool { return got[i] != b.always[i] }); len(lost) > 0 {
		s.t.Fatalf("%s has lost %v, and holds %v", output, lost, got)
	}
	if stale := got.where(func(i item) bool { return !b.ever[form{i, got[i]}] }); len(stale) > 0 {
		s.t.Fatalf("%s has gone back to %v", output, stale)
	}
}
