// Package memory is what a derived catalog remembers of what it has served. A hold needs that, since it may delay a change
// and must take nothing away. Each curation takes one memory and makes the next. Nothing here changes once it is made.
//
// The JSON of these types is stored, and what earlier releases stored must stay readable.
package memory

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/age"
	"catalogsync/internal/lists"
)

// Catalog is the memory of one catalog.
type Catalog struct {
	Standing
	// Packages has those that were served, and those that only a failure of their source kept from being served.
	Packages map[string]*Package
	// Seen has the ages that no source of the catalog knows, by package: those that were recalled, and those of bundles that it has served and lost.
	Seen map[string]age.Sightings
}

// New returns the memory of a catalog of which this store knows nothing.
func New() *Catalog { return &Catalog{Standing: Standing{Blank: true}} }

// Standing is what holds for the whole catalog.
type Standing struct {
	// Blank is set until it is known whether the catalog was served before this store began.
	Blank bool `json:"blank,omitempty"`
	// Recalled is set if it was, so that the memory came from another replica or from the published image.
	Recalled bool `json:"recalled,omitempty"`
	// Recovered names, by package, the bundles that came with that memory although no source offered them any more.
	// The catalog could retain those, so an output need not keep them for it.
	Recovered map[string][]string `json:"recovered,omitempty"`
	// Founded is when each of the catalog's sources had first shown content. It is zero until then.
	Founded time.Time `json:"founded,omitzero"`
	// Keys has the fingerprints of the keys that each source trusted, for the sources that checked signatures.
	Keys map[string][]string `json:"keys,omitempty"`
	// RemovalsAllowed has the last permission to remove that has been acted on, by source.
	RemovalsAllowed map[string]time.Time `json:"removalsAllowed,omitempty"`
	// Rewrites is `rewriteImages` as it last was with no `mirror`. It says where the bundles are that have not been copied since.
	Rewrites []config.Rewrite `json:"rewrites,omitempty"`
}

// CountsAsOld reports whether no minAge holds a bundle back, because nobody can know for how long it had been there.
// That is so only for what the catalog began with. Whatever a later first sync finds is new to the catalog.
func (s Standing) CountsAsOld(stamp age.Stamp) bool {
	return stamp.Old && !s.Blank && !s.Recalled && (s.Founded.IsZero() || stamp.Seen <= age.At(s.Founded))
}

// Package is a package as a catalog last served it.
type Package struct {
	Note
	Digest string
	// Form returns the package, or nil if its record cannot be read. A bundle whose content is not at hand is a placeholder.
	// It is a function because most packages have nothing waiting, and are then never read from the store.
	Form func() *catalog.Package
}

// Of returns the memory of a package that is at hand.
func Of(form *catalog.Package, note Note) *Package {
	return &Package{Note: note, Digest: form.Digest(), Form: func() *catalog.Package { return form }}
}

// WithoutContent returns a memory that says which bundles were served, and from which none can be served again.
func (p *Package) WithoutContent() *Package {
	form := p.Form()
	if form == nil {
		return p
	}
	draft := *form
	draft.Bundles = lists.Map(form.Bundles, func(b *catalog.Bundle) *catalog.Bundle { return catalog.Placeholder(b.Node(), b.ContentID()) })
	outline, _ := catalog.NewPackage(draft) // If it fails, nothing is remembered.
	return &Package{Note: p.Note, Digest: p.Digest, Form: func() *catalog.Package { return outline }}
}

// Note is what is remembered of a package beside its form.
type Note struct {
	// From is the entry of the catalog's `sources` that gave the package. Source differs from it if that is another catalog.
	From       string `json:"from,omitempty"`
	Source     string `json:"source,omitempty"`
	Repository string `json:"repository,omitempty"`
	Release    string `json:"release,omitempty"`
	// Since says when each bundle was first served, by its name. It lacks those that the catalog began with.
	Since map[string]age.Time `json:"since,omitempty"`
	// AwaitedDefault is set while the earlier default channel stays the default.
	AwaitedDefault AwaitedDefault `json:"awaitedDefault,omitzero"`
	// Images has the bundles that are not pulled from where their source says, by content ID.
	Images map[string]Image `json:"images,omitempty"`
}

// Image is where a served bundle is pulled from.
type Image struct {
	// Digest takes the place of the tag by which the source names the bundle.
	Digest string `json:"digest,omitempty"`
	// Copy is the image in the mirror of the catalog or the earlier stage that CopiedBy names.
	Copy     string `json:"copy,omitempty"`
	CopiedBy string `json:"copiedBy,omitempty"`
}

// ServedDigest is empty if the bundle is served by tag.
func (i Image) ServedDigest() string {
	_, ofCopy, _ := strings.Cut(i.Copy, "@")
	return cmp.Or(i.Digest, ofCopy)
}

// Image returns the zero value unless the catalog has served the bundle from another place than its source's.
func (c *Catalog) Image(pkg string, bundle *catalog.Bundle) Image {
	if last := c.Packages[pkg]; last != nil && len(last.Images) > 0 {
		return last.Images[bundle.ContentID()]
	}
	return Image{}
}

// Equal reports whether the two say the same.
func (n Note) Equal(other Note) bool {
	return n.From == other.From && n.Source == other.Source && n.Repository == other.Repository && n.Release == other.Release &&
		n.AwaitedDefault == other.AwaitedDefault && maps.Equal(n.Since, other.Since) && maps.Equal(n.Images, other.Images)
}

// AwaitedDefault is a source's new default channel, with the head that it had when it became the default.
// The catalog waits for that head and not for the newest, which in a busy channel might never be ready.
type AwaitedDefault struct {
	Channel string `json:"channel"`
	Head    string `json:"head"`
}
