// Package oci polls the bundle images under a namespace of an OCI registry. Each tag is an item, with the key REPOSITORY:TAG.
//
// Repositories come from /v2/_catalog. Quay lists there only those that a user was granted, so its public ones are added from its own API.
// Of an image that has no bundle's labels, only the manifest and the config are read, once.
//
// Of an index, the first image that names a platform and that the registry holds is read. OLM is sent to that image's digest,
// since a node of another architecture might not pull the index. Tags share a download only within a repository, since another may lack the blobs.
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
	"catalogsync/internal/lists"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/signature"
	"catalogsync/internal/source"
	"catalogsync/internal/source/image"
)

// attachment matches the tags under which signatures, attestations and referrers are kept.
var attachment = regexp.MustCompile(`^sha256-[0-9a-f]{64}(\.[a-z]+)?$`)

type namespace struct{ source.Settings }

// New returns a source of type oci.
func New(settings source.Settings) source.Source { return &namespace{Settings: settings} }

func (*namespace) Traits() source.Traits { return source.Traits{ItemsAreBundles: true} }

// View finds the repositories, and lists the tags of those that the config selects.
func (n *namespace) View(ctx context.Context, poll source.Poll) (source.View, error) {
	client, err := ociclient.Connect(ctx, ociclient.Options{
		Endpoint: n.Config.Endpoint, Namespace: n.Config.RegistryNamespace, Insecure: n.Config.Insecure,
		Token: n.Config.AuthorizationToken, Credentials: n.Credentials, Transport: n.Transport, Limits: n.Limits,
	})
	if err != nil {
		return nil, err
	}
	repositories := slices.Clone(n.Config.Repositories)
	if len(repositories) == 0 {
		if repositories, err = client.Repositories(ctx, n.Config.RegistryNamespace); err != nil {
			return nil, err
		}
	}
	v := &view{
		Settings: n.Settings, client: client, signatures: &image.Signatures{Poll: poll},
		repositories: slices.DeleteFunc(slices.Clone(repositories), func(name string) bool { return !n.Config.Selects(name) }),
	}
	if v.listing, err = v.list(ctx); err != nil {
		return nil, err
	}
	v.listing.Unselected = slices.DeleteFunc(repositories, n.Config.Selects)
	// A repository that could not be listed may hold the match.
	if len(v.listing.Failed) == 0 {
		v.listing.UnmatchedTags = slices.DeleteFunc(slices.Clone(n.Config.Tags), func(glob string) bool {
			return slices.ContainsFunc(v.listing.Items, func(item source.Item) bool { return config.Names{glob}.Match(item.Releases[0]) })
		})
	}
	return v, nil
}

type view struct {
	source.Settings
	client       *ociclient.Client
	repositories []string
	listing      source.Listing
	signatures   *image.Signatures
}

func (v *view) Listing() source.Listing { return v.listing }

func (v *view) Close() {}

// list fails only if every repository does.
func (v *view) list(ctx context.Context) (listing source.Listing, err error) {
	items, failures := make([][]source.Item, len(v.repositories)), make([]error, len(v.repositories))
	var group errgroup.Group
	group.SetLimit(httpclient.Parallel)
	for i, repository := range v.repositories {
		group.Go(func() error {
			items[i], failures[i] = v.tags(ctx, repository)
			return failures[i]
		})
	}
	if err := group.Wait(); err != nil && (!slices.Contains(failures, nil) || ctx.Err() != nil) {
		return listing, err
	}
	listing = source.Listing{
		Items: slices.Concat(items...), Failed: map[string]error{}, HidesChanges: true,
		EmptyHint: "the namespace shows no image; check its spelling, and note that private repositories need authorizationToken, and on some registries a place under `repositories`",
	}
	for i, err := range failures {
		if err != nil {
			listing.Failed[v.repositories[i]] = err
		}
	}
	return listing, nil
}

func (v *view) tags(ctx context.Context, repository string) ([]source.Item, error) {
	// Names from a registry go into URLs, and into what OLM is told to pull.
	named, err := reference.WithName("registry.example.com/" + v.path(repository))
	if err != nil {
		return nil, fmt.Errorf("%q is not a repository's name", v.path(repository))
	}
	tags, err := v.client.Tags(ctx, v.path(repository))
	if err != nil {
		return nil, fmt.Errorf("list the tags: %w", err)
	}
	tags = slices.DeleteFunc(tags, func(tag string) bool {
		_, err := reference.WithTag(named, tag)
		return err != nil || attachment.MatchString(tag)
	})
	// A list shows no digests. Tags such as latest move when another is pushed, so then all are read again.
	fingerprint := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(tags, " "))))
	return lists.Map(tags, func(tag string) source.Item { return newItem(repository, tag, fingerprint) }), nil
}

func newItem(repository, tag, fingerprint string) source.Item {
	return source.Item{Key: repository + ":" + tag, Repository: repository, SingleBundle: true, Releases: []string{tag}, Fingerprint: fingerprint}
}

func (v *view) path(repository string) string { return v.Config.RegistryNamespace + "/" + repository }

func (v *view) repository(name string) image.Repository {
	return image.Repository{Client: v.client, Name: v.path(name), Limits: v.Limits}
}

// Lookup reads a tag directly.
func (v *view) Lookup(ctx context.Context, key string) (source.Item, error) {
	repository, tag, isTag := strings.Cut(key, ":")
	if !isTag {
		return source.Item{}, source.Mark(fmt.Errorf("%s was stored by a source of another type", key), source.ErrGone)
	}
	ref, err := v.Resolve(ctx, source.Item{Repository: repository}, tag)
	// Quay does not say whether a repository is deleted or private, so its absence from the list decides.
	if errors.Is(err, ociclient.ErrDenied) && !slices.Contains(v.repositories, repository) {
		err = source.Mark(err, source.ErrGone, source.ErrForbidden)
	}
	return newItem(repository, tag, ref.Digest), err
}

// Resolve reads a tag's digest. Given a digest in the tag's place, it shows whether the registry still has that image.
func (v *view) Resolve(ctx context.Context, item source.Item, tag string) (source.Ref, error) {
	target, err := v.client.Target(ctx, v.path(item.Repository), tag)
	if errors.Is(err, ociclient.ErrMissing) {
		err = source.Mark(err, source.ErrMissing)
	}
	if errors.Is(err, ociclient.ErrNotFound) {
		err = source.Mark(err, source.ErrGone)
	}
	if err != nil {
		return source.Ref{}, err
	}
	return source.Ref{Release: tag, Digest: target.Digest, Image: v.client.Reference(v.path(item.Repository), target.Digest), IsIndex: target.IsIndex}, nil
}

// Fetch streams a bundle image's manifests and metadata.
func (v *view) Fetch(ctx context.Context, item source.Item, ref source.Ref, into source.Receiver) error {
	err := pullBundle(ctx, v.repository(item.Repository), ref.Digest, into)
	if errors.Is(err, ociclient.ErrCorrupt) {
		err = source.Mark(err, source.ErrCorrupt)
	}
	return err
}

// Evidence returns the signatures of the digest that a tag names, which for an index is the index's own.
func (v *view) Evidence(ctx context.Context, repository, digest string, earlier signature.Evidence) (signature.Evidence, error) {
	return v.signatures.Refresh(ctx, v.repository(repository), digest, earlier)
}

// CheckAccess logs in, if there are credentials.
func (v *view) CheckAccess(ctx context.Context) error {
	err := v.client.CheckLogin(ctx)
	if err == nil && v.client.LoginUnverifiable() {
		return source.ErrUnverifiable
	}
	return err
}
