package export

import (
	"archive/tar"
	"cmp"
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
	if refusal := planned.Evidence.Refusal(); refusal != nil {
		// A block must reach an earlier export all the same, and the guard lets nothing else change.
		if _, err := os.Stat(dir); err != nil || len(planned.Evidence.Blocks) == 0 {
			return Result{}, refusal
		}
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
	before.RemovedSince = planned.RemovedSince
	f.holds = maps.Clone(before.Files)
	f.decision = guard.Judge(before, planned.Files, planned.Evidence)
	err = f.update(entries, planned, before)

	_, unsynced := planned.Evidence.CheckSynced()
	problems := []error{cmp.Or(planned.Evidence.Refusal(), unsynced), f.decision.Err(func(file string) (name, fate string) {
		if before.Files[file] == nil {
			return file, "is not added"
		}
		return file, "is kept from an earlier export"
	})}
	for _, name := range slices.Sorted(maps.Keys(f.failed)) {
		problems = append(problems, fmt.Errorf("%s: %w", name, f.failed[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(before.Files)) {
		if f.holds[name] != nil && (f.decision.Keep[name] != nil || f.failed[name] != nil) {
			f.Kept = append(f.Kept, name)
		}
	}
	f.Problems = errors.Join(problems...)
	return f.Result, errors.Join(err, f.layout.remember(root, f.holds))
}

// folder is the state of one export.
type folder struct {
	Result
	root   *os.Root
	layout layout
	// started becomes the modification time of each file, since what the store learns during a long export is not in it.
	started  time.Time
	decision guard.Decision
	// holds is what the folder has at this moment.
	holds  guard.Files
	failed map[string]error
	// changed is set once a file has come, gone, or got other content.
	changed bool
}

func (f *folder) read() (guard.Output, error) {
	files, err := f.layout.read(f.root)
	if err != nil {
		return guard.Output{}, err
	}
	before := guard.Output{Files: files, Written: map[string]time.Time{}, Now: f.started}
	f.readMarks(&before)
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

func (f *folder) update(entries *tar.Reader, planned plan, before guard.Output) error {
	if err := f.prepare(); err != nil {
		return err
	}
	if err := f.receive(entries, planned.Files); err != nil {
		return err
	}
	due, postponed := f.decision.Deletions(f.failed)
	for _, name := range postponed {
		f.failed[name] = errors.New("it is kept, since what replaces it could not be written")
	}
	for _, name := range due {
		if err := f.delete(name); err != nil {
			return err
		}
	}
	f.removeBlocked(before, planned.Evidence)
	return f.writeMarks(before, planned.Evidence)
}

// delete takes a file of an earlier export away.
func (f *folder) delete(name string) error {
	if err := f.remove(name); err != nil {
		return err
	}
	delete(f.holds, name)
	f.changed = true
	f.Deleted++
	return nil
}

// prepare clears what an export that was killed left half written, and makes sure that the next one would know this one's files.
func (f *folder) prepare() error {
	for _, pattern := range []string{"*" + stagedSuffix, "*/*" + stagedSuffix} {
		for _, name := range glob(f.root, pattern) {
			if f.layout.owns(strings.TrimSuffix(name, stagedSuffix)) && f.remove(name) != nil {
				f.failed[name] = errors.New("it is half written, and cannot be deleted")
			}
		}
	}
	expected := maps.Clone(f.decision.Write)
	maps.Copy(expected, f.holds)
	return f.layout.remember(f.root, expected)
}

func (f *folder) receive(entries *tar.Reader, planned guard.Files) error {
	for awaited := maps.Clone(planned); len(awaited) > 0; {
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
	items := f.decision.Write[name]
	if items == nil {
		return nil
	}
	data, err := f.layout.finish(data, items)
	if err != nil {
		return err
	}
	if err := replace(f.root, name, data); err != nil {
		return err
	}
	// Some file systems refuse this, and the time that they gave the file does nearly as well.
	_ = f.root.Chtimes(name, time.Time{}, f.started)
	f.changed = f.changed || !reflect.DeepEqual(f.holds[name], items)
	f.holds[name] = items
	f.Written++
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

// glob passes over what cannot be read. Its patterns are constants, so it has no other way to fail.
func glob(root *os.Root, pattern string) []string {
	names, _ := fs.Glob(root.FS(), pattern)
	return names
}
