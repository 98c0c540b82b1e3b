// Package cnr polls a namespace of Quay's app registry. Each repository is an item, with its name as the key.
package cnr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"catalogsync/appregistry"
	"catalogsync/internal/archive"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
	"catalogsync/internal/source"
)

type namespace struct {
	source.Settings
	anonymous *appregistry.Client
}

// New returns a source of type appregistry.
func New(settings source.Settings) source.Source {
	cfg := settings.Config
	return &namespace{settings, appregistry.New(cfg.Endpoint, cfg.RegistryNamespace, settings.Transport, settings.Limits)}
}

func (*namespace) Traits() source.Traits { return source.Traits{} }

// View reads the token again, so that a new one needs no restart.
func (n *namespace) View(ctx context.Context, _ source.Poll) (source.View, error) {
	token, err := n.Credentials.Read(ctx, n.Config.AuthorizationToken, "token")
	if strings.ContainsFunc(token, unicode.IsControl) {
		err = errors.New("the credentials span several lines; base64 wraps long text unless given -w0")
	}
	if err := errors.Join(err, n.Transport.Refresh()); err != nil {
		return nil, err
	}
	v := &view{client: n.anonymous.WithToken(token), hasToken: token != ""}
	repositories, err := v.client.List(ctx)
	if err != nil {
		return nil, err
	}
	v.listing.EmptyHint = "the namespace shows no operator; check its spelling, and note that private repositories need authorizationToken"
	if _, _, basic := httpclient.ParseBasicAuth(token); v.hasToken && !basic {
		v.listing.TokenWarning = "the token is not the word basic, a space and USER:PASSWORD in base64, with no quotes; Quay takes any other for none, and hides private packages"
	}
	if v.hasToken && len(repositories) == appregistry.ListCap {
		v.listing.Partial = fmt.Sprintf("Quay cuts an authenticated list at its limit of %d repositories; name any further private ones under `packages`", appregistry.ListCap)
		// The anonymous list has no cap. A registry that forbids it has no public repositories to add.
		public, err := n.anonymous.List(ctx)
		if err != nil {
			v.listing.Partial += "; the public ones could not be listed: " + err.Error()
		}
		repositories = append(repositories, public...)
	}
	v.listing.Items = make([]source.Item, 0, len(repositories))
	for _, r := range repositories {
		if len(r.Releases) > 0 && (len(r.MediaTypes) == 0 || slices.Contains(r.MediaTypes, "helm")) {
			v.listing.Items = append(v.listing.Items, source.Item{Key: r.Name, Repository: r.Name, Releases: r.Releases, Fingerprint: r.UpdatedAt})
		}
	}
	return v, nil
}

type view struct {
	client   *appregistry.Client
	hasToken bool
	listing  source.Listing
}

func (v *view) Listing() source.Listing { return v.listing }

func (v *view) Close() {}

// Lookup reads a repository's highest release.
func (v *view) Lookup(ctx context.Context, key string) (source.Item, error) {
	release, err := v.client.Release(ctx, key, "default")
	return source.Item{Key: key, Repository: key, Releases: []string{release.Name}, Fingerprint: release.Digest}, markGone(err)
}

func (v *view) Resolve(ctx context.Context, item source.Item, name string) (source.Ref, error) {
	release, err := v.client.Release(ctx, item.Repository, name)
	if limit.IsExceeded(err) {
		// The reply is at fault. A limit's error would reject the release, and an older one would be served.
		return source.Ref{}, errors.New(err.Error())
	}
	return source.Ref{Release: name, Digest: release.Digest, Size: release.Size}, markGone(err)
}

// Fetch leaves checking the digest to the receiver, which has to gunzip the blob anyway.
func (v *view) Fetch(ctx context.Context, item source.Item, ref source.Ref, into source.Receiver) error {
	blob, err := v.client.Download(ctx, appregistry.Release{Repository: item.Repository, Name: ref.Release, Digest: ref.Digest, Size: ref.Size})
	if err == nil {
		into.Archive(blob, &archive.Expected{Digest: ref.Digest, Size: ref.Size})
	}
	return err
}

// CheckAccess logs in, if there is a token.
func (v *view) CheckAccess(ctx context.Context) error {
	if !v.hasToken {
		return nil
	}
	err := v.client.CheckLogin(ctx)
	if errors.Is(err, appregistry.ErrNoLogin) {
		return source.ErrUnverifiable
	}
	return err
}

// markGone counts a 403 as gone, because that is how Quay answers for a deleted repository.
func markGone(err error) error {
	switch {
	case errors.Is(err, appregistry.ErrForbidden):
		return source.Mark(err, source.ErrGone, source.ErrForbidden)
	case errors.Is(err, appregistry.ErrNotFound):
		return source.Mark(err, source.ErrGone)
	}
	return err
}
