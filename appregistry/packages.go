package appregistry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"catalogsync/internal/archive"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
	"catalogsync/internal/lists"
)

// ListCap is where Quay cuts an authenticated list, with no sign and no paging.
const ListCap = 100

var hexDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Repository is an entry of a namespace's list.
type Repository struct {
	// Name has the namespace too as CNR sends it, and not as List returns it.
	Name    string `json:"name"`
	Default string `json:"default"`
	// Releases are sorted from the highest version down.
	Releases []string `json:"releases"`
	// MediaTypes holds "helm" for operators, and for Helm charts too.
	MediaTypes []string `json:"manifests"`
	// UpdatedAt is opaque, and empty except on Quay, where it shows a forced push.
	UpdatedAt string `json:"updated_at"`
}

// Release describes the blob of one release.
type Release struct {
	Repository string
	Name       string
	// Digest is the SHA-256 of the gunzipped tar in bare hex, while Size counts the gzipped bytes.
	Digest string
	Size   int64
}

// List returns the repositories that the caller can see. Anything short of a well-formed list is an error.
func (c *Client) List(ctx context.Context) ([]Repository, error) {
	items, err := sendJSON[[]Repository](c, c.request(ctx).SetQueryParam("namespace", c.namespace), http.MethodGet, "/packages")
	if err == nil && items == nil {
		err = errors.New("the reply is null, not a list")
	}
	if err != nil {
		return nil, c.fail(err, "list %s", c.namespace)
	}
	for i, item := range items {
		namespace, name, _ := strings.Cut(item.Name, "/")
		if !strings.EqualFold(namespace, c.namespace) || name == "" {
			return nil, c.fail(fmt.Errorf("the list holds %q, which is not a repository of that namespace", item.Name), "list %s", c.namespace)
		}
		if len(item.Releases) == 0 && item.Default != "" {
			item.Releases = []string{item.Default}
		}
		items[i].Name, items[i].Releases = name, SortReleases(item.Releases)
	}
	return items, nil
}

// SortReleases returns the distinct releases from the highest version down; those that are no version come last.
func SortReleases(releases []string) []string {
	sorted := slices.Clone(releases)
	slices.SortFunc(sorted, func(a, b string) int {
		versionA, errA := semver.ParseTolerant(a)
		versionB, errB := semver.ParseTolerant(b)
		// What does not parse is the zero version.
		return cmp.Or(lists.TrueFirst(errA == nil, errB == nil), versionB.Compare(versionA), strings.Compare(b, a))
	})
	return slices.Compact(sorted)
}

// Release reads one release. The name "default" gives the highest.
func (c *Client) Release(ctx context.Context, repository, name string) (Release, error) {
	type reply struct {
		Release string
		Content struct {
			Digest string
			Size   int64
		}
	}
	var found reply
	route, err := c.packageRoute(repository, name, "helm")
	if err == nil {
		found, err = sendJSON[reply](c, c.request(ctx), http.MethodGet, route)
	}
	digest := strings.TrimPrefix(found.Content.Digest, "sha256:")
	if err == nil && (!hexDigest.MatchString(digest) || found.Release == "") {
		err = errors.New("the reply names no release with a SHA-256 digest")
	}
	if err != nil {
		return Release{}, c.fail(err, "read %s:%s", repository, name)
	}
	return Release{repository, found.Release, digest, found.Content.Size}, nil
}

// Download fetches a release's tar.gz once. The caller checks its digest, as it unpacks the blob.
func (c *Client) Download(ctx context.Context, release Release) ([]byte, error) {
	blob, err := c.download(ctx, release)
	if err != nil {
		return nil, c.fail(err, "download %s:%s", release.Repository, release.Name)
	}
	return blob, nil
}

func (c *Client) download(ctx context.Context, release Release) ([]byte, error) {
	if release.Size > int64(c.limits.BlobSize) {
		return nil, fmt.Errorf("the blob %w", limit.Exceeded("blobSize", c.limits.BlobSize))
	}
	route, err := c.packageRoute(release.Repository, "blobs", "sha256", release.Digest)
	if err != nil {
		return nil, err
	}
	body, err := httpclient.Download(ctx, func(header http.Header) (*http.Response, error) {
		return c.send(c.request(ctx).SetHeaderMultiValues(header), http.MethodGet, route)
	})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	blob, err := archive.ReadBlob(body, c.limits)
	// The release's own size is within the limit, so it is the reply that is wrong.
	if limit.IsExceeded(err) && release.Size > 0 {
		return nil, fmt.Errorf("%w: %s", archive.ErrMismatch, err.Error())
	}
	return blob, err
}

// CheckLogin tells a revoked token from a working one. No other route does:
// Quay answers bad credentials as it would an anonymous caller.
func (c *Client) CheckLogin(ctx context.Context) error {
	username, password, ok := httpclient.ParseBasicAuth(c.token)
	if !ok {
		return ErrNoLogin
	}
	request := c.rest.R().SetContext(ctx).SetBody(map[string]any{"user": map[string]string{"username": username, "password": password}})
	reply, err := sendJSON[struct{ Token string }](c, request, http.MethodPost, "/users/login")
	if status, ok := errors.AsType[*statusError](err); ok {
		switch status.code {
		case http.StatusUnauthorized, http.StatusForbidden:
			err = ErrCredentials
		case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
			err = ErrNoLogin
		}
	}
	if err == nil && reply.Token == "" {
		err = errors.New("the reply holds no token")
	}
	if err != nil {
		return c.fail(err, "check the credentials")
	}
	return nil
}
