// Package replica keeps several daemons together. It elects the one that writes, passes triggers between them,
// and makes a replica that lacks content catch up. Replicas talk to each other only through the API server.
package replica

import (
	"crypto/rand"
	"os"
	"strings"

	"catalogsync/sync"
)

// Poller triggers a poll on this replica alone.
type Poller interface {
	Poll(source string, request sync.Request)
}

// NewIdentity returns this process's name in Leases. Its random part tells a restarted pod from the one before it.
func NewIdentity() string {
	host, _ := os.Hostname()
	return host + "_" + strings.ToLower(rand.Text()[:8])
}
