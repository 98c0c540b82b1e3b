package store

import (
	"iter"
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
)

const keptRevisions = 50

// Source is all that is stored of one source.
type Source struct {
	Progress
	// Records are keyed as the source keys its artifacts.
	Records map[string]Record
	History
}

// Progress is where polling stands.
type Progress struct {
	LastSuccess time.Time `json:"lastSuccess,omitzero"`
	NextRecheck time.Time `json:"nextRecheck,omitzero"`
	// CachedUntil is how long the registry's caches may hide a change. A re-check before then does not settle it.
	CachedUntil time.Time `json:"cachedUntil,omitzero"`
}

// History is what a source held before.
type History struct {
	// Revisions run from the oldest to the newest.
	Revisions []Revision `json:"revisions,omitempty"`
	Removed   []Archive  `json:"removed,omitempty"`
}

// Record is one artifact of a source: a CNR repository, an image tag or a folder.
type Record struct {
	Repository string `json:"repository"`
	// Origin is where the source pointed when the record was last read.
	Origin string `json:"origin,omitempty"`
	// Bundle marks a single bundle, as opposed to a whole package.
	Bundle bool `json:"bundle,omitempty"`
	// Stamp sums up the listing that this record answers. It is empty if the record needs another look.
	Stamp  string   `json:"stamp,omitempty"`
	Served *Release `json:"served,omitempty"`
	// Passed holds the releases above Served that were rejected or skipped, highest first.
	Passed []Release `json:"passed,omitempty"`
	// Findings are about the repository rather than any release.
	Findings []catalog.Finding `json:"findings,omitempty"`
	// HeldAmong is the size of the source when the record's removal was first held, so that later additions do not dilute the share.
	HeldAmong int `json:"heldAmong,omitempty"`
	// Retired is when the config stopped selecting the record. It returns if the config does.
	Retired time.Time `json:"retired,omitzero"`
}

// Release is one download and what became of it.
type Release struct {
	Name string `json:"name,omitempty"`
	// Digest is the source's name for the content.
	Digest string `json:"digest,omitempty"`
	Image  string `json:"image,omitempty"`
	// Archive and Compiled name files of the store.
	Archive  string `json:"archive,omitempty"`
	Compiled string `json:"compiled,omitempty"`
	// Options is the key of the options that gave Compiled or Findings.
	Options string `json:"options,omitempty"`
	// Findings say why the release was rejected. One that was passed over with none is no operator.
	Findings []catalog.Finding `json:"findings,omitempty"`
}

// Archive is a stored original.
type Archive struct {
	Repository string    `json:"repository"`
	Release    string    `json:"release,omitempty"`
	File       string    `json:"file"`
	Removed    time.Time `json:"removed,omitzero"`
}

// Revision is one change to what a source serves.
type Revision struct {
	Time    time.Time `json:"time"`
	Changes []Change  `json:"changes"`
}

// Change is one package's part in a revision.
type Change struct {
	Package string `json:"package"`
	// Kind is added, updated or removed.
	Kind string `json:"change"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Update is what one commit does to a source.
type Update struct {
	Put map[string]Record
	// Delete drops records. What they served stays exportable until retention ends.
	Delete   []string
	Progress *Progress
	Changes  []Change

	// expiry marks the collector's updates, which trim the history.
	expiry bool
}

// Apply returns the source after an update, and leaves the receiver as it was.
func (s Source) Apply(update Update, now time.Time) Source {
	if len(update.Put)+len(update.Delete) > 0 {
		records := make(map[string]Record, len(s.Records)+len(update.Put))
		maps.Copy(records, s.Records)
		for _, key := range update.Delete {
			if old := records[key]; old.Served != nil {
				s.Removed = append(slices.Clip(s.Removed), Archive{old.Repository, old.Served.Name, old.Served.Archive, now})
			}
			delete(records, key)
		}
		maps.Copy(records, update.Put)
		s.Records = records
	}
	if update.Progress != nil {
		s.Progress = *update.Progress
	}
	if len(update.Changes) > 0 {
		kept := s.Revisions[max(0, len(s.Revisions)-keptRevisions+1):]
		s.Revisions = append(slices.Clip(kept), Revision{now, update.Changes})
	}
	return s
}

// Releases yields every release that the record refers to.
func (r Record) Releases() iter.Seq[Release] {
	return func(yield func(Release) bool) {
		for _, passed := range r.Passed {
			if !yield(passed) {
				return
			}
		}
		if r.Served != nil {
			yield(*r.Served)
		}
	}
}
