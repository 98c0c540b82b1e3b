package kube

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	leaderLease   = "catalogsync"
	leaseDuration = 15 * time.Second
	// A leader that cannot renew stops writing this long after it last did, well before another may start.
	renewDeadline  = 10 * time.Second
	leasePeriod    = 2 * time.Second
	releaseTimeout = time.Second
)

type leaseSpec struct {
	HolderIdentity       string           `json:"holderIdentity"`
	LeaseDurationSeconds int              `json:"leaseDurationSeconds,omitempty"`
	AcquireTime          metav1.MicroTime `json:"acquireTime,omitzero"`
	RenewTime            metav1.MicroTime `json:"renewTime,omitzero"`
	LeaseTransitions     int              `json:"leaseTransitions,omitempty"`
}

// pulse times a Lease by when we saw it change, so that clocks need not agree.
type pulse struct {
	last leaseSpec
	seen time.Time
}

// alive takes the Lease's latest spec, and reports whether its holder is still renewing it.
func (p *pulse) alive(spec leaseSpec) bool {
	if spec.HolderIdentity != p.last.HolderIdentity || !spec.RenewTime.Equal(&p.last.RenewTime) {
		p.last, p.seen = spec, time.Now()
	}
	return spec.HolderIdentity != "" && time.Since(p.seen) < leaseDuration
}

// election picks the replica that writes. It keeps the protocol of client-go's leaderelection,
// which would bring in the typed clients, and which does not stop the work of a deposed leader.
type election struct {
	client   *client
	identity string
	log      *slog.Logger
	// changed follows each gain and loss of the Lease.
	changed func(leading bool)
	pulse   pulse

	mu sync.Mutex
	// term ends when this replica must stop writing. It is nil until the first.
	term     context.Context
	endTerm  context.CancelFunc
	deadline *time.Timer
	// following is set while another replica is known to lead.
	following bool
	failure   error
}

// state returns the current term, or nil on a replica that does not lead.
func (e *election) state() (term context.Context, following bool, failure error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.term != nil && e.term.Err() == nil {
		term = e.term
	}
	return term, e.following, e.failure
}

func (e *election) run(ctx context.Context) {
	for {
		started := time.Now()
		won, err := e.campaign(ctx)
		e.record(ctx, started, won, err)
		select {
		case <-ctx.Done():
			e.release(context.WithoutCancel(ctx))
			return
		case <-time.After(leasePeriod):
		}
	}
}

func (e *election) campaign(ctx context.Context) (won bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, renewDeadline/2)
	defer cancel()
	r := e.client.own(leaseKind, leaderLease)
	lease, err := e.client.get(ctx, r)
	if err != nil {
		return false, err
	}
	spec, err := decode[leaseSpec](lease, "spec")
	if err != nil {
		return false, err
	}
	if lease == nil && e.pulse.last.HolderIdentity != e.identity {
		// The holder of a deleted Lease does not know yet, and will make it again.
		spec = e.pulse.last
	}
	if alive := e.pulse.alive(spec); spec.HolderIdentity != e.identity {
		if alive {
			return false, nil
		}
		spec.HolderIdentity, spec.AcquireTime = e.identity, metav1.NowMicro()
		spec.LeaseTransitions++
	}
	spec.RenewTime, spec.LeaseDurationSeconds = metav1.NowMicro(), int(leaseDuration.Seconds())
	next := manifest[leaseSpec]{leaseKind.typeMeta(), metav1.ObjectMeta{Name: r.name}, spec}
	if lease == nil {
		err = e.client.create(ctx, r, encode(next))
	} else {
		next.Metadata.ResourceVersion = lease.GetResourceVersion()
		err = e.client.merge(ctx, r, encode(next))
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return false, nil
	}
	if err == nil {
		e.pulse.alive(spec)
	}
	return err == nil, err
}

func (e *election) record(ctx context.Context, started time.Time, won bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.following, e.failure = !won && err == nil, err
	left := renewDeadline - time.Since(started)
	switch leading := e.term != nil && e.term.Err() == nil; {
	case won && leading:
		e.deadline.Reset(left)
	case won && left > 0:
		e.term, e.endTerm = context.WithCancel(ctx)
		e.deadline = time.AfterFunc(left, e.endTerm)
		e.announce(true)
		context.AfterFunc(e.term, func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			// The next term may have begun already.
			if e.term.Err() != nil {
				e.announce(false)
			}
		})
	case leading && e.following:
		e.endTerm()
	}
}

func (e *election) announce(leading bool) {
	e.log.Info("leadership changed", "leader", leading, "identity", e.identity)
	e.changed(leading)
}

// release spares the next leader the wait. If it fails, the Lease runs out.
func (e *election) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	r := e.client.own(leaseKind, leaderLease)
	lease, _ := e.client.get(ctx, r)
	if spec, _ := decode[leaseSpec](lease, "spec"); spec.HolderIdentity == e.identity {
		_ = e.client.merge(ctx, r, encode(manifest[*leaseSpec]{Metadata: metav1.ObjectMeta{ResourceVersion: lease.GetResourceVersion()}, Spec: &leaseSpec{}}))
	}
}
