// Package daemon connects the engine to its edges: gRPC, HTTP, metrics, the cluster and the config file.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	stdsync "sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/net/netutil"

	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/kube/installed"
	"catalogsync/internal/kube/reconcile"
	"catalogsync/internal/serve/grpcserver"
	"catalogsync/internal/serve/httpserver"
	"catalogsync/internal/status"
	"catalogsync/internal/version"
	"catalogsync/metrics"
)

// Options says what to run.
type Options struct {
	Config *config.Config
	// Watcher, if set, reloads the config when its file changes and at each signal on Reload.
	Watcher *config.Watcher
	Reload  <-chan os.Signal
	Log     *slog.Logger
	// Listening, if set, is called with the addresses once both servers answer.
	Listening func(grpc, http net.Addr)
}

type daemon struct {
	Core
	metrics *metrics.Metrics
	grpc    atomic.Pointer[grpcserver.Server]
	// hosts maps host labels to catalogs.
	hosts    atomic.Pointer[map[string]*build.Catalog]
	swapping stdsync.Mutex
	// wasReady keeps a source that is added later from taking the pod out of its Services.
	wasReady atomic.Bool
	// A new store lacks the bundles that pass a review or are in a mirror. holdsAwaited is when only those first kept it from being ready.
	isNewStore   bool
	holdsAwaited atomic.Pointer[time.Time]
	// leaving is set once the daemon has been told to stop.
	leaving atomic.Bool

	// address is where other replicas can reach the HTTP port. It is set before any edge runs.
	address netip.AddrPort

	edges []edge
	// cluster is one of the edges, or nil.
	cluster *reconcile.Loop
	// installed is one of the edges, or nil.
	installed *installed.Watcher
	// leadingSince is when this replica became the one that writes to the cluster and publishes. It is the zero time on the others.
	leadingSince atomic.Pointer[time.Time]

	// configuring orders changes to the config and to the legacy objects.
	configuring stdsync.Mutex
	configError atomic.Pointer[string]
	// restartNeeded has the keys whose change in the file waits for a restart.
	restartNeeded atomic.Pointer[[]string]
	// watcher is nil if there is no config file.
	watcher *config.Watcher
	// planning has room for the one plan that is being made.
	planning chan struct{}
}

// Run serves until ctx ends, and then for the config's shutdown delay.
func Run(ctx context.Context, options Options) error {
	cfg := options.Config
	d := &daemon{Core: Core{log: options.Log}, watcher: options.Watcher, planning: make(chan struct{}, 1)}
	ctx, stop := d.outlast(ctx, cfg.Listen.ShutdownDelay)
	defer stop()
	d.configError.Store(new(""))
	d.restartNeeded.Store(new([]string))
	if err := d.open(cfg, OpenOptions{Lifetime: ctx}, d); err != nil {
		return err
	}
	defer d.Close()
	if err := d.forgetGate(); err != nil {
		d.log.Warn("cannot store that the daemon accepts what a sync has refused", "error", err)
	}
	d.isNewStore = len(d.store.SourceNames()) == 0
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	d.metrics = metrics.New(registry, d.Status, d.store.Size)
	d.instrument = d.metrics.Transport
	d.leadingSince.Store(new(time.Now().UTC()))
	if cfg.Kubernetes.LeaderElection {
		d.leadingSince.Store(new(time.Time))
	}
	for _, each := range d.newOutputs(func() time.Time { return *d.leadingSince.Load() }) {
		d.edges = append(d.edges, each)
	}
	d.edges = append(d.edges, d.search)
	if err := d.joinCluster(); err != nil {
		return err
	}

	d.postponeAges(cfg)
	// Nothing listens until the stored catalogs are loaded, since OLM would cache an empty answer.
	if err := d.configure(cfg); errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	d.resumeAges()
	grpcListener, err := listen(ctx, "listen.grpc", cfg.Listen.GRPC)
	if err != nil {
		return err
	}
	grpcServer := grpcserver.New(grpcListener, grpcserver.Options{
		Find: d.find, Called: d.metrics.Called, Damaged: d.Repair, Log: d.log,
		ShutdownTimeout: timeForLastCalls(cfg.Listen),
	})
	d.grpc.Store(grpcServer)
	httpListener, err := listen(ctx, "listen.http", cfg.Listen.HTTP)
	if err != nil {
		grpcServer.Close()
		return err
	}
	d.address = reachableAt(httpListener.Addr())
	httpServer := httpserver.NewServer(httpserver.Options{
		Reports: d, Content: d, Control: d, Pages: d, WebhookToken: d.WebhookToken,
		Metrics: metrics.Handler(registry, d.Installs), Log: d.log,
	})

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var running stdsync.WaitGroup
	running.Go(grpcServer.Serve)
	running.Go(func() { fail(httpServer.Serve(netutil.LimitListener(httpListener, httpserver.MaxConnections))) })
	running.Go(func() { d.follow(ctx) })
	running.Go(func() { tendMemory(ctx, d.log) })
	for _, e := range d.edges {
		running.Go(func() { e.Run(ctx) })
	}
	if options.Watcher != nil {
		running.Go(func() { options.Watcher.Run(ctx, options.Reload, d.reload) })
	}
	d.log.Info("serving", "grpc", grpcListener.Addr(), "http", httpListener.Addr(), "version", version.String())
	if options.Listening != nil {
		options.Listening(grpcListener.Addr(), httpListener.Addr())
	}

	<-ctx.Done()
	d.log.Info("stopping")
	running.Go(grpcServer.Close)
	shutDown(httpServer, timeForLastCalls(cfg.Listen))
	running.Wait()
	if failure, ok := errors.AsType[*net.OpError](context.Cause(ctx)); ok {
		return failure
	}
	return nil
}

func listen(ctx context.Context, key, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return listener, nil
}

const restartWarning = "changes to dataDir, listen and kubernetes take effect at the next start"

// keepUntilRestart gives a new config the current values of the keys that a reload cannot change, and returns those in which it had others.
func keepUntilRestart(next, current *config.Config) (differed []string) {
	if next.DataDir != current.DataDir {
		differed = append(differed, "dataDir")
	}
	if next.Listen != current.Listen {
		differed = append(differed, "listen")
	}
	if next.Kubernetes != current.Kubernetes {
		differed = append(differed, "kubernetes")
	}
	next.DataDir, next.Listen, next.Kubernetes = current.DataDir, current.Listen, current.Kubernetes
	return differed
}

func (d *daemon) reload(next *config.Config, err error) {
	if current := d.config.Load(); err == nil {
		keys := keepUntilRestart(next, current)
		if d.restartNeeded.Store(&keys); len(keys) > 0 {
			d.log.Warn(restartWarning)
		}
		err = d.configure(next)
	}
	d.doubtKeys(err != nil)
	if err != nil {
		d.configError.Store(new(err.Error()))
		d.log.Error("the config was not reloaded; the previous one stays in use", "error", err)
		return
	}
	d.configError.Store(new(""))
	d.wakeEdges()
	d.log.Info("config reloaded")
}

func (d *daemon) Status() status.Status {
	s := d.Core.Status()
	s.ConfigError, s.RestartNeeded = *d.configError.Load(), *d.restartNeeded.Load()
	for _, e := range d.edges {
		e.Describe(&s)
	}
	return s
}

func (d *daemon) WebhookToken(ctx context.Context) (string, error) {
	return d.credentials.Read(ctx, config.Token{File: d.config.Load().WebhookTokenFile}, "")
}
