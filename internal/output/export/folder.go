package export

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"catalogsync/internal/guard"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
)

// stagedSuffix marks a file that is still being written.
const stagedSuffix = ".partial"

// maxClockSkew is how far ahead of ours the clock of another machine that writes to the folder may be.
const maxClockSkew = time.Hour

// Result is what an export did to a folder.
type Result struct {
	Written, Deleted int
	// Kept has the files of an earlier export that were left as they were, and not by choice.
	Kept []string
	// Problems says why, and what else could not be exported. The rest of the export is done all the same.
	Problems error
}

// Save writes a stream from Send into a folder. Only when the stream has ended well does it delete what an earlier export left.
func Save(dir string, archives bool, stream io.Reader) (Result, error) {
	started := time.Now()
	entries := tar.NewReader(stream)
	planned, err := readPlan(entries)
	if err != nil {
		return Result{}, err
	}
	unsynced := unsyncedSources(planned.Known)
	if len(unsynced) == len(planned.Known.Sources) && len(unsynced) > 0 {
		return Result{}, errors.Join(unsynced...)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return Result{}, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Result{}, err
	}
	defer root.Close()
	f := &folder{root: root, started: started, layout: fbcLayout{}, failed: map[string]error{}}
	if archives {
		f.layout = archiveLayout{}
	}
	before, err := f.read()
	if err != nil {
		return Result{}, fmt.Errorf("read the earlier export: %w", err)
	}
	f.holds = maps.Clone(before.Files)
	// A store that was lost no longer has the removed archives, which are then the only copies.
	maps.DeleteFunc(before.Files, func(name string, items []guard.Item) bool {
		return planned.Files[name] == nil && !planned.RemovedSince.IsZero() && items[0].Removed.After(planned.RemovedSince)
	})
	verdicts := guard.Judge(before, planned.Files, planned.Known)
	f.planned, f.kept = verdicts.ToRecord(before.Files, planned.Files), verdicts.Kept()
	if err = f.prepare(); err == nil {
		err = f.receive(entries)
	}
	if err == nil {
		err = f.removeStale(before.Files)
	}
	if err == nil {
		err = f.writeMarks(before.Polled, planned.Known.Sources)
	}
	result := Result{Written: f.written, Deleted: f.deleted}
	problems := slices.Concat(unsynced, []error{verdicts.Err(func(file string) (name, fate string) {
		if before.Files[file] == nil {
			return file, "is not added"
		}
		return file, "is kept from an earlier export"
	})})
	for _, name := range slices.Sorted(maps.Keys(f.failed)) {
		problems = append(problems, fmt.Errorf("%s: %w", name, f.failed[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(before.Files)) {
		if f.kept[name].Keeps() || f.failed[name] != nil {
			result.Kept = append(result.Kept, name)
		}
	}
	result.Problems = errors.Join(problems...)
	return result, errors.Join(err, f.layout.remember(root, f.holds))
}

func unsyncedSources(known guard.Catalog) []error {
	var problems []error
	for _, source := range known.Sources {
		if source.Doubts.Has(status.NeverSynced, "") && len(source.Stored) == 0 {
			problems = append(problems, fmt.Errorf("nothing is stored of source %s, which has never been synced", source.Name))
		}
	}
	return problems
}

// folder is the state of one export.
type folder struct {
	root   *os.Root
	layout layout
	// started becomes the modification time of each file, since what the store learns during a long export is not in it.
	started time.Time
	// planned is what the stream brings, and holds is what the folder has at this moment.
	planned, holds   guard.Files
	kept             map[string]guard.Verdict
	failed           map[string]error
	written, deleted int
	// changed is set once a file has come, gone, or got other content.
	changed bool
}

func (f *folder) read() (guard.Output, error) {
	files, err := f.layout.read(f.root)
	if err != nil {
		return guard.Output{}, err
	}
	polled, err := f.readMarks()
	if err != nil {
		return guard.Output{}, err
	}
	before := guard.Output{Files: files, Written: map[string]time.Time{}, Polled: polled}
	for name := range files {
		info, err := f.root.Stat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			delete(files, name)
		case err != nil:
			return guard.Output{}, err
		case time.Until(info.ModTime()) > maxClockSkew:
			// A wrong clock wrote the file. Going by that time would hold its removals until the time has come.
		default:
			before.Written[name] = info.ModTime()
		}
	}
	return before, nil
}

// prepare clears what an export that was killed left half written, and makes sure that the next one would know this one's files.
func (f *folder) prepare() error {
	for _, pattern := range []string{"*" + stagedSuffix, "*/*" + stagedSuffix} {
		staged, err := fs.Glob(f.root.FS(), pattern)
		if err != nil {
			return err
		}
		for _, name := range staged {
			if f.layout.owns(strings.TrimSuffix(name, stagedSuffix)) && f.remove(name) != nil {
				f.failed[name] = errors.New("it is half written, and cannot be deleted")
			}
		}
	}
	expected := maps.Clone(f.planned)
	maps.Copy(expected, f.holds)
	return f.layout.remember(f.root, expected)
}

func (f *folder) receive(entries *tar.Reader) error {
	for awaited := maps.Clone(f.planned); len(awaited) > 0; {
		header, err := entries.Next()
		if err != nil {
			return fmt.Errorf("the export's stream ended early: %w", err)
		}
		name := header.Name
		if awaited[name] == nil || !f.layout.owns(name) {
			return fmt.Errorf("%q is not the name of a file to export", name)
		}
		delete(awaited, name)
		data, err := io.ReadAll(entries)
		if err != nil {
			return fmt.Errorf("the export's stream ended early: %w", err)
		}
		if failure, failed := header.PAXRecords[failureRecord]; failed {
			f.failed[name] = errors.New(redact.Line(failure))
		} else if err := f.write(name, data); err != nil {
			f.failed[name] = err
		}
	}
	return nil
}

func (f *folder) write(name string, data []byte) error {
	if f.kept[name].Keeps() {
		return nil
	}
	data, err := f.layout.finish(data, f.planned[name])
	if err == nil {
		err = replace(f.root, name, data)
	}
	if err == nil {
		// Some file systems refuse this, and the time that they gave the file does nearly as well.
		_ = f.root.Chtimes(name, time.Time{}, f.started)
		f.changed = f.changed || !reflect.DeepEqual(f.holds[name], f.planned[name])
		f.holds[name] = f.planned[name]
		f.written++
	}
	return err
}

func (f *folder) removeStale(earlier guard.Files) error {
	// An earlier release of a whole package may be its last copy, if the release that replaces it could not be written.
	unreplaced := map[string]bool{}
	for name := range f.failed {
		for _, item := range f.planned[name] {
			unreplaced[item.Repository] = unreplaced[item.Repository] || (item.Version == "" && item.Removed.IsZero())
		}
	}
	for name, items := range earlier {
		if f.planned[name] != nil || f.kept[name].Keeps() {
			continue
		}
		if unreplaced[items[0].Repository] {
			f.failed[name] = errors.New("it is kept, since what replaces it could not be written")
			continue
		}
		if err := f.remove(name); err != nil {
			return err
		}
		delete(f.holds, name)
		f.changed = true
		f.deleted++
	}
	return nil
}

func (f *folder) remove(name string) error {
	if err := f.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if path.Dir(name) != "." {
		_ = f.root.Remove(path.Dir(name)) // It stays if the user has put anything in it.
	}
	return nil
}

// replace never leaves half a file under the name.
func replace(root *os.Root, name string, data []byte) error {
	staged := name + stagedSuffix
	err := root.MkdirAll(path.Dir(name), 0o755)
	if err == nil {
		err = root.WriteFile(staged, data, 0o644)
	}
	if err == nil {
		err = root.Rename(staged, name)
	}
	if err != nil {
		_ = root.Remove(staged)
	}
	return err
}
