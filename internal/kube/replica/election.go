package replica

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/klog/v2"

	"catalogsync/internal/kube"
)

const (
	leaderLease = "catalogsync"
	// A leader that cannot renew the Lease stops this long after its last renewal, well before the Lease expires.
	renewDeadline = 10 * time.Second
	// The leader renews this often. For the other replicas' tries, client-go stretches it at random, by up to 2.2 times.
	retryPeriod = 2 * time.Second
)

// ElectionState is this replica's part in the election.
type ElectionState struct {
	// Term is nil unless this replica leads. The leader's work must run under it, because it ends before another replica may lead.
	Term context.Context
	// AnotherLeads is set only while that is known, so it is false during an outage.
	AnotherLeads bool
	// Problem is why the Lease cannot be read or written.
	Problem error
}

// Election picks the one replica that writes to the cluster and publishes. client-go decides who holds the Lease,
// and Election adds what it leaves to its caller: stopping a deposed leader's work in time, and campaigning again.
type Election struct {
	lock    *leaseLock
	changed func(leading bool)
	log     *slog.Logger

	mu    sync.Mutex
	state ElectionState
	// endCampaign stops the current campaign, and with it the term.
	endCampaign context.CancelFunc
	// deadline calls endCampaign when a renewal is overdue. It is nil until the campaign has won the Lease.
	deadline *time.Timer
}

// NewElection returns an Election that calls changed after each gain and loss of the Lease.
func NewElection(client LeaseClient, identity string, changed func(leading bool), log *slog.Logger) *Election {
	e := &Election{changed: changed, log: log}
	e.lock = &leaseLock{client: client, lease: client.Local(kube.Lease, leaderLease), identity: identity, election: e}
	return e
}

// State returns what is known now.
func (e *Election) State() ElectionState {
	e.mu.Lock()
	defer e.mu.Unlock()
	state := e.state
	if state.Term != nil && state.Term.Err() != nil {
		state.Term = nil
	}
	return state
}

// Run campaigns until ctx ends, and then releases the Lease.
func (e *Election) Run(ctx context.Context) {
	for ctx.Err() == nil {
		e.campaign(ctx)
	}
	// client-go's ReleaseOnCancel is not used. After a failed renewal it releases the Lease
	// before it stops the leader's work, and it can hold up a shutdown for the whole renewDeadline.
	e.lock.release(context.WithoutCancel(ctx))
}

// campaign waits for the Lease, and leads until it is lost or ctx ends.
func (e *Election) campaign(ctx context.Context) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	e.mu.Lock()
	e.endCampaign, e.deadline = end, nil
	e.mu.Unlock()

	won := make(chan struct{})
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		// client-go would log every failed try. The status reports those, so it gets a logger that discards.
		leaderelection.RunOrDie(klog.NewContext(ctx, klog.Logger{}), leaderelection.LeaderElectionConfig{
			Lock: e.lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { close(won) }, OnStoppedLeading: end},
		})
	})
	select {
	case <-won:
		e.lead(ctx)
	case <-ctx.Done():
	}
}

// lead returns when the term ends.
func (e *Election) lead(term context.Context) {
	e.mu.Lock()
	e.state.Term = term
	e.mu.Unlock()
	e.reportChange(true)
	<-term.Done()
	e.reportChange(false)
}

func (e *Election) reportChange(leading bool) {
	e.log.Info("leadership changed", "leader", leading, "identity", e.lock.identity)
	e.changed(leading)
}

// renewed moves the end of the term. client-go has a deadline too, but counts it
// from the start of the next try, so a slow reply or a paused process could outlast the Lease.
func (e *Election) renewed(requestSent time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.state.AnotherLeads, e.state.Problem = false, nil
	if e.deadline != nil {
		e.deadline.Stop()
	}
	e.deadline = time.AfterFunc(renewDeadline-time.Since(requestSent), e.endCampaign)
}

// sawAnotherLeader ends our term at once, if we have one. client-go would lead on until its deadline.
func (e *Election) sawAnotherLeader() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.state.AnotherLeads, e.state.Problem = true, nil
	if e.deadline != nil {
		e.endCampaign()
	}
}

func (e *Election) failed(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.state.AnotherLeads, e.state.Problem = false, err
}
