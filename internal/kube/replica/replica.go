// Package replica keeps several daemons together. It elects the one that writes, passes triggers between them,
// and makes a replica that lacks content catch up. Replicas talk through the API server,
// except that one fetches what another's catalogs retain from that one's HTTP port.
package replica

import (
	"crypto/rand"
	"net/netip"
	"os"
	"strings"

	"catalogsync/internal/age/ledger"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// Daemon is this replica.
type Daemon interface {
	// Poll triggers a poll on this replica alone.
	Poll(source string, request sync.Request)
	Ready() error
	// Address is where the others can fetch this replica's memory, and RecallFrom has it fetch that of another.
	Address() netip.AddrPort
	RecallFrom(netip.AddrPort)
	Ages() *ledger.Ledger
	EngineStatus() status.Status
}

// NewIdentity returns this process's name in Leases. Its random part tells a restarted pod from the one before it.
func NewIdentity() string {
	host, _ := os.Hostname()
	return host + "_" + strings.ToLower(rand.Text()[:8])
}
