// Package guard decides what may vanish from an output, such as an export's folder or a published catalog. It is pure.
//
// A source protects what its store holds. An output may hold more, because it outlives stores, so it has this rule of its own.
package guard

import (
	"time"

	"catalogsync/config"
	"catalogsync/internal/status"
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
	// MayLackParts marks what came from a source that was NeverWhole.
	MayLackParts bool `json:"mayLackParts,omitempty"`
	// Late marks what joined the output while something was being kept in it. See Verdicts.ToRecord.
	Late bool `json:"late,omitempty"`
}

// ShortDigest returns as much of a digest as an output records.
func ShortDigest(digest string) string { return digest[max(0, len(digest)-12):] }

// Only returns the item with those of its bundles that are wanted.
func (i Item) Only(wanted map[string]bool) Item {
	subset := i
	subset.Bundles, subset.Contents = nil, nil
	for n, name := range i.Bundles {
		if wanted[name] {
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

func (i Item) mayShareSource(other Item) bool {
	return i.Source == "" || other.Source == "" || i.Source == other.Source
}

// Files has the items in each file of an output, by the file's name.
type Files map[string][]Item

// Output is what an output holds.
type Output struct {
	Files Files
	// Written has the latest time at which each file may have been written. What the store learnt before then may be out of date.
	// It is zero for a file that is known to be this store's own work.
	Written map[string]time.Time
	// Polled has, by source, the poll that the output was last changed from. Only an export's folder records that.
	Polled map[string]time.Time
}

// Catalog is what is known of a catalog at one moment.
type Catalog struct {
	// Packages is a derived catalog's filter.
	Packages config.Names `json:"packages,omitempty"`
	// IncludesDependencies is set if the catalog also serves what those packages need.
	IncludesDependencies bool `json:"includesDependencies,omitempty"`
	// Rules are a derived catalog's, and Curated has the packages of which its curation leaves anything out.
	Rules   []config.Rule `json:"rules,omitempty"`
	Curated []string      `json:"curated,omitempty"`
	// OutByPosition has, by package, the bundles that are kept out for the channels that they are in or for their place in those.
	// A store that is behind can be wrong about that. It is filled only while a source cannot be confirmed.
	OutByPosition map[string][]string `json:"outByPosition,omitempty"`
	// ChangedAt says when each package last changed in the catalog, as far as its history goes back.
	ChangedAt map[string]time.Time `json:"changedAt,omitempty"`
	Sources   []Source             `json:"sources"`
}

// Source is what a source's config and store say about the things that it does not serve.
type Source struct {
	Name string `json:"name"`
	Selection
	MaxRemovalPercent int `json:"maxRemovalPercent"`
	// SingleBundles is set if the source's items are bundles, and not whole packages.
	SingleBundles bool          `json:"singleBundles,omitempty"`
	Doubts        status.Doubts `json:"doubts,omitempty"`
	// Stored has all that is compiled and selected, whether or not it has a place in the catalog.
	Stored []Item `json:"stored,omitempty"`
	// Gone and GoneBundles have what the store served and then saw removed or replaced, unless it has returned.
	Gone        []GoneRelease `json:"gone,omitempty"`
	GoneBundles []GoneBundle  `json:"goneBundles,omitempty"`
	// Withheld has the stored releases that no trusted key is known to have signed.
	Withheld []Release `json:"withheld,omitempty"`
	// Distrusted has those of them whose signatures have been fetched, so that there is no doubt about it.
	Distrusted []Release `json:"distrusted,omitempty"`
	// TrustsNoKey is set if the config has withdrawn every key.
	TrustsNoKey bool `json:"trustsNoKey,omitempty"`
	// Unconfirmed has the stored releases that are served only because the last poll could not read, accept or remove them.
	Unconfirmed []Release `json:"unconfirmed,omitempty"`
	Faults      []Fault   `json:"faults,omitempty"`
	// ChangedAt says when each package last changed in the source's own catalog.
	ChangedAt map[string]time.Time `json:"changedAt,omitempty"`
	// ListedAt is when the last poll began that got a listing. RecheckedAt is the same for one that also compared all content.
	ListedAt    time.Time `json:"listedAt,omitzero"`
	RecheckedAt time.Time `json:"recheckedAt,omitzero"`
	Paused      bool      `json:"paused,omitempty"`
	// Unsettled is set unless the last poll ran to its end with working credentials.
	Unsettled     bool `json:"unsettled,omitempty"`
	ListingCapped bool `json:"listingCapped,omitempty"`
	ListingEmpty  bool `json:"listingEmpty,omitempty"`
	// NeverWhole is set if some file was empty or could not be parsed at every poll on this store, so that a package may lack a part.
	NeverWhole bool `json:"neverWhole,omitempty"`
	// EmptyFiles hold nothing, and ForeignFiles hold something else than a catalog.
	EmptyFiles   []string `json:"emptyFiles,omitempty"`
	ForeignFiles []string `json:"foreignFiles,omitempty"`
	// RemovalsAllowed is when the admin last allowed removals, unless the config has come to select something else since.
	RemovalsAllowed time.Time `json:"removalsAllowed,omitzero"`
}

// GoneRelease is a release that a store no longer serves.
type GoneRelease struct {
	Release
	// At is zero if the store did not keep the time.
	At time.Time `json:"at,omitzero"`
}

// GoneBundle is one form of a bundle that a store no longer serves.
type GoneBundle struct {
	Package string    `json:"package"`
	Name    string    `json:"name"`
	Content string    `json:"content"`
	At      time.Time `json:"at,omitzero"`
}

// Selection is the part of a source's config that leaves things out before they are downloaded.
// What is left out later, as by `inferEdges`, needs no entry here, because it is among Source.Stored.
type Selection struct {
	Repositories config.Names `json:"repositories,omitempty"`
	Packages     config.Names `json:"packages,omitempty"`
	Exclude      config.Names `json:"exclude,omitempty"`
	Pins         config.Names `json:"pins,omitempty"`
	Tags         config.Names `json:"tags,omitempty"`
}

// Fault is a release that the source has, and that cannot be served.
type Fault struct {
	Release
	// Path is where it lies in a directory source. It may hide anything under that path.
	Path string `json:"path,omitempty"`
	// Rejected is set if it was read and refused, and not if it could not be read.
	Rejected bool `json:"rejected,omitempty"`
	// NoOperator is set if it holds something else altogether, as many tags of a repository may.
	NoOperator bool `json:"noOperator,omitempty"`
}

// SelectionOf takes the selection from a source's config.
func SelectionOf(cfg config.Source) Selection {
	return Selection{Repositories: cfg.Repositories, Packages: cfg.Packages, Exclude: cfg.Exclude, Pins: cfg.Pins, Tags: cfg.Tags}
}

func (s Selection) config() config.Source {
	return config.Source{Repositories: s.Repositories, Packages: s.Packages, Exclude: s.Exclude, Pins: s.Pins}
}
