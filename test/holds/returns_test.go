package holds

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"catalogsync/internal/store"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// keptStore runs `sync` again and again on one store, with the source `up` in a folder.
type keptStore struct {
	t           *testing.T
	dir, config string
	// settings are further ones of the source.
	settings []string
}

func newKeptStore(t *testing.T) keptStore {
	t.Parallel()
	return keptStore{t: t, dir: t.TempDir(), config: h.WriteConfig(t, "")}
}

func replaceIndex(t *testing.T, dir string, packages ...*fbctest.Package) {
	h.Check(t, os.RemoveAll(filepath.Join(dir, "db")))
	h.WriteFiles(t, dir, fbctest.Files(append(packages, fbctest.New("other", "1.0.0"))...))
}

// serves syncs under some catalogs, and checks whether `prod` then has a version of `db`.
func (k keptStore) serves(catalogs, version string, want bool) {
	k.t.Helper()
	h.WriteFile(k.t, k.config, "sources:\n"+fbctest.PathSource("up", k.dir, k.settings...)+"catalogs: ["+catalogs+"]\n")
	h.Run(k.t, 0, "sync", "--config", k.config)
	answer := h.Exec(k.t, h.Binary(), "explain", "prod/db@"+version, "--config", k.config).Stdout
	h.Equal(k.t, "whether "+version+" is served", strings.Contains(answer, " is served"), want)
}

const coolingProd = "{name: prod, sources: [dev], rules: [{package: '*', minAge: 1w}]}"

func TestALaterStageDoesNotWaitAgainForWhatItHasServed(t *testing.T) {
	k := newKeptStore(t)
	const stages = "{name: dev, sources: [up]}, " + coolingProd
	replaceIndex(t, k.dir, fbctest.New("db", "1.0.0"))
	k.serves(stages, "1.0.0", true)
	replaceIndex(t, k.dir)
	k.serves(stages, "1.0.0", false)
	replaceIndex(t, k.dir, fbctest.New("db", "1.0.0", "2.0.0"))
	k.serves(stages, "1.0.0", true)
	k.serves(stages, "2.0.0", false)
}

func TestALaterStageFallsBackWithAnEarlierOne(t *testing.T) {
	k := newKeptStore(t)
	replaceIndex(t, k.dir, fbctest.New("db", "1.0.0", "2.0.0"))
	k.serves("{name: dev, sources: [up], rules: [{package: db, latest: 1}]}, "+coolingProd, "2.0.0", true)
	k.serves("{name: dev, sources: [up], rules: [{package: db, latest: 1, block: [2.0.0]}]}, "+coolingProd, "1.0.0", true)
}

func TestABlockInAnEarlierStageLeavesWhatTheReleaseWasToReplace(t *testing.T) {
	k := newKeptStore(t)
	dev := func(rule string) string {
		return "{name: dev, sources: [up], rules: [{package: db, " + rule + "}]}, " + coolingProd
	}
	replaceIndex(t, k.dir, fbctest.New("db", "1.0.0"))
	k.serves(dev("block: [0.1.0]"), "1.0.0", true)
	replaceIndex(t, k.dir, fbctest.New("db", "2.0.0"))
	k.serves(dev("block: [0.1.0]"), "1.0.0", true)
	k.serves(dev("block: [2.0.0]"), "1.0.0", true)
	h.Contains(t, h.Run(t, 0, "pending", "prod", "--config", k.config).Stdout, `in catalog dev, rules[0].block has "2.0.0"`)
	k.serves(dev("block: [0.1.0]"), "1.0.0", true)
	replaceIndex(t, k.dir, fbctest.New("db", "1.0.0", "2.0.0"))
	k.serves(dev("block: [2.0.0], versions: '>=2'"), "1.0.0", false)
}

func TestAPinAtARetainedVersionKeepsIt(t *testing.T) {
	k := newKeptStore(t)
	const stages = "{name: dev, sources: [up]}, " + coolingProd
	replaceIndex(t, k.dir, fbctest.New("db", "1.0.0"))
	k.serves(stages, "1.0.0", true)
	replaceIndex(t, k.dir, fbctest.New("db", "2.0.0"))
	k.serves(stages, "1.0.0", true)
	k.settings = []string{"pins: ['db:1.0.0']"}
	k.serves(stages, "1.0.0", true)
	k.serves("{name: dev, sources: [up], packages: [other]}, "+coolingProd, "1.0.0", false)

	replaceIndex(t, k.dir, fbctest.New("db", "1.0.0", "2.0.0"))
	k.serves(stages, "1.0.0", true)
	k.serves("{name: dev, sources: [up], rules: [{package: db, versions: '>=2'}]}, "+coolingProd, "1.0.0", false)
}

