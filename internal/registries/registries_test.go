package registries

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"catalogsync/config"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/source/credentials"
)

func TestWhereAnImageIsLookedFor(t *testing.T) {
	login := func(name string) config.Token { return config.Token{Env: name} }
	round := NewRound(&config.Config{
		Sources: []config.Source{
			{Name: "oci", Type: config.TypeOCI, Endpoint: "https://own.test/", RegistryNamespace: "ops", AuthorizationToken: login("source")},
			{Name: "cnr", Type: config.TypeAppRegistry, Endpoint: "https://own.test/cnr", AuthorizationToken: login("cnr")},
			{Name: "fbc", Type: config.TypeFBC, Image: "index.test/catalog:v1", Insecure: true},
		},
		Registries: config.Registries{
			{Host: "own.test/other", AuthorizationToken: login("other")},
			{Host: "up.test/team", AuthorizationToken: login("up"), Mirrors: config.Names{"cache.test/up", "plain.test"}},
			{Host: "plain.test", Insecure: true},
			{Host: "docker.io/library"},
		},
	}, credentials.Reader{})
	for _, c := range []struct{ source, image, want string }{
		{"oci", "own.test/ops/a:1", "own.test/ops/a:1 source"},
		{"oci", "own.test/else/a:1", "own.test/else/a:1 source"},
		{"oci", "own.test/other/a:1", "own.test/other/a:1 other"},
		{"oci", "own.test:444/ops/a:1", "own.test:444 is not under `registries`; add `- host: own.test:444` there"},
		{"cnr", "own.test/ops/a:1", "own.test is not under `registries`; add `- host: own.test` there"},
		{"fbc", "index.test/bundles/a:1", "index.test/bundles/a:1 insecure"},
		{"", "up.test/team/a:1", "cache.test/up/a:1 up, plain.test/a:1 insecure, up.test/team/a:1 up"},
		{"", "busybox", "docker.io/library/busybox:latest"},
	} {
		routes, err := round.routes(c.source, c.image)
		var got []string
		for _, r := range routes {
			got = append(got, strings.TrimSpace(r.image.String()+" "+r.token.Env+map[bool]string{true: "insecure"}[r.insecure]))
		}
		if unlisted, isUnlisted := errors.AsType[*NotListedError](err); isUnlisted {
			got = []string{unlisted.Error()}
		}
		if text := strings.Join(got, ", "); text != c.want {
			t.Errorf("%s of %q: got %s (%v), want %s", c.image, c.source, text, err, c.want)
		}
	}
}

// startRegistry has the repository team/a, for the user u alone. It counts the connections that clients make.
func startRegistry(t *testing.T) (host string, pings *atomic.Int32) {
	pings = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v2/" {
			pings.Add(1)
		}
		switch user, _, _ := r.BasicAuth(); {
		case user != "u":
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/v2/team/a/"):
			fmt.Fprint(w, `{"schemaVersion": 2}`)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), pings
}

func TestARoundConnectsOnceWithTheLoginOfASecret(t *testing.T) {
	host, pings := startRegistry(t)
	secrets := credentials.Reader{Secret: func(_ context.Context, name, key string) ([]byte, error) {
		if name != "pull" || key != ".dockerconfigjson" {
			return nil, errors.New("no such Secret")
		}
		return fmt.Appendf(nil, `{"auths": {"%s/team": {"username": "u", "password": "p"}}}`, host), nil
	}}
	entry := config.Registry{Host: host, Insecure: true, AuthorizationToken: config.Token{SecretName: "pull"}, Mirrors: config.Names{host + "/team/empty"}}
	round := NewRound(&config.Config{Registries: config.Registries{entry}}, secrets)
	defer round.Close()
	read := func(image string) error {
		return round.Read(t.Context(), "", host+image, func(place Place) error {
			_, err := place.Client.Digest(t.Context(), place.Repository, place.Reference)
			return err
		})
	}
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			if err := read("/team/a:1"); err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
	if err := read("/team/b:1"); err == nil || !strings.Contains(err.Error(), "its mirror "+host+"/team/empty/team/b") {
		t.Errorf("a missing image gives %v", err)
	}
	if pings.Load() != 1 {
		t.Errorf("it connected %d times", pings.Load())
	}
}

func TestAnyHostMeansAPublicOne(t *testing.T) {
	host, pings := startRegistry(t)
	round := NewRound(&config.Config{Registries: config.Registries{{Host: config.AnyPublicHost}}}, credentials.Reader{})
	defer round.Close()
	err := round.Read(t.Context(), "", host+"/team/a:1", func(Place) error { return nil })
	if !errors.Is(err, httpclient.ErrNotPublic) || !strings.Contains(err.Error(), "an entry of its own") || pings.Load() != 0 {
		t.Errorf("got %v, after %d requests", err, pings.Load())
	}
}

func TestAMirrorWithNoTLSIsToldWhereToAllowThat(t *testing.T) {
	host, _ := startRegistry(t)
	round := NewRound(&config.Config{Registries: config.Registries{{Host: config.AnyPublicHost}}}, credentials.Reader{})
	defer round.Close()
	_, _, err := round.Destination(t.Context(), host+"/olm")
	if err == nil || !strings.Contains(err.Error(), "an entry for "+host+" under `registries`") {
		t.Errorf("got %v", err)
	}
}
