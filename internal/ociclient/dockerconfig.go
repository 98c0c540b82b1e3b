package ociclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"

	"catalogsync/internal/source/credentials"
)

var (
	errNoLogin = errors.New("the Docker config has no login")
	// The decoder's error is left out, because it could quote a password.
	errNotDockerConfig = errors.New(`the credentials are not a Docker config, such as {"auths": {"registry.example.com": {"auth": "BASE64 OF USER:PASSWORD"}}}`)
)

type dockerConfig struct {
	Auths       map[string]authn.AuthConfig
	CredHelpers map[string]string
	CredsStore  string
}

// parseDockerConfig also reads the older .dockercfg, which is the content of `auths` alone.
func parseDockerConfig(text string) (dockerConfig, error) {
	var file dockerConfig
	err := json.Unmarshal([]byte(text), &file)
	if err == nil && file.Auths == nil && file.CredHelpers == nil && file.CredsStore == "" {
		err = json.Unmarshal([]byte(text), &file.Auths)
	}
	if err != nil {
		return dockerConfig{}, errNotDockerConfig
	}
	return file, nil
}

// readKeyring returns the logins for a host, or nil if no credentials are configured.
func readKeyring(ctx context.Context, options Options, host string) (keyring, error) {
	text, err := options.Credentials.ReadDockerConfig(ctx, options.Token)
	if text == "" {
		return nil, err
	}
	file, err := parseDockerConfig(text)
	if err != nil {
		return nil, err
	}
	logins := newKeyring(file.Auths, host)
	covered := logins.covers(options.Namespace)
	helper := file.helperFor(host, covered)
	if helper != "" && credentials.MayRunHelpers(options.Token) {
		login, err := askHelper(ctx, helper, host)
		if err != nil && !covered {
			return nil, fmt.Errorf("%w for %s: %w", errNoLogin, host, err)
		}
		logins = logins.withHostLogin(login)
	}
	if logins.covers(options.Namespace) || len(logins.pathsUnder(options.Namespace)) > 0 {
		return logins, nil
	}
	// Without a login the private repositories would be hidden, and would look deleted.
	err = fmt.Errorf("%w for %s/%s", errNoLogin, host, options.Namespace)
	if helper != "" && !credentials.MayRunHelpers(options.Token) {
		err = fmt.Errorf("%w under `auths`; a credential helper is run only for a `file`, and never in a pod", err)
	}
	return nil, err
}

// helperFor returns the host's own helper, or else the general one unless `auths` has a login already.
func (f dockerConfig) helperFor(host string, hasLogin bool) string {
	for _, key := range slices.Sorted(maps.Keys(f.CredHelpers)) {
		if keyHost, _ := splitKey(key); keyHost == canonicalHost(host) {
			return f.CredHelpers[key]
		}
	}
	if hasLogin {
		return ""
	}
	return f.CredsStore
}
