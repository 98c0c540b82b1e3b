package transfer

import (
	"errors"
	"fmt"

	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/redact"
	"catalogsync/internal/registries"
)

var (
	// ErrInvalid means that an image is malformed, is of a kind that cannot be copied, or is past a bound.
	ErrInvalid = errors.New("the image cannot be copied")
	// ErrLost means that a destination no longer has all of a copy.
	ErrLost = errors.New("the copy is not whole")
)

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, redact.Line(fmt.Sprintf(format, args...)))
}

// Cause is why a copy failed.
type Cause string

// All causes but Passing are likely to last until somebody acts.
const (
	// Missing means that the source lacks the image, or a part of it.
	Missing Cause = "missing"
	// Refused means that the source or the destination turned a request down, or that the config does not let it be asked.
	Refused Cause = "refused"
	Invalid Cause = "invalid"
	// Passing is any other failure, such as a timeout, a cut connection, a spent quota or a full disk.
	Passing Cause = "passing"
)

// CauseOf classifies an error of a copy.
func CauseOf(err error) Cause {
	_, isNotListed := errors.AsType[*registries.NotListedError](err)
	switch {
	case errors.Is(err, ErrInvalid), limit.IsExceeded(err):
		return Invalid
	case errors.Is(err, ociclient.ErrMissing) && !AtDestination(err):
		return Missing
	case ociclient.Refused(err), isNotListed, errors.Is(err, httpclient.ErrNotPublic):
		return Refused
	}
	return Passing
}

// AtDestination reports whether it was the destination that failed, and not the source.
func AtDestination(err error) bool {
	_, is := errors.AsType[destinationError](err)
	return is
}

type destinationError struct{ error }

func (e destinationError) Error() string { return "at the destination: " + e.error.Error() }
func (e destinationError) Unwrap() error { return e.error }

func atDestination(err error) error {
	if err == nil || AtDestination(err) {
		return err
	}
	return destinationError{err}
}

func isMissing(err error) bool { return errors.Is(err, ociclient.ErrMissing) }

// isAbsent is isMissing for a destination that is about to be written to. Some registries forbid
// reading a repository that does not exist yet. If writing is forbidden too, that reply will say why.
func isAbsent(err error) bool {
	return isMissing(err) || (ociclient.Refused(err) && !ociclient.BlockedByPolicy(err))
}
