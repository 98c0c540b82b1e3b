package ociclient

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

var (
	// ErrNotFound means that the registry itself says a repository or manifest is not there.
	ErrNotFound = errors.New("not found")
	// ErrDenied is the registry's own refusal of a request. Quay gives it for a deleted repository too.
	ErrDenied = errors.New("denied")
	// ErrCorrupt means that a download does not match its digest.
	ErrCorrupt = errors.New("the download does not match its digest")
)

// answer is an error reply to an API request, as opposed to a failure to log in.
type answer struct{ reply *transport.Error }

func explain(err error) error {
	if reply, ok := errors.AsType[*transport.Error](err); ok {
		return answer{reply}
	}
	return err
}

func (a answer) Error() string {
	if a.reply.StatusCode == http.StatusUnauthorized {
		return a.reply.Error() + " (check the credentials in authorizationToken)"
	}
	return a.reply.Error()
}

func (a answer) Unwrap() error { return a.reply }

// Is goes by the codes in the body. A proxy's error page has none, and says nothing about an image.
func (a answer) Is(target error) bool {
	says := func(codes ...transport.ErrorCode) bool {
		return slices.ContainsFunc(a.reply.Errors, func(d transport.Diagnostic) bool { return slices.Contains(codes, d.Code) })
	}
	switch a.reply.StatusCode {
	case http.StatusNotFound:
		return target == ErrNotFound && says(transport.ManifestUnknownErrorCode, transport.NameUnknownErrorCode, "NOT_FOUND")
	case http.StatusUnauthorized, http.StatusForbidden:
		return target == ErrDenied && says(transport.UnauthorizedErrorCode, transport.DeniedErrorCode)
	}
	return false
}

// statusOf returns the HTTP status behind an error, or 0.
func statusOf(err error) int {
	if reply, ok := errors.AsType[*transport.Error](err); ok {
		return reply.StatusCode
	}
	return 0
}

// refused tells a server that will not answer such a request from one that failed to.
func refused(err error) bool {
	code := statusOf(err)
	return code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests
}

var errNoList = errors.New("the reply is not a list")

func corrupt(what, digest string) error { return fmt.Errorf("%s %s: %w", what, digest, ErrCorrupt) }
