package export

import (
	"errors"
	"strings"
	"time"

	"catalogsync/internal/guard"
)

// A mark gives a time for a key. Unlike a file's time, it survives a copy or a checkout.
// It is an empty file with all of that in its name, since opm would parse any content.
const (
	// markPrefix is for the poll of each source that the folder was last changed from.
	markPrefix = ".catalogsync-polled@"
	// waitPrefix is for the end of each wait for a minAge, and foundedPrefix for the beginning of a catalog that had to assume ages.
	waitPrefix    = ".catalogsync-waits@"
	foundedPrefix = ".catalogsync-founded@"
	foundedKey    = "catalog"
	markTime      = "20060102T150405.000000000Z"
)

func (f *folder) readMarks(into *guard.Output) {
	// Only a wrong clock can have put these two in the future.
	isPast := func(at time.Time) bool { return time.Until(at) <= maxClockSkew }
	into.Polled, into.Founded = f.marks(markPrefix, isPast), f.marks(foundedPrefix, isPast)[foundedKey]
	into.Waits = f.marks(waitPrefix, func(time.Time) bool { return true })
}

func (f *folder) marks(prefix string, isCredible func(time.Time) bool) map[string]time.Time {
	times := map[string]time.Time{}
	for _, name := range glob(f.root, prefix+"*") {
		key, text, _ := strings.Cut(strings.TrimPrefix(name, prefix), "@")
		at, err := time.Parse(markTime, text)
		if err == nil && at.After(times[key]) && isCredible(at) {
			times[key] = at
		}
	}
	return times
}

// writeMarks changes only those of the waits unless the export has changed a file, so that a checkout stays clean.
// While anything is kept, no mark goes back.
func (f *folder) writeMarks(before guard.Output, evidence guard.Evidence) error {
	if evidence.Refusal() != nil {
		return nil
	}
	err := f.setMarks(waitPrefix, f.decision.Waits)
	if !f.changed {
		return err
	}
	if !evidence.Founded.IsZero() && !f.decision.Partial() {
		err = errors.Join(err, f.setMarks(foundedPrefix, map[string]time.Time{foundedKey: evidence.Founded}))
	}
	polled := map[string]time.Time{}
	for _, source := range evidence.Sources {
		polled[source.Name] = source.ListedAt
		if f.decision.Partial() && before.Polled[source.Name].After(source.ListedAt) {
			polled[source.Name] = before.Polled[source.Name]
		}
	}
	return errors.Join(err, f.setMarks(markPrefix, polled))
}

// setMarks replaces all the marks of one kind.
func (f *folder) setMarks(prefix string, times map[string]time.Time) (err error) {
	current := map[string]bool{}
	for key, at := range times {
		name := prefix + key + "@" + at.UTC().Format(markTime)
		current[name] = true
		err = errors.Join(err, f.root.WriteFile(name, nil, 0o644))
	}
	for _, name := range glob(f.root, prefix+"*") {
		if !current[name] {
			err = errors.Join(err, f.root.Remove(name))
		}
	}
	return err
}
