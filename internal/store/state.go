package store

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/age"
	"catalogsync/internal/diff"
	"catalogsync/internal/intern"
	"catalogsync/internal/signature"
	"catalogsync/internal/source"
)

const keptReplaced = 20

// Source is all that is stored of one source.
type Source struct {
	Progress
	// Records are keyed as the source keys its items.
	Records map[string]Record
	// Migrating is set on a source from a store of format 1, until it has been compiled again and its bundles have ages.
	Migrating bool
	// Ages says since when the source has shown each bundle, by package name.
	Ages map[string]age.Sightings
	History
}

// History is what a source held before.
type History struct {
	// Revisions are those that format 1 recorded, from the oldest to the newest. internal/history has them too, and all later ones.
	Revisions []Revision `json:"revisions,omitempty"`
	// Filled is set once the source has served something.
	Filled  bool             `json:"filled,omitempty"`
	Removed []RemovedRelease `json:"removed,omitempty"`
	// Replaced has the names of the last releases that were served until another took their place, by repository.
	Replaced map[string][]string `json:"replaced,omitempty"`
}

// Record is what is stored of one item of a source: a CNR repository, an image tag or a folder.
type Record struct {
	Repository string `json:"repository"`
	// Origin is where the source pointed when the item was last read.
	Origin string `json:"origin,omitempty"`
	// SingleBundle marks one bundle, as opposed to a whole package.
	SingleBundle bool `json:"bundle,omitempty"`
	// GraphHint is what the source said of the package's upgrade graph when the item was last read.
	GraphHint source.GraphHint `json:"graphHint,omitzero"`
	// Fingerprint sums up the listing and the settings that this record answers. If it is empty, the next poll reads the item.
	Fingerprint string   `json:"stamp,omitempty"`
	Served      *Release `json:"served,omitempty"`
	// Withheld takes the place of Served while no trusted key is known to have signed that release. Its findings say why.
	Withheld *Release `json:"withheld,omitempty"`
	// WithheldPackages are those that it holds, so that no other source's copy takes their place.
	WithheldPackages []string `json:"withheldPackages,omitempty"`
	// SignaturesDue is set while a release is withheld, and its signatures have not been fetched since the keys changed.
	SignaturesDue bool `json:"signaturesDue,omitempty"`
	// Rejected has the releases that were tried before Served, the best first.
	Rejected []Release `json:"passed,omitempty"`
	// HeldAtPin is the pin for whose sake Served stays, after a file-based catalog has withdrawn that version.
	HeldAtPin string `json:"heldAtPin,omitempty"`
	// Findings are about the repository rather than any release.
	Findings []catalog.Finding `json:"findings,omitempty"`
	// ReadFailed is set while the last attempt to read the item has failed.
	ReadFailed bool `json:"readFailed,omitempty"`
	// HeldAmong is set while the item's removal is held. It is how many items the source
	// served when the hold began, so that later additions do not make the share look small.
	HeldAmong int `json:"heldAmong,omitempty"`
	// HeldAmongPackages is the same count of packages.
	HeldAmongPackages int `json:"heldAmongPackages,omitempty"`
	// AwaitsReplacement is set while the removal is held because the source points elsewhere, and not all has arrived from there.
	AwaitsReplacement bool `json:"awaitsReplacement,omitempty"`
	// Retired is when the config stopped selecting the item. It is served again if the config selects it again.
	Retired time.Time `json:"retired,omitzero"`
}

// Release is one download and what became of it.
type Release struct {
	Name string `json:"name,omitempty"`
	// Digest is the source's name for the content.
	Digest string `json:"digest,omitempty"`
	Image  string `json:"image,omitempty"`
	Original
	// Artifact names the compiled form.
	Artifact string `json:"compiled,omitempty"`
	// Options is the key of the options that gave Artifact or Findings.
	Options string `json:"options,omitempty"`
	// Findings say why the release was rejected. One that was rejected with none is no operator.
	Findings []catalog.Finding `json:"findings,omitempty"`
	// CatalogImage is set if it is no operator because it is an index image.
	CatalogImage bool `json:"catalogImage,omitempty"`
	// Evidence has the signatures of an image that holds the release.
	Evidence signature.Evidence `json:"evidence,omitzero"`
}

