package store

import (
	"maps"
	"slices"
	"sync/atomic"

	"catalogsync/internal/limit"
	"catalogsync/internal/store/pack"
)

// forkState ties a fork to the store that it came from.
type forkState struct {
	parent *Store
	// room is how many more bytes may be compiled, and full is called when they have been.
	room atomic.Int64
	full func()
}

// Fork returns a dry store that starts as this one stands. Nothing that is done to it reaches this one or the disk, and this one
// collects none of its content until release is called. The fork is for compiling and choosing again, and must not be polled into or closed.
// full is called once more than room has been compiled in it, all of which stays in memory.
func (s *Store) Fork(room limit.Bytes, full func()) (fork *Store, release func()) {
	fork = newStore(s.dir)
	fork.dry, fork.handles, fork.originals = true, s.handles, s.originals
	// Packs with no folder hold only what is put in memory. OpenArtifact turns to the parent for the rest.
	fork.compiled = pack.New("", s.handles, pack.Fast)
	fork.forked = &forkState{parent: s, full: full}
	fork.forked.room.Store(int64(room))

	holder := s.NewWriter()
	s.mu.Lock()
	defer s.mu.Unlock()
	holder.held = s.named()
	fork.sources, fork.notes = maps.Clone(s.sources), maps.Clone(s.notes)
	for source, journal := range s.journals {
		fork.journals[source] = slices.Clip(journal)
	}
	return fork, holder.Close
}

// spend counts compiled bytes against a fork's room. Any other store has no such bound.
func (f *forkState) spend(size int) {
	if f != nil && f.room.Add(-int64(size)) < 0 {
		f.full()
	}
}
