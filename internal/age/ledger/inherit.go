package ledger

import "maps"

// Inherit takes over what another ledger knows beyond its store, so that a plan judges ages as the daemon does. It must come before any other call.
func (l *Ledger) Inherit(other *Ledger) {
	other.mu.Lock()
	defer other.mu.Unlock()
	l.unsaved, l.shared = maps.Clone(other.unsaved), other.shared
	l.awaitsPeers.Store(other.AwaitsPeers())
}
