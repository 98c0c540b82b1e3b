package export

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"time"

	"catalogsync/internal/archive"
	"catalogsync/internal/guard"
	"catalogsync/internal/output"
	"catalogsync/internal/redact"
	"catalogsync/internal/store"
)

// The stream is a tar. Its first entry is the plan, and then each file of the plan has one.
const (
	planEntry = "plan.json"
	// failureRecord is the PAX record that says why an entry lacks its content.
	failureRecord = "CATALOGSYNC.failure"
)

// plan comes first, so that the receiver can decide what to keep before it overwrites anything.
type plan struct {
	Files    guard.Files    `json:"files"`
	Evidence guard.Evidence `json:"known"`
	// RemovedSince is set if the export is to hold what was removed since then.
	RemovedSince time.Time `json:"removedSince,omitzero"`
}

// file is one file of an export, which is read only when its turn comes.
type file struct {
	name  string
	items []guard.Item
	read  func() ([]byte, error)
}

// Request says what to export.
type Request struct {
	Catalog           string
	Archives, Removed bool
}

// Send writes the stream that Save takes. A file that cannot be read is marked as such, passed to unreadable, and harms no other.
func Send(w io.Writer, content *output.Content, from *store.Store, request Request, unreadable func(error)) error {
	var files []file
	if request.Archives {
		files = archiveFiles(content, from, request.Removed)
	} else {
		files = fbcFiles(content)
	}
	header := plan{Files: guard.Files{}, Evidence: content.Evidence}
	if request.Removed {
		header.RemovedSince = time.Now().Add(-content.Retention)
	}
	for _, f := range files {
		header.Files[f.name] = f.items
	}
	encoded, err := json.Marshal(header)
	if err != nil {
		return err
	}
	entries := tar.NewWriter(w)
	if err := archive.WriteFile(entries, archive.File{Path: planEntry, Data: encoded}); err != nil {
		return err
	}
	for _, f := range files {
		data, err := f.read()
		if err == nil {
			err = archive.WriteFile(entries, archive.File{Path: f.name, Data: data})
		} else {
			unreadable(err)
			err = entries.WriteHeader(&tar.Header{Name: f.name, PAXRecords: map[string]string{failureRecord: redact.Line(err.Error())}})
		}
		if err != nil {
			return err
		}
	}
	return entries.Close()
}

func fbcFiles(c *output.Content) []file {
	var files []file
	items := c.FBCItems()
	for _, name := range slices.Sorted(maps.Keys(items)) {
		member, _ := c.Package(name)
		files = append(files, file{path.Join(name, fbcFile), items[name], func() ([]byte, error) { return c.FBCFile(member.Package) }})
	}
	return files
}

func readPlan(entries *tar.Reader) (p plan, err error) {
	header, err := entries.Next()
	if err == nil && header.Name != planEntry {
		err = errors.New("it does not start with a plan")
	}
	if err == nil {
		err = json.NewDecoder(entries).Decode(&p)
	}
	if err != nil {
		return plan{}, fmt.Errorf("read the export's stream: %w", err)
	}
	return p, nil
}
