package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Secrets reads the Secrets of the daemon's namespace. It needs no cluster until one is asked for.
type Secrets struct {
	client func() (*Client, error)

	mu sync.Mutex
	// last holds the values that were asked for, so that polls go on while the API server is down.
	last map[secretKey][]byte
}

type secretKey struct{ name, key string }

// NewSecrets returns a reader that calls client at each read.
func NewSecrets(client func() (*Client, error)) *Secrets {
	return &Secrets{client: client, last: map[secretKey][]byte{}}
}

// Read returns one key of a Secret as it is now. If the API server cannot answer, it returns the last value read.
func (s *Secrets) Read(ctx context.Context, name, key string) ([]byte, error) {
	c, err := s.client()
	if err != nil {
		return nil, err
	}
	secret, err := c.Get(ctx, c.Local(Secret, name))
	s.mu.Lock()
	defer s.mu.Unlock()
	id := secretKey{name, key}
	if last, known := s.last[id]; known && err != nil && !apierrors.IsForbidden(err) {
		return last, nil
	}
	delete(s.last, id)
	if err != nil {
		return nil, err
	}
	if secret == nil {
		return nil, fmt.Errorf("namespace %s has no such Secret", c.namespace)
	}
	// Such a Secret has the key `token` too, and whoever writes an OperatorSource chooses where that is sent.
	if kind, _ := Decode[string](secret, "type"); kind == "kubernetes.io/service-account-token" {
		return nil, errors.New("it is a ServiceAccount's token, which is never sent to a registry")
	}
	data, err := Decode[map[string][]byte](secret, "data")
	value, found := data[key]
	if err != nil || !found {
		return nil, errors.New("the Secret has no such key")
	}
	s.last[id] = value
	return value, nil
}
