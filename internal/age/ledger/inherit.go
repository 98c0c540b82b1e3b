package ledger

import "maps"

// Inherit takes over what another ledger knows beyond its store, so that a plan judges ages as the daemon does.
func (l *Ledger) Inherit(other *Ledger) {
	other.mu.Lock()
	unsaved, shared, awaitsPeers := maps.Clone(other.unsaved), other.shared, other.awaitsPeers
	other.mu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unsaved, l.shared, l.awaitsPeers = unsaved, shared, awaitsPeers
}
