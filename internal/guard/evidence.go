package guard

import (
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/status"
)

// Evidence is what an output is judged by: all that the config and the store say about why a catalog lacks something.
// It travels as JSON to an export whose folder the daemon cannot reach.
type Evidence struct {
	// Derived is set unless the catalog is a source's own.
	Derived bool `json:"derived,omitempty"`
	// Filter is a derived catalog's own, and Curated has the packages of which its curation leaves anything out.
	Filter
	Curated []string `json:"curated,omitempty"`
	// RuledOut has those of which something other than a block does that.
	RuledOut map[string]bool  `json:"ruledOut,omitempty"`
	Sources  []SourceEvidence `json:"sources"`
	// sound is set by AddPolls if the last poll of every source met no problem.
	sound bool

	// Blocks are the catalog's own and those that it inherits. Blocked has, by package, the bundles that they keep out of every channel.
	Blocks  []catalog.Block     `json:"blocks,omitempty"`
	Blocked map[string][]string `json:"blocked,omitempty"`
	// StandIns has, by package, the bundles that are all that is left of a channel which a block has taken a newer one from.
	StandIns map[string][]string `json:"standIns,omitempty"`

	// AwaitsSource has the packages that the catalog leaves out, or serves from its memory, until it has read a source.
	AwaitsSource map[string]bool `json:"awaitsSource,omitempty"`
	// Waiting has, by package, the bundles that a hold keeps back.
	Waiting map[string][]string `json:"waiting,omitempty"`
	// LackChannels has the packages of which a whole channel is waiting.
	LackChannels map[string]bool `json:"lackChannels,omitempty"`
	// Recovered has, by package, the bundles that the store has from the catalog's image or from a replica, and from no source.
	Recovered map[string][]string `json:"recovered,omitempty"`
	// AssumedOld has the packages that a minAge would still hold back had the catalog not begun with them, and until when it would.
	// Founded is when the catalog began, if there are any.
	AssumedOld map[string]time.Time `json:"assumedOld,omitempty"`
	Founded    time.Time            `json:"founded,omitzero"`
	// AwaitsMemory is set while the catalog does not know what it served before.
	AwaitsMemory bool `json:"awaitsMemory,omitempty"`

	// The next two fields are read only while a source MayBeStale.

	// OutByPosition has, by package, the bundles that are kept out for the channels that they are in or for their place in those.
	// A store that is behind can be wrong about that.
	OutByPosition map[string][]string `json:"outByPosition,omitempty"`
	// ChangedAt says when each package last changed in the catalog, as far as its history goes back.
	ChangedAt map[string]time.Time `json:"changedAt,omitempty"`
}

// SourceEvidence is the part of the Evidence that is about one source.
type SourceEvidence struct {
	Name string `json:"name"`
	Selection
	MaxRemovalPercent int `json:"maxRemovalPercent"`
	// Stages has the filters of the earlier stages that all of the source's content passes through.
	Stages []Filter `json:"stages,omitempty"`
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
	// Untrusted has the releases that this store has never served, because only others than the trusted keys have signed them.
	Untrusted []Item `json:"untrusted,omitempty"`
	// TrustsNoKey is set if the config has withdrawn every key.
	TrustsNoKey bool `json:"trustsNoKey,omitempty"`
	// Unconfirmed has the stored releases that are served only because the last poll could not read, accept or remove them.
	Unconfirmed []Release `json:"unconfirmed,omitempty"`
	Faults      []Fault   `json:"faults,omitempty"`
	// ChangedAt says when each package last changed in the source's own catalog. It is read only while a source MayBeStale.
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

// MayBeStale reports whether the last poll has left some of what is stored unconfirmed.
func (s SourceEvidence) MayBeStale() bool {
	return !s.Paused && (s.Unsettled || len(s.Unconfirmed) > 0)
}

func (s SourceEvidence) neverSynced() bool { return s.Doubts.Has(status.NeverSynced, "") }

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
// What is left out later, as by `inferEdges`, needs no entry here, because it is among SourceEvidence.Stored.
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
