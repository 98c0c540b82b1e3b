package store

import (
	"errors"
	"maps"
	"slices"

	"catalogsync/internal/store/pack"

	bolt "go.etcd.io/bbolt"
)

// Each entry of the history is a bucket with this one key. bbolt rewrites a whole leaf when one of its keys changes,
// and a large bucket has pages of its own, so a large entry is never written again for the sake of its neighbours.
const historyValueKey = "v"

var historyBucket = []byte("history")

// HistoryEntries are the entries of internal/history, which alone knows their form.
type HistoryEntries map[string][]byte

// TakeHistory hands over the entries that the store had when it was opened. It keeps no copy, so it can do that once.
func (s *Store) TakeHistory() HistoryEntries {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := s.history
	s.history = nil
	return entries
}

// CommitHistory writes some entries durably, or not at all. It deletes those that are nil.
func (s *Store) CommitHistory(entries HistoryEntries) error {
	return s.update(func(tx *bolt.Tx) error {
		all, err := tx.CreateBucketIfNotExists(historyBucket)
		if err != nil {
			return err
		}
		// bbolt splits a page only at the commit, so each key that came out of order would move all the later ones.
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if err := writeHistoryEntry(all, []byte(key), entries[key]); err != nil {
				return err
			}
		}
		return nil
	})
}

func writeHistoryEntry(all *bolt.Bucket, key, value []byte) error {
	if value == nil {
		if all.Bucket(key) == nil {
			return nil
		}
		return all.DeleteBucket(key)
	}
	entry, err := all.CreateBucketIfNotExists(key)
	if err != nil {
		return err
	}
	return put(entry, historyValueKey, value)
}

func (s *Store) readHistory(tx *bolt.Tx) error {
	all := tx.Bucket(historyBucket)
	if all == nil {
		return nil
	}
	s.history = HistoryEntries{}
	return all.ForEach(func(key, _ []byte) error {
		entry := all.Bucket(key)
		if entry == nil {
			return errors.New("an entry of the history is no bucket")
		}
		return each(entry, func(_ string, value []byte) error {
			s.history[string(key)] = append([]byte(nil), value...)
			return nil
		})
	})
}

// Remember keeps some artifacts from Collect for the history, and lets go of others that it was given before.
// It lasts only as long as the process, so the history must say it again before the first collection.
func (s *Store) Remember(artifacts, instead []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range artifacts {
		s.remembered[pack.ParseID(name)]++
	}
	for _, name := range instead {
		id := pack.ParseID(name)
		s.remembered[id]--
		if s.remembered[id] <= 0 {
			delete(s.remembered, id)
		}
	}
}
