package daemon

import (
	"context"

	"catalogsync/internal/bundles"
	"catalogsync/internal/curate"
	"catalogsync/internal/review"
)

// NewBundleReader returns a reader of bundles' whole manifests for one round of work. The caller must close it.
func (c *Core) NewBundleReader(reach bundles.Reach) *bundles.Reader {
	return c.library.NewReader(bundles.Options{Config: c.served.Current().Config, Credentials: c.credentials, Reach: reach})
}

// Pin gives a bundle that is named by tag, and has no digest yet, the one that the tag points to. It returns any other as it is.
// With bundles.AtHand, it fails with bundles.ErrNotAtHand where it would have to ask a registry.
func (c *Core) Pin(ctx context.Context, subject curate.Subject, reach bundles.Reach) (curate.Subject, error) {
	if !subject.IsNamedByTag() || subject.ContentDigest() != "" {
		return subject, nil
	}
	reader := c.NewBundleReader(reach)
	defer reader.Close()
	subject.Bundle = subject.AsCompiled()
	digest, err := reader.ReadTag(ctx, subject)
	subject.Bundle = subject.AtDigest(digest)
	return subject, err
}

// Profile says what a bundle asks of a cluster. It fails as Pin does, which a caller that needs the bundle's digest calls first.
func (c *Core) Profile(ctx context.Context, subject curate.Subject, reach bundles.Reach) (*review.Profile, error) {
	subject, err := c.Pin(ctx, subject, reach)
	if err != nil {
		return nil, err
	}
	reader := c.NewBundleReader(reach)
	defer reader.Close()
	return reader.Profile(ctx, subject)
}
