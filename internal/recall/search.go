package recall

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/loop"
	"catalogsync/internal/memory"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

const (
	firstRetry   = time.Second
	longestRetry = time.Minute
	// A daemon is unready until the first try has ended, so a silent registry must not take its whole timeout to fail.
	registryPatience = 30 * time.Second
)

// Options says what a Search reads, and where it records what it finds.
type Options struct {
	Ledger *Ledger
	Store  *store.Store
	// Build returns the build that is being served, and Polls how each source's polls are going.
	Build func() *build.Build
	Polls func() []status.Source
	// OpenImage returns nil if nothing has been published there.
	OpenImage func(context.Context, config.Publish) (Image, error)
	Log       *slog.Logger
}

// Search looks for the memory of each catalog that has none, and after a restart for that of another replica. It waits
// for the first poll of the catalog's sources, so that it has to compile and store only what those no longer offer.
type Search struct {
	options Options
	wake    chan struct{}
}

// NewSearch returns a search that has not begun.
func NewSearch(options Options) *Search {
	return &Search{options: options, wake: make(chan struct{}, 1)}
}

// Wake follows a change to the catalogs, or the end of a poll.
func (s *Search) Wake() { loop.Wake(s.wake) }

// Describe adds nothing, since a catalog's own findings say what it waits for.
func (s *Search) Describe(*status.Status) {}

// Once tries once for each catalog. It is for use instead of Run.
func (s *Search) Once(ctx context.Context) { s.round(ctx, true) }

// Run searches whenever a catalog has no memory, until ctx ends.
func (s *Search) Run(ctx context.Context) {
	backoff := loop.Backoff{First: firstRetry, Longest: longestRetry}
	var retry <-chan time.Time
	var lastConfig *config.Config
	for {
		if cfg := s.options.Build().Config; cfg != lastConfig {
			lastConfig, retry = cfg, nil
			backoff.Reset()
		}
		found := s.round(ctx, retry == nil)
		if retry == nil && slices.ContainsFunc(slices.Collect(maps.Values(found)), isPending) {
			retry = time.After(backoff.Next())
		}
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-retry:
			retry = nil
		}
	}
}

func isPending(r build.Recall) bool { return r.Pending != "" }

// round brings the ledger up to date, and returns what that has now. A try that has failed is made again only if retries is set.
func (s *Search) round(ctx context.Context, retries bool) map[string]build.Recall {
	earlier, replica := s.options.Ledger.state()
	// The polls are read first, so that the build has all that they say.
	polls := s.options.Polls()
	t := &try{Options: s.options, build: s.options.Build(), writer: s.options.Store.NewWriter(), replica: replica, images: map[string]imageResult{}}
	defer t.writer.Close()
	if t.build.Facts.AwaitsPeers {
		return nil
	}
	found, isSettled := map[string]build.Recall{}, true
	for _, c := range t.build.InOrder {
		if !t.build.Config.HasHolds(c.Name) {
			continue
		}
		known, isKnown := earlier[c.Name]
		isWanted := c.Curation.Memory.Blank || replica.address.IsValid()
		switch {
		case isKnown && !isWanted && !c.HasTaken(known):
			found[c.Name] = known
		case !isWanted:
		case isKnown && (!retries || !isPending(known)):
			found[c.Name] = known
		case awaitsFirstPoll(c, polls):
			isSettled = false
		default:
			found[c.Name] = t.recall(ctx, c)
		}
		isSettled = isSettled && !isPending(found[c.Name])
	}
	if ctx.Err() == nil {
		s.options.Ledger.set(found, isSettled && replica.address.IsValid())
	}
	return found
}

func awaitsFirstPoll(c *build.Catalog, polls []status.Source) bool {
	return slices.ContainsFunc(polls, func(p status.Source) bool {
		return p.Phase == status.Pending && !p.Paused && slices.Contains(c.Roots, p.Name)
	})
}

// try is the work of one round.
type try struct {
	Options
	build   *build.Build
	writer  *store.Writer
	replica replica
	// images has what each catalog's image has told, by the catalog's name.
	images map[string]imageResult
}

type imageResult struct {
	memories map[string]*memory.Catalog
	err      error
}

func (t *try) recall(ctx context.Context, c *build.Catalog) build.Recall {
	if t.replica.address.IsValid() {
		found, err := t.restorer().fromReplica(ctx, c, t.replica.address)
		switch {
		case found != nil:
			return t.keep(c, found, t.replica.address.String())
		case err != nil && time.Now().Before(t.replica.giveUp):
			return build.Recall{Pending: fmt.Sprintf("the replica at %s is being asked: %v", t.replica.address, redact.Error(err))}
		case err != nil:
			t.Log.Warn("cannot learn from another replica what a catalog retains", "catalog", c.Name, "replica", t.replica.address, "error", redact.Error(err))
		}
	}
	if !c.Curation.Memory.Blank {
		return build.Recall{} // Only a running replica is known to be ahead of this store.
	}
	for _, from := range Publishers(t.build.Config, c.Name) {
		if _, isRead := t.images[from.Name]; !isRead {
			t.images[from.Name] = t.readImage(ctx, t.build.Catalog(from.Name))
		}
		if result := t.images[from.Name]; result.err != nil {
			return t.fail(c, fmt.Errorf("cannot read %s: %w", from.Publish.Repository, result.err))
		} else if found := result.memories[c.Name]; found != nil {
			return t.keep(c, found, from.Publish.Repository)
		}
	}
	return build.Recall{}
}

func (t *try) readImage(ctx context.Context, c *build.Catalog) imageResult {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := time.AfterFunc(registryPatience, func() { cancel(fmt.Errorf("the registry has not answered in %s", registryPatience)) })
	image, err := t.OpenImage(ctx, c.Config.Publish)
	timeout.Stop()
	if err != nil {
		return imageResult{err: cmp.Or(context.Cause(ctx), err)}
	} else if image == nil {
		return imageResult{}
	}
	defer image.Close()
	memories, err := t.restorer().fromImage(ctx, c, image)
	return imageResult{memories, err}
}

func (t *try) restorer() *restorer {
	return &restorer{build: t.build, store: t.Store, writer: t.writer, log: t.Log, fetched: map[string][]*catalog.Package{}}
}

// keep writes a memory's content to the disk before the history can name it. If that fails, the content is served all the same.
func (t *try) keep(c *build.Catalog, found *memory.Catalog, from string) build.Recall {
	if err := t.writer.Flush(); err != nil {
		t.Log.Warn("what a catalog retains will not outlast a restart", "catalog", c.Name, "error", err)
	}
	t.Log.Info("recalled what a catalog served before", "catalog", c.Name, "from", from, "packages", len(found.Packages))
	return build.Recall{Memory: found}
}

func (t *try) fail(c *build.Catalog, err error) build.Recall {
	err = redact.Error(err)
	t.Log.Error("cannot recall what a catalog served before", "catalog", c.Name, "error", err)
	return build.Recall{Pending: err.Error(), Failed: true}
}
