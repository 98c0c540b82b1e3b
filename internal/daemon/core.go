package daemon

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"catalogsync/config"
	"catalogsync/internal/age/ledger"
	"catalogsync/internal/build"
	"catalogsync/internal/bundles"
	"catalogsync/internal/copies"
	"catalogsync/internal/diff"
	"catalogsync/internal/history"
	"catalogsync/internal/kube"
	"catalogsync/internal/kube/legacy"
	"catalogsync/internal/loop"
	"catalogsync/internal/output/copier"
	"catalogsync/internal/recall"
	"catalogsync/internal/redirect"
	"catalogsync/internal/reviewer"
	"catalogsync/internal/served"
	"catalogsync/internal/source/credentials"
	"catalogsync/internal/store"
	"catalogsync/sync"
)

// Core is a store, the engine that fills it and the catalogs that are built from it: all that `sync` and `export` need, and the heart of the daemon.
type Core struct {
	engine   *sync.Engine
	served   *served.Catalogs
	ledgers  served.Ledgers
	history  *history.History
	search   *recall.Search
	library  *bundles.Library
	reviewer *reviewer.Reviewer
	// copier is nil until the outputs have been made.
	copier  *copier.Service
	copying func(done, total int, bytes int64)
	// lifetime ends when the process is to stop, and cuts short the loading of the store and any build.
	lifetime    context.Context
	store       *store.Store
	credentials credentials.Reader
	log         *slog.Logger
	opened      time.Time
	// config is the file's config that is in use, without the legacy objects.
	config atomic.Pointer[config.Config]
	// kubeClient is nil outside a cluster.
	kubeClient func() (*kube.Client, error)
	legacy     legacy.Specs
	// instrument, if set, wraps each source's transport.
	instrument func(source string, next http.RoundTripper) http.RoundTripper
	// reviewing has an item for each review that anybody may have asked for, and that is being made.
	reviewing chan struct{}
	// keysInDoubt is set while the last reload of the config is refused.
	keysInDoubt atomic.Bool
}

// OpenOptions says how a command uses the store.
type OpenOptions struct {
	// Dry leaves the store as it is.
	Dry bool
	// AsLastServed applies no config, so that PlanStored can compare it with what the store last served.
	AsLastServed bool
	// PollsFirst lets nothing come of age before PollAll has ended. A bundle that its source has withdrawn since the last run
	// would otherwise count as served, and be retained and published although nobody was ever given it.
	PollsFirst bool
	Progress   func(found, done int)
	// Copying is output.Env.Copying.
	Copying func(done, total int, bytes int64)
	// Lifetime, if set, cuts short the loading of the store when it ends.
	Lifetime context.Context
}

// Open loads a config's catalogs from its store, and polls nothing.
func Open(cfg *config.Config, log *slog.Logger, options OpenOptions) (*Core, error) {
	core := &Core{log: log, opened: time.Now().UTC()}
	if err := core.open(cfg, options, nobody{}); err != nil {
		return nil, err
	}
	if options.AsLastServed {
		return core, nil
	}
	// Applying a config records what is stored as served, and the gate would then have nothing left to refuse.
	if err := core.checkPassed(); err != nil && !options.Dry {
		core.Close()
		return nil, err
	} else if err != nil {
		log.Warn("what the last `sync --fail-on` did not let through is shown as served, but has not been published")
	}
	if options.PollsFirst {
		core.served.Postpone(core.history.State().FirstDue())
	}
	if err := core.Apply(core.legacy.Extend(cfg)); err != nil {
		core.Close()
		return nil, err
	}
	if !options.PollsFirst {
		core.reviewer.Settle(core.lifetime, bundles.AtHand, core.rebuild)
	}
	return core, nil
}

// Build returns the build that is being served.
func (c *Core) Build() *build.Build { return c.served.Current() }

