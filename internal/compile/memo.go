package compile

import (
	"crypto/sha256"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// memoSize bounds the bytes of JSON in a Memo. It holds the CRDs of the few packages that are being read at one time.
const memoSize = 12 << 20

// Memo remembers the manifests that were read last, since most versions of a package repeat the CRDs of the one before.
// All who share one must have the same limits and conversion. It is safe for concurrent use, and nil remembers nothing.
type Memo struct {
	mu     sync.Mutex
	recent *simplelru.LRU[[sha256.Size]byte, contents]
	size   int
}

// NewMemo returns an empty memo.
func NewMemo() *Memo {
	m := new(Memo)
	m.recent, _ = simplelru.NewLRU(math.MaxInt, func(_ [sha256.Size]byte, dropped contents) { m.size -= dropped.size() }) // The bound is above zero.
	return m
}

func (c contents) size() (size int) {
	const objectOverhead = 512
	for _, o := range c.objects {
		size += len(o.json) + objectOverhead
	}
	return size
}

func (m *Memo) get(sum [sha256.Size]byte) (contents, bool) {
	if m == nil {
		return contents{}, false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.recent.Get(sum)
}

// add passes over what hardly ever repeats: a file with a CSV, or with anything but manifests.
func (m *Memo) add(sum [sha256.Size]byte, found contents) {
	hasCSV := slices.ContainsFunc(found.objects, func(o object) bool { return o.csv != nil })
	if m == nil || hasCSV || len(found.objects) == 0 || len(found.packages)+len(found.metadata) > 0 || found.size() > memoSize/2 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.recent.Contains(sum) {
		m.size += found.size()
		m.recent.Add(sum, found)
	}
	for m.size > memoSize {
		m.recent.RemoveOldest()
	}
}

// detach gives an object its own copy of each name. They were cut from the text of its file, and would keep all of that in memory.
func (o *object) detach() {
	o.apiVersion, o.kind, o.name = strings.Clone(o.apiVersion), strings.Clone(o.kind), strings.Clone(o.name)
	for i := range o.crd.provides {
		gvk := &o.crd.provides[i]
		gvk.Group, gvk.Kind, gvk.Version = strings.Clone(gvk.Group), strings.Clone(gvk.Kind), strings.Clone(gvk.Version)
	}
	for i, version := range o.crd.unserved {
		o.crd.unserved[i] = strings.Clone(version)
	}
}
