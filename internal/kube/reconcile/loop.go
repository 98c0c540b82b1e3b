// Package reconcile runs packages legacy, announce and replica in the order that they need.
// One goroutine does that, in rounds. Each round looks at everything, so it does not matter what woke it.
package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/diff"
	"catalogsync/internal/kube"
	"catalogsync/internal/kube/announce"
	"catalogsync/internal/kube/legacy"
	"catalogsync/internal/kube/replica"
	"catalogsync/internal/loop"
	"catalogsync/sync"
)

const (
	firstRetry   = time.Second
	longestRetry = 30 * time.Second
)

// Daemon is what the loop reads and drives.
type Daemon interface {
	replica.Daemon
	// Config returns the config file's content, without the legacy objects.
	Config() *config.Config
	Catalogs() []*build.Catalog
	// SetLegacy returns once the objects' catalogs are served.
	SetLegacy(legacy.Specs) error
	SetLeader(bool)
}

// Loop keeps the cluster in step with the catalogs.
type Loop struct {
	client *kube.Client
	daemon Daemon
	log    *slog.Logger
	wake   chan struct{}
	events announce.EventQueue
	// These two are nil without leader election.
	election *replica.Election
	peers    *replica.Peers

	// These belong to Run's goroutine.
	started   time.Time
	legacy    *legacy.Controller
	announcer *announce.Announcer
	catchUp   *replica.CatchUp

	// Only Run's goroutine writes these.
	problems atomic.Pointer[[]string]
	unready  atomic.Pointer[error]
}

// New returns a loop that starts from the legacy objects which the daemon already serves. newStore is set if the daemon started with nothing.
func New(daemon Daemon, client *kube.Client, specs legacy.Specs, newStore bool, log *slog.Logger) *Loop {
	l := &Loop{client: client, daemon: daemon, log: log, wake: make(chan struct{}, 1)}
	l.legacy = legacy.NewController(client, specs, daemon.SetLegacy)
	l.announcer = announce.NewAnnouncer(client, l.legacy, l.Wake, log)
	l.catchUp = replica.NewCatchUp(l.announcer, daemon, newStore)
	cfg := daemon.Config().Kubernetes
	l.problems.Store(new([]string))
	l.unready.Store(new(error))
	if cfg.LegacyAPI || cfg.LeaderElection {
		l.unready.Store(&errStarting)
	}
	if cfg.LeaderElection {
		identity := replica.NewIdentity()
		l.election = replica.NewElection(client, identity, daemon.SetLeader, log)
		l.peers = replica.NewPeers(client, identity, daemon, l.Wake)
	}
	return l
}

// Wake asks for a round.
func (l *Loop) Wake() {
	loop.Wake(l.wake)
	if l.peers != nil {
		l.peers.WakeAges()
	}
}

// Changed queues Events for a source's changes.
func (l *Loop) Changed(source string, changes []diff.Package) {
	l.events.AddChanges(source, changes)
	l.Wake()
}

// Polled queues an Event for the releases that a poll rejected.
func (l *Loop) Polled(result sync.Result) { l.events.AddRejections(result) }

// ShareTrigger makes the other replicas poll a source too.
func (l *Loop) ShareTrigger(source string, request sync.Request) {
	if l.peers != nil {
		l.peers.ShareTrigger(source, request)
	}
}

// Run reconciles until ctx ends.
func (l *Loop) Run(ctx context.Context) {
	l.started = time.Now()
	defer time.AfterFunc(startupTimeout, l.Wake).Stop()
	if l.election != nil {
		defer loop.Start(ctx, l.election.Run, l.peers.Run)()
	}
	l.announcer.WatchServices(ctx)
	if l.daemon.Config().Kubernetes.LegacyAPI {
		l.legacy.Watch(ctx, l.Wake)
	}
	backoff := loop.Backoff{First: firstRetry, Longest: longestRetry}
	for {
		problem, failure := l.round(ctx)
		if ctx.Err() != nil {
			return
		}
		l.setProblems(errors.Join(problem, failure))
		var retry <-chan time.Time
		if failure != nil {
			retry = time.After(backoff.Next())
		} else {
			backoff.Reset()
		}
		if !loop.Wait(ctx, l.wake, retry) {
			return
		}
	}
}
