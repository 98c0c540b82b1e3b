package replica

import (
	"context"
	"errors"
	"maps"
	stdsync "sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/kube"
	"catalogsync/internal/loop"
	"catalogsync/sync"
)

const (
	// Ready replicas renew this Lease to show that one of them is ready. Its annotations carry triggers.
	peersLease       = "catalogsync-replicas"
	peersRenewPeriod = leaseDuration / 3
	// A Lease expires with no event from the watch, so we also look at it this often.
	peersCheckPeriod = time.Second
)

// PeersState is what this replica knows of the others.
type PeersState struct {
	// Loading is set until the first read of the Lease has succeeded or failed.
	Loading        bool
	AnotherIsReady bool
	Problem        error
}

// peer is this replica, as one of those that share the Lease.
type peer struct {
	client   *kube.Client
	lease    kube.Ref
	identity string
	daemon   Daemon
}

// Peers exchanges readiness, triggers and ages with the other replicas, through a Lease that they all write.
type Peers struct {
	peer
	ages           *ages
	changed        func()
	wake, wakeAges chan struct{}

	// These belong to exchange.
	renewal   lastRenewal
	renewedAt time.Time
	// seen holds the annotations that have been acted on. It is nil until the Lease has been listed.
	seen map[string]string

	mu stdsync.Mutex
	// unsent holds the annotations of the triggers that have not been written yet.
	unsent      map[string]string
	state       PeersState
	agesProblem error
}

// NewPeers returns a Peers that calls changed when Loading or AnotherIsReady changes. It must be called before the first poll.
func NewPeers(client *kube.Client, identity string, daemon Daemon, changed func()) *Peers {
	daemon.Ages().JoinReplicas()
	self := peer{client, client.Local(kube.Lease, peersLease), identity, daemon}
	return &Peers{
		peer: self, ages: &ages{peer: self, ledger: daemon.Ages()}, changed: changed,
		wake: make(chan struct{}, 1), wakeAges: make(chan struct{}, 1), unsent: map[string]string{}, state: PeersState{Loading: true},
	}
}

// WakeAges follows a change to the catalogs, or the end of a poll.
func (p *Peers) WakeAges() { loop.Wake(p.wakeAges) }

// State returns what is known now.
func (p *Peers) State() PeersState {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.state
	state.Problem = errors.Join(state.Problem, p.agesProblem)
	return state
}

// ShareTrigger makes the other replicas poll a source too. It does not block.
func (p *Peers) ShareTrigger(source string, request sync.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key, value := p.triggerAnnotation(source, request)
	p.unsent[key] = value
	loop.Wake(p.wake)
}

// Run follows and writes the Lease until ctx ends.
func (p *Peers) Run(ctx context.Context) {
	cache := p.client.Watch(ctx, p.lease, func() {
		loop.Wake(p.wake)
		p.WakeAges()
	})
	var running stdsync.WaitGroup
	defer running.Wait()
	// Ages wait for the disk, which must not hold up a renewal.
	running.Go(func() {
		repeat(ctx, p.wakeAges, func() {
			problem := p.ages.exchange(ctx, cache)
			p.mu.Lock()
			defer p.mu.Unlock()
			p.agesProblem = problem
		})
	})
	repeat(ctx, p.wake, func() { p.exchange(ctx, cache) })
}

func repeat(ctx context.Context, wake <-chan struct{}, exchange func()) {
	for ctx.Err() == nil {
		exchange()
		loop.Wait(ctx, wake, time.After(peersCheckPeriod))
	}
}

func (p *Peers) exchange(ctx context.Context, cache *kube.Cache) {
	// These come before the read, so that a list which arrives in between cannot make the Lease look absent.
	loading, listed := cache.Loading(), cache.Listed()
	lease := cache.Get(p.lease.Name)
	spec, _ := kube.Decode[leaseSpec](lease, "spec")
	p.renewal.observe(spec)
	if listed {
		p.receiveTriggers(lease)
	}
	err := p.write(ctx, listed && p.renewalDue() && p.daemon.Ready() == nil)

	next := PeersState{Loading: loading, AnotherIsReady: p.renewal.heldByAnother(p.identity), Problem: errors.Join(cache.Problem(), err)}
	p.mu.Lock()
	previous := p.state
	p.state = next
	p.mu.Unlock()
	if next.Loading != previous.Loading || next.AnotherIsReady != previous.AnotherIsReady {
		p.changed()
	}
}

// renewalDue is false just after any replica's renewal, because one is enough to show that some replica is ready.
func (p *Peers) renewalDue() bool {
	return time.Since(p.renewedAt) > peersRenewPeriod && (!p.renewal.held() || p.renewal.age() > peersRenewPeriod)
}

func (p *Peers) receiveTriggers(lease *kube.Object) {
	annotations := map[string]string{}
	if lease != nil {
		maps.Copy(annotations, lease.GetAnnotations())
	}
	for key, value := range annotations {
		// The triggers in the first list are skipped, because this replica's first poll covers them.
		if p.seen != nil && p.seen[key] != value {
			p.pollIfTrigger(key, value)
		}
	}
	p.seen = annotations
}

// write sends the triggers that are waiting. With renew, it also says that this replica is ready.
func (p *Peers) write(ctx context.Context, renew bool) error {
	p.mu.Lock()
	triggers := maps.Clone(p.unsent)
	p.mu.Unlock()
	if len(triggers) == 0 && !renew {
		return nil
	}
	lease := kube.Manifest[leaseSpec]{TypeMeta: kube.Lease.TypeMeta(), Metadata: metav1.ObjectMeta{Name: p.lease.Name, Annotations: triggers}}
	if renew {
		lease.Spec = leaseSpec{HolderIdentity: p.identity, LeaseDurationSeconds: int(leaseDuration.Seconds()), RenewTime: metav1.NowMicro()}
	}
	_, err := p.client.Merge(ctx, p.lease, kube.Encode(lease))
	if apierrors.IsNotFound(err) {
		_, err = p.client.Create(ctx, p.lease, kube.Encode(lease))
	}
	if err != nil {
		return err
	}
	if renew {
		p.renewedAt = time.Now()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// A trigger that came in during the write has a new value, and stays.
	maps.DeleteFunc(p.unsent, func(key, value string) bool { return triggers[key] == value })
	return nil
}
