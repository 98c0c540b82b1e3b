package export

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"time"

	"catalogsync/internal/guard"
	"catalogsync/internal/output"
)

// removeBlocked takes what is blocked out of the FBC files that this export has not written. An archive is never changed.
func (f *folder) removeBlocked(before guard.Output, evidence guard.Evidence) {
	if _, isFBC := f.layout.(fbcLayout); !isFBC || len(evidence.Blocks) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(f.holds)) {
		if f.decision.Keep[name] == nil && f.failed[name] == nil {
			continue
		}
		if err := f.removeBlockedFrom(name, before.Written[name], evidence); err != nil {
			f.failed[name] = errors.Join(f.failed[name], err)
		}
	}
}

func (f *folder) removeBlockedFrom(name string, written time.Time, evidence guard.Evidence) error {
	data, err := f.root.ReadFile(name)
	if err != nil {
		return err
	}
	left, items, err := output.WithoutBlocked(data, f.holds[name], evidence)
	switch {
	case err != nil, items != nil && bytes.Equal(left, data):
		return err
	case items == nil:
		return f.delete(name)
	}
	if err := replace(f.root, name, left); err != nil {
		return err
	}
	// The rest of the file is as old as it was, and the guard goes by that.
	_ = f.root.Chtimes(name, time.Time{}, written)
	f.holds[name], f.changed = items, true
	return nil
}
