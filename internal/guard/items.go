package guard

import (
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/lists"
)

// Release names one download of a source.
type Release struct {
	Repository string `json:"repository,omitempty"`
	Name       string `json:"release,omitempty"`
}

// Item is what one release gives to one package. Outputs record it, so its JSON must stay readable.
// An output that recorded none yields items with no more than it shows, which may leave the release or the package empty.
type Item struct {
	// Source is set only in a derived catalog, so that a source's output does not depend on the source's name.
	Source string `json:"source,omitempty"`
	Release
	// Folder is where in a directory source the release lies, unless that is the top.
	Folder  string   `json:"folder,omitempty"`
	Package string   `json:"package,omitempty"`
	Bundles []string `json:"bundles,omitempty"`
	// Contents has the short content ID of each of the Bundles, which tells a rebuilt bundle from its earlier form.
	Contents []string `json:"contents,omitempty"`
	// Digest stands for all that the item's file holds, the channels and deprecations included.
	Digest string `json:"digest,omitempty"`
	// Version is set for a single bundle, and not for a whole package.
	Version string `json:"version,omitempty"`
	// Removed is when the release left its source, for an archive that was exported afterwards.
	Removed time.Time `json:"removed,omitzero"`
	// Retained marks bundles that the catalog served from its memory, and that are in no release of their source.
	Retained bool `json:"retained,omitempty"`
	// MayLackParts marks what came from a source that was NeverWhole.
	MayLackParts bool `json:"mayLackParts,omitempty"`
	// Late marks what joined the output while something was being kept in it. The removal bound does not count
	// such items, since they would make a held share look small and so release it.
	Late bool `json:"late,omitempty"`
}

// ShortDigest returns as much of a digest as an output records.
func ShortDigest(digest string) string { return digest[max(0, len(digest)-12):] }

// imageMark starts the short form of a content ID that is an image's digest.
const imageMark = "@"

// ShortContent returns as much of a bundle's content ID as an output records.
func ShortContent(contentID string) string {
	if catalog.IsImageDigest(contentID) {
		return imageMark + ShortDigest(contentID)
	}
	return ShortDigest(contentID)
}

// Only returns the item with those of its bundles that are wanted, by their index.
func (i Item) Only(isWanted func(bundle int) bool) Item {
	subset := i
	subset.Bundles, subset.Contents = nil, nil
	for n, name := range i.Bundles {
		if isWanted(n) {
			subset.Bundles = append(subset.Bundles, name)
			subset.Contents = append(subset.Contents, i.content(n))
		}
	}
	return subset
}

// content returns the content ID of the bundle of that index, or "" if it was not recorded.
func (i Item) content(bundle int) string {
	if bundle >= len(i.Contents) {
		return ""
	}
	return i.Contents[bundle]
}

// isWholePackage is false for a single bundle.
func (i Item) isWholePackage() bool { return i.Version == "" }

func (i Item) mayShareSource(other Item) bool {
	return i.Source == "" || other.Source == "" || i.Source == other.Source
}

// Files has the items in each file of an output, by the file's name.
type Files map[string][]Item

func (f Files) items() []Item { return slices.Concat(slices.Collect(maps.Values(f))...) }

func packagesOf(items []Item) map[string]bool {
	return lists.Set(items, func(item Item) string { return item.Package })
}

// Output is what an output holds.
type Output struct {
	Files Files
	// Written has the latest time at which each file may have been written. What the store learnt before then may be out of date.
	// It is zero for a file that is known to be this store's own work.
	Written map[string]time.Time
	// Polled has, by source, the poll that the output was last changed from. Only an export's folder records that.
	Polled map[string]time.Time
	// RemovedSince is set if the output is meant to hold the archives that left their source after that time.
	RemovedSince time.Time

	// The rest is set only for an export's folder, since a published catalog hands its memory on to a new store.

	Now time.Time
	// Founded is the Evidence.Founded of the last store that could write all that it wanted.
	Founded time.Time
	// Waits is the last Decision.Waits.
	Waits map[string]time.Time
}
