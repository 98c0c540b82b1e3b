package ociclient

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"catalogsync/internal/limit"
)

var (
	// ErrMissing matches every 404, since the distribution spec asks for no body. A proxy may have sent it,
	// so it is enough to go on without something, and never enough to remove or overwrite anything.
	ErrMissing = errors.New("missing")
	// ErrNotFound is ErrMissing where the registry itself says that a repository or manifest is not there.
	ErrNotFound = errors.New("not found")
	// ErrDenied is the registry's own refusal of a request. Quay gives it for a deleted repository too.
	ErrDenied = errors.New("denied")
	// ErrCorrupt means that a download does not match its digest.
	ErrCorrupt = errors.New("the download does not match its digest")
)

// These codes are not in the distribution spec.
const (
	harborNotFound transport.ErrorCode = "NOT_FOUND"
	// Quay gives this for a deleted tag, for as long as the tag can be restored.
	quayTagExpired transport.ErrorCode = "TAG_EXPIRED"
)

// registryError is an error reply to an API request. A failure to log in is never one,
// so that a wrong password cannot match ErrDenied and pass for a deleted repository.
type registryError struct{ reply *transport.Error }

func asRegistryError(err error) error {
	if reply, ok := errors.AsType[*transport.Error](err); ok {
		return registryError{reply}
	}
	return err
}

func (e registryError) Error() string {
	if e.reply.StatusCode == http.StatusUnauthorized {
		return e.reply.Error() + " (check the credentials in authorizationToken)"
	}
	if BlockedByPolicy(e.reply) {
		return e.reply.Error() + " (the registry's policy blocks every read of this image; " +
			"sign it with `cosign sign --recursive`, mend what else the policy names, or use a project without that policy)"
	}
	return e.reply.Error()
}

func (e registryError) Unwrap() error { return e.reply }

// Is looks at the error codes in the body as well as the status. A proxy's error page
// has no such codes, and tells us nothing about an image.
func (e registryError) Is(target error) bool {
	hasCode := func(codes ...transport.ErrorCode) bool {
		return slices.ContainsFunc(e.reply.Errors, func(d transport.Diagnostic) bool { return slices.Contains(codes, d.Code) })
	}
	switch e.reply.StatusCode {
	case http.StatusNotFound:
		fromRegistry := hasCode(transport.ManifestUnknownErrorCode, transport.NameUnknownErrorCode, harborNotFound, quayTagExpired)
		return target == ErrMissing || (target == ErrNotFound && fromRegistry)
	case http.StatusUnauthorized, http.StatusForbidden:
		return target == ErrDenied && hasCode(transport.UnauthorizedErrorCode, transport.DeniedErrorCode)
	}
	return false
}

// BlockedByPolicy reports whether the registry has a manifest and lets nobody read it, as Harbor does with one that is unsigned.
func BlockedByPolicy(err error) bool {
	reply, isReply := errors.AsType[*transport.Error](err)
	if !isReply || reply.StatusCode != http.StatusPreconditionFailed || reply.Request == nil {
		return false
	}
	return reply.Request.Method == http.MethodGet || reply.Request.Method == http.MethodHead
}

// Answered reports whether an error is the registry's reply, as opposed to a request that got none.
func Answered(err error) bool {
	_, isReply := errors.AsType[*transport.Error](err)
	return isReply
}

// Refused reports whether the registry, or its token service, turned a request down, as opposed to failing to handle it.
func Refused(err error) bool {
	reply, ok := errors.AsType[*transport.Error](err)
	return ok && isRefusalStatus(reply.StatusCode)
}

func isRefusalStatus(code int) bool {
	return code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests
}

var errManifestSize = manifestSizeError{limit.Exceeded("manifestSize", maxManifestSize)}

// manifestSizeError wraps a *limit.Error. It has its own message, because no setting raises this limit.
type manifestSizeError struct{ error }

func (e manifestSizeError) Error() string {
	return fmt.Sprintf("the manifest is larger than %s", maxManifestSize)
}

func (e manifestSizeError) Unwrap() error { return e.error }

func corrupt(what, digest string) error { return fmt.Errorf("%s %s: %w", what, digest, ErrCorrupt) }
