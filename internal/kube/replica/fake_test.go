package replica

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"catalogsync/internal/kube"
)

// apiServer holds one Lease, and refuses stale writes as a real API server does.
type apiServer struct {
	mu      sync.Mutex
	lease   *kube.Manifest[leaseSpec]
	version int
}

// edit changes the Lease as someone other than a replica would.
func (s *apiServer) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if change(); s.lease != nil {
		s.version++
		s.lease.Metadata.ResourceVersion = strconv.Itoa(s.version)
	}
}

func (s *apiServer) holder() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lease.Spec.HolderIdentity
}

// faults are what is wrong between one replica and the API server.
type faults struct {
	refuse, hang bool
	// replyDelay passes after a request has taken effect.
	replyDelay time.Duration
}

var errRefused = errors.New("connection refused")

// connection is one replica's LeaseClient.
type connection struct {
	server *apiServer
	faults faults
}

func (c *connection) setFaults(f faults) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	c.faults = f
}

func (c *connection) Local(k kube.Kind, name string) kube.Ref { return k.Ref("test", name) }

func (c *connection) Get(ctx context.Context, _ kube.Ref) (*kube.Object, error) {
	return c.request(ctx, func(*apiServer) error { return nil })
}

func (c *connection) Create(ctx context.Context, r kube.Ref, body []byte) (*kube.Object, error) {
	return c.request(ctx, func(s *apiServer) error {
		if s.lease != nil {
			return apierrors.NewAlreadyExists(schema.GroupResource{}, r.Name)
		}
		return s.store(kube.Manifest[leaseSpec]{}, body)
	})
}

func (c *connection) Merge(ctx context.Context, r kube.Ref, body []byte) (*kube.Object, error) {
	return c.request(ctx, func(s *apiServer) error {
		if s.lease == nil {
			return apierrors.NewNotFound(schema.GroupResource{}, r.Name)
		}
		return s.store(*s.lease, body)
	})
}

func (s *apiServer) store(lease kube.Manifest[leaseSpec], patch []byte) error {
	current := lease.Metadata.ResourceVersion
	if err := json.Unmarshal(patch, &lease); err != nil {
		return err
	}
	if lease.Metadata.ResourceVersion != current {
		return apierrors.NewConflict(schema.GroupResource{}, lease.Metadata.Name, errors.New("the object has been modified"))
	}
	s.version++
	lease.Metadata.ResourceVersion = strconv.Itoa(s.version)
	s.lease = &lease
	return nil
}

func (c *connection) request(ctx context.Context, handle func(*apiServer) error) (lease *kube.Object, err error) {
	c.server.mu.Lock()
	f := c.faults
	if !f.refuse && !f.hang {
		if err = handle(c.server); err == nil && c.server.lease != nil {
			lease = &kube.Object{}
			err = lease.UnmarshalJSON(kube.Encode(c.server.lease))
		}
	}
	c.server.mu.Unlock()
	switch {
	case f.refuse:
		return nil, errRefused
	case f.hang:
		<-ctx.Done()
		return nil, ctx.Err()
	}
	time.Sleep(f.replyDelay)
	return lease, err
}
