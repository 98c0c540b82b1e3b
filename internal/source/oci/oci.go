// Package oci polls the bundle images under a namespace of an OCI registry.
package oci

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"golang.org/x/sync/errgroup"

	"catalogsync/config"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/source"
	"catalogsync/internal/source/credentials"
)

// attachment matches the tags under which signatures, attestations and referrers are kept.
var attachment = regexp.MustCompile(`^sha256-[0-9a-f]{64}(\.[a-z]+)?$`)

// Source implements source.Source. Each tag is an item, with the key REPOSITORY:TAG.
type Source struct {
	config  config.Source
	options ociclient.Options
	// client and repositories are this poll's.
	client       *ociclient.Client
	repositories []string
}

// New returns a source that owns the transport.
func New(cfg config.Source, limits config.Limits, reader credentials.Reader, transport *httpclient.Transport) *Source {
	return &Source{config: cfg, options: ociclient.Options{
		Endpoint: cfg.Endpoint, Namespace: cfg.RegistryNamespace, Insecure: cfg.Insecure,
		Token: cfg.AuthorizationToken, Credentials: reader, Transport: transport, Limits: limits,
	}}
}

// List finds the repositories, and lists the tags of those that the config selects.
func (s *Source) List(ctx context.Context) (listing source.Listing, err error) {
	if s.client, err = ociclient.Connect(ctx, s.options); err != nil {
		return listing, err
	}
	if s.repositories = slices.Clone(s.config.Repositories); len(s.repositories) == 0 {
		if s.repositories, err = s.client.Repositories(ctx, s.config.RegistryNamespace); err != nil {
			return listing, err
		}
	}
	s.repositories = slices.DeleteFunc(s.repositories, func(name string) bool { return !s.config.Selects(name) })

	items, failures := make([][]source.Item, len(s.repositories)), make([]error, len(s.repositories))
	var group errgroup.Group
	group.SetLimit(httpclient.Parallel)
	for i, repository := range s.repositories {
		group.Go(func() error {
			items[i], failures[i] = s.tags(ctx, repository)
			return failures[i]
		})
	}
	if err := group.Wait(); err != nil && (!slices.Contains(failures, nil) || ctx.Err() != nil) {
		return listing, err
	}
	listing = source.Listing{
		Items: slices.Concat(items...), Failed: map[string]error{},
		EmptyHint: "the namespace shows no image; check its spelling, and note that private repositories need authorizationToken, and on some registries a place under `repositories`",
	}
	for i, err := range failures {
		if err != nil {
			listing.Failed[s.repositories[i]] = err
		}
	}
	return listing, nil
}

func (s *Source) tags(ctx context.Context, repository string) ([]source.Item, error) {
	// Names from a registry go into URLs, and into what OLM is told to pull.
	named, err := reference.WithName("registry.example.com/" + s.path(repository))
	if err != nil {
		return nil, fmt.Errorf("%q is not a repository's name", s.path(repository))
	}
	tags, err := s.client.Tags(ctx, s.path(repository))
	if err != nil {
		return nil, fmt.Errorf("list the tags: %w", err)
	}
	tags = slices.DeleteFunc(tags, func(tag string) bool {
		_, err := reference.WithTag(named, tag)
		return err != nil || attachment.MatchString(tag)
	})
	// A list shows no digests. Tags such as latest move when another is pushed, so then all are read again.
	stamp := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(tags, " "))))
	items := make([]source.Item, len(tags))
	for i, tag := range tags {
		items[i] = newItem(repository, tag, stamp)
	}
	return items, nil
}

func newItem(repository, tag, stamp string) source.Item {
	return source.Item{Key: repository + ":" + tag, Repository: repository, Bundle: true, Releases: []string{tag}, Stamp: stamp}
}

func (s *Source) path(repository string) string { return s.config.RegistryNamespace + "/" + repository }

// Lookup reads a tag directly.
func (s *Source) Lookup(ctx context.Context, key string) (source.Item, error) {
	repository, tag, isTag := strings.Cut(key, ":")
	if !isTag {
		return source.Item{}, source.Mark(fmt.Errorf("%s was stored by a source of another type", key), source.ErrGone)
	}
	ref, err := s.Resolve(ctx, source.Item{Repository: repository}, tag)
	// Quay does not say whether a repository is deleted or private, so its absence from the list decides.
	if errors.Is(err, ociclient.ErrDenied) && !slices.Contains(s.repositories, repository) {
		if err = source.Mark(err, source.ErrGone); s.client.LoginUnverifiable() {
			err = source.Mark(err, source.ErrDoubtful)
		}
	}
	return newItem(repository, tag, ref.Digest), err
}

// Resolve reads a tag's digest.
func (s *Source) Resolve(ctx context.Context, item source.Item, tag string) (source.Ref, error) {
	digest, err := s.client.Digest(ctx, s.path(item.Repository), tag)
	if errors.Is(err, ociclient.ErrNotFound) {
		err = source.Mark(err, source.ErrGone)
	}
	if err != nil {
		return source.Ref{}, err
	}
	return source.Ref{Release: tag, Digest: digest, Image: s.client.Reference(s.path(item.Repository), digest)}, nil
}

// Fetch returns a bundle image's manifests and metadata.
func (s *Source) Fetch(ctx context.Context, item source.Item, ref source.Ref) ([]byte, error) {
	blob, err := s.pullBundle(ctx, s.path(item.Repository), ref.Digest)
	if errors.Is(err, ociclient.ErrCorrupt) {
		err = source.Mark(err, source.ErrCorrupt)
	}
	return blob, err
}

// CheckAccess logs in, if there are credentials.
func (s *Source) CheckAccess(ctx context.Context) error { return s.client.CheckLogin(ctx) }

// Close drops idle connections.
func (s *Source) Close() { s.options.Transport.Close() }
