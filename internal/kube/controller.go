package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	stdsync "sync"
	"time"

	"catalogsync/config"
	"catalogsync/internal/loop"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

const (
	firstRetry   = time.Second
	longestRetry = 30 * time.Second
	// A pass that a silent API server holds up gives way to the next after this long.
	passTimeout = time.Minute
)

// Daemon is what the controller reads and drives.
type Daemon interface {
	// Config returns the config file's content, with no legacy objects.
	Config() *config.Config
	Catalogs() []*sync.Catalog
	EngineStatus() status.Status
	Ready() error
	// Poll triggers a source on this replica alone.
	Poll(source string, request sync.Request)
	// SetLegacy returns once the objects' catalogs are served.
	SetLegacy(Legacy) error
	SetLeader(bool)
}

// Controller keeps the cluster in step with the catalogs. One goroutine does all of that, in whole passes.
type Controller struct {
	client *client
	daemon Daemon
	log    *slog.Logger
	wake   chan struct{}
	outbox outbox
	// These two are nil without leader election.
	election *election
	peers    *peers

	// These belong to the goroutine.
	started        time.Time
	legacy         Legacy
	legacyViews    []*view
	services       *view
	catalogSources map[string]*view
	hadContent     map[string]bool
	digests        map[string]string

	mu       stdsync.Mutex
	problems []string
	unready  error
}

// New returns a controller that starts from the legacy objects which the daemon is already serving.
func New(daemon Daemon, secrets *Secrets, legacy Legacy, log *slog.Logger) (*Controller, error) {
	client, err := secrets.client()
	if err != nil {
		return nil, err
	}
	c := &Controller{
		client: client, daemon: daemon, log: log, wake: make(chan struct{}, 1), legacy: legacy,
		catalogSources: map[string]*view{}, hadContent: map[string]bool{},
	}
	cfg := daemon.Config().Kubernetes
	if cfg.LegacyAPI || cfg.LeaderElection {
		c.unready = errStarting
	}
	if cfg.LeaderElection {
		host, _ := os.Hostname()
		identity := host + "_" + strings.ToLower(rand.Text()[:8])
		c.election = &election{client: client, identity: identity, log: log, changed: daemon.SetLeader}
		c.peers = &peers{client: client, identity: identity, daemon: daemon, changed: c.Wake, wake: make(chan struct{}, 1), unsent: map[string]string{}}
	}
	return c, nil
}

// Wake asks for a pass.
func (c *Controller) Wake() { loop.Wake(c.wake) }

// Spread passes a trigger on to the other replicas.
func (c *Controller) Spread(source string, request sync.Request) {
	if c.peers != nil {
		c.peers.spread(source, request)
	}
}

// Ready returns why this replica should get no traffic yet, or nil.
func (c *Controller) Ready() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unready
}

// Describe adds the state of the cluster's objects to the status.
func (c *Controller) Describe(s *status.Status) {
	c.mu.Lock()
	s.Kubernetes = &status.Kubernetes{Leader: true, Problems: append([]string{}, c.problems...)}
	c.mu.Unlock()
	if c.election != nil {
		term, _, electionFailure := c.election.state()
		_, _, peersFailure := c.peers.state()
		s.Kubernetes.Leader = term != nil
		s.Kubernetes.Problems = append(s.Kubernetes.Problems, lines(errors.Join(electionFailure, peersFailure))...)
	}
}

// Run reconciles until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	c.started = time.Now()
	defer time.AfterFunc(startupPatience, c.Wake).Stop()
	var running stdsync.WaitGroup
	defer running.Wait()
	if c.election != nil {
		running.Go(func() { c.election.run(ctx) })
		running.Go(func() { c.peers.run(ctx) })
	}
	c.services = c.client.watch(ctx, c.client.own(serviceKind, ""), c.Wake)
	if c.daemon.Config().Kubernetes.LegacyAPI {
		for _, k := range legacyKinds {
			c.legacyViews = append(c.legacyViews, c.client.watch(ctx, c.client.own(k, ""), c.Wake))
		}
	}
	backoff := loop.Backoff{First: firstRetry, Longest: longestRetry}
	for {
		var retry <-chan time.Time
		standing, failure := c.reconcile(ctx)
		if ctx.Err() != nil {
			return
		}
		if c.report(errors.Join(standing, failure)); failure != nil {
			retry = time.After(backoff.Next())
		} else {
			backoff.Reset()
		}
		select {
		case <-ctx.Done():
			return
		case <-c.wake:
		case <-retry:
		}
	}
}