func TestASourceThatIsRenamedBackBringsNothingOutdated(t *testing.T) {
	k := newKeptStore(t)
	syncAs := func(name, rules string) {
		catalogs := "catalogs: [{name: prod, sources: [" + name + "], rules: [" + rules + "]}]\n"
		h.WriteFile(t, k.config, "sources:\n"+fbctest.PathSource(name, k.dir)+catalogs)
		h.Run(t, 0, "sync", "--config", k.config)
	}
	replaceIndex(t, k.dir, fbctest.New("db", "1.0.0"))
	syncAs("up", "")
	replaceIndex(t, k.dir, fbctest.New("db", "2.0.0"))
	syncAs("vendor", "")
	replaceIndex(t, k.dir, fbctest.New("db", "3.0.0"))
	const cooling = "{name: prod, sources: [up], rules: [{package: '*', minAge: 1w}]}"
	k.serves(cooling, "2.0.0", true)
	k.serves(cooling, "1.0.0", false)
}

// syncUnder returns a function that syncs some versions of db from a source of the given name, into a catalog with that minAge.
func (k keptStore) syncUnder(clock *stoppedClock, minAge string) func(name string, versions ...string) {
	return func(name string, versions ...string) {
		replaceIndex(k.t, k.dir, fbctest.New("db", versions...))
		clock.setIn(k.t, k.config)
		catalogs := "catalogs: [{name: prod, sources: [" + name + "], rules: [{package: '*', minAge: " + minAge + "}]}]\n"
		h.WriteFile(k.t, k.config, "sources:\n"+fbctest.PathSource(name, k.dir)+catalogs)
		h.Run(k.t, 0, "sync", "--config", k.config)
	}
}

func TestABundleGetsNoOlderUnderTheFormerNameOfItsSource(t *testing.T) {
	k, clock := newKeptStore(t), newStoppedClock()
	syncAs := k.syncUnder(clock, "2m")
	syncAs("vendor", "1.0.0")
	clock.ticks++
	syncAs("vendor", "1.0.0", "2.0.0")
	syncAs("up", "1.0.0", "2.0.0")
	syncAs("up", "1.0.0")
	clock.ticks += 3
	syncAs("up", "1.0.0", "2.0.0")
	h.Contains(t, h.Run(t, 0, "explain", "prod/db@2.0.0", "--config", k.config).Stdout, "is not served", "minAge")
}

func TestABundleGoesOnAgeingWhileItsSourceHasAnotherName(t *testing.T) {
	k, clock := newKeptStore(t), newStoppedClock()
	syncAs := k.syncUnder(clock, "3m")
	isServed := func() bool {
		return !strings.Contains(h.Run(t, 0, "explain", "prod/db@2.0.0", "--config", k.config).Stdout, "is not served")
	}
	syncAs("up", "1.0.0")
	clock.ticks++
	syncAs("up", "1.0.0", "2.0.0")
	syncAs("vendor", "1.0.0", "2.0.0")
	clock.ticks += 2
	syncAs("up", "1.0.0", "2.0.0")
	h.Equal(t, "served after two minutes", isServed(), false)
	clock.ticks++
	syncAs("up", "1.0.0", "2.0.0")
	h.Equal(t, "served after three minutes", isServed(), true)
}

func TestAStageThatIsPutInFrontTakesNothingAway(t *testing.T) {
	k := newKeptStore(t)
	replaceIndex(t, k.dir, fbctest.New("db", "1.0.0"))
	k.serves("{name: prod, sources: [up]}", "1.0.0", true)
	replaceIndex(t, k.dir, fbctest.New("db", "2.0.0"))
	k.serves("{name: prod, sources: [up]}", "2.0.0", true)
	replaceIndex(t, k.dir, fbctest.New("db", "2.0.0", "3.0.0"))
	const stages = "{name: prod, sources: [new]}, {name: new, sources: [up], rules: [{package: '*', minAge: 1w}]}"
	k.serves(stages, "2.0.0", true)
	k.serves(stages, "3.0.0", false)
}

func newStorelessOfFolder(t *testing.T) (*storeless, string) {
	t.Parallel()
	dir := t.TempDir()
	return &storeless{Registry: ocitest.New(t), t: t, source: fbctest.PathSource("up", dir)}, dir
}

func TestAPipelineDoesNotWaitAgainForWhatItHasServed(t *testing.T) {
	p, dir := newStorelessOfFolder(t)
	replaceIndex(t, dir, fbctest.New("db", "1.0.0"))
	p.publishes(p.config("1w"), "1.0.0")
	replaceIndex(t, dir)
	p.publishes(p.config("1w"))
	p.publishes(p.config("1w"))
	replaceIndex(t, dir, fbctest.New("db", "1.0.0", "2.0.0"))
	p.publishes(p.config("1w"), "1.0.0")
}

