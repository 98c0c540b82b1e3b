package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/status"
)

// A silent registry must not keep OLM from the other bundles for longer than this.
const longestWaitForHolds = 20 * time.Second

// Ready returns why the daemon should get no traffic, or nil.
func (d *daemon) Ready() error {
	if d.leaving.Load() {
		return errors.New("the daemon is stopping")
	} else if d.wasReady.Load() {
		return nil
	}
	// This comes first, since the cluster may add sources.
	if d.cluster != nil {
		if err := d.cluster.Ready(); err != nil {
			return err
		}
	}
	for _, s := range d.engine.Statuses() {
		// A first poll serves what it has so far if some repository is slow, so content alone does not show that it is whole.
		if c := d.Catalog(s.Name); s.Phase == status.Pending && !s.Paused && c != nil && (len(c.Packages()) == 0 || s.Doubts.Has(status.NeverSynced, "")) {
			return fmt.Errorf("source %s has no content, or only a part, and has not ended its first poll", s.Name)
		}
	}
	// A failure to recall may last, and must not keep OLM from the other catalogs.
	if slices.ContainsFunc(d.Catalogs(), (*build.Catalog).IsRecalling) {
		return errors.New("this store is new, and has not learnt yet what its catalogs served before")
	}
	if d.isNewStore && (d.reviewer.IsBehind() || d.copier.IsBehind()) {
		d.holdsAwaited.CompareAndSwap(nil, new(time.Now()))
		if time.Since(*d.holdsAwaited.Load()) < longestWaitForHolds {
			return errors.New("this store is new, and its first look at the mirrors or its first reviews have not ended")
		}
	}
	d.wasReady.Store(true)
	return nil
}

// outlast returns a context that ends a delay after its parent. Kubernetes takes a pod out of its Services only after
// it has told the pod to stop, so new connections go on arriving for a moment. A daemon that does not listen yet gets none.
func (d *daemon) outlast(parent context.Context, delay time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	forget := context.AfterFunc(parent, func() {
		if d.leaving.Store(true); delay > 0 && d.grpc.Load() != nil {
			d.log.Info("serving on, until clients have been sent elsewhere", "for", delay)
			time.Sleep(delay)
		}
		cancel()
	})
	return ctx, func() {
		forget()
		cancel()
	}
}

// timeForLastCalls is how long running calls may take once the ports have closed. With no delay, the next daemon may be waiting
// for the store. With one, another replica serves meanwhile, and both times fit in the 30 seconds that Kubernetes allows by default.
func timeForLastCalls(listen config.Listen) time.Duration {
	if listen.ShutdownDelay > 0 {
		return 20 * time.Second
	}
	return 2 * time.Second
}

func shutDown(server *http.Server, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		server.Close()
	}
}

// postponeAges keeps back what came due while no daemon ran, since its source may have withdrawn it meanwhile.
// It would otherwise be served until the first poll, and could then be retained.
func (d *daemon) postponeAges(cfg *config.Config) {
	willPoll := slices.ContainsFunc(d.legacy.Extend(cfg).Sources, func(s config.Source) bool { return !s.Paused })
	if due := d.history.State().FirstDue(); willPoll && due.Before(d.ledgers.Ages.Now()) {
		d.served.Postpone(due)
	}
}

// resumeAges ends that once every source has been polled, with success or not.
func (d *daemon) resumeAges() {
	if !slices.ContainsFunc(d.engine.Statuses(), func(s status.Source) bool { return s.Phase == status.Pending && !s.Paused }) {
		d.served.Postpone(time.Time{})
	}
}
