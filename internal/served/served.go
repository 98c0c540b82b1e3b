// Package served holds the build that is being served. It replaces that whenever a source, the config or a fact has changed,
// and records each change in the history.
package served

import (
	"context"
	"log/slog"
	"slices"
	stdsync "sync"
	"sync/atomic"
	"time"

	"catalogsync/internal/age/ledger"
	"catalogsync/internal/build"
	"catalogsync/internal/copies"
	"catalogsync/internal/curate"
	"catalogsync/internal/diff"
	"catalogsync/internal/history"
	"catalogsync/internal/loop"
	"catalogsync/internal/recall"
	"catalogsync/internal/redirect"
	"catalogsync/internal/reviewer"
	"catalogsync/sync"
)

// Ledgers keep the facts that a build depends on.
type Ledgers struct {
	Ages    *ledger.Ledger
	Images  *redirect.Ledger
	History *history.History
	Recalls *recall.Ledger
	Reviews *reviewer.Ledger
	Copies  *copies.Ledger
}

// Facts returns what the ledgers know now.
func (l Ledgers) Facts() build.Facts {
	// The count is read first, so that a correction which comes during the build causes another.
	corrections := l.Ages.Corrections()
	return build.Facts{
		Now: l.Ages.Now(), FirstSeen: l.Ages.FirstSeen, AgeCorrections: corrections, AwaitsPeers: l.Ages.AwaitsPeers(),
		Published: l.Images.Published(), Cuts: curate.Cuts{}, Memory: l.History.Memory, Recall: l.Recalls.Recall,
		Reviews: l.Reviews.Reviews(),
		Copies:  l.Copies.Known().Copies,
	}
}

// Options says what catalogs are built from, and who hears of them.
type Options struct {
	Sources func() sync.Sources
	Ledgers
	// CheckArtifact fails with store.ErrDamaged if an artifact is no longer whole.
	CheckArtifact func(name string) error
	// Swapped is called after any catalog has been replaced, whether or not its content differs.
	Swapped func()
	// Changed is called when the history has recorded a change to a source's packages.
	Changed func(source string, changes []diff.Package)
	Log     *slog.Logger
}

// Catalogs is safe for concurrent use, and its readers never wait for a build.
type Catalogs struct {
	options Options
	current atomic.Pointer[build.Build]
	// swapped wakes the wait for the next bundle to come of age.
	swapped        chan struct{}
	damageCheckDue chan struct{}
	// building keeps an older build from being served or recorded after a newer one.
	building  stdsync.Mutex
	postponed atomic.Pointer[time.Time]
	// history is the one that builds are recorded in.
	history       atomic.Pointer[history.History]
	assumesCopies atomic.Bool
}

// New serves nothing until Rebuild is called.
func New(options Options) *Catalogs {
	c := &Catalogs{options: options, swapped: make(chan struct{}, 1), damageCheckDue: make(chan struct{}, 1)}
	c.current.Store(new(build.Build))
	c.postponed.Store(new(time.Time))
	c.history.Store(options.History)
	return c
}

// Current returns the build that is being served.
func (c *Catalogs) Current() *build.Build { return c.current.Load() }

// Postpone keeps later builds from serving what comes of age at that time or after it. The zero time ends that.
func (c *Catalogs) Postpone(from time.Time) {
	if !c.postponed.Swap(&from).Equal(from) {
		loop.Wake(c.swapped)
	}
}

// RecordIn has later builds recorded in another history. What a fork records does not count as served when the store is next opened.
func (c *Catalogs) RecordIn(other *history.History) { c.history.Store(other) }

// AssumeCopies has later builds take every image for copied. It is for a plan, which copies none.
func (c *Catalogs) AssumeCopies() { c.assumesCopies.Store(true) }

// Ahead returns the build that would be served if the images that are awaited had been copied. It is nil if ctx ends.
func (c *Catalogs) Ahead(ctx context.Context) *build.Build {
	return c.build(ctx, change{all: true, assumesCopies: true}, c.Current(), curate.Cuts{})
}

// Rebuild returns once all that has been committed and learnt so far is served. If ctx ends first, the last build stays.
func (c *Catalogs) Rebuild(ctx context.Context) { c.rebuild(ctx, change{all: true}) }

// Follow is Rebuild for what one source has committed. It does not wait for the commits of others, which may be slow to build.
func (c *Catalogs) Follow(ctx context.Context, source string) { c.rebuild(ctx, change{source: source}) }

// change is what a build takes in, beside the facts. The zero value leaves every source in the state that is being served.
type change struct {
	all    bool
	source string
	// damaged is build.Facts.Damaged.
	damaged       map[string]bool
	assumesCopies bool
}

// rebuild makes its build outside the lock, so that a package which is slow to repair holds up no other change.
// If another build is served meanwhile, it builds again on that one, with the repairs that it has made.
func (c *Catalogs) rebuild(ctx context.Context, wanted change) {
	previous := c.Current()
	next := c.build(ctx, wanted, previous, curate.Cuts{})
	c.building.Lock()
	defer c.building.Unlock()
	if next != nil && previous != c.Current() {
		previous = c.Current()
		next = c.build(ctx, wanted, previous, next.Facts.Cuts)
	}
	if next != nil {
		c.swap(next, previous)
	}
}

// build returns nil if there is no config yet, or if ctx ends.
func (c *Catalogs) build(ctx context.Context, wanted change, previous *build.Build, cuts curate.Cuts) *build.Build {
	sources := c.options.Sources()
	if sources.Config == nil {
		return nil
	}
	if !wanted.all && sources.Config == previous.Config {
		for i, state := range sources.States {
			if state.Config.Name != wanted.source {
				sources.States[i] = previous.States[i]
			}
		}
	}
	facts := c.options.Facts()
	facts.Damaged, facts.Postponed, facts.Cuts = wanted.damaged, *c.postponed.Load(), cuts
	if wanted.assumesCopies || c.assumesCopies.Load() {
		facts.Copies = c.options.Copies.Known().Assumed
	}
	next, _ := build.Run(ctx, sources, facts, previous)
	return next
}

func (c *Catalogs) swap(next, previous *build.Build) {
	c.current.Store(next)
	for _, built := range next.Catalogs {
		c.logRebuild(built, previous.Catalog(built.Name))
	}
	if next.Config != previous.Config || !slices.Equal(next.Catalogs, previous.Catalogs) {
		loop.Wake(c.swapped)
		c.options.Swapped()
	}
	// The history comes last, so that serving a change does not wait for its disk.
	c.record(next)
}

func (c *Catalogs) record(served *build.Build) {
	sources, err := c.history.Load().Record(time.Now(), served)
	if err != nil {
		c.options.Log.Error("cannot store the history", "error", err)
	}
	for _, source := range sources {
		for _, pkg := range source.Packages {
			c.options.Log.Info("package "+string(pkg.Kind), "source", source.Name, "package", pkg.Name, "from", pkg.From, "to", pkg.To)
		}
		c.options.Changed(source.Name, source.Packages)
	}
}

// logRebuild counts the packages that were joined or curated again. Any other is the very one that the earlier catalog had.
func (c *Catalogs) logRebuild(built, earlier *build.Catalog) {
	rebuilt := len(built.Packages())
	if earlier != nil {
		if earlier.Curation == built.Curation {
			return
		}
		for _, member := range built.Curation.Snapshot.Packages() {
			if old, _ := earlier.Curation.Snapshot.Package(member.Name); old.Package == member.Package {
				rebuilt--
			}
		}
	}
	c.options.Log.Debug("catalog built", "catalog", built.Name, "rebuilt", rebuilt, "packages", len(built.Packages()))
}
