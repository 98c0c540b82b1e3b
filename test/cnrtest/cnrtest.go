// Package cnrtest adds to the demo's app registry what only tests need: logins, private repositories,
// the cap on Quay's list, and the ways of the standalone server.
package cnrtest

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"

	"catalogsync/appregistry"
	"catalogsync/internal/demo/cnrserver"
)

// Registry answers as Quay does, traps included. A new repository is public.
type Registry struct {
	// Standalone answers as the server that Quay embeds: no login, no updated_at, and 404 for what is not there.
	Standalone bool

	// mu also makes the deletion of several releases one step.
	mu        sync.Mutex
	content   cnrserver.Registry
	passwords map[string]string
	// readers has an entry for each private repository.
	readers map[string][]string
}

// New returns an empty registry.
func New() *Registry {
	return &Registry{passwords: map[string]string{}, readers: map[string][]string{}}
}

// Token returns the Authorization value for a user.
func Token(user, password string) string {
	return "basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// Push stores a release, over any of the same name.
func (r *Registry) Push(name, version string, blob []byte) {
	r.content.Push(name, version, blob)
}

// Delete removes the given releases, or all of them. A repository with none left is gone.
func (r *Registry) Delete(name string, versions ...string) (deleted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(versions) == 0 {
		versions = r.releases(name)
	}
	for _, version := range versions {
		deleted = r.content.Delete(name, version) || deleted
	}
	if len(r.releases(name)) == 0 {
		delete(r.readers, name)
	}
	return deleted
}

func (r *Registry) releases(name string) []string {
	for _, item := range r.content.List(path.Dir(name)) {
		if item.Name == name {
			return item.Releases
		}
	}
	return nil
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
	r.readers[name] = readers
}

// Handler serves the API under /cnr. Anyone may push and delete.
func (r *Registry) Handler() http.Handler {
	const packages = "/cnr/api/v1/packages"
	public := r.content.Handler()
	mux := http.NewServeMux()
	mux.Handle("/", public)
	mux.HandleFunc("GET "+packages, r.list)
	mux.Handle("GET "+packages+"/{namespace}/{repository}/{release}/{mediaType}", r.guard(public))
	mux.Handle("GET "+packages+"/{namespace}/{repository}/blobs/sha256/{digest}", r.guard(public))
	if !r.Standalone {
		mux.HandleFunc("POST /cnr/api/v1/users/login", r.login)
	}
	return mux
}

// user returns "" for a request with no credentials, or with wrong ones.
func (r *Registry) user(request *http.Request) string {
	if user, password, ok := request.BasicAuth(); ok && password != "" && r.passwords[user] == password {
		return user
	}
	return ""
}

func (r *Registry) mayRead(user, name string) bool {
	readers, isPrivate := r.readers[name]
	return !isPrivate || slices.Contains(readers, user)
}

// listItem spells the names out again, so that a mistake in the client's own type cannot agree with itself.
type listItem struct {
	Name       string   `json:"name"`
	Default    string   `json:"default"`
	Releases   []string `json:"releases"`
	Manifests  []string `json:"manifests"`
	Visibility string   `json:"visibility"`
	UpdatedAt  string   `json:"updated_at,omitempty"`
}

func (r *Registry) list(w http.ResponseWriter, request *http.Request) {
	items := []listItem{}
	r.mu.Lock()
	user := r.user(request)
	for _, listed := range r.content.List(request.URL.Query().Get("namespace")) {
		item := listItem{Name: listed.Name, Default: listed.Default, Releases: listed.Releases, Manifests: listed.MediaTypes, Visibility: "public"}
		if _, isPrivate := r.readers[listed.Name]; isPrivate {
			item.Visibility = "private"
		}
		if !r.Standalone {
			item.UpdatedAt = listed.UpdatedAt
		}
		if r.mayRead(user, listed.Name) {
			items = append(items, item)
		}
	}
	r.mu.Unlock()
	if user != "" && !r.Standalone {
		items = items[:min(len(items), appregistry.ListCap)]
	}
	reply(w, http.StatusOK, items)
}

// guard answers for a private repository as for one that is not there.
func (r *Registry) guard(public http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		name := request.PathValue("namespace") + "/" + request.PathValue("repository")
		answer := httptest.NewRecorder()
		r.mu.Lock()
		allowed := r.mayRead(r.user(request), name)
		public.ServeHTTP(answer, request)
		r.mu.Unlock()
		switch {
		case r.Standalone && (!allowed || answer.Code != http.StatusOK):
			reply(w, http.StatusNotFound, map[string]string{"code": "package-not-found", "message": "package " + name + " doesn't exist"})
		case !allowed:
			refuse(w, http.StatusForbidden, "forbidden", "Unauthorized access for: "+name)
		default:
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			_, _ = w.Write(answer.Body.Bytes())
		}
	}
}

func (r *Registry) login(w http.ResponseWriter, request *http.Request) {
	var body struct {
		User struct{ Username, Password string }
	}
	err := json.NewDecoder(request.Body).Decode(&body)
	r.mu.Lock()
	password := r.passwords[body.User.Username]
	r.mu.Unlock()
	if err != nil || password == "" || password != body.User.Password {
		refuse(w, http.StatusUnauthorized, "unauthorized-access", "Invalid Username or Password")
		return
	}
	reply(w, http.StatusOK, map[string]string{"token": Token(body.User.Username, password)})
}

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	reply(w, status, map[string]any{"error": map[string]string{"code": code, "message": message}})
}
