package ociclient

import (
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// keyring has a Docker config's entries for one registry, in the order in which a kubelet tries them:
// an exact host before a wildcard, and a longer path before a shorter one.
type keyring []entry

type entry struct {
	host, path string
	login      authn.AuthConfig
}

// covers reports whether the entry is for the whole registry, or for that path or one above it.
func (e entry) covers(repository string) bool {
	return e.path == "" || strings.HasPrefix(repository+"/", e.path+"/")
}

func newKeyring(auths map[string]authn.AuthConfig, host string) keyring {
	var k keyring
	for _, key := range slices.Sorted(maps.Keys(auths)) {
		pattern, prefix := splitKey(key)
		if auths[key] != (authn.AuthConfig{}) && matchesHost(pattern, canonicalHost(host)) {
			k = append(k, entry{pattern, prefix, auths[key]})
		}
	}
	slices.SortStableFunc(k, func(a, b entry) int { return strings.Compare(b.host+"/"+b.path, a.host+"/"+a.path) })
	return k
}

// splitKey drops a key's scheme, and the version of the API that old clients put before its path.
func splitKey(key string) (host, prefix string) {
	key = strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://")
	host, prefix, _ = strings.Cut(strings.TrimRight(key, "/"), "/")
	if first, rest, _ := strings.Cut(prefix, "/"); first == "v1" || first == "v2" {
		prefix = rest
	}
	return canonicalHost(host), prefix
}

func canonicalHost(host string) string {
	if host == "docker.io" || host == "registry-1.docker.io" {
		return name.DefaultRegistry
	}
	return host
}

// matchesHost lets a wildcard stand for some of one label of a name, and never for a port.
func matchesHost(pattern, host string) bool {
	port := func(host string) string { return (&url.URL{Host: host}).Port() }
	matched, _ := path.Match(pattern, host)
	return pattern == host || (matched && strings.Count(pattern, ".") == strings.Count(host, ".") && port(pattern) == port(host))
}

// withHostLogin adds a login for the whole registry, ahead of the others of that kind. An empty one adds nothing.
func (k keyring) withHostLogin(login authn.AuthConfig) keyring {
	if login == (authn.AuthConfig{}) {
		return k
	}
	position := slices.IndexFunc(k, func(e entry) bool { return e.path == "" })
	if position < 0 {
		position = len(k)
	}
	return slices.Insert(k, position, entry{login: login})
}

// loginsFor returns the logins to try for a repository, in order. If there are none, it returns the empty one, which is anonymous.
// A kubelet also tries the entry for team on teammate, so such entries come last.
func (k keyring) loginsFor(repository string) []authn.AuthConfig {
	var covering, partial []authn.AuthConfig
	for _, e := range k {
		if e.covers(repository) {
			covering = append(covering, e.login)
		} else if strings.HasPrefix(repository, e.path) {
			partial = append(partial, e.login)
		}
	}
	var logins []authn.AuthConfig
	for _, login := range slices.Concat(covering, partial) {
		if !slices.Contains(logins, login) {
			logins = append(logins, login)
		}
	}
	if len(logins) == 0 {
		return []authn.AuthConfig{{}}
	}
	return logins
}

// covers reports whether every repository in a namespace has a login.
func (k keyring) covers(namespace string) bool {
	return slices.ContainsFunc(k, func(e entry) bool { return e.covers(namespace) })
}

// pathsUnder returns the paths of the entries that are for only a part of a namespace.
func (k keyring) pathsUnder(namespace string) []string {
	var paths []string
	for _, e := range k {
		if strings.HasPrefix(e.path, namespace+"/") || (namespace == "" && e.path != "") {
			paths = append(paths, e.path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (k keyring) secrets() []string {
	var secrets []string
	for _, e := range k {
		secrets = append(secrets, e.login.Password, e.login.Auth, e.login.IdentityToken, e.login.RegistryToken)
	}
	// A secret that is part of a longer one would otherwise leave the rest of that to be read.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}
