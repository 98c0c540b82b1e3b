package compile

import (
	"crypto/sha256"
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"catalogsync/internal/limit"
	"catalogsync/internal/lists"
)

// memoSize bounds the bytes of JSON in a Memo. It holds the CRDs of the few packages that are being read at one time.
const memoSize = 12 << 20

// Memo remembers the manifests that were read last, since most versions of a package repeat the CRDs of the one before.
// It is safe for concurrent use, and nil remembers nothing.
type Memo struct {
	mu     sync.Mutex
	recent *simplelru.LRU[memoKey, contents]
	size   int
}

// memoKey is all that decides what a file is read as.
type memoKey struct {
	sum     [sha256.Size]byte
	limits  limit.Set
	convert bool
}

// NewMemo returns an empty memo.
func NewMemo() *Memo {
	m := new(Memo)
	m.recent, _ = simplelru.NewLRU(math.MaxInt, func(_ memoKey, dropped contents) { m.size -= dropped.size() }) // The bound is above zero.
	return m
}

func (c contents) size() int {
	const objectOverhead = 512
	return lists.Sum(c.objects, func(o object) int { return len(o.Data) + objectOverhead })
}

func (m *Memo) get(key memoKey) (contents, bool) {
	if m == nil {
		return contents{}, false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.recent.Get(key)
}

// add passes over what hardly ever repeats: a file with a CSV, or with anything but manifests.
func (m *Memo) add(key memoKey, found contents) {
	hasCSV := slices.ContainsFunc(found.objects, func(o object) bool { return o.csv != nil })
	if m == nil || hasCSV || len(found.objects) == 0 || len(found.packages)+len(found.metadata) > 0 || found.size() > memoSize/2 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.recent.Contains(key) {
		m.size += found.size()
		m.recent.Add(key, found)
	}
	for m.size > memoSize {
		m.recent.RemoveOldest()
	}
}
