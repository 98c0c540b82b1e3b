package ociclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"catalogsync/internal/limit"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// A registry that lacks the referrers API answers with one of these.
var noReferrersAPI = []int{http.StatusNotFound, http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusNotImplemented}

// Referrers lists the manifests that name a digest as their subject. It lists none if the registry has no API for that.
// remote.Referrers would read only the first page, and would not bound it by limits.listSize.
func (c *Client) Referrers(ctx context.Context, repository string, digest v1.Hash) ([]v1.Descriptor, error) {
	referrers, pagesRead, err := readList[v1.Descriptor](ctx, c, c.repositorySession(repository), "/v2/"+repository+"/referrers/"+digest.String(), "manifests")
	if answer, isReply := errors.AsType[registryError](err); isReply && pagesRead == 0 && slices.Contains(noReferrersAPI, answer.reply.StatusCode) {
		return nil, nil
	}
	return referrers, err
}

// TaggedManifest reads the manifest that a tag points to. Nothing vouches for its content.
// The error for an oversized manifest matches *limit.Error.
func (c *Client) TaggedManifest(ctx context.Context, repository, tag string) (Manifest, error) {
	data, err := c.getManifestReply(ctx, repository, tag)
	if err != nil {
		return Manifest{}, err
	}
	if limit.Bytes(len(data)) > maxManifestSize {
		return Manifest{}, errManifestSize
	}
	var manifest Manifest
	if json.Unmarshal(data, &manifest) != nil || manifest.SchemaVersion == 0 {
		return Manifest{}, fmt.Errorf("the reply for %s:%s is not a manifest", repository, tag)
	}
	return manifest, nil
}
