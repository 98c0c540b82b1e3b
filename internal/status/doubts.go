package status

import (
	"fmt"
	"slices"

	"catalogsync/internal/lists"
)

// Reason is why some of a source's content is in doubt.
type Reason string

// The reasons for doubt. The first three are about a whole source, and the others about one repository.
const (
	// NeverSynced means that no poll of the source has succeeded on this store.
	NeverSynced Reason = "never-synced"
	// NeverFilled means that the source has shown nothing so far, which is also what a misspelled or unreadable one does.
	NeverFilled Reason = "never-filled"
	// Unparsed means that a file of a file-based catalog cannot be parsed. Any package, or a part of one, may be in it.
	Unparsed Reason = "unparsed"
	// ListingFailed means that the last poll could not list the repository.
	ListingFailed Reason = "listing-failed"
	// DownloadFailed means that the last attempt to read one of the repository's items failed.
	DownloadFailed Reason = "download-failed"
	// Damaged means that both stored forms of an item are damaged.
	Damaged Reason = "damaged"
	// Unverified means that an item is stored and not served, and that its signatures have not been fetched since the keys changed.
	Unverified Reason = "unverified"
	// RemovalHeld means that an item is gone from the source, and is served until an admin confirms that.
	RemovalHeld Reason = "removal-held"
)

// Doubt is one way in which what is served may not be what the source holds.
type Doubt struct {
	Reason     Reason `json:"reason"`
	Repository string `json:"repository,omitempty"`
	// Packages are those that are served from the repository. There are none if nothing of it has ever arrived.
	Packages []string `json:"packages,omitempty"`
	// File is the one that cannot be parsed.
	File string `json:"file,omitempty"`
	// Missing is set if content may be absent. Otherwise it is only out of date, since its last good form is served.
	Missing bool `json:"missing"`
}

func (d Doubt) String() string {
	switch d.Reason {
	case NeverSynced:
		return "the source has never been synced"
	case NeverFilled:
		return "the source has never held a package"
	case Unparsed:
		return fmt.Sprintf("the file %s cannot be parsed", d.File)
	case Damaged:
		return fmt.Sprintf("the stored files of repository %s are damaged", d.Repository)
	case Unverified:
		return fmt.Sprintf("the signatures of repository %s have not been fetched since the keys changed", d.Repository)
	case RemovalHeld:
		return fmt.Sprintf("removals from repository %s are held", d.Repository)
	}
	return fmt.Sprintf("repository %s cannot be read", d.Repository)
}

// Doubts is the one value that says whether a source's content is whole, and if it is not, where and why.
// It follows from the store alone, so a command that opens the store gets the same answer as the daemon did.
type Doubts []Doubt

// Missing returns the first doubt under which content may be absent.
// While there is one, a package's absence proves nothing, and nothing may be deleted on the strength of it.
func (d Doubts) Missing() (Doubt, bool) {
	return lists.Find(d, func(doubt Doubt) bool { return doubt.Missing })
}

// Has reports whether there is a doubt for that reason about a repository or, with "", about the whole source.
func (d Doubts) Has(reason Reason, repository string) bool {
	return slices.ContainsFunc(d, func(doubt Doubt) bool { return doubt.Reason == reason && doubt.Repository == repository })
}
