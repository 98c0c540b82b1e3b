package ociclient

import (
	"context"
	"errors"
	"net/http"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// LacksBlob reports whether the registry answers that a repository has no such blob.
// Any other refusal tells nothing, since the storage behind a redirect may allow GET alone.
func (c *Client) LacksBlob(ctx context.Context, repository, digest string) (bool, error) {
	session, err := c.session(ctx, c.repositoryScope(repository))
	if err != nil {
		return false, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, c.origin.String()+"/v2/"+repository+"/blobs/"+digest, nil)
	if err != nil {
		return false, c.redact(err)
	}
	response, err := session.Do(request)
	if err != nil {
		return false, c.redact(err)
	}
	defer response.Body.Close()
	if isRefusalStatus(response.StatusCode) {
		return response.StatusCode == http.StatusNotFound, nil
	}
	return false, c.remoteError(transport.CheckError(response, http.StatusOK))
}

// BlockedByPolicy reports whether the registry has a manifest and lets nobody read it, as Harbor does with one that is unsigned.
func BlockedByPolicy(err error) bool {
	reply, isReply := errors.AsType[*transport.Error](err)
	if !isReply || reply.StatusCode != http.StatusPreconditionFailed || reply.Request == nil {
		return false
	}
	return reply.Request.Method == http.MethodGet || reply.Request.Method == http.MethodHead
}

// Refused reports whether the registry, or its token service, turned a request down.
func Refused(err error) bool { return isRefusal(err) }