// reconcile makes one pass. It returns the problems whose end a watch will tell of, and those that need another try.
func (c *Controller) reconcile(ctx context.Context) (standing, failure error) {
	legacyAnswered := !slices.ContainsFunc(c.legacyViews, func(v *view) bool { return !v.answered() })
	if next := c.legacy.update(c.legacyViews); legacyAnswered && !slices.EqualFunc(next, c.legacy, legacyObject.equal) {
		if err := c.daemon.SetLegacy(next); err != nil {
			return nil, err
		}
		c.legacy = next
	}
	term, following := ctx, false
	if c.election != nil {
		term, following, _ = c.election.state()
	}
	// Events are taken first, so that the pass has the catalogs which they tell of.
	var batches []*batch
	if (term != nil && legacyAnswered) || following {
		batches = c.outbox.take() // A follower drops them, since the leader has the same news.
	}
	p := c.newPass()
	c.watchCatalogSources(ctx, p)
	c.followDigests(p, term != nil)
	unready := c.whyUnready(p, legacyAnswered)
	c.mu.Lock()
	c.unready = unready
	c.mu.Unlock()

	for _, v := range slices.Concat([]*view{c.services}, c.legacyViews, slices.Collect(maps.Values(c.catalogSources))) {
		standing = errors.Join(standing, v.problem())
	}
	if term == nil || !legacyAnswered {
		return standing, nil
	}
	conflicts, failure := c.write(term, p, batches)
	return errors.Join(standing, conflicts), failure
}

// write is the leader's part of a pass.
func (c *Controller) write(term context.Context, p *pass, batches []*batch) (conflicts, failure error) {
	ctx, cancel := context.WithTimeout(term, passTimeout)
	defer cancel()
	for _, t := range p.targets {
		var conflict error
		conflict, t.failure = c.announce(ctx, p, t)
		if _, foreign := errors.AsType[*foreignError](t.failure); foreign {
			conflict = t.failure
		} else {
			failure = errors.Join(failure, t.failure)
		}
		if conflict != nil && !slices.Contains(c.problems, conflict.Error()) {
			batches = append(batches, &batch{catalog: t.Name, topic: conflictTopic, items: []string{conflict.Error()}})
		}
		conflicts = errors.Join(conflicts, conflict)
	}
	return conflicts, errors.Join(failure, c.prune(ctx, p), c.reportLegacy(ctx, p), c.sendEvents(ctx, p, batches))
}

// watchCatalogSources watches only the namespaces that get one, so that no right to the whole cluster is needed.
func (c *Controller) watchCatalogSources(ctx context.Context, p *pass) {
	wanted := map[string]bool{cmp.Or(c.daemon.Config().Kubernetes.CatalogNamespace, c.client.namespace): true}
	for _, t := range p.targets {
		wanted[t.catalogSource.namespace] = true
	}
	for namespace := range wanted {
		if c.catalogSources[namespace] == nil {
			c.catalogSources[namespace] = c.client.watch(ctx, ref{kind: catalogSourceKind, namespace: namespace}, c.Wake)
		}
	}
	for namespace, v := range c.catalogSources {
		if !wanted[namespace] {
			v.stop()
			delete(c.catalogSources, namespace)
		}
	}
}

func (c *Controller) report(err error) {
	problems := lines(err)
	for _, problem := range problems {
		if !slices.Contains(c.problems, problem) {
			c.log.Warn("a problem in the cluster; polling and serving go on", "problem", problem)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.problems = problems
}

// lines takes joined errors apart.
func lines(err error) []string {
	if err == nil {
		return nil
	}
	var all []string
	for line := range strings.Lines(err.Error()) {
		all = append(all, redact.Line(line))
	}
	slices.Sort(all)
	return slices.Compact(all)
}
