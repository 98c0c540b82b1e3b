// Package source is the contract between the sync engine and the places that it polls.
package source

import (
	"context"
	"errors"
)

var (
	// ErrGone means that the source itself says an artifact is not there.
	ErrGone = errors.New("it is gone")
	// ErrDoubtful comes with ErrGone when revoked credentials would give the same answer, and cannot be ruled out.
	ErrDoubtful = errors.New("the credentials cannot be checked")
	// ErrSkip means that the content is no operator, and is not worth a finding.
	ErrSkip = errors.New("not an operator")
	// ErrInvalid means that the content arrived as it was pushed, and cannot be read.
	ErrInvalid = errors.New("invalid content")
	// ErrCorrupt means that the content did not match its digest.
	ErrCorrupt = errors.New("corrupt download")
)

// Source is a registry namespace or a folder. A poll calls List first, and then the rest concurrently.
type Source interface {
	// List fails unless it has the whole list, or knows that it is Partial.
	List(ctx context.Context) (Listing, error)
	// Lookup reads an artifact that the list does not show.
	Lookup(ctx context.Context, key string) (Item, error)
	// Resolve says what content a release has now.
	Resolve(ctx context.Context, item Item, release string) (Ref, error)
	// Fetch returns the content as a tar.gz.
	Fetch(ctx context.Context, item Item, ref Ref) ([]byte, error)
	// CheckAccess fails if the credentials have stopped working.
	CheckAccess(ctx context.Context) error
	Close()
}

// Listing is what a source holds.
type Listing struct {
	Items []Item
	// Partial, if set, says why items may be missing. Keys are then repository names.
	Partial string
	// Failed has the repositories that could not be listed. What is stored of them stays.
	Failed map[string]error
	// TokenDoubt, if set, says why the credentials may be having no effect.
	TokenDoubt string
	// EmptyHint says what to check if there are no items.
	EmptyHint string
}

// Item is an artifact: the unit that is added, updated and removed.
type Item struct {
	Key        string
	Repository string
	// Bundle marks a single bundle, as opposed to a whole package.
	Bundle bool
	// Releases are the candidates to serve, the best first.
	Releases []string
	// Stamp changes when the list shows that the content may have.
	Stamp string
}

// Ref is the content of a release.
type Ref struct {
	Release string
	Digest  string
	// Image is where OLM can pull a bundle from.
	Image string
	Size  int64
}

// Mark makes err match kinds under errors.Is, and leaves its message alone.
func Mark(err error, kinds ...error) error { return &marked{err, kinds} }

type marked struct {
	error
	kinds []error
}

func (m *marked) Unwrap() []error { return append([]error{m.error}, m.kinds...) }
