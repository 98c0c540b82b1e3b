// Package cnr polls a namespace of Quay's app registry.
package cnr

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode"

	"catalogsync/appregistry"
	"catalogsync/config"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/source"
	"catalogsync/internal/source/credentials"
)

// Source implements source.Source.
type Source struct {
	config      config.Source
	credentials credentials.Reader
	transport   *httpclient.Transport
	anonymous   *appregistry.Client
	// client has this poll's token.
	client *appregistry.Client
	// unverifiable reports, asking once in a poll, whether there is a token that the login route cannot vouch for.
	unverifiable func() bool
}

// New returns a source that owns the transport.
func New(cfg config.Source, limits config.Limits, reader credentials.Reader, transport *httpclient.Transport) *Source {
	client := appregistry.New(cfg.Endpoint, cfg.RegistryNamespace, transport).WithLimits(limits)
	return &Source{config: cfg, credentials: reader, transport: transport, anonymous: client}
}

// List reads the token again, so that a new one needs no restart.
func (s *Source) List(ctx context.Context) (source.Listing, error) {
	token, err := s.credentials.Read(ctx, s.config.AuthorizationToken, "token")
	if strings.ContainsFunc(token, unicode.IsControl) {
		err = errors.New("the credentials span several lines; base64 wraps long text unless given -w0")
	}
	if err = errors.Join(err, s.transport.Refresh()); err != nil {
		return source.Listing{}, err
	}
	s.client = s.anonymous.WithToken(token)
	s.unverifiable = sync.OnceValue(func() bool { return token != "" && errors.Is(s.client.CheckLogin(ctx), appregistry.ErrNoLogin) })
	repositories, err := s.client.List(ctx)
	if err != nil {
		return source.Listing{}, err
	}
	listing := source.Listing{EmptyHint: "the namespace shows no operator; check its spelling, and note that private repositories need authorizationToken"}
	if _, _, basic := (&http.Request{Header: http.Header{"Authorization": {token}}}).BasicAuth(); token != "" && !basic {
		listing.TokenDoubt = "the token is not the word basic, a space and USER:PASSWORD in base64, with no quotes; Quay takes any other for none, and hides private packages"
	}
	if token != "" && len(repositories) == appregistry.ListCap {
		listing.Partial = fmt.Sprintf("Quay cuts an authenticated list at its limit of %d repositories; name any further private ones under `packages`", appregistry.ListCap)
		// The anonymous list has no cap. A registry that forbids it has no public repositories to add.
		public, err := s.anonymous.List(ctx)
		if err != nil {
			listing.Partial += "; the public ones could not be listed: " + err.Error()
		}
		repositories = append(repositories, public...)
	}
	for _, repository := range repositories {
		if len(repository.Releases) > 0 && (len(repository.MediaTypes) == 0 || slices.Contains(repository.MediaTypes, "helm")) {
			listing.Items = append(listing.Items, source.Item{Key: repository.Name, Repository: repository.Name, Releases: repository.Releases, Stamp: repository.UpdatedAt})
		}
	}
	return listing, nil
}

// Lookup reads a repository's highest release.
func (s *Source) Lookup(ctx context.Context, key string) (source.Item, error) {
	release, err := s.client.Release(ctx, key, "default")
	return source.Item{Key: key, Repository: key, Releases: []string{release.Name}, Stamp: release.Digest}, s.classify(err)
}

// Resolve reads a release's digest.
func (s *Source) Resolve(ctx context.Context, item source.Item, name string) (source.Ref, error) {
	release, err := s.client.Release(ctx, item.Repository, name)
	return source.Ref{Release: name, Digest: release.Digest, Size: release.Size}, s.classify(err)
}

// Fetch downloads a release's blob.
func (s *Source) Fetch(ctx context.Context, item source.Item, ref source.Ref) ([]byte, error) {
	blob, err := s.client.Blob(ctx, appregistry.Release{Repository: item.Repository, Name: ref.Release, Digest: ref.Digest, Size: ref.Size})
	switch {
	case errors.Is(err, appregistry.ErrNotArchive):
		err = source.Mark(err, source.ErrInvalid)
	case errors.Is(err, appregistry.ErrCorrupt):
		err = source.Mark(err, source.ErrCorrupt)
	}
	return blob, err
}

func (s *Source) classify(err error) error {
	switch {
	case errors.Is(err, appregistry.ErrForbidden) && s.unverifiable():
		return source.Mark(err, source.ErrGone, source.ErrDoubtful)
	case errors.Is(err, appregistry.ErrForbidden), errors.Is(err, appregistry.ErrNotFound):
		return source.Mark(err, source.ErrGone)
	}
	return err
}

// CheckAccess logs in, if there is a token.
func (s *Source) CheckAccess(ctx context.Context) error {
	if err := s.client.CheckLogin(ctx); !errors.Is(err, appregistry.ErrNoLogin) {
		return err
	}
	return nil
}

// Close drops idle connections.
func (s *Source) Close() { s.transport.Close() }