func (c *Core) open(cfg *config.Config, options OpenOptions, observer observer) (err error) {
	if options.Dry {
		c.store, err = store.OpenDry(cfg.DataDir)
	} else {
		c.store, err = store.Open(cfg.DataDir, c.log)
	}
	if err != nil {
		return err
	}
	c.config.Store(cfg)
	c.library = bundles.Open(c.store)
	c.reviewing = make(chan struct{}, reviewsAtOnce)
	c.prepareCluster(cfg.Kubernetes)
	c.lifetime = cmp.Or(options.Lifetime, context.Background())
	var unreadable error
	if c.history, unreadable = history.Open(c.store); unreadable != nil {
		c.log.Warn("a part of the history is unreadable, and is dropped", "error", unreadable)
	}
	c.ledgers = served.Ledgers{Ages: ledger.New(c.store, c.log), Images: redirect.OpenLedger(c.store), History: c.history, Recalls: recall.NewLedger()}
	c.ledgers.Reviews = reviewer.OpenLedger(c.store)
	c.ledgers.Copies = copies.OpenLedger(c.store)
	c.copying = options.Copying
	c.engine = sync.New(sync.Options{
		Store: c.store, Ages: c.ledgers.Ages, NewSource: c.newSource, Observer: relay{observer, c}, Log: c.log, Progress: options.Progress,
	})
	c.served = served.New(served.Options{
		Sources: c.engine.Sources, Ledgers: c.ledgers, CheckArtifact: c.store.CheckArtifact, Swapped: observer.Swapped, Changed: observer.Changed, Log: c.log,
	})
	c.search = c.newSearch(options.Dry)
	c.reviewer = reviewer.New(reviewer.Options{Build: c.served.Current, Ledger: c.ledgers.Reviews, Library: c.library, Credentials: c.credentials, Log: c.log})
	return nil
}

func (c *Core) rebuild() { c.served.Rebuild(c.lifetime) }

// Apply follows a config, and returns once the stored content is served under it.
func (c *Core) Apply(cfg *config.Config) error { return c.engine.Apply(c.lifetime, cfg) }

// PollAll polls each source that is not paused, once. It then looks for the memory of each catalog that has none, and does the reviews.
func (c *Core) PollAll(ctx context.Context, request sync.Request) []sync.Result {
	results := c.engine.PollAll(ctx, request)
	c.search.Once(ctx)
	c.served.Postpone(time.Time{})
	c.served.Rebuild(ctx)
	if request.Recheck {
		for _, result := range results {
			c.reviewer.Recheck(result.Source)
		}
	}
	c.reviewer.Settle(ctx, bundles.Fetch, func() { c.served.Rebuild(ctx) })
	return results
}

// follow polls every source on its schedule, and serves bundles as they come of age or pass their review, until ctx ends.
func (c *Core) follow(ctx context.Context) {
	defer loop.Start(ctx, c.served.Run)()
	defer loop.Start(ctx, c.reviewer.Run)()
	c.engine.Run(ctx)
}

// Repair has every compiled file checked, after a reader met catalog.ErrDamaged.
func (c *Core) Repair() {
	c.engine.Repair()
	c.served.Repair()
}

// Close releases the store.
func (c *Core) Close() {
	if err := c.store.Close(); err != nil {
		c.log.Error("cannot close the store", "error", err)
	}
}

// observer hears of what a core does, from goroutines that it must not keep waiting.
type observer interface {
	Swapped()
	Changed(source string, changes []diff.Package)
	Polled(sync.Result)
	Settled()
}

// relay has the core act on what its engine commits, and passes the rest on.
type relay struct {
	observer
	core *Core
}

func (r relay) Committed(source string) {
	if source == sync.AllSources {
		r.core.rebuild()
	} else {
		r.core.served.Follow(r.core.lifetime, source)
	}
}

func (r relay) Polled(result sync.Result) {
	if result.Rechecked && r.core.copier != nil {
		r.core.copier.RecheckSignatures(result.Source)
	}
	r.observer.Polled(result)
}

func (r relay) Expiring(cutoff time.Time) {
	if err := r.core.history.Expire(cutoff); err != nil {
		r.core.log.Error("cannot store the history", "error", err)
	}
}

// nobody observes a core that a command drives.
type nobody struct{}

func (nobody) Swapped()                       {}
func (nobody) Changed(string, []diff.Package) {}
func (nobody) Polled(sync.Result)             {}
func (nobody) Settled()                       {}
