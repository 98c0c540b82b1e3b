package export

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"catalogsync/internal/archive"
	"catalogsync/internal/guard"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
)

// planOf returns the plan for the archives of a sound source. Each release is written like "db@1".
func planOf(releases ...string) plan {
	source := guard.SourceEvidence{Name: "ops", MaxRemovalPercent: 50, ListedAt: time.Now().Add(time.Minute)}
	files := guard.Files{}
	for _, release := range releases {
		repository, name, _ := strings.Cut(release, "@")
		item := guard.Item{Release: guard.Release{Repository: repository, Name: name}, Package: repository, Bundles: []string{release}}
		files[release+".tar.gz"] = []guard.Item{item}
		source.Stored = append(source.Stored, item)
	}
	return plan{Files: files, Evidence: guard.Evidence{Sources: []guard.SourceEvidence{source}}}
}

// streamOf returns what Send would write, had it failed to read one of the files.
func streamOf(t *testing.T, p plan, unreadable string) *bytes.Buffer {
	var stream bytes.Buffer
	entries := tar.NewWriter(&stream)
	encoded, err := json.Marshal(p)
	h.Check(t, err)
	h.Check(t, archive.WriteFile(entries, archive.File{Path: planEntry, Data: encoded}))
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		if name == unreadable {
			h.Check(t, entries.WriteHeader(&tar.Header{Name: name, PAXRecords: map[string]string{failureRecord: "it is damaged"}}))
		} else {
			h.Check(t, archive.WriteFile(entries, archive.File{Path: name, Data: []byte("{}\n")}))
		}
	}
	h.Check(t, entries.Flush())
	return &stream
}

func mustSave(t *testing.T, dir string, p plan, unreadable string) Result {
	t.Helper()
	result, err := Save(dir, true, streamOf(t, p, unreadable))
	h.Check(t, err)
	return result
}

func namesIn(t *testing.T, dir, pattern string) string {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	h.Check(t, err)
	return strings.NewReplacer(dir+"/", "", ".tar.gz", "").Replace(strings.Join(paths, " "))
}

func TestWhatAFolderHoldsAfterAnExport(t *testing.T) {
	for name, c := range map[string]struct {
		next          []string
		change        func(*guard.SourceEvidence)
		unreadable    string
		want, problem string
		kept          []string
	}{
		"a release is replaced": {next: []string{"cache@1", "db@2"}, want: "cache@1 db@2"},
		"a package has gone":    {next: []string{"cache@1"}, want: "cache@1"},
		"a failure hides a package": {
			next: []string{"cache@2"},
			change: func(s *guard.SourceEvidence) {
				s.Doubts = status.Doubts{{Reason: status.DownloadFailed, Repository: "db"}}
			},
			want: "cache@2 db@1", kept: []string{"db@1.tar.gz"}, problem: "db@1.tar.gz is kept from an earlier export",
		},
		"a successor cannot be read": {
			next: []string{"cache@2", "db@2"}, unreadable: "db@2.tar.gz",
			want: "cache@2 db@1", kept: []string{"db@1.tar.gz"}, problem: "what replaces it could not be written",
		},
		"the store is older than the folder's mark": {
			next:   []string{"cache@1", "db@1", "queue@1"},
			change: func(s *guard.SourceEvidence) { s.ListedAt = time.Now().Add(-time.Hour) },
			want:   "cache@1 db@1", problem: "queue@1.tar.gz is not added",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			mustSave(t, dir, planOf("cache@1", "db@1"), "")
			next := planOf(c.next...)
			if c.change != nil {
				c.change(&next.Evidence.Sources[0])
			}
			result := mustSave(t, dir, next, c.unreadable)
			h.Equal(t, "the archives", namesIn(t, dir, "*.tar.gz"), c.want)
			h.Equal(t, "what is kept", result.Kept, c.kept)
			h.Equal(t, "there is a problem", result.Problems != nil, c.problem != "")
			h.Contains(t, fmt.Sprint(result.Problems), c.problem)
		})
	}
}

func TestAStreamThatEndsEarlyDeletesNothing(t *testing.T) {
	dir := t.TempDir()
	mustSave(t, dir, planOf("cache@1", "db@1"), "")
	stream := streamOf(t, planOf("cache@2", "db@2"), "")
	stream.Truncate(stream.Len() - 1024) // That is the last entry's header and its one block.
	_, err := Save(dir, true, stream)
	h.Contains(t, fmt.Sprint(err), "ended early")
	h.Equal(t, "the archives", namesIn(t, dir, "*.tar.gz"), "cache@1 cache@2 db@1")

	mustSave(t, dir, planOf("cache@3", "db@3"), "")
	h.Equal(t, "the archives after the next export", namesIn(t, dir, "*.tar.gz"), "cache@3 db@3")
}

func TestAnExportDeletesOnlyItsOwnFiles(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"mine@1.tar.gz", "notes.partial", "db@1.tar.gz.partial"} {
		h.Check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
	}
	mustSave(t, dir, planOf("cache@1"), "")
	h.Equal(t, "the files", namesIn(t, dir, "[a-z]*"), "cache@1 mine@1 notes.partial")
}

func TestARemovedArchiveOutlivesItsStoreUntilRetentionEnds(t *testing.T) {
	dir, first, next := t.TempDir(), planOf("cache@1", "db@1"), planOf("cache@1")
	removed := time.Now().Add(-time.Hour)
	first.Files["db@1.tar.gz"][0].Removed = removed
	mustSave(t, dir, first, "")

	next.RemovedSince = removed.Add(-time.Minute)
	h.Check(t, mustSave(t, dir, next, "").Problems)
	h.Equal(t, "the archives within retention", namesIn(t, dir, "*.tar.gz"), "cache@1 db@1")
	next.RemovedSince = removed.Add(time.Minute)
	mustSave(t, dir, next, "")
	h.Equal(t, "the archives after it", namesIn(t, dir, "*.tar.gz"), "cache@1")
}

func TestTheMarkMovesOnlyWhenTheFolderChanges(t *testing.T) {
	dir := t.TempDir()
	markAfter := func(release string, polled time.Duration) string {
		p := planOf(release)
		p.Evidence.Sources[0].ListedAt = time.Now().Add(polled)
		mustSave(t, dir, p, "")
		return namesIn(t, dir, markPrefix+"*")
	}
	first := markAfter("db@1", time.Minute)
	h.Equal(t, "the mark after a poll that changed nothing", markAfter("db@1", 2*time.Minute), first)
	if last := markAfter("db@2", 3*time.Minute); last <= first || strings.Contains(last, " ") {
		t.Errorf("the mark was %s, and after a change it is %s", first, last)
	}
}

func TestEachLayoutKnowsItsFiles(t *testing.T) {
	for name, want := range map[string][2]bool{
		"db/catalogsync.json":       {true, false},
		"_catalog/catalogsync.json": {true, false},
		"db/catalog.json":           {false, false},
		"../catalogsync.json":       {false, false},
		"a/db/catalogsync.json":     {false, false},
		"db@1.0.0.tar.gz":           {false, true},
		"../db@1.0.0.tar.gz":        {false, false},
		fileName("../a b", "-1/2"):  {false, true},
	} {
		h.Equal(t, name+" is an FBC's, and an archive", [2]bool{fbcLayout{}.owns(name), archiveLayout{}.owns(name)}, want)
	}
	if a, b := fileName("a/b", "1"), fileName("a:b", "1"); a == b {
		t.Errorf("two repositories share the file %s", a)
	}
}
