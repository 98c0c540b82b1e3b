package daemon

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"catalogsync/config"
	"catalogsync/internal/output"
	"catalogsync/internal/output/publish"
	"catalogsync/internal/recall"
	"catalogsync/internal/status"
)

func (c *Core) newSearch(dry bool) *recall.Search {
	return recall.NewSearch(recall.Options{
		Ledger: c.ledgers.Recalls, Store: c.store, Build: c.served.Current, Polls: c.engine.Statuses, Log: c.log,
		OpenImage: func(ctx context.Context, to config.Publish) (recall.Image, error) {
			return publish.OpenImage(ctx, to, output.Env{Credentials: c.credentials}, dry)
		},
	})
}

// Record returns a catalog's memory for another replica. It fails with status.ErrUnknownCatalog if there is none to tell.
func (c *Core) Record(name string) (*recall.Record, error) {
	b := c.served.Current()
	found := b.Catalog(name)
	// A catalog that has never had content has not begun, and what it first finds will count as old on every replica.
	if found == nil || !b.Config.HasHolds(name) || found.AwaitsMemory || (found.Curation.Memory.Founded.IsZero() && len(found.Packages()) == 0) {
		return nil, fmt.Errorf("%w: no catalog of that name has holds and a memory", status.ErrUnknownCatalog)
	}
	return recall.ForReplica(b, name)
}

// reachableAt returns where other pods can reach a listener. For one on every address, that is the pod's own.
func reachableAt(listener net.Addr) netip.AddrPort {
	bound, _ := netip.ParseAddrPort(listener.String())
	if !bound.Addr().IsUnspecified() {
		return bound
	}
	own, _ := net.InterfaceAddrs() // With no address to give, other replicas go by the ages alone.
	for _, each := range own {
		if prefix, err := netip.ParsePrefix(each.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			return netip.AddrPortFrom(prefix.Addr(), bound.Port())
		}
	}
	return netip.AddrPort{}
}

func (h clusterHost) Address() netip.AddrPort { return h.address }

func (h clusterHost) RecallFrom(replica netip.AddrPort) {
	h.ledgers.Recalls.AskReplica(replica)
	h.search.Wake()
}
