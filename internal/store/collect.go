package store

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"catalogsync/internal/age"
	"catalogsync/internal/store/pack"
)

// ownFile spares a user's files, should dataDir be a folder that had others in it.
var ownFile = regexp.MustCompile(`^[0-9a-f]{64}(\.tar\.gz)?$`)

// Collect forgets what was removed or retired before the cutoff, and deletes the content that nothing uses.
// It drops a source that is left with nothing, unless that source is among the active ones.
func (s *Store) Collect(cutoff time.Time, active []string) error {
	if !s.writable() {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	var err error
	for _, name := range s.SourceNames() {
		err = errors.Join(err, s.expire(name, cutoff, slices.Contains(active, name)))
	}
	s.mu.Lock()
	withLeftovers := slices.AppendSeq(slices.Collect(maps.Keys(s.journals)), maps.Keys(s.caches))
	s.mu.Unlock()
	for _, name := range withLeftovers {
		if !slices.Contains(active, name) {
			_, trimErr := s.TrimJournal(name, func(JournalEntry) bool { return false })
			err = errors.Join(err, trimErr, s.Cache(name).Keep(nil))
		}
	}
	return errors.Join(err, s.sweep())
}

func (s *Store) expire(name string, cutoff time.Time, active bool) error {
	old := s.Source(name)
	update := Update{Ages: old.unexpiredAges(age.At(cutoff))}
	for key, record := range old.Records {
		if !record.Retired.IsZero() && record.Retired.Before(cutoff) {
			update.Delete = append(update.Delete, key)
		}
	}
	next := old.Apply(update, cutoff)
	next.Removed = slices.DeleteFunc(slices.Clone(old.Removed), func(r RemovedRelease) bool { return r.Removed.Before(cutoff) })
	if active || len(next.Records)+len(next.Removed) > 0 {
		if len(update.Delete)+len(update.Ages) == 0 && len(next.Removed) == len(old.Removed) {
			return nil
		}
		return s.save(name, next, update)
	}
	if err := s.update(func(tx *bolt.Tx) error { return tx.Bucket(sourcesBucket).DeleteBucket([]byte(name)) }); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sources, name)
	return nil
}

// Sweep deletes the content that nothing uses, and leaves retention alone.
func (s *Store) Sweep() error {
	if !s.writable() {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.sweep()
}

func (s *Store) sweep() error {
	// Only a collection of Go's heap can tell whether the snapshots that were replaced are still being read. Without one, their
	// artifacts would stay until the next sweep, up to an hour later. After every manifest of four real packages had changed,
	// the store took 5.2 MiB with this collection and 7.8 MiB without it.
	if s.hasReplacedReaders() {
		runtime.GC()
	}
	// The packs are read before the lock is taken, since the status must not wait for that.
	if err := errors.Join(s.originals.Scan(), s.compiled.Scan()); err != nil {
		return err
	}
	return errors.Join(s.dropUnused(), s.originals.Compact(), s.compiled.Compact())
}

func (s *Store) hasReplacedReaders() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	named := s.named()
	for id, reader := range s.readers {
		if !named[id] && reader.Value() != nil {
			return true
		}
	}
	return false
}

// named returns the originals and artifacts that records, removals and journals name. It needs mu.
func (s *Store) named() map[pack.ID]bool {
	named := map[pack.ID]bool{}
	for id := range s.remembered {
		named[id] = true
	}
	s.addKeptTrees(named)
	add := func(release Release) {
		named[pack.ParseID(release.ID())], named[pack.ParseID(release.Artifact)] = true, true
	}
	for _, source := range s.sources {
		for _, record := range source.Records {
			for _, release := range record.Releases() {
				add(release)
			}
		}
		for _, removed := range source.Removed {
			add(Release{Original: removed.Original()})
		}
	}
	for _, journal := range s.journals {
		for _, entry := range journal {
			add(entry.Release)
		}
	}
	return named
}

// dropUnused holds the lock throughout, so that no writer can take up content as it goes.
func (s *Store) dropUnused() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	used := s.named()
	for _, held := range s.caches {
		for _, id := range slices.Concat(held.kept, held.put) {
			used[id] = true
		}
	}
	for writer := range s.writers {
		maps.Copy(used, writer.held)
	}
	for id, reader := range s.readers {
		if reader.Value() == nil {
			delete(s.readers, id)
		} else {
			used[id] = true
		}
	}
	failures := errors.Join(s.originals.KeepOnly(used), s.compiled.KeepOnly(used))
	for _, folder := range []string{archivesDir, compiledDir} {
		files, err := os.ReadDir(filepath.Join(s.dir, folder))
		failures = errors.Join(failures, err)
		for _, file := range files {
			if ownFile.MatchString(file.Name()) && !used[pack.ParseID(strings.TrimSuffix(file.Name(), archiveSuffix))] {
				path := filepath.Join(s.dir, folder, file.Name())
				s.handles.Close(path)
				failures = errors.Join(failures, os.Remove(path))
			}
		}
	}
	return failures
}

// Size returns the bytes that the store takes on disk.
func (s *Store) Size() int64 {
	var size int64
	_ = filepath.WalkDir(s.dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil // Files come and go during the walk.
	})
	return size
}
