package edges

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/blang/semver/v4"

	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first round of rules")
	rounds    = flag.Uint64("rounds", 2, "how many rounds of rules each set of the corpus gets")
)

// catalogsInARound each have a rule of their own for every package.
const catalogsInARound = 5

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

// randomVersion returns that of some bundle, which a range can name.
func randomVersion(random *rand.Rand, pkg operator) semver.Version {
	if version := parseVersion(pick(random, pkg.Bundles).Version); version != nil {
		return *version
	}
	return semver.Version{}
}

type rule struct {
	Package  string   `json:"package"`
	Versions string   `json:"versions,omitempty"`
	Block    []string `json:"block,omitempty"`
	Latest   int      `json:"latest,omitempty"`
}

func randomRule(random *rand.Rand, pkg operator) rule {
	r, oneIn := rule{Package: pkg.Name}, func(n int) bool { return random.IntN(n) == 0 }
	if oneIn(3) {
		ends := []semver.Version{randomVersion(random, pkg), randomVersion(random, pkg)}
		semver.Sort(ends)
		r.Versions = pick(random, []string{">=" + ends[0].FinalizeVersion(), "<=" + ends[1].String(), fmt.Sprintf(">=%s >=0.0.0-0 <=%s", ends[0], ends[1])})
	}
	for range random.IntN(2 + min(len(pkg.Bundles), 16)/2) {
		version := randomVersion(random, pkg)
		if oneIn(6) {
			r.Block = append(r.Block, fmt.Sprintf("%d.%d.x", version.Major, version.Minor))
		} else {
			r.Block = append(r.Block, version.String())
		}
	}
	if oneIn(3) {
		head := pick(random, pkg.Channels).Entries[0]
		for _, b := range pkg.Bundles {
			if version := parseVersion(b.Version); b.Name == head.Name && version != nil {
				r.Block = append(r.Block, version.String())
			}
		}
	}
	if oneIn(6) {
		r.Latest = 1 + random.IntN(len(pkg.Bundles))
	}
	return r
}

// trial is a daemon that serves one set as the source `up`.
type trial struct {
	*testing.T
	daemon             *h.Daemon
	sourceType, folder string
	// packages are what the source serves with no pin.
	packages []operator
	authors  map[string]*author
	// repositories has those that a pin can hold at a version, by package.
	repositories map[string]string
	counts       tally
}

func (t *trial) source(pins []string) string {
	return "sources:\n" + ocitest.Entry("up", "type: "+t.sourceType, "path: "+t.folder, fmt.Sprintf("pins: %q", strings.Join(pins, ",")))
}

func (t *trial) graphs() map[string][]operator {
	var catalogs []struct {
		Name     string
		Packages []operator
	}
	h.Check(t, json.Unmarshal([]byte(t.daemon.Get("/api/v1/graphs")), &catalogs))
	byName := map[string][]operator{}
	for _, c := range catalogs {
		byName[c.Name] = c.Packages
	}
	return byName
}

func startTrial(outer *testing.T, sourceType, folder string) *trial {
	t := &trial{T: outer, sourceType: sourceType, folder: folder, authors: map[string]*author{}}
	t.daemon = h.StartDaemon(t, t.source(nil))
	singles, repositories := declaredInBundles(outer, folder)
	t.repositories = repositories
	t.daemon.Settle("up")
	t.packages = t.graphs()["up"]
	for _, pkg := range t.packages {
		// A package that has a package file or an olm.channel is neither joined nor repaired by its source.
		declared, isSingles := singles[pkg.Name]
		if !isSingles {
			declared = pkg
		}
		t.authors[pkg.Name] = newAuthor(declared)
		if sourceType == "fbc" {
			t.repositories[pkg.Name] = pkg.Name
		}
	}
	return t
}

// play applies random rules, with pins in every other round, and judges every catalog.
func (t *trial) play(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	var pins []string
	for _, pkg := range t.packages {
		if repository := t.repositories[pkg.Name]; seed%2 == 1 && repository == pkg.Name {
			pins = append(pins, repository+":"+randomVersion(random, pkg).String())
		}
	}
	config := t.source(pins) + "catalogs:\n"
	rules := map[[2]string]rule{}
	for i := range catalogsInARound {
		name := fmt.Sprint("derived", i)
		config += "  - name: " + name + "\n    sources: [up]\n    rules:\n"
		for _, pkg := range t.packages {
			rules[[2]string{name, pkg.Name}] = randomRule(random, pkg)
			text, err := json.Marshal(rules[[2]string{name, pkg.Name}])
			h.Check(t, err)
			config += "      - " + string(text) + "\n"
		}
	}
	t.daemon.Reload(config)
	t.daemon.Settle("up")
	h.Equal(t, "the config's error", t.daemon.Status().ConfigError, "")
	graphs := t.graphs()
	h.Equal(t, "the catalogs", len(graphs), 1+catalogsInARound)
	for name, packages := range graphs {
		for _, pkg := range packages {
			for _, served := range pkg.Channels {
				if faults := t.authors[pkg.Name].judge(served, &t.counts); len(faults) > 0 {
					t.Errorf("seed %d, %s/%s under %+v: %s, and %d more", seed, name, pkg.Name, rules[[2]string{name, pkg.Name}], faults[0], len(faults)-1)
				}
			}
		}
	}
}

func examine(outer *testing.T, sourceType, folder string, rounds uint64) {
	t := startTrial(outer, sourceType, folder)
	for i := range rounds {
		t.play(*firstSeed + i)
	}
	t.Logf("%d packages: %+v", len(t.packages), t.counts)
	if t.counts.Neighbours == 0 {
		t.Error("no edge was added, so nothing was judged")
	}
}

func TestNoAddedEdgeReversesAPathOrJumpsOverAServedVersion(t *testing.T) {
	for name, s := range sets() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			examine(t, s.sourceType, s.unpack(t), *rounds)
		})
	}
	if !isFull() {
		return
	}
	for _, week := range unpackHistory(t) {
		t.Run("history "+filepath.Base(week), func(t *testing.T) {
			t.Parallel()
			examine(t, "fbc", week, 2)
		})
	}
}
