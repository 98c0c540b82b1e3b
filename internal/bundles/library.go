// Package bundles gives a bundle's whole manifests, wherever they are.
//
// An inline bundle has them at hand, and those of an oci source are among the store's originals. An index's bundle is fetched
// if it has an image, whatever else the index says of it, since the image is what OLM installs. It is fetched once for each digest.
package bundles

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"catalogsync/internal/curate"
	"catalogsync/internal/store"
)

// grace is for how long a bundle stays that somebody has looked at, and that no catalog asks for.
const grace = time.Hour

// Library keeps bundles' files in a store. It is safe for concurrent use.
type Library struct {
	store *store.Store
	// saving keeps an earlier change from being stored after a later one.
	saving sync.Mutex

	mu sync.Mutex
	// trees has the name of each bundle's tree, by the digest of its image or of its content.
	trees map[string]string
	// unsaved has the changes to trees that the store lacks, and writers keep their content meanwhile.
	unsaved map[string]string
	writers []*store.Writer
	// lookedAt has when each digest was last asked for by other than a review.
	lookedAt map[string]time.Time
	// fetching has a channel for each digest that is being fetched, which is closed afterwards.
	fetching map[string]chan struct{}
	// originals has the trees of each source's releases, by the name of their artifact.
	originals map[string]map[string]string
}

// Open returns the library of a store.
func Open(in *store.Store) *Library {
	return &Library{
		store: in, trees: in.KeptTrees(), unsaved: map[string]string{}, lookedAt: map[string]time.Time{},
		fetching: map[string]chan struct{}{}, originals: map[string]map[string]string{},
	}
}

// imageDigest is empty for an inline bundle, and for a tag that has not been read.
func imageDigest(subject curate.Subject) string {
	_, digest, _ := strings.Cut(subject.OwnImage(), "@")
	return digest
}

// Keeps reports whether the library has the files for a content digest, whatever the sources hold.
func (l *Library) Keeps(digest string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.trees[digest] != ""
}

// treeOf returns "" if the store does not have the bundle's files.
func (l *Library) treeOf(subject curate.Subject) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, digest := range []string{imageDigest(subject), subject.ContentDigest()} {
		if l.trees[digest] != "" {
			return l.trees[digest]
		}
	}
	if subject.IsOfIndex() || subject.IsPlaceholder() {
		return ""
	}
	if l.originals[subject.Source][subject.StoredIn()] == "" {
		byArtifact := map[string]string{}
		for _, record := range l.store.Source(subject.Source).Records {
			if release := record.LastGood(); release != nil {
				byArtifact[release.Artifact] = release.Tree
			}
		}
		l.originals[subject.Source] = byArtifact
	}
	return l.originals[subject.Source][subject.StoredIn()]
}

// add takes over the writer that holds the tree.
func (l *Library) add(digest, tree string, writer *store.Writer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trees[digest], l.unsaved[digest] = tree, tree
	l.writers = append(l.writers, writer)
}

// forget is for a tree that is damaged or has been collected.
func (l *Library) forget(tree string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.originals)
	l.dropIf(func(digest string) bool { return l.trees[digest] == tree })
}

// dropIf needs mu.
func (l *Library) dropIf(isUnwanted func(digest string) bool) {
	for digest := range l.trees {
		if isUnwanted(digest) {
			delete(l.trees, digest)
			l.unsaved[digest] = ""
		}
	}
}

func (l *Library) lookAt(subject curate.Subject) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lookedAt[imageDigest(subject)] = time.Now()
}

// KeepOnly lets go of all but some bundles, some content digests, and what was looked at a short while ago.
func (l *Library) KeepOnly(subjects []curate.Subject, digests []string) {
	wanted := map[string]bool{}
	for _, subject := range subjects {
		wanted[imageDigest(subject)] = true
	}
	for _, digest := range digests {
		wanted[digest] = true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.originals)
	maps.DeleteFunc(l.lookedAt, func(_ string, at time.Time) bool { return time.Since(at) > grace })
	l.dropIf(func(digest string) bool { return !wanted[digest] && l.lookedAt[digest].IsZero() })
}

// Save makes all changes durable. If it fails, they hold for this process, and the next call tries again.
func (l *Library) Save() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	changes, writers := maps.Clone(l.unsaved), l.writers
	l.mu.Unlock()
	if len(changes) == 0 {
		return nil
	}
	if err := l.store.KeepTrees(changes); err != nil {
		return err
	}
	for _, writer := range writers {
		writer.Close()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.unsaved, func(digest, tree string) bool {
		saved, isSaved := changes[digest]
		return isSaved && saved == tree
	})
	l.writers = l.writers[len(writers):]
	return nil
}

// takeTurn waits until nobody else is fetching a digest.
func (l *Library) takeTurn(ctx context.Context, digest string) (end func(), err error) {
	for {
		l.mu.Lock()
		other := l.fetching[digest]
		if other == nil {
			break
		}
		l.mu.Unlock()
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	defer l.mu.Unlock()
	done := make(chan struct{})
	l.fetching[digest] = done
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.fetching, digest)
		close(done)
	}, nil
}
