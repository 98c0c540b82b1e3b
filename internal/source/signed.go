package source

import (
	"context"

	"catalogsync/internal/signature"
)

// Signed is a Source of images. Trust is called before its first view, if the config names keys.
// The source only fetches signatures. Ingest judges them, so a source that fetches none serves nothing.
type Signed interface{ Trust(*signature.Keys) }

// SignedView is the View of a Signed source.
type SignedView interface {
	// Evidence returns the signatures of an image that holds the content with that digest. It is given what
	// is stored about that content, so that it can spare the requests, and it returns that if it fails.
	Evidence(ctx context.Context, repository, digest string, earlier signature.Evidence) (signature.Evidence, error)
}
