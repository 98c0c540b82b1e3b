package replica

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"catalogsync/internal/kube"
)

const (
	// One request that hangs must leave the leader time for another.
	lockTimeout    = renewDeadline / 2
	releaseTimeout = time.Second
)

var errStillHeld = errors.New("the Lease was deleted, but its holder may still be leading")

// LeaseClient is the part of kube.Client that an election uses.
type LeaseClient interface {
	Local(k kube.Kind, name string) kube.Ref
	Get(ctx context.Context, r kube.Ref) (*kube.Object, error)
	Create(ctx context.Context, r kube.Ref, body []byte) (*kube.Object, error)
	Merge(ctx context.Context, r kube.Ref, body []byte) (*kube.Object, error)
}

// leaseLock is how client-go's election reads and writes the Lease. Unlike client-go's own LeaseLock,
// it reports to the Election, and it does not take a deleted Lease for a free one. It is for use by one goroutine at a time.
type leaseLock struct {
	client   LeaseClient
	lease    kube.Ref
	identity string
	// election is told how each request went, which client-go only logs.
	election *Election

	renewal lastRenewal
	// resourceVersion goes into each update, so that only one of two competing updates succeeds.
	resourceVersion string
}

func (l *leaseLock) Identity() string   { return l.identity }
func (l *leaseLock) Describe() string   { return l.lease.String() }
func (l *leaseLock) RecordEvent(string) {}

// Get also returns the record as bytes, which client-go compares to notice a renewal.
func (l *leaseLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	lease, err := l.client.Get(ctx, l.lease)
	if err != nil {
		return nil, nil, l.report(err)
	}
	if lease == nil {
		return nil, nil, apierrors.NewNotFound(schema.GroupResource{Resource: kube.Lease.Plural}, l.lease.Name)
	}
	spec, err := kube.Decode[leaseSpec](lease, "spec")
	if err != nil {
		return nil, nil, l.report(err)
	}
	l.resourceVersion = lease.GetResourceVersion()
	l.renewal.observe(spec)
	if l.renewal.heldByAnother(l.identity) {
		l.election.sawAnotherLeader()
	}
	return &resourcelock.LeaderElectionRecord{
		HolderIdentity: spec.HolderIdentity, LeaseDurationSeconds: spec.LeaseDurationSeconds, LeaderTransitions: spec.LeaseTransitions,
		AcquireTime: metav1.Time(spec.AcquireTime), RenewTime: metav1.Time(spec.RenewTime),
	}, kube.Encode(spec), nil
}

// Create waits for a deleted Lease to expire, because its holder does not know of the deletion yet, and will create it again.
func (l *leaseLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if l.renewal.heldByAnother(l.identity) {
		l.election.sawAnotherLeader()
		return errStillHeld
	}
	return l.write(ctx, l.client.Create, "", record)
}

func (l *leaseLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, l.client.Merge, l.resourceVersion, record)
}

type writeFunc func(ctx context.Context, r kube.Ref, body []byte) (*kube.Object, error)

func (l *leaseLock) write(ctx context.Context, send writeFunc, resourceVersion string, record resourcelock.LeaderElectionRecord) error {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	spec := leaseSpec{
		HolderIdentity: record.HolderIdentity, LeaseDurationSeconds: record.LeaseDurationSeconds, LeaseTransitions: record.LeaderTransitions,
		AcquireTime: metav1.MicroTime(record.AcquireTime), RenewTime: metav1.MicroTime(record.RenewTime),
	}
	sent := time.Now()
	lease, err := send(ctx, l.lease, l.manifest(resourceVersion, spec))
	if err != nil {
		return l.report(err)
	}
	l.resourceVersion = lease.GetResourceVersion()
	l.renewal.observe(spec)
	l.election.renewed(sent)
	return nil
}

// release clears the holder if that is this replica, so that the next leader need not wait. If it fails, the Lease expires anyway.
func (l *leaseLock) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	lease, _ := l.client.Get(ctx, l.lease)
	if spec, _ := kube.Decode[leaseSpec](lease, "spec"); spec.HolderIdentity == l.identity {
		spec.HolderIdentity = ""
		_, _ = l.client.Merge(ctx, l.lease, l.manifest(lease.GetResourceVersion(), spec))
	}
}

func (l *leaseLock) manifest(resourceVersion string, spec leaseSpec) []byte {
	metadata := metav1.ObjectMeta{Name: l.lease.Name, ResourceVersion: resourceVersion}
	return kube.Encode(kube.Manifest[leaseSpec]{TypeMeta: kube.Lease.TypeMeta(), Metadata: metadata, Spec: spec})
}

// report tells the election of an error, and returns it. Losing a race with another replica is no failure, and neither is the end of a campaign.
func (l *leaseLock) report(err error) error {
	if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !errors.Is(err, context.Canceled) {
		l.election.failed(err)
	}
	return err
}
