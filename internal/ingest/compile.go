package ingest

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"
	"sync"
	"weak"

	"golang.org/x/sync/semaphore"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/artifact"
	"catalogsync/internal/compile"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/lists"
	"catalogsync/internal/store"
)

// A release of up to this many bytes takes one slot, and a larger one takes more.
const bytesPerSlot = 32 << 20

// A slot is given this much of a memory limit. Parsed YAML is several times the size of its text.
const memoryPerSlot = 4 * bytesPerSlot

// Slots bounds the compiling that goes on at once. That is what takes processor and memory, so all sources share one Slots.
type Slots struct {
	count int64
	free  *semaphore.Weighted

	mu sync.Mutex
	// memo is held by the batches alone, so it takes no memory between polls.
	memo weak.Pointer[compile.Memo]
}

// NewSlots returns a slot for each processor, and fewer if the process has a memory limit that they could pass.
func NewSlots() *Slots {
	count := min(int64(runtime.GOMAXPROCS(0)), max(1, debug.SetMemoryLimit(-1)/memoryPerSlot))
	return &Slots{count: count, free: semaphore.NewWeighted(count)}
}

// sharedMemo returns the memo of the batches that are running, so that its bound holds for all sources together.
func (s *Slots) sharedMemo() *compile.Memo {
	s.mu.Lock()
	defer s.mu.Unlock()
	memo := s.memo.Value()
	if memo == nil {
		memo = compile.NewMemo()
		s.memo = weak.Make(memo)
	}
	return memo
}

// acquire waits for room for a release of that many bytes, and returns the function that frees it.
func (s *Slots) acquire(ctx context.Context, size int64) (free func(), err error) {
	slots := min(1+size/bytesPerSlot, s.count)
	return func() { s.free.Release(slots) }, s.free.Acquire(ctx, slots)
}

// compileOriginal compiles a release from the store. It fails with store.ErrDamaged if the original is not whole.
func (b *Batch) compileOriginal(ctx context.Context, release store.Release) (obtained, error) {
	if release.Tree != "" {
		return b.compileTree(ctx, release)
	}
	free, err := b.Slots.acquire(ctx, 0)
	if err != nil {
		return obtained{}, err
	}
	defer free()
	blob, err := b.Store.Archive(release.Original)
	if err != nil {
		return obtained{}, err
	}
	files, err := archive.Unpack(blob, b.Limits)
	return b.compile(release, archive.Unpacked{Files: files, Err: err})
}

func (b *Batch) compileTree(ctx context.Context, release store.Release) (obtained, error) {
	tree, err := b.Store.Tree(release.Tree)
	if err != nil {
		return obtained{}, err
	}
	names := lists.Map(tree, func(file store.TreeFile) string { return file.Path })
	// The limits may have been lowered since the tree was stored.
	budget, size := archive.Budget{Limits: b.Limits, OfCatalog: compile.IsFBC(names)}, int64(0)
	for _, file := range tree {
		size += file.Size
		if err == nil {
			err = budget.Spend(file.Path, file.Size)
		}
	}
	if err != nil {
		return b.compile(release, archive.Unpacked{Err: err})
	}
	free, err := b.Slots.acquire(ctx, size)
	if err != nil {
		return obtained{}, err
	}
	defer free()
	if budget.OfCatalog {
		return b.compileFBC(release, tree, names)
	}
	room, giveBack := treeBuffers.borrow(size)
	defer giveBack()
	files, err := b.Store.ReadFiles(tree, room)
	if err != nil {
		return obtained{}, err
	}
	return b.compile(release, archive.Unpacked{Files: files})
}

// compileFBC holds one blob at a time, and stores each piece as it is made.
func (b *Batch) compileFBC(release store.Release, tree []store.TreeFile, names []string) (obtained, error) {
	var failure error
	read := func(i int) []byte {
		files, err := b.Store.ReadFiles(tree[i:i+1], nil)
		failure = cmp.Or(failure, err)
		if err != nil {
			return nil
		}
		return files[0].Data
	}
	sink := func(content artifact.Content) bool { return b.writes.PutContent(content) == nil }
	draft, notes := safely(func() (*artifact.Draft, []finding.Note) {
		return compile.FBC(names, read, sink, b.compileOptions(release.Image))
	})
	if failure != nil {
		return obtained{}, failure
	}
	return b.conclude(release, draft, notes)
}

func (b *Batch) compile(release store.Release, unpacked archive.Unpacked) (obtained, error) {
	if unpacked.Err != nil {
		release.Options, release.Findings = b.optionsKey(release), unreadable(unpacked.Err)
		return obtained{release: release}, nil
	}
	draft, notes := safely(func() (*artifact.Draft, []finding.Note) {
		return b.memo.Compile(unpacked.Files, b.compileOptions(release.Image))
	})
	return b.conclude(release, draft, notes)
}

// conclude stores and opens the release's artifact. A release that is rejected comes back with findings and no error.
func (b *Batch) conclude(release store.Release, draft *artifact.Draft, notes []finding.Note) (obtained, error) {
	release.Options = b.optionsKey(release)
	if draft == nil {
		release.Findings = append(release.Findings, catalog.FindingsOf(notes)...)
		return obtained{release: release}, nil
	}
	var err error
	if release.Artifact, err = b.writes.PutArtifact(draft); err != nil {
		return obtained{}, err
	}
	opened, err := b.Store.OpenArtifact(release.Artifact)
	return obtained{release: release, artifact: opened}, err
}

// safely turns a crash into a rejection. Otherwise an archive that crashed the compiler would do so at every start.
func safely(compile func() (*artifact.Draft, []finding.Note)) (draft *artifact.Draft, notes []finding.Note) {
	defer func() {
		if cause := recover(); cause != nil {
			var report finding.Report
			report.Add(finding.InternalError, "the compiler failed, which is a bug: %v", cause)
			draft, notes = nil, report.Notes
		}
	}()
	return compile()
}

func unreadable(err error) []catalog.Finding {
	if limit.IsExceeded(err) {
		return []catalog.Finding{catalog.Findingf(finding.LimitExceeded, "%v", err)}
	}
	return []catalog.Finding{catalog.Findingf(finding.BadArchive, "%v", err)}
}
