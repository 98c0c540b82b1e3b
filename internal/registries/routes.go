package registries

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"

	"catalogsync/config"
	"catalogsync/internal/imageref"
)

// NotListedError means that the config lets nobody ask an image's registry.
type NotListedError struct{ Host string }

func (e *NotListedError) Error() string {
	return fmt.Sprintf("%s is not under `registries`; add `- host: %s` there", e.Host, e.Host)
}

// access is all that sets one connection apart from another.
type access struct {
	// endpoint is a host, with a scheme if a source gives one.
	endpoint string
	token    config.Token
	caFile   string
	timeout  time.Duration

	insecure, publicOnly, push bool
}

// route is one name of an image, and how its registry is reached.
type route struct {
	image reference.Named
	access
}

// routes returns an image's mirrors, and then the image itself.
func (r *Round) routes(source, image string) ([]route, error) {
	named, err := reference.ParseDockerRef(image)
	if err != nil {
		return nil, fmt.Errorf("%q is not the name of an image: %w", image, err)
	}
	entry := r.config.Registries.For(named.Name())
	own, isOwn := r.ownAccess(source, named)
	if entry == nil && !isOwn {
		return nil, &NotListedError{reference.Domain(named)}
	}
	var routes []route
	for _, name := range mirrorsOf(named.String(), entry) {
		mirror, err := reference.ParseDockerRef(name)
		if err != nil {
			return nil, fmt.Errorf("%q, the name of %s in a mirror: %w", name, image, err)
		}
		through, isOwn := r.ownAccess(source, mirror)
		if !isOwn {
			through = r.entryAccess(reference.Domain(mirror), cmp.Or(r.namedEntry(mirror.Name()), entry))
		}
		routes = append(routes, route{mirror, through})
	}
	if !isOwn {
		own = r.entryAccess(reference.Domain(named), entry)
		own.publicOnly = entry.Host == config.AnyPublicHost
	}
	return append(routes, route{named, own}), nil
}

func mirrorsOf(image string, entry *config.Registry) (names []string) {
	if entry == nil {
		return nil
	}
	for _, mirror := range entry.Mirrors {
		if name, isMoved := imageref.Move(image, entry.Host, mirror); isMoved {
			names = append(names, name)
		}
	}
	return names
}

// namedEntry returns nil if only "*" matches the repository.
func (r *Round) namedEntry(repository string) *config.Registry {
	if entry := r.config.Registries.For(repository); entry != nil && entry.Host != config.AnyPublicHost {
		return entry
	}
	return nil
}

// entryAccess takes a nil entry too.
func (r *Round) entryAccess(host string, entry *config.Registry) access {
	entry = cmp.Or(entry, &config.Registry{})
	return access{endpoint: host, token: entry.AuthorizationToken, caFile: entry.CAFile, insecure: entry.Insecure, timeout: r.timeout}
}

// ownAccess returns false unless the image is on the source's own host. An entry fills in what the source does not set.
// Beside the source's own repositories, the login of an entry that names the host comes first.
func (r *Round) ownAccess(name string, image reference.Named) (access, bool) {
	i := slices.IndexFunc(r.config.Sources, func(s config.Source) bool { return s.Name == name })
	if i < 0 {
		return access{}, false
	}
	source := r.config.Sources[i]
	endpoint, prefix := placeOf(source)
	if host, _, _ := strings.Cut(prefix, "/"); host != reference.Domain(image) {
		return access{}, false
	}
	entry := cmp.Or(r.config.Registries.For(image.Name()), &config.Registry{})
	token := cmp.Or(source.AuthorizationToken, entry.AuthorizationToken)
	if entry.Host != config.AnyPublicHost && !imageref.IsUnder(image.Name(), prefix) {
		token = cmp.Or(entry.AuthorizationToken, token)
	}
	return access{
		endpoint: endpoint, token: token, caFile: cmp.Or(source.CAFile, entry.CAFile), insecure: source.Insecure,
		timeout: cmp.Or(source.RequestTimeout, r.timeout),
	}, true
}

// placeOf returns a source's registry, and what the names of its images start with. Both are empty unless it reads images.
func placeOf(source config.Source) (endpoint, prefix string) {
	switch source.Type {
	case config.TypeOCI:
		host := strings.TrimRight(source.Endpoint, "/")
		if _, rest, hasScheme := strings.Cut(host, "://"); hasScheme {
			host = rest
		}
		return source.Endpoint, normalized(host, source.RegistryNamespace)
	case config.TypeFBC:
		if named, err := reference.ParseDockerRef(source.Image); err == nil {
			return reference.Domain(named), named.Name()
		}
	}
	return "", ""
}

// normalized gives Docker Hub the one name that it has in a parsed reference.
func normalized(host, path string) string {
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	return host + "/" + path
}
