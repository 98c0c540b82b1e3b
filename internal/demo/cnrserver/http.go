package cnrserver

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"catalogsync/appregistry"
)

const maxPush = 64 << 20

// Handler serves the API under /cnr. Anyone may push and delete.
func (r *Registry) Handler() http.Handler {
	const packages = "/cnr/api/v1/packages"
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+packages, r.list)
	mux.HandleFunc("GET "+packages+"/{namespace}/{repository}/{release}/{mediaType}", r.showRelease)
	mux.HandleFunc("GET "+packages+"/{namespace}/{repository}/blobs/sha256/{digest}", r.showBlob)
	mux.HandleFunc("POST "+packages+"/{namespace}/{repository}", r.receive)
	mux.HandleFunc("DELETE "+packages+"/{namespace}/{repository}/{release}/{mediaType}", r.remove)
	if !r.Standalone {
		mux.HandleFunc("POST /cnr/api/v1/users/login", r.login)
	}
	return mux
}

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

func (r *Registry) refuse(w http.ResponseWriter, status int, code, message string) {
	problem := map[string]string{"code": code, "message": message}
	if r.Standalone {
		reply(w, status, problem)
	} else {
		reply(w, status, map[string]any{"error": problem})
	}
}

func fullName(request *http.Request) string {
	return request.PathValue("namespace") + "/" + request.PathValue("repository")
}

// user returns "" for a request with no credentials, or with wrong ones.
func (r *Registry) user(request *http.Request) string {
	if user, password, ok := request.BasicAuth(); ok && password != "" && r.passwords[user] == password {
		return user
	}
	return ""
}

func (r *Registry) list(w http.ResponseWriter, request *http.Request) {
	type item struct {
		id         int
		Name       string   `json:"name"`
		Default    string   `json:"default"`
		Releases   []string `json:"releases"`
		Manifests  []string `json:"manifests"`
		Visibility string   `json:"visibility"`
		UpdatedAt  string   `json:"updated_at,omitempty"`
	}
	items := []item{}
	r.mu.Lock()
	user := r.user(request)
	for name, repo := range r.repositories {
		if !strings.HasPrefix(name, request.URL.Query().Get("namespace")+"/") || !repo.readableBy(user) {
			continue
		}
		versions := repo.versions()
		listed := item{repo.id, name, versions[0], versions, []string{repo.releases[versions[0]].mediaType}, "public", ""}
		if repo.private {
			listed.Visibility = "private"
		}
		if !r.Standalone {
			listed.UpdatedAt = repo.updated.Format("2006-01-02T15:04:05")
		}
		items = append(items, listed)
	}
	r.mu.Unlock()
	slices.SortFunc(items, func(a, b item) int { return a.id - b.id })
	if user != "" && !r.Standalone {
		items = items[:min(len(items), appregistry.ListCap)]
	}
	reply(w, http.StatusOK, items)
}

// find checks permission first, as Quay does, so a repository that is not there is forbidden.
func (r *Registry) find(w http.ResponseWriter, request *http.Request, match func(version string, highest bool, candidate release) bool) (string, *release) {
	r.mu.Lock()
	defer r.mu.Unlock()
	repo := r.repositories[fullName(request)]
	if repo.readableBy(r.user(request)) {
		for i, version := range repo.versions() {
			if candidate := repo.releases[version]; match(version, i == 0, candidate) {
				return version, &candidate
			}
		}
	} else if !r.Standalone {
		r.refuse(w, http.StatusForbidden, "forbidden", "Unauthorized access for: "+fullName(request))
		return "", nil
	}
	r.refuse(w, http.StatusNotFound, "package-not-found", "package "+fullName(request)+" doesn't exist")
	return "", nil
}

func (r *Registry) showRelease(w http.ResponseWriter, request *http.Request) {
	type content struct {
		Digest string `json:"digest"`
		Size   int    `json:"size"`
	}
	type manifest struct {
		Package string  `json:"package"`
		Release string  `json:"release"`
		Content content `json:"content"`
		// Digest is the manifest's own, and no blob's.
		Digest string `json:"digest"`
	}
	wanted := request.PathValue("release")
	version, found := r.find(w, request, func(version string, highest bool, candidate release) bool {
		return (version == wanted || (highest && wanted == "default")) && candidate.mediaType == request.PathValue("mediaType")
	})
	if found != nil {
		reply(w, http.StatusOK, manifest{fullName(request), version, content{found.digest, len(found.blob)}, "sha256:" + strings.Repeat("0", 64)})
	}
}

func (r *Registry) showBlob(w http.ResponseWriter, request *http.Request) {
	_, found := r.find(w, request, func(_ string, _ bool, candidate release) bool { return candidate.digest == request.PathValue("digest") })
	if found != nil {
		w.Header().Set("Content-Type", "application/x-gzip")
		_, _ = w.Write(found.blob)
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
		r.refuse(w, http.StatusBadRequest, "invalid-usage", "send JSON with blob (base64), release and media_type")
	case !r.push(fullName(request), push.Release, push.MediaType, push.Blob, request.URL.Query().Get("force") == "true"):
		r.refuse(w, http.StatusConflict, "package-exists", "the release exists; add ?force=true")
	default:
		reply(w, http.StatusOK, map[string]string{"status": "ok"})
	}
}

func (r *Registry) remove(w http.ResponseWriter, request *http.Request) {
	if !r.Delete(fullName(request), request.PathValue("release")) {
		r.refuse(w, http.StatusNotFound, "package-not-found", "no such release")
		return
	}
	reply(w, http.StatusOK, map[string]string{"status": "delete"})
}

// Token returns the Authorization value for a user.
func Token(user, password string) string {
	return "basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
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
		r.refuse(w, http.StatusUnauthorized, "unauthorized-access", "Invalid Username or Password")
		return
	}
	reply(w, http.StatusOK, map[string]string{"token": Token(body.User.Username, password)})
}
