package ociclient

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

var errNoLogin = errors.New("the Docker config has no login")

// findLogin picks a Docker config's most specific entry for a namespace, so that a pull secret
// with paths or wildcards in its keys works here as it does on a node. It runs no credential helper.
func findLogin(dockerConfig, host, namespace string) (authn.AuthConfig, error) {
	var file struct{ Auths map[string]authn.AuthConfig }
	// The decoder's error is left out, because it could quote a password.
	if json.Unmarshal([]byte(dockerConfig), &file) != nil {
		return authn.AuthConfig{}, errors.New(`the credentials are not a Docker config, such as {"auths": {"registry.example.com": {"auth": "BASE64 OF USER:PASSWORD"}}}`)
	}
	var login authn.AuthConfig
	best := -1
	for _, key := range slices.Sorted(maps.Keys(file.Auths)) {
		if rank := specificity(key, host, namespace); rank > best && file.Auths[key] != (authn.AuthConfig{}) {
			login, best = file.Auths[key], rank
		}
	}
	if best < 0 {
		// Without a login the private repositories would be hidden, and would look deleted.
		return login, fmt.Errorf("%w for %s under `auths`; credential helpers are not run", errNoLogin, host)
	}
	return login, nil
}

// specificity ranks a key of a Docker config: a longer path wins, and then an exact host wins
// over a wildcard. It is negative for a key that does not apply.
func specificity(key, host, namespace string) int {
	key = strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://")
	pattern, prefix, _ := strings.Cut(strings.TrimRight(key, "/"), "/")
	if pattern == "docker.io" {
		pattern = name.DefaultRegistry
	}
	if prefix == "v1" || prefix == "v2" {
		prefix = ""
	}
	if prefix != "" && !strings.HasPrefix(namespace+"/", prefix+"/") {
		return -1
	}
	if pattern == host {
		return 2*len(prefix) + 1
	}
	if matched, _ := path.Match(pattern, host); matched && strings.Count(pattern, ".") == strings.Count(host, ".") {
		return 2 * len(prefix)
	}
	return -1
}
