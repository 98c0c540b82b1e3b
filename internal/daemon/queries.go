package daemon

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/age/ledger"
	"catalogsync/internal/build"
	"catalogsync/internal/diff"
	"catalogsync/internal/history"
	"catalogsync/internal/lists"
	"catalogsync/internal/output"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/report/plan"
	"catalogsync/internal/status"
)

// This file has what commands, pages and the daemon's edges ask of a core. Each answer comes from one build.

// Catalogs returns the sources' catalogs in the config's order, and then the derived ones.
func (c *Core) Catalogs() []*build.Catalog { return c.served.Current().Catalogs }

// Catalog returns the catalog of that name, or nil.
func (c *Core) Catalog(name string) *build.Catalog { return c.served.Current().Catalog(name) }

// History returns how each catalog has changed up to now.
func (c *Core) History() history.State { return c.history.State() }

// Ages returns the ledger that minAge is judged by.
func (c *Core) Ages() *ledger.Ledger { return c.ledgers.Ages }

// Status returns the state of every source and catalog.
func (c *Core) Status() status.Status {
	s := status.Status{Sources: c.engine.Statuses(), Catalogs: []status.Catalog{}}
	for _, each := range c.Catalogs() {
		holds := pending.In(s.Sources, each)
		unapproved := holds.WaitingForAPerson()
		s.Catalogs = append(s.Catalogs, status.Catalog{
			Name: each.Name, Digest: each.Digest(), Packages: len(each.Packages()), Bundles: each.BundleCount(),
			KeptOut: each.KeptOut, Missing: each.Curation.Missing, Findings: each.Findings,
			Waiting: pending.CountByReason(holds.Waiting), Retained: pending.CountByReason(holds.Retained),
			NeedsApproval: len(unapproved), NeedsApprovalSince: pending.LongestWait(unapproved),
			Held: each.Curation.Held, AwaitsMemory: each.AwaitsMemory,
		})
	}
	return s
}

// Content returns a catalog as outputs need it, or nil if there is none of that name.
func (c *Core) Content(name string) *output.Content {
	return output.ContentOf(c.served.Current(), name, c.History())
}

// UnknownCatalog returns the error for a name that no catalog has.
func (c *Core) UnknownCatalog(name string) error {
	names := lists.Map(c.Catalogs(), func(each *build.Catalog) string { return each.Name })
	return fmt.Errorf("%w: %q; there are: %s", status.ErrUnknownCatalog, name, redact.Line(strings.Join(names, ", ")))
}

// Explain says why a package or a version is or is not served. It fails only with status.ErrUnknownCatalog.
func (c *Core) Explain(question explain.Question) (explain.Answer, error) {
	statuses := c.engine.Statuses()
	answer, err := explain.Explain(c.served.Current(), statuses, question)
	if err != nil {
		return answer, c.UnknownCatalog(question.Catalog)
	}
	return answer, nil
}

// Pending says what is waiting and what is retained in a catalog or, with "", in all. It fails only with status.ErrUnknownCatalog.
func (c *Core) Pending(name string) (pending.Report, error) {
	if name == "" {
		return pending.In(c.engine.Statuses(), c.Catalogs()...), nil
	}
	named := c.Catalog(name)
	if named == nil {
		return pending.Report{}, c.UnknownCatalog(name)
	}
	return pending.In(c.engine.Statuses(), named), nil
}

// Images lists the images that a catalog needs.
func (c *Core) Images(ctx context.Context, request mirror.Request) (*mirror.Report, error) {
	b := c.served.Current()
	content := output.ContentOf(b, request.Catalog, c.History())
	if content == nil {
		return nil, c.UnknownCatalog(request.Catalog)
	}
	content.AddAwaited(b, c.ledgers.Copies.Known())
	report, err := mirror.List(ctx, request, content, c.config.Load())
	if errors.Is(err, catalog.ErrDamaged) {
		c.Repair()
	}
	return report, err
}

// Gaps says what a catalog lacks, by package. With inherit, a derived catalog's has its sources' findings too.
func (c *Core) Gaps(of *build.Catalog, inherit bool) []explain.Gap {
	return explain.Gaps(c.served.Current(), of, c.engine.Statuses(), inherit)
}

// Plan says what Apply would change.
func (c *Core) Plan(ctx context.Context, next *config.Config) (diff.Report, error) {
	return plan.Make(ctx, plan.Basis{Store: c.store, Engine: c.engine, Ages: c.ledgers.Ages, History: c.history}, next)
}
