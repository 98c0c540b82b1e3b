package guard

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"catalogsync/internal/status"
)

// This file has the rules that stop a write as a whole, and those for an output that is pushed with nobody watching.

// ErrNothingToPublish means that a push has to wait for a source.
var ErrNothingToPublish = errors.New("there is nothing to publish until a source has synced")

// ErrAwaitsMemory means that a catalog is not what it will be once it knows what it served before.
var ErrAwaitsMemory = errors.New("the catalog does not know yet what it served before, so its holds let nothing through; `catalogsync status` says why")

// Refusal says why an output may not change at all but to lose what is blocked, or returns nil.
func (e Evidence) Refusal() error {
	if refused, err := e.CheckSynced(); refused {
		return err
	} else if e.AwaitsMemory {
		return ErrAwaitsMemory
	}
	return nil
}

// CheckSynced fails if nothing is stored of some source. If that is so of all of them, it refuses the export.
func (e Evidence) CheckSynced() (refused bool, err error) {
	var problems []error
	for _, source := range e.Sources {
		if source.neverSynced() && len(source.Stored) == 0 {
			problems = append(problems, fmt.Errorf("nothing is stored of source %s, which has never been synced", source.Name))
		}
	}
	return len(problems) > 0 && len(problems) == len(e.Sources), errors.Join(problems...)
}

// AddPolls notes how each source's last poll went, and reports whether a push may be judged yet. A replica
// that has just become the leader may lag behind what the last leader pushed, so it must first poll every source.
func (e *Evidence) AddPolls(polls []status.Source, leadingSince time.Time) (ready bool) {
	e.sound = true
	for _, source := range e.Sources {
		i := slices.IndexFunc(polls, func(poll status.Source) bool { return poll.Name == source.Name })
		if i < 0 {
			e.sound = false
			continue
		}
		poll := polls[i]
		mayLag := source.ListedAt.Before(leadingSince) && poll.Phase != status.Failed
		if (poll.Phase == status.Pending || mayLag) && !poll.Paused {
			return false
		}
		ready = ready || !poll.Doubts.Has(status.NeverSynced, "")
		e.sound = e.sound && poll.Phase == status.Succeeded
	}
	// A block must reach the image even while nothing else may.
	return (ready && !e.AwaitsMemory) || len(e.Blocks) > 0
}

// CheckFirstPush fails if a registry that has no catalog yet is better left so. It follows AddPolls.
func (e Evidence) CheckFirstPush(empty bool) error {
	if i := slices.IndexFunc(e.Sources, SourceEvidence.neverSynced); i >= 0 {
		return fmt.Errorf("the first push waits for source %s, which has never been synced", e.Sources[i].Name)
	}
	if e.AwaitsMemory {
		return ErrAwaitsMemory
	}
	if empty && !e.sound {
		return ErrNothingToPublish
	}
	return nil
}

// CheckReplacingDamaged fails if an image that has lost a part must stay, since nobody can tell what the part held. It follows AddPolls.
func (e Evidence) CheckReplacingDamaged() error {
	if e.sound {
		return nil
	}
	return errors.New("the registry has lost part of the published catalog, so it is replaced only once every source has synced " +
		"without a problem; or delete its tag")
}

// DropPermissions drops each --allow-removals that was given up to a time, since one is good for a single push.
// It returns the time to pass once a push has used those that are left.
func (e *Evidence) DropPermissions(upTo time.Time) (latest time.Time) {
	latest = upTo
	for i, source := range e.Sources {
		if !source.RemovalsAllowed.After(upTo) {
			e.Sources[i].RemovalsAllowed = time.Time{}
		} else if source.RemovalsAllowed.After(latest) {
			latest = source.RemovalsAllowed
		}
	}
	return latest
}

// Sum changes whenever an output that was last written at that time could be judged otherwise.
// It leaves out the times of later polls, which all have the same effect.
func (e Evidence) Sum(written time.Time) [sha256.Size]byte {
	e.Sources = slices.Clone(e.Sources)
	for i := range e.Sources {
		for _, polled := range []*time.Time{&e.Sources[i].ListedAt, &e.Sources[i].RecheckedAt} {
			if polled.After(written) {
				*polled = time.Time{}
			}
		}
	}
	encoded, _ := json.Marshal([]any{e, e.sound}) // These types cannot make encoding fail.
	return sha256.Sum256(encoded)
}
