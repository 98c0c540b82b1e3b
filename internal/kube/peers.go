package kube

import (
	"context"
	"errors"
	"maps"
	"strings"
	stdsync "sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/loop"
	"catalogsync/sync"
)

const (
	// Every ready replica keeps this Lease fresh, and its annotations carry triggers.
	peersLease  = "catalogsync-replicas"
	readyPeriod = leaseDuration / 3

	// Leave to remove has a key of its own, so that a plain trigger just after it does not hide it.
	triggerPrefix       = "trigger.catalogsync/"
	allowRemovalsPrefix = "allow-removals.catalogsync/"
	// That leave was for what the user saw, so it does not outlast an outage.
	allowRemovalsLifetime = 5 * time.Minute
)

// peers is how replicas hear of each other. They talk only through the API server.
type peers struct {
	client   *client
	identity string
	daemon   Daemon
	// changed follows a change to what state returns.
	changed func()
	wake    chan struct{}

	pulse pulse
	// heard holds the annotations that were acted on. It is nil until the first list.
	heard map[string]string

	mu              stdsync.Mutex
	unsent          map[string]string
	answered, ready bool
	failure         error
}

// state reports whether the answer is in, and whether another replica is ready.
func (p *peers) state() (answered, anotherIsReady bool, failure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.answered, p.ready, p.failure
}

func (p *peers) spread(source string, request sync.Request) {
	key := triggerPrefix + source
	if request.AllowRemovals {
		key = allowRemovalsPrefix + source
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unsent[key] = time.Now().UTC().Format(time.RFC3339Nano) + " " + p.identity
	loop.Wake(p.wake)
}

func (p *peers) run(ctx context.Context) {
	r := p.client.own(leaseKind, peersLease)
	leases := p.client.watch(ctx, r, func() { loop.Wake(p.wake) })
	var renewed time.Time
	for {
		lease := leases.get(r.name)
		spec, _ := decode[leaseSpec](lease, "spec")
		alive := p.pulse.alive(spec)
		if leases.listed() {
			p.hear(lease)
		}
		// One renewal speaks for all, so a replica leaves it be if another has just made one.
		due := time.Since(renewed) > readyPeriod && (!alive || time.Since(p.pulse.seen) > readyPeriod)
		renew := leases.listed() && due && p.daemon.Ready() == nil
		err := p.send(ctx, r, renew)
		if renew && err == nil {
			renewed = time.Now()
		}

		p.mu.Lock()
		answered, ready := leases.answered(), alive && spec.HolderIdentity != p.identity
		changed := answered != p.answered || ready != p.ready
		p.answered, p.ready, p.failure = answered, ready, errors.Join(leases.problem(), err)
		p.mu.Unlock()
		if changed {
			p.changed()
		}
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		case <-time.After(time.Second):
		}
	}
}

func (p *peers) hear(lease *object) {
	annotations := map[string]string{}
	if lease != nil {
		maps.Copy(annotations, lease.GetAnnotations())
	}
	for key, value := range annotations {
		stamp, sender, _ := strings.Cut(value, " ")
		// What was there at the start is older than this replica's first poll.
		if p.heard == nil || p.heard[key] == value || sender == p.identity {
			continue
		}
		sent, _ := time.Parse(time.RFC3339Nano, stamp)
		if source, found := strings.CutPrefix(key, triggerPrefix); found {
			p.daemon.Poll(source, sync.Request{Recheck: true})
		} else if source, found := strings.CutPrefix(key, allowRemovalsPrefix); found {
			p.daemon.Poll(source, sync.Request{Recheck: true, AllowRemovals: time.Since(sent) < allowRemovalsLifetime})
		}
	}
	p.heard = annotations
}

// send writes the triggers that are waiting and, with renew, that this replica is ready.
func (p *peers) send(ctx context.Context, r ref, renew bool) error {
	p.mu.Lock()
	triggers := maps.Clone(p.unsent)
	p.mu.Unlock()
	if len(triggers) == 0 && !renew {
		return nil
	}
	lease := manifest[leaseSpec]{TypeMeta: leaseKind.typeMeta(), Metadata: metav1.ObjectMeta{Name: r.name, Annotations: triggers}}
	if renew {
		lease.Spec = leaseSpec{HolderIdentity: p.identity, LeaseDurationSeconds: int(leaseDuration.Seconds()), RenewTime: metav1.NowMicro()}
	}
	err := p.client.merge(ctx, r, encode(lease))
	if apierrors.IsNotFound(err) {
		err = p.client.create(ctx, r, encode(lease))
	}
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		maps.DeleteFunc(p.unsent, func(key, value string) bool { return triggers[key] == value })
	}
	return err
}
