// Package cnrserver is the demo's app registry. It is in memory, and answers as Quay does for public repositories.
package cnrserver

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"catalogsync/appregistry"
	"catalogsync/internal/archive"
	"catalogsync/internal/limit"
)

const maxPush = 64 << 20

// Registry holds repositories by their full name, such as "demo/etcd". The zero value is empty.
type Registry struct {
	mu sync.Mutex
	// repositories has the oldest first. One with no release left is gone.
	repositories []*repository
}

type repository struct {
	name     string
	releases map[string]release
	updated  time.Time
}

type release struct {
	blob              []byte
	digest, mediaType string
}

// named needs r.mu to be held. It returns a new repository, which the registry does not have, if there is none.
func (r *Registry) named(name string) *repository {
	if i := slices.IndexFunc(r.repositories, func(repo *repository) bool { return repo.name == name }); i >= 0 {
		return r.repositories[i]
	}
	return &repository{name: name, releases: map[string]release{}}
}

func (repo *repository) versions() []string {
	return appregistry.SortReleases(slices.Collect(maps.Keys(repo.releases)))
}

// touch moves the time of the last update on by at least a second, since Quay reports only whole seconds.
func (repo *repository) touch() {
	repo.updated = time.Unix(max(time.Now().Unix(), repo.updated.Unix()+1), 0).UTC()
}

// Push stores a release, over any of the same name.
func (r *Registry) Push(name, version string, blob []byte) { r.push(name, version, "helm", blob, true) }

func (r *Registry) push(name, version, mediaType string, blob []byte, force bool) bool {
	digest, err := archive.Digest(blob, limit.Set{UnpackedSize: 1 << 40})
	if err != nil {
		digest = fmt.Sprintf("%x", sha256.Sum256(blob))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	repo := r.named(name)
	if _, exists := repo.releases[version]; exists && !force {
		return false
	}
	if len(repo.releases) == 0 {
		r.repositories = append(r.repositories, repo)
	}
	repo.releases[version] = release{blob, digest, mediaType}
	repo.touch()
	return true
}

// Delete removes a release, and reports whether it was there.
func (r *Registry) Delete(name, version string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	repo := r.named(name)
	_, existed := repo.releases[version]
	delete(repo.releases, version)
	repo.touch()
	r.repositories = slices.DeleteFunc(r.repositories, func(repo *repository) bool { return len(repo.releases) == 0 })
	return existed
}

// List returns the repositories of a namespace, the oldest first.
func (r *Registry) List(namespace string) []appregistry.Repository {
	r.mu.Lock()
	defer r.mu.Unlock()
	items := []appregistry.Repository{}
	for _, repo := range r.repositories {
		if strings.HasPrefix(repo.name, namespace+"/") {
			versions := repo.versions()
			items = append(items, appregistry.Repository{
				Name: repo.name, Default: versions[0], Releases: versions,
				MediaTypes: []string{repo.releases[versions[0]].mediaType}, UpdatedAt: repo.updated.Format("2006-01-02T15:04:05"),
			})
		}
	}
	return items
}

// Handler serves the API under /cnr. Anyone may push and delete.
func (r *Registry) Handler() http.Handler {
	const packages = "/cnr/api/v1/packages"
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+packages, func(w http.ResponseWriter, request *http.Request) {
		reply(w, http.StatusOK, r.List(request.URL.Query().Get("namespace")))
	})
	mux.HandleFunc("GET "+packages+"/{namespace}/{repository}/{release}/{mediaType}", r.show)
	mux.HandleFunc("GET "+packages+"/{namespace}/{repository}/blobs/sha256/{digest}", r.show)
	mux.HandleFunc("POST "+packages+"/{namespace}/{repository}", r.receive)
	mux.HandleFunc("DELETE "+packages+"/{namespace}/{repository}/{release}/{mediaType}", r.remove)
	return mux
}

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	reply(w, status, map[string]any{"error": map[string]string{"code": code, "message": message}})
}

func fullName(request *http.Request) string {
	return request.PathValue("namespace") + "/" + request.PathValue("repository")
}

// show sends a release's description or its blob. Quay checks permission first, so a repository that is not there is forbidden.
func (r *Registry) show(w http.ResponseWriter, request *http.Request) {
	name, wanted := fullName(request), request.PathValue("release")
	r.mu.Lock()
	repo := r.named(name)
	versions, releases := repo.versions(), maps.Clone(repo.releases)
	r.mu.Unlock()
	for i, version := range versions {
		switch found := releases[version]; {
		case found.digest == request.PathValue("digest"):
			w.Header().Set("Content-Type", "application/x-gzip")
			_, _ = w.Write(found.blob)
			return
		case (version == wanted || (i == 0 && wanted == "default")) && found.mediaType == request.PathValue("mediaType"):
			content := map[string]any{"digest": found.digest, "size": len(found.blob)}
			// The outer digest is the manifest's own, and no blob's.
			reply(w, http.StatusOK, map[string]any{"package": name, "release": version, "content": content, "digest": "sha256:" + strings.Repeat("0", 64)})
			return
		}
	}
	if len(versions) == 0 {
		refuse(w, http.StatusForbidden, "forbidden", "Unauthorized access for: "+name)
	} else {
		refuse(w, http.StatusNotFound, "package-not-found", "package "+name+" doesn't exist")
	}
}

func (r *Registry) receive(w http.ResponseWriter, request *http.Request) {
	var push struct {
		Blob      []byte `json:"blob"`
		Release   string `json:"release"`
		MediaType string `json:"media_type"`
	}
	err := json.NewDecoder(http.MaxBytesReader(w, request.Body, maxPush)).Decode(&push)
	switch {
	case err != nil || push.Blob == nil || push.Release == "" || push.MediaType == "":
		refuse(w, http.StatusBadRequest, "invalid-usage", "send JSON with blob (base64), release and media_type")
	case !r.push(fullName(request), push.Release, push.MediaType, push.Blob, request.URL.Query().Get("force") == "true"):
		refuse(w, http.StatusConflict, "package-exists", "the release exists; add ?force=true")
	default:
		reply(w, http.StatusOK, map[string]string{"status": "ok"})
	}
}

func (r *Registry) remove(w http.ResponseWriter, request *http.Request) {
	if !r.Delete(fullName(request), request.PathValue("release")) {
		refuse(w, http.StatusNotFound, "package-not-found", "no such release")
		return
	}
	reply(w, http.StatusOK, map[string]string{"status": "delete"})
}
