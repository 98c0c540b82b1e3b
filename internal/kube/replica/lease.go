package replica

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Lease that has not been renewed for this long has expired.
const leaseDuration = 15 * time.Second

type leaseSpec struct {
	HolderIdentity       string           `json:"holderIdentity"`
	LeaseDurationSeconds int              `json:"leaseDurationSeconds,omitempty"`
	AcquireTime          metav1.MicroTime `json:"acquireTime,omitzero"`
	RenewTime            metav1.MicroTime `json:"renewTime,omitzero"`
	LeaseTransitions     int              `json:"leaseTransitions,omitempty"`
}

// lastRenewal is the latest renewal of a Lease that this replica has seen.
// Its age counts from when we saw it, so the replicas' clocks need not agree.
type lastRenewal struct {
	spec   leaseSpec
	seenAt time.Time
}

func (r *lastRenewal) observe(spec leaseSpec) {
	if spec.HolderIdentity != r.spec.HolderIdentity || !spec.RenewTime.Equal(&r.spec.RenewTime) {
		r.spec, r.seenAt = spec, time.Now()
	}
}

func (r *lastRenewal) age() time.Duration { return time.Since(r.seenAt) }

// held reports whether the Lease has a holder and has not expired.
func (r *lastRenewal) held() bool { return r.spec.HolderIdentity != "" && r.age() < leaseDuration }

func (r *lastRenewal) heldByAnother(identity string) bool {
	return r.held() && r.spec.HolderIdentity != identity
}
