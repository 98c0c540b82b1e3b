// Package source is the contract between the sync engine and the places that it polls.
// A new kind of source is a package that implements it, and a line in internal/daemon/sources.go.
package source

import (
	"cmp"
	"context"
	"io"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/archive"
	"catalogsync/internal/finding"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/signature"
	"catalogsync/internal/source/credentials"
)

// Settings are all that a source is made from.
type Settings struct {
	Config      config.Source
	Limits      config.Limits
	Credentials credentials.Reader
	// Transport retries, paces and counts requests. It belongs to the source.
	Transport *httpclient.Transport
	Cache     Cache
	// Whole returns the config that is in use, whose `registries` can change while the source lasts. It may be nil.
	Whole func() *config.Config
}

// Origin is Source's, for a source that embeds its settings.
func (s Settings) Origin() string {
	return cmp.Or(s.Config.Image, s.Config.Path, strings.TrimRight(s.Config.Endpoint, "/")+"/"+s.Config.RegistryNamespace)
}

// Close is Source's too.
func (s Settings) Close() { s.Transport.Close() }

// Source is a registry namespace, a folder or a file-based catalog. It outlives a poll, so it keeps only what saves work and cannot go stale.
type Source interface {
	// Origin says where the source points, for the status. A change of origin is the admin's own decision, and holds no removals.
	Origin() string
	Traits() Traits
	// View lists the source for one poll. It fails unless it has the whole list, or knows what the list lacks.
	View(ctx context.Context, poll Poll) (View, error)
	// Close drops idle connections.
	Close()
}

// Poll is what one poll asks of a source.
type Poll struct {
	// Recheck forbids shortcuts, such as taking a file's size and time as proof that it has not changed.
	Recheck bool
	// Keys is nil if no signature is checked. A source only fetches signatures. Ingest judges them, so one that fetches none serves nothing.
	Keys *signature.Keys
}

// Traits says how a kind of source differs from a registry of whole packages, which has none of them.
type Traits struct {
	// ItemsAreBundles is set if every item is a single bundle.
	ItemsAreBundles bool
	// KeysArePaths is set if an item's key says where it lies in a folder, so that one which fails may hide those under it.
	KeysArePaths bool
	// IsCatalog is set if each item is a package of a file-based catalog. Such a package has one release,
	// so its pin names the last version to serve. Only such a source uses its cache.
	IsCatalog bool
}

// View is a source as one poll sees it: one listing, one set of credentials, one checkout. It is safe for concurrent use.
type View interface {
	Listing() Listing
	// Lookup reads an item that the listing does not show.
	Lookup(ctx context.Context, key string) (Item, error)
	// Resolve says what content a release has now.
	Resolve(ctx context.Context, item Item, release string) (Ref, error)
	// Fetch streams that content to the receiver. It tries once, and if it fails, what the receiver got is discarded.
	Fetch(ctx context.Context, item Item, ref Ref, into Receiver) error
	// CheckAccess fails if the credentials have stopped working, or with ErrUnverifiable if it cannot tell.
	CheckAccess(ctx context.Context) error
	Close()
}

// SignedView is the View of a source of images.
type SignedView interface {
	// Evidence returns the signatures of an image that holds the content with that digest. It is given what
	// is stored about that content, so that it can spare the requests, and it returns that if it fails.
	Evidence(ctx context.Context, repository, digest string, earlier signature.Evidence) (signature.Evidence, error)
}

// Receiver takes a release's content, either file by file or as one archive.
type Receiver interface {
	// File reads size bytes from content. Of two files with one path, the later counts.
	File(path string, size int64, content io.Reader) error
	// Cached is File for content that is in the source's cache.
	Cached(path string, size int64, id CacheID)
	// Copy gives a file that was received a second path.
	Copy(path, from string)
	// Image names the image that is being read, in place of the Ref's.
	Image(name string)
	// Reserve waits until an archive of that size may be held in memory.
	Reserve(size int64) error
	// Archive takes a tar.gz that is to be kept as it is. It is held against expected, unless that is nil.
	Archive(blob []byte, expected *archive.Expected)
}

// Listing is what a source holds.
type Listing struct {
	Items []Item
	// Partial, if set, says why items may be missing. Keys are then repository names.
	Partial string
	// Failed has the repositories that could not be listed. What is stored of them stays.
	Failed map[string]error
	// Unselected has the repositories that were not listed because the config leaves them out.
	Unselected []string
	// TokenWarning, if set, says why the credentials may be having no effect.
	TokenWarning string
	// HidesChanges is set if an item can get new content and keep its fingerprint, as a tag does that is pushed again.
	HidesChanges bool
	// UnmatchedTags has the entries of `tags` that match no item.
	UnmatchedTags []string
	// Unparsed has the files that cannot be parsed. Any item, or a part of one, may be in them.
	Unparsed []string
	// Empty has the files that hold nothing, and whose names suit a catalog. Items may have been in them before.
	Empty []string
	// Foreign has the files that hold something else than a catalog. An item that one is named after may have been in it before.
	Foreign []string
	// Notes are findings about the source's files, and not about one of its releases.
	Notes []finding.Note
	// BuiltAsOne is set if the items come out of one build, so that a listing which has shrunk a lot casts doubt on every absence.
	BuiltAsOne bool
	// Refused, if set, says why the source's one image is not trusted. It was not read, so the listing says nothing else.
	Refused *finding.Note
	// Image is the digest of the source's one image, and Blocks are those of the catalog that published it.
	Image  string
	Blocks []catalog.Block
	// OnDisk is set if the items are read from a local disk, where more readers than processors gain nothing.
	OnDisk bool
	// EmptyHint says what to check if there are no items.
	EmptyHint string
}

// Item is the unit that is added, updated and removed: a CNR repository, an image tag, a folder, or a package of a file-based catalog.
type Item struct {
	Key        string
	Repository string
	// SingleBundle marks one bundle, as opposed to a whole package.
	SingleBundle bool
	// Releases are the candidates to serve, the best first.
	Releases []string
	// Fingerprint changes whenever the listing shows that the content may have changed.
	Fingerprint string
	// Outline, if it is set, is a coarser Fingerprint that a fresh checkout of the same files leaves as it was.
	Outline   string
	GraphHint GraphHint
}

// SemverModeFile stands for GraphHint.SemverMode in a bundle's archive, which has no ci.yaml above it.
const SemverModeFile = "catalogsync.semver-mode"

// GraphHint is what the ci.yaml above a bundle's folder says of the package's upgrade graph.
type GraphHint struct {
	// SemverMode is set if the author asks for edges in the order of the versions.
	SemverMode bool `json:"semverMode,omitempty"`
	// FBCEnabled is set if the author keeps the graph in a file-based catalog, and not in the bundles.
	FBCEnabled bool `json:"fbcEnabled,omitempty"`
}

// Ref is the content of a release.
type Ref struct {
	Release string
	// Digest is equal only for equal content.
	Digest string
	// Image is where OLM can pull a bundle from.
	Image string
	// IsIndex is set if Image names an index. Only Fetch can tell which of its images is the bundle.
	IsIndex bool
	Size    int64
}
