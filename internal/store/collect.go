package store

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// ownFile spares a user's files, should dataDir be a folder that had others in it.
var ownFile = regexp.MustCompile(`^[0-9a-f]{64}(\.tar\.gz)?$`)

// Collect forgets what was removed or retired before the cutoff, and deletes the files that nothing uses.
// It drops a source that is left with nothing, unless that source is among the active ones.
func (s *Store) Collect(cutoff time.Time, active []string) error {
	if s.scratch != nil || s.unwritable != nil {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	var err error
	for _, name := range s.SourceNames() {
		err = errors.Join(err, s.expire(name, cutoff, slices.Contains(active, name)))
	}
	return errors.Join(err, s.sweep())
}

func (s *Store) expire(name string, cutoff time.Time, active bool) error {
	old := s.Source(name)
	update := Update{expiry: true}
	for key, record := range old.Records {
		if !record.Retired.IsZero() && record.Retired.Before(cutoff) {
			update.Delete = append(update.Delete, key)
		}
	}
	next := old.Apply(update, cutoff)
	next.Removed = slices.DeleteFunc(slices.Clone(old.Removed), func(a Archive) bool { return a.Removed.Before(cutoff) })
	if active || len(next.Records)+len(next.Removed) > 0 {
		if len(update.Delete) == 0 && len(next.Removed) == len(old.Removed) {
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

// sweep holds the lock throughout, so that no batch can take up a file as it goes.
func (s *Store) sweep() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	used := maps.Clone(s.held)
	for _, source := range s.sources {
		for _, record := range source.Records {
			for release := range record.Releases() {
				used[archivePath(release.Archive)], used[compiledPath(release.Compiled)] = 1, 1
			}
		}
		for _, removed := range source.Removed {
			used[archivePath(removed.File)] = 1
		}
	}
	var failures error
	for _, folder := range []string{archivesDir, compiledDir} {
		entries, err := os.ReadDir(filepath.Join(s.dir, folder))
		failures = errors.Join(failures, err)
		for _, entry := range entries {
			if path := filepath.Join(folder, entry.Name()); used[path] == 0 && ownFile.MatchString(entry.Name()) {
				failures = errors.Join(failures, os.Remove(filepath.Join(s.dir, path)))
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
