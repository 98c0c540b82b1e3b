package redirect

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"catalogsync/internal/loop"
	"catalogsync/internal/store"
)

// A note's key is this prefix, the repository, a space and the package. No repository's name has a space.
const notePrefix = "published/"

// Image is a bundle's image that has been seen in the registry.
type Image struct {
	// Reference names it by digest.
	Reference string `json:"image"`
	// Recipe is a sum of all that it was built from, so that it need not be built again to learn its digest.
	Recipe string `json:"recipe"`
	// Layer and Config are the digests of its blobs, which a registry can lose while it keeps the manifest. They are empty if unknown.
	Layer  string `json:"layer,omitempty"`
	Config string `json:"config,omitempty"`
}

// Bundles has the images of one package's inline bundles, by the bundle's digest.
type Bundles map[string]Image

// Packages has the images under one `publish.repository`, by the package's name. It never changes once the ledger has it.
type Packages map[string]Bundles

// Published has the images that are known at one moment, by `publish.repository`. It never changes.
type Published struct{ repositories map[string]Packages }

// Of returns the images that are known under a repository.
func (p *Published) Of(repository string) Packages { return p.repositories[repository] }

// Ledger remembers which images are in the registry, so that a restart needs no network to serve them.
type Ledger struct {
	store   *store.Store
	changed chan struct{}

	mu sync.Mutex
	// published is replaced, and never changed.
	published *Published
}

// OpenLedger reads what a store remembers. A note that is unreadable costs only another look at the registry.
func OpenLedger(from *store.Store) *Ledger {
	repositories := map[string]Packages{}
	for key, note := range from.NotesUnder(notePrefix) {
		repository, pkg, _ := strings.Cut(strings.TrimPrefix(key, notePrefix), " ")
		if repositories[repository] == nil {
			repositories[repository] = Packages{}
		}
		var bundles Bundles
		if json.Unmarshal(note, &bundles) == nil {
			repositories[repository][pkg] = bundles
		}
	}
	return &Ledger{store: from, changed: make(chan struct{}, 1), published: &Published{repositories}}
}

// Published returns the same value for as long as nothing has changed.
func (l *Ledger) Published() *Published {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.published
}

// Changed receives after Published has changed. It is for one reader, and changes that it has not yet heard of count as one.
func (l *Ledger) Changed() <-chan struct{} { return l.changed }

// Set replaces what is known under a repository. If the store cannot take that, it is used all the same, and the next Set stores it.
func (l *Ledger) Set(repository string, images Packages) error {
	prefix := notePrefix + repository + " "
	notes := l.store.NotesUnder(prefix)
	for key := range notes {
		notes[key] = nil
	}
	for pkg, bundles := range images {
		notes[prefix+pkg], _ = json.Marshal(bundles) // Strings cannot fail to encode.
	}
	err := l.store.SetNotes(notes)

	l.mu.Lock()
	defer l.mu.Unlock()
	if !maps.EqualFunc(l.published.Of(repository), images, maps.Equal) {
		repositories := maps.Clone(l.published.repositories)
		repositories[repository] = images
		maps.DeleteFunc(repositories, func(_ string, known Packages) bool { return len(known) == 0 })
		l.published = &Published{repositories}
		loop.Wake(l.changed)
	}
	return err
}

// KeepOnly forgets every other repository. Nobody checks those any more, so they may lose their images unseen.
func (l *Ledger) KeepOnly(repositories []string) error {
	for repository := range l.Published().repositories {
		if !slices.Contains(repositories, repository) {
			if err := l.Set(repository, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
