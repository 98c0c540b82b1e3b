// Package intern lets equal values share their memory. Most of what one version of an operator says of itself, the one before said too.
package intern

import (
	"slices"
	"sync"
	"unique"
)

// Strings replaces each string with an equal one that others may already use.
func Strings(texts ...*string) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}

// Slices remembers the last few slices that it was given. The zero value is ready to use, and it is safe for concurrent use.
type Slices[T comparable] struct {
	mu     sync.Mutex
	recent [32][]T
	next   int
}

// Shared returns an equal slice, which nobody may change.
func (s *Slices[T]) Shared(items []T) []T {
	if len(items) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, known := range &s.recent {
		if slices.Equal(known, items) {
			return known
		}
	}
	items = slices.Clip(items)
	s.recent[s.next], s.next = items, (s.next+1)%len(s.recent)
	return items
}
