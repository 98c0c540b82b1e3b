package image

import (
	"context"
	"fmt"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/signature"
)

// Signatures brings the evidence about images up to date, for one poll. It asks about each image at most once, and is safe for concurrent use.
type Signatures struct {
	Keys *signature.Keys
	// Recheck is set if the poll is one.
	Recheck bool

	mu       sync.Mutex
	searches map[string]func() (signature.Found, error)
}

// Refresh returns the evidence about a digest. It makes no request if the earlier evidence will do, and returns that if it fails.
func (s *Signatures) Refresh(ctx context.Context, from Repository, digest string, earlier signature.Evidence) (signature.Evidence, error) {
	if earlier.Digest != digest {
		earlier = signature.Evidence{}
	}
	if !s.Keys.NeedFetch(earlier, s.Recheck) {
		return earlier, nil
	}
	subject, err := v1.NewHash(digest)
	if err != nil {
		return earlier, fmt.Errorf("read the signatures: %w", err)
	}
	found, err := s.search(ctx, from, subject)()
	if err != nil && !s.Keys.Admit(signature.Evidence{Digest: digest, Signatures: found.Signatures}) {
		return earlier, fmt.Errorf("read the signatures of %s: %w", digest, err)
	}
	return s.Keys.Collect(digest, found, earlier), nil
}

func (s *Signatures) search(ctx context.Context, from Repository, subject v1.Hash) func() (signature.Found, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.searches == nil {
		s.searches = map[string]func() (signature.Found, error){}
	}
	name := from.Name + "@" + subject.String()
	if s.searches[name] == nil {
		s.searches[name] = sync.OnceValues(func() (signature.Found, error) { return from.findSignatures(ctx, subject) })
	}
	return s.searches[name]
}
