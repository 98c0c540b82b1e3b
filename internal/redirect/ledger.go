package redirect

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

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

// Ledger remembers which images are in the registry, so that a restart needs no network to serve them.
type Ledger struct {
	store *store.Store
	// changed is called after the ledger has changed.
	changed func()

	mu           sync.Mutex
	repositories map[string]Packages
}

// OpenLedger reads what a store remembers. A note that is unreadable costs only another look at the registry.
func OpenLedger(from *store.Store, changed func()) *Ledger {
	l := &Ledger{store: from, changed: changed, repositories: map[string]Packages{}}
	for key, note := range from.NotesUnder(notePrefix) {
		repository, pkg, _ := strings.Cut(strings.TrimPrefix(key, notePrefix), " ")
		if l.repositories[repository] == nil {
			l.repositories[repository] = Packages{}
		}
		var bundles Bundles
		if json.Unmarshal(note, &bundles) == nil {
			l.repositories[repository][pkg] = bundles
		}
	}
	return l
}

// Of returns the images that are known under a repository.
func (l *Ledger) Of(repository string) Packages {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.repositories[repository]
}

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
	same := maps.EqualFunc(l.repositories[repository], images, maps.Equal)
	if l.repositories[repository] = images; len(images) == 0 {
		delete(l.repositories, repository)
	}
	l.mu.Unlock()
	if !same {
		l.changed()
	}
	return err
}

// KeepOnly forgets every other repository. Nobody checks those any more, so they may lose their images unseen.
func (l *Ledger) KeepOnly(repositories []string) error {
	l.mu.Lock()
	known := slices.Collect(maps.Keys(l.repositories))
	l.mu.Unlock()
	for _, repository := range known {
		if !slices.Contains(repositories, repository) {
			if err := l.Set(repository, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
