// Package cnrserver is an in-memory app registry that answers as Quay does, traps included.
// The demo and the tests use it.
package cnrserver

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"sync"
	"time"

	"catalogsync/appregistry"
	"catalogsync/internal/archive"
	"catalogsync/internal/limit"
)

// Registry holds repositories by their full name, such as "demo/etcd".
type Registry struct {
	// Standalone answers as the server that Quay embeds: no login, no updated_at, and 404 for what is not there.
	Standalone bool

	mu           sync.Mutex
	repositories map[string]*repository
	passwords    map[string]string
	lastID       int
}

type repository struct {
	id       int
	releases map[string]release
	updated  time.Time
	private  bool
	readers  []string
}

type release struct {
	blob      []byte
	digest    string
	mediaType string
}

// New returns an empty registry.
func New() *Registry {
	return &Registry{repositories: map[string]*repository{}, passwords: map[string]string{}}
}

// Push stores a release, over any of the same name. A new repository is public.
func (r *Registry) Push(name, version string, blob []byte) { r.push(name, version, "helm", blob, true) }

func (r *Registry) push(name, version, mediaType string, blob []byte, force bool) bool {
	unbounded := limit.Set{UnpackedSize: 1 << 40}
	digest, err := archive.Digest(blob, unbounded)
	if err != nil {
		sum := sha256.Sum256(blob)
		digest = hex.EncodeToString(sum[:])
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	repo := r.repositories[name]
	if repo == nil {
		r.lastID++
		repo = &repository{id: r.lastID, releases: map[string]release{}}
		r.repositories[name] = repo
	}
	if _, exists := repo.releases[version]; exists && !force {
		return false
	}
	repo.releases[version] = release{blob, digest, mediaType}
	repo.touch()
	return true
}

// touch moves the time of the last update on by at least a second, since Quay reports only whole seconds.
func (repo *repository) touch() {
	now := time.Now().UTC().Truncate(time.Second)
	if !now.After(repo.updated) {
		now = repo.updated.Add(time.Second)
	}
	repo.updated = now
}

// Delete removes the given releases, or all of them. A repository with none left is gone.
func (r *Registry) Delete(name string, versions ...string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	repo := r.repositories[name]
	if repo == nil {
		return false
	}
	before := len(repo.releases)
	maps.DeleteFunc(repo.releases, func(version string, _ release) bool { return len(versions) == 0 || slices.Contains(versions, version) })
	repo.touch()
	if len(repo.releases) == 0 {
		delete(r.repositories, name)
	}
	return len(repo.releases) < before
}

// SetPassword creates a user or changes the password, which revokes the old token.
func (r *Registry) SetPassword(user, password string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.passwords[user] = password
}

// MakePrivate lets only these users read a repository.
func (r *Registry) MakePrivate(name string, readers ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.repositories[name].private, r.repositories[name].readers = true, readers
}

func (repo *repository) readableBy(user string) bool {
	return repo != nil && (!repo.private || slices.Contains(repo.readers, user))
}

func (repo *repository) versions() []string {
	return appregistry.SortReleases(slices.Collect(maps.Keys(repo.releases)))
}
