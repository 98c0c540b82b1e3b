package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const journalSuffix = ".jsonl"

// JournalEntry is a release that was downloaded or compiled, and that no commit may have named yet.
// A source's journal lets a sync that was interrupted go on from where it was.
type JournalEntry struct {
	// Key and Repository are those of the item that the release belongs to.
	Key        string `json:"key"`
	Repository string `json:"repository"`
	Release
}

func (s *Store) journalPath(source string) string {
	return filepath.Join(s.dir, journalDir, url.PathEscape(source)+journalSuffix)
}

func (s *Store) readJournals() {
	for source, data := range s.readFileOfEachSource(journalDir, journalSuffix) {
		for line := range bytes.Lines(data) {
			var entry JournalEntry
			if json.Unmarshal(line, &entry) == nil {
				s.journals[source] = append(s.journals[source], entry)
			}
		}
	}
}

// readFileOfEachSource reads a folder that has a file for each source, named after it.
// It and its callers pass over whatever they cannot read, since that only means downloading it again.
func (s *Store) readFileOfEachSource(folder, suffix string) map[string][]byte {
	contents := map[string][]byte{}
	files, _ := os.ReadDir(filepath.Join(s.dir, folder))
	for _, file := range files {
		if source, err := url.PathUnescape(strings.TrimSuffix(file.Name(), suffix)); err == nil && url.PathEscape(source)+suffix == file.Name() {
			contents[source], _ = os.ReadFile(filepath.Join(s.dir, folder, file.Name()))
		}
	}
	return contents
}

// Journal returns a source's entries, which the caller must not change. What they name may be damaged.
func (s *Store) Journal(source string) []JournalEntry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.journals[source]
}

// AddToJournal adds an entry. It is not flushed and a failure is ignored, since a lost entry costs only a download.
func (s *Store) AddToJournal(source string, entry JournalEntry) {
	s.mu.Lock()
	s.journals[source] = append(s.journals[source], entry)
	s.mu.Unlock()
	if s.writable() {
		_ = appendEntries(s.journalPath(source), entry)
	}
}

// TrimJournal drops the entries that keep does not want. It must not overlap with additions to that source's journal.
func (s *Store) TrimJournal(source string, keep func(JournalEntry) bool) (trimmed bool, err error) {
	all := s.Journal(source)
	kept := slices.DeleteFunc(slices.Clone(all), func(entry JournalEntry) bool { return !keep(entry) })
	if len(kept) == len(all) {
		return false, nil
	}
	s.mu.Lock()
	s.journals[source] = kept
	if len(kept) == 0 {
		delete(s.journals, source)
	}
	s.mu.Unlock()
	if !s.writable() {
		return true, nil
	}
	if err := os.RemoveAll(s.journalPath(source)); err != nil || len(kept) == 0 {
		return true, err
	}
	return true, appendEntries(s.journalPath(source), kept...)
}

func appendEntries(path string, entries ...JournalEntry) error {
	// Starting with a line break keeps these entries apart from a torn one before them.
	lines := bytes.NewBufferString("\n")
	for _, entry := range entries {
		if err := json.NewEncoder(lines).Encode(entry); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, fileMode)
	if err != nil {
		return err
	}
	_, err = lines.WriteTo(file)
	return errors.Join(err, file.Close())
}
