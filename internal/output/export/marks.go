package export

import (
	"errors"
	"io/fs"
	"strings"
	"time"

	"catalogsync/internal/guard"
)

// A folder has a mark for each source, which says from which poll it was last changed. Unlike a file's time, that
// survives a copy or a checkout. The mark is an empty file with all of that in its name, since opm would parse any content.
const (
	markPrefix = ".catalogsync-polled@"
	markTime   = "20060102T150405.000000000Z"
)

// readMarks passes over a mark that a wrong clock has put in the future.
func (f *folder) readMarks() (map[string]time.Time, error) {
	names, err := fs.Glob(f.root.FS(), markPrefix+"*")
	polled := map[string]time.Time{}
	for _, name := range names {
		source, text, _ := strings.Cut(strings.TrimPrefix(name, markPrefix), "@")
		at, err := time.Parse(markTime, text)
		if err == nil && at.After(polled[source]) && time.Until(at) <= maxClockSkew {
			polled[source] = at
		}
	}
	return polled, err
}

// writeMarks leaves the marks as they are if the export has changed nothing, so that a checkout stays clean.
// While anything is kept, no mark goes back.
func (f *folder) writeMarks(before map[string]time.Time, sources []guard.SourceEvidence) error {
	if !f.changed {
		return nil
	}
	stale, err := fs.Glob(f.root.FS(), markPrefix+"*")
	current := map[string]bool{}
	for _, source := range sources {
		polled := source.ListedAt
		if f.decision.Partial() && before[source.Name].After(polled) {
			polled = before[source.Name]
		}
		name := markPrefix + source.Name + "@" + polled.UTC().Format(markTime)
		current[name] = true
		err = errors.Join(err, f.root.WriteFile(name, nil, 0o644))
	}
	for _, name := range stale {
		if !current[name] {
			err = errors.Join(err, f.root.Remove(name))
		}
	}
	return err
}