// RemovedRelease is what a removed item served. Its original is kept until retention ends.
type RemovedRelease struct {
	Repository string             `json:"repository"`
	Release    string             `json:"release,omitempty"`
	Archive    string             `json:"file,omitempty"`
	Tree       string             `json:"tree,omitempty"`
	Removed    time.Time          `json:"removed,omitzero"`
	Evidence   signature.Evidence `json:"evidence,omitzero"`
}

// Original returns the release's original.
func (r RemovedRelease) Original() Original { return Original{r.Archive, r.Tree} }

// Revision is one change to what a source served, as format 1 recorded it.
type Revision struct {
	Time    time.Time      `json:"time"`
	Changes []diff.Package `json:"changes"`
}

// Update is what one commit does to a source.
type Update struct {
	Put map[string]Record
	// Delete drops records. What they served stays exportable until retention ends.
	Delete   []string
	Progress *Progress
	// Migrated ends the source's migration.
	Migrated bool
	// Ages replaces the sightings of the packages that it names.
	Ages map[string]age.Sightings
}

// Apply returns the source after an update, and leaves the receiver as it was.
func (s Source) Apply(update Update, now time.Time) Source {
	if len(update.Put)+len(update.Delete) > 0 {
		records := make(map[string]Record, len(s.Records)+len(update.Put))
		maps.Copy(records, s.Records)
		for _, key := range update.Delete {
			if last := records[key].LastGood(); last != nil {
				s.Removed = append(slices.Clip(s.Removed), RemovedRelease{records[key].Repository, last.Name, last.Archive, last.Tree, now, last.Evidence})
			}
			delete(records, key)
		}
		maps.Copy(records, update.Put)
		s.Records, s.Replaced = records, s.replacedAfter(update.Put)
	}
	s.Ages = s.agesAfter(update.Ages)
	if update.Progress != nil {
		s.Progress = *update.Progress
	}
	s.Migrating = s.Migrating && !update.Migrated
	for _, record := range update.Put {
		s.Filled = s.Filled || record.Served != nil
	}
	return s
}

func (s Source) replacedAfter(put map[string]Record) map[string][]string {
	replaced := maps.Clone(s.Replaced)
	for key, record := range put {
		old := s.Records[key]
		if old.Served == nil || record.Served == nil || old.Served.Name == record.Served.Name {
			continue
		}
		if replaced == nil {
			replaced = map[string][]string{}
		}
		names := replaced[old.Repository]
		replaced[old.Repository] = append(slices.Clip(names[max(0, len(names)-keptReplaced+1):]), old.Served.Name)
	}
	return replaced
}

// Releases returns every release that the record refers to, the best first. The caller must not change them.
func (r Record) Releases() []Release {
	if last := r.LastGood(); last != nil {
		return append(slices.Clip(r.Rejected), *last)
	}
	return r.Rejected
}

// LastGood returns the release that is served, or that would be but for its signatures. It is nil if there is none.
func (r Record) LastGood() *Release { return cmp.Or(r.Served, r.Withheld) }

// Interned returns an equal record that takes less memory, for one that is going to be kept.
func (r Record) Interned() Record {
	intern.Strings(&r.Repository, &r.Origin, &r.Fingerprint)
	if r.Served != nil {
		served := *r.Served
		intern.Strings(&served.Name, &served.Digest, &served.Image, &served.Archive, &served.Tree, &served.Artifact, &served.Options)
		served.Evidence = served.Evidence.Interned()
		r.Served = &served
	}
	return r
}

// Retire returns the record as one that the config no longer selects. Its retention starts now, unless it has already.
func (r Record) Retire() Record {
	if r.Retired.IsZero() {
		r.Retired = time.Now().UTC()
	}
	return r
}