func TestAPipelineCanAllowRemovals(t *testing.T) {
	p, dir := newStorelessOfFolder(t)
	packages := []*fbctest.Package{fbctest.New("db", "1.0.0")}
	for i := range 12 {
		packages = append(packages, fbctest.New(fmt.Sprint("p", i), "1.0.0"))
	}
	replaceIndex(t, dir, packages...)
	p.publishes(p.config("1w"), "1.0.0")
	p.settings = "packages: [other], "
	p.publishes(p.config("1w"), "1.0.0")
	p.run(0, p.config("1w"), "--allow-removals")
	p.publishes(p.config("1w"))
}

func TestARecalledInlineBundleIsRewrittenOnce(t *testing.T) {
	p := newStorelessOfManifests(t)
	p.settings = fmt.Sprintf("rewriteImages: [{from: '%s', to: '%[1]s/mirror'}], ", p.Host)
	p.push("1.0.0")
	p.publishes(p.config("1w"), "1.0.0")
	before := p.publishedImages()
	p.push("2.0.0")
	p.publishes(p.config("1w"), "1.0.0")
	h.Equal(t, "the images", p.publishedImages(), before)
}

func TestAPlanSaysThatItCannotRecall(t *testing.T) {
	p, dir := newStorelessOfFolder(t)
	replaceIndex(t, dir, fbctest.New("db", "1.0.0"))
	config := h.WriteConfig(t, p.config("1w"))
	h.Run(t, 0, "sync", "--config", config)
	h.WriteFile(t, config, strings.Replace(p.config("1w"), "name: prod", "name: renamed", 1))
	h.Contains(t, h.Run(t, 0, "plan", "--config", config).Stdout, "catalog renamed is new to this store")
}

func TestAFollowerHoldsNoRemovalThatABlockMade(t *testing.T) {
	p, dir := newStorelessOfFolder(t)
	var packages []*fbctest.Package
	for i := range 12 {
		packages = append(packages, fbctest.New(fmt.Sprint("p", i), "1.0.0"))
	}
	replaceIndex(t, dir, packages...)
	follower := h.WriteConfig(t, "sources:\n"+fbctest.ImageSource("prod", p.Host+"/"+prodImage))
	p.run(0, p.config(""))
	h.Contains(t, h.Run(t, 0, "sync", "--config", follower).Stdout, "serving 13 packages")
	p.settings = "rules: [{package: 'p*', block: [1.0.0]}], "
	p.run(0, p.config(""))
	h.Contains(t, h.Run(t, 0, "sync", "--config", follower).Stdout, "serving 1 package")
}

func TestAnImageLosesNoChannelThatASignedSourceHasReplaced(t *testing.T) {
	p, key := newStorelessOfIndex(t), ocitest.NewKey(t)
	p.source = fbctest.ImageSource("up", p.Host+"/up/index:latest", ocitest.Verify(key.File))
	push := func(head string) {
		pkg := fbctest.New("db", "1.0.0", head)
		entries := pkg.Channels[0].Entries
		pkg.Channels = []fbctest.Channel{{Name: "stable", Entries: entries[1:]}, {Name: "old", Entries: entries[:1]}}
		p.Sign(key, ocitest.SigTag, p.Push("up/index:latest", fbctest.ImageOf(t, pkg)))
	}
	push("2.0.0")
	p.publishes(p.config("1h"), "1.0.0", "2.0.0")
	push("2.1.0")
	h.Contains(t, p.run(1, p.config("1h")).Stdout, "kept package db")
	h.Equal(t, "the published bundles", len(p.publishedImages()), 2)
}

func TestWhatWasWithdrawnWhileNoDaemonRanNeverComesOfAge(t *testing.T) {
	k := newKeptStore(t)
	const prod = "{name: prod, sources: [up], rules: [{package: '*', minAge: 1h}]}"
	replaceIndex(t, k.dir, fbctest.New("db", "1.0.0"))
	k.serves(prod, "1.0.0", true)
	replaceIndex(t, k.dir, fbctest.New("db", "2.0.0"))
	k.serves(prod, "2.0.0", false)
	replaceIndex(t, k.dir, fbctest.New("db", "3.0.0"))

	// The store's clock does not go back from this note, so two hours have passed.
	kept, err := store.Open(filepath.Join(filepath.Dir(k.config), "data"), slog.New(slog.DiscardHandler))
	h.Check(t, err)
	h.Check(t, kept.SetNote("ages/clock", []byte(time.Now().Add(2*time.Hour).Format(time.RFC3339Nano))))
	h.Check(t, kept.Close())
	d := h.StartDaemonAt(t, k.config)
	d.Settle("up")
	h.Equal(t, "the head", d.Head("prod", "db"), "db.v1.0.0")
}
