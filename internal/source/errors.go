package source

import "errors"

var (
	// ErrGone means that the source itself says an item or a release is not there.
	ErrGone = errors.New("it is gone")
	// ErrMissing means that something cannot be had from the source. A proxy may have said so, so unlike ErrGone it removes nothing.
	ErrMissing = errors.New("it is missing")
	// ErrForbidden comes with ErrGone when revoked credentials would get the same answer.
	ErrForbidden = errors.New("it may not be read")
	// ErrUnverifiable means that there are credentials, and no way to tell whether they still work.
	ErrUnverifiable = errors.New("the credentials cannot be checked")
	// ErrNotOperator means that the content is something else, and is not worth a finding.
	ErrNotOperator = errors.New("not an operator")
	// ErrCatalogImage is ErrNotOperator for an index image, which a source of another type could follow.
	ErrCatalogImage = Mark(errors.New("it is a catalog"), ErrNotOperator)
	// ErrUnparsed means that some of a package may be in a file that cannot be parsed.
	ErrUnparsed = errors.New("a file cannot be parsed")
	// ErrInvalid means that the content arrived as it was pushed, and cannot be read.
	ErrInvalid = errors.New("invalid content")
	// ErrCorrupt means that the content did not match its digest.
	ErrCorrupt = errors.New("corrupt download")
	// ErrSuperseded means that the view's checkout was replaced and can no longer be read, so nothing read from it may be served.
	ErrSuperseded = errors.New("the checkout was replaced during the poll")
)

// ReplacedError matches ErrGone. It says that other items have taken an item's place.
type ReplacedError struct {
	// By has their keys.
	By []string
	// StillThere is set if the item's files remain, and now count as part of another item.
	StillThere bool
}

func (e *ReplacedError) Error() string { return "other items have taken its place" }

func (e *ReplacedError) Unwrap() error { return ErrGone }

// Mark makes err match kinds under errors.Is, and leaves its message alone.
func Mark(err error, kinds ...error) error { return &marked{err, kinds} }

type marked struct {
	error
	kinds []error
}

func (m *marked) Unwrap() []error { return append([]error{m.error}, m.kinds...) }
