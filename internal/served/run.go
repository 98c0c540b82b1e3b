package served

import (
	"context"
	"slices"
	"time"

	"catalogsync/internal/build"
)

// Timers do not follow the clock when it is set or the machine sleeps, so no wait is longer than this.
const longestAgeWait = time.Minute

// Run builds again whenever a bundle has waited for its minAge or a ledger has recorded a fact, until ctx ends.
func (c *Catalogs) Run(ctx context.Context) {
	for ctx.Err() == nil {
		now, isPostponed := c.options.Ages.Now(), !c.postponed.Load().IsZero()
		if !isPostponed && slices.ContainsFunc(c.Current().Catalogs, func(each *build.Catalog) bool { return each.Curation.Outdated(now) }) {
			c.options.Log.Info("a bundle has come of age")
			c.options.Ages.KeepTime()
			c.rebuild(ctx, change{})
		}
		var due <-chan time.Time
		if next := c.Current().NextChange(); !next.IsZero() && !isPostponed {
			due = time.After(min(time.Until(next), longestAgeWait))
		}
		select {
		case <-ctx.Done():
		case <-c.swapped:
		case <-due:
		case <-c.damageCheckDue:
			c.dropDamaged(ctx)
		case <-c.options.Ages.Changed():
			c.rebuild(ctx, change{})
		case <-c.options.Recalls.Changed():
			c.rebuild(ctx, change{})
		case <-c.options.Reviews.Changed():
			c.rebuild(ctx, change{})
		case <-c.options.Copies.Changed():
			c.rebuild(ctx, change{})
		case <-c.options.Images.Changed():
			c.rebuild(ctx, change{})
		}
	}
}
