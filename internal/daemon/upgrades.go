package daemon

import (
	"context"

	"catalogsync/internal/bundles"
	"catalogsync/internal/curate"
	"catalogsync/internal/diff"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/review"
)

// reviewsAtOnce bounds the memory and the processors that visitors can keep busy.
const reviewsAtOnce = 2

// Review reviews a version from the manifests that are at hand, and fails with bundles.ErrNotAtHand if those are not enough.
func (c *Core) Review(ctx context.Context, question upgrade.Question) (upgrade.Review, error) {
	select {
	case c.reviewing <- struct{}{}:
		defer func() { <-c.reviewing }()
	case <-ctx.Done():
		return upgrade.Review{}, context.Cause(ctx)
	}
	return c.reviewWithin(ctx, bundles.AtHand, question)
}

// FetchAndReview is Review for a caller who may have images fetched.
func (c *Core) FetchAndReview(ctx context.Context, question upgrade.Question) (upgrade.Review, error) {
	return c.reviewWithin(ctx, bundles.Fetch, question)
}

func (c *Core) reviewWithin(ctx context.Context, reach bundles.Reach, question upgrade.Question) (upgrade.Review, error) {
	if c.Catalog(question.Catalog) == nil {
		return upgrade.Review{}, c.UnknownCatalog(question.Catalog)
	}
	return upgrade.Make(ctx, c.served.Current(), c.engine.Statuses(), c.readerWithin(reach), question)
}

// AddRisks adds to some changes the risks of the upgrades whose manifests are at hand.
func (c *Core) AddRisks(ctx context.Context, changes []diff.Catalog, sides upgrade.Sides) {
	reader := c.NewBundleReader(bundles.AtHand)
	defer reader.Close()
	upgrade.AddRisks(ctx, changes, sides, reader)
}

func (c *Core) readerWithin(reach bundles.Reach) upgrade.Reader {
	return func(ctx context.Context, subject curate.Subject) (*review.Profile, string, error) {
		subject, err := c.Pin(ctx, subject, reach)
		if err != nil {
			return nil, "", err
		}
		profile, err := c.Profile(ctx, subject, reach)
		return profile, subject.ContentDigest(), err
	}
}
