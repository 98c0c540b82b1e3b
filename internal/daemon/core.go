package daemon

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"catalogsync/config"
	"catalogsync/internal/diff"
	"catalogsync/internal/history"
	"catalogsync/internal/kube"
	"catalogsync/internal/kube/legacy"
	"catalogsync/internal/source/credentials"
	"catalogsync/internal/store"
	"catalogsync/sync"
)

// Core is a store with an engine on it: all that `sync` and `export` need, and the heart of the daemon.
type Core struct {
	*sync.Engine
	store       *store.Store
	credentials credentials.Reader
	log         *slog.Logger
	opened      time.Time
	// atOpening is set only by Open.
	atOpening history.State
	// kubeClient is nil outside a cluster.
	kubeClient func() (*kube.Client, error)
	legacy     legacy.Specs
	// instrument, if set, wraps each source's transport.
	instrument func(source string, next http.RoundTripper) http.RoundTripper
	// keysInDoubt is set while the last reload of the config is refused.
	keysInDoubt atomic.Bool
}

// OpenOptions says how a command uses the store.
type OpenOptions struct {
	// Dry leaves the store as it is.
	Dry      bool
	Progress func(found, done int)
	// Lifetime, if set, cuts short the loading of the store when it ends.
	Lifetime context.Context
}

// Open loads a config's catalogs from its store, and polls nothing.
func Open(cfg *config.Config, log *slog.Logger, options OpenOptions) (*Core, error) {
	core := &Core{log: log, opened: time.Now().UTC()}
	if err := core.open(cfg, options, nobody{}); err != nil {
		return nil, err
	}
	core.atOpening = core.History()
	if err := core.Apply(core.legacy.Extend(cfg)); err != nil {
		core.Close()
		return nil, err
	}
	if !core.atOpening.Begun() {
		core.atOpening = core.History()
	}
	return core, nil
}

// ChangesSinceOpen says how the catalogs differ from those that the store had last served when Open was called.
func (c *Core) ChangesSinceOpen() ([]diff.Catalog, error) {
	return c.History().Since(c.atOpening)
}

func (c *Core) open(cfg *config.Config, options OpenOptions, observer sync.Observer) (err error) {
	if options.Dry {
		c.store, err = store.OpenDry(cfg.DataDir)
	} else {
		c.store, err = store.Open(cfg.DataDir, c.log)
	}
	if err != nil {
		return err
	}
	c.prepareCluster(cfg.Kubernetes)
	c.Engine = sync.New(sync.Options{Store: c.store, NewSource: c.newSource, Observer: observer, Log: c.log, Progress: options.Progress, Lifetime: options.Lifetime})
	return nil
}

// Close releases the store.
func (c *Core) Close() {
	if err := c.store.Close(); err != nil {
		c.log.Error("cannot close the store", "error", err)
	}
}

// nobody observes an engine that a command drives.
type nobody struct{}

func (nobody) Swapped()                       {}
func (nobody) Changed(string, []store.Change) {}
func (nobody) Polled(sync.Result)             {}
func (nobody) Settled()                       {}
