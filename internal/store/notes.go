package store

import (
	"errors"
	"maps"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// Notes are small values that are kept across restarts, by key.
type Notes map[string][]byte

// Note returns a value that was kept, or nil.
func (s *Store) Note(key string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.notes[key]
}

// NotesUnder returns the notes whose keys have a prefix.
func (s *Store) NotesUnder(prefix string) Notes {
	s.mu.Lock()
	defer s.mu.Unlock()
	under := maps.Clone(s.notes)
	maps.DeleteFunc(under, func(key string, _ []byte) bool { return !strings.HasPrefix(key, prefix) })
	return under
}

// SetNote is SetNotes for one value.
func (s *Store) SetNote(key string, value []byte) error { return s.SetNotes(Notes{key: value}) }

// SetNotes writes those of the notes that differ, all or none. It deletes those that are empty.
func (s *Store) SetNotes(notes Notes) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	notes = maps.Clone(notes)
	maps.DeleteFunc(notes, func(key string, value []byte) bool { return slices.Equal(s.Note(key), value) })
	if len(notes) == 0 {
		return nil
	}
	if err := s.update(func(tx *bolt.Tx) error { return writeNotes(tx.Bucket(notesBucket), notes) }); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, value := range notes {
		s.notes[key] = value
		if len(value) == 0 {
			delete(s.notes, key)
		}
	}
	return nil
}

func writeNotes(bucket *bolt.Bucket, notes Notes) (err error) {
	for key, value := range notes {
		if len(value) == 0 {
			err = errors.Join(err, bucket.Delete([]byte(key)))
		} else {
			err = errors.Join(err, put(bucket, key, value))
		}
	}
	return err
}
