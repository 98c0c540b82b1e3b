package store

import (
	"strings"

	"catalogsync/internal/store/pack"
)

// A note under this prefix has the name of a tree that no record need name, and keeps that tree from Collect.
const keptTreePrefix = "tree/"

// KeptTrees returns the names of the trees that KeepTrees has been given, by their keys.
func (s *Store) KeptTrees() map[string]string {
	trees := map[string]string{}
	for key, tree := range s.NotesUnder(keptTreePrefix) {
		trees[strings.TrimPrefix(key, keptTreePrefix)] = string(tree)
	}
	return trees
}

// KeepTrees makes trees durable, and keeps each from Collect until its key is given an empty name. Their writers must still be open.
func (s *Store) KeepTrees(changes map[string]string) error {
	if s.writable() {
		if err := s.originals.Sync(); err != nil {
			return s.writeError(err)
		}
	}
	notes := Notes{}
	for key, tree := range changes {
		notes[keptTreePrefix+key] = []byte(tree)
	}
	return s.SetNotes(notes)
}

// addKeptTrees needs mu.
func (s *Store) addKeptTrees(to map[pack.ID]bool) {
	for key, tree := range s.notes {
		if strings.HasPrefix(key, keptTreePrefix) {
			to[pack.ParseID(string(tree))] = true
		}
	}
}

// Hold keeps a tree that is stored already from Collect, until the writer is closed.
func (w *Writer) Hold(tree string) { w.hold(pack.ParseID(tree)) }
