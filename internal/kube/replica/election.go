package replica

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/kube"
)

const (
	leaderLease = "catalogsync"
	// A leader that cannot renew stops writing this long after it last did, well before another may start.
	renewDeadline  = 10 * time.Second
	leasePeriod    = 2 * time.Second
	releaseTimeout = time.Second
)

// Election picks the replica that writes. It keeps the protocol of client-go's leaderelection,
// which would bring in the typed clients, and which does not stop the work of a deposed leader.
type Election struct {
	client   *kube.Client
	identity string
	log      *slog.Logger
	// changed follows each gain and loss of the Lease.
	changed func(leading bool)
	renewal lastRenewal

	mu sync.Mutex
	// term ends when this replica must stop writing. It is nil until the first.
	term     context.Context
	endTerm  context.CancelFunc
	deadline *time.Timer
	// following is set while another replica is known to lead.
	following bool
	failure   error
}

// ElectionState is this replica's part in the election.
type ElectionState struct {
	Term         context.Context
	AnotherLeads bool
	Problem      error
}

// NewElection returns an Election that calls changed after each gain and loss of the Lease.
func NewElection(client *kube.Client, identity string, changed func(leading bool), log *slog.Logger) *Election {
	return &Election{client: client, identity: identity, changed: changed, log: log}
}

// State returns what is known now.
func (e *Election) State() ElectionState {
	e.mu.Lock()
	defer e.mu.Unlock()
	state := ElectionState{AnotherLeads: e.following, Problem: e.failure}
	if e.term != nil && e.term.Err() == nil {
		state.Term = e.term
	}
	return state
}

// Run campaigns until ctx ends.
func (e *Election) Run(ctx context.Context) {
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

func (e *Election) campaign(ctx context.Context) (won bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, renewDeadline/2)
	defer cancel()
	r := e.client.Local(kube.Lease, leaderLease)
	lease, err := e.client.Get(ctx, r)
	if err != nil {
		return false, err
	}
	spec, err := kube.Decode[leaseSpec](lease, "spec")
	if err != nil {
		return false, err
	}
	if lease == nil && e.renewal.spec.HolderIdentity != e.identity {
		// The holder of a deleted Lease does not know yet, and will make it again.
		spec = e.renewal.spec
	}
	if e.renewal.observe(spec); spec.HolderIdentity != e.identity {
		if e.renewal.held() {
			return false, nil
		}
		spec.HolderIdentity, spec.AcquireTime = e.identity, metav1.NowMicro()
		spec.LeaseTransitions++
	}
	spec.RenewTime, spec.LeaseDurationSeconds = metav1.NowMicro(), int(leaseDuration.Seconds())
	next := kube.Manifest[leaseSpec]{TypeMeta: kube.Lease.TypeMeta(), Metadata: metav1.ObjectMeta{Name: r.Name}, Spec: spec}
	if lease == nil {
		_, err = e.client.Create(ctx, r, kube.Encode(next))
	} else {
		next.Metadata.ResourceVersion = lease.GetResourceVersion()
		_, err = e.client.Merge(ctx, r, kube.Encode(next))
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return false, nil
	}
	if err == nil {
		e.renewal.observe(spec)
	}
	return err == nil, err
}

func (e *Election) record(ctx context.Context, started time.Time, won bool, err error) {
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

func (e *Election) announce(leading bool) {
	e.log.Info("leadership changed", "leader", leading, "identity", e.identity)
	e.changed(leading)
}

// release spares the next leader the wait. If it fails, the Lease runs out.
func (e *Election) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	r := e.client.Local(kube.Lease, leaderLease)
	lease, _ := e.client.Get(ctx, r)
	if spec, _ := kube.Decode[leaseSpec](lease, "spec"); spec.HolderIdentity == e.identity {
		_, _ = e.client.Merge(ctx, r, kube.Encode(kube.Manifest[*leaseSpec]{Metadata: metav1.ObjectMeta{ResourceVersion: lease.GetResourceVersion()}, Spec: &leaseSpec{}}))
	}
}
