// Package intern keeps small, long-lived values compactly. Equal values share their memory, since most of what one
// version of an operator says of itself, the one before said too. The others are copied side by side into blocks.
//
// Go never moves a value. One that was allocated during a sync lies among that sync's garbage, and keeps
// a whole page of the heap from being returned to the system.
package intern

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A block is freed once none of its values is in use. It takes one page of the heap, with the allocator's header.
const blockSize = 8<<10 - 8

var current = struct {
	sync.Mutex
	block strings.Builder
	// known has the strings in the block.
	known map[string]string
}{known: map[string]string{}}

// Strings replaces each string with an equal one in a block, which others may already use.
func Strings(texts ...*string) {
	current.Lock()
	defer current.Unlock()
	for _, text := range texts {
		if known, found := current.known[*text]; found {
			*text = known
		} else if *text != "" && len(*text) <= blockSize/8 {
			*text = addToBlock(*text)
		}
	}
}

func addToBlock(text string) string {
	block := &current.block
	if block.Len()+len(text) > block.Cap() {
		block.Reset()
		block.Grow(blockSize)
		clear(current.known)
	}
	block.WriteString(text)
	added := block.String()[block.Len()-len(text):]
	current.known[added] = added
	return added
}

// Blocks holds slices that are seldom equal. The zero value is ready to use, and it is safe for concurrent use.
type Blocks[T any] struct {
	mu    sync.Mutex
	block []T
}

// Clone returns a copy of the items in a block.
func (b *Blocks[T]) Clone(items []T) []T {
	if len(items) == 0 {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.block)+len(items) > cap(b.block) {
		b.block = make([]T, 0, max(len(items), blockSize/int(reflect.TypeFor[T]().Size())))
	}
	b.block = append(b.block, items...)
	return slices.Clip(b.block[len(b.block)-len(items):])
}

// Slices remembers the last few slices that it was given. The zero value is ready to use, and it is safe for concurrent use.
type Slices[T comparable] struct {
	mu     sync.Mutex
	recent [32][]T
	next   int
	blocks Blocks[T]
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
	items = s.blocks.Clone(items)
	s.recent[s.next] = items
	s.next = (s.next + 1) % len(s.recent)
	return items
}

var lists Slices[string]

// List interns some strings in place, and returns an equal slice, which nobody may change.
func List(texts []string) []string {
	for i := range texts {
		Strings(&texts[i])
	}
	return lists.Shared(texts)
}
