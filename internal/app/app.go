// Package app is what the commands do. A command that only reads asks a Backend, and need not know whether that is a store or a daemon.
package app

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"

	"catalogsync/config"
	"catalogsync/internal/daemon"
	"catalogsync/internal/diff"
	"catalogsync/internal/output/copier"
	"catalogsync/internal/output/export"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// Backend answers questions about catalogs. It is a store that this process has opened, or the Client of a daemon.
// A method that is given the name of no catalog fails with status.ErrUnknownCatalog.
type Backend interface {
	// Graphs returns every catalog's upgrade graphs.
	Graphs(ctx context.Context) ([]status.Graphs, error)
	// GraphsToJudgeBy also has what they block, and the packages and catalogs that were removed.
	GraphsToJudgeBy(ctx context.Context) ([]status.Graphs, error)
	// Declared says what a bundle's CSV asks of a cluster. It fetches nothing.
	Declared(ctx context.Context, catalog, pkg, bundle string) (status.Declared, error)
	// Explain says why a package or a version is or is not served.
	Explain(ctx context.Context, question explain.Question) (explain.Answer, error)
	// Pending says what is waiting and what is retained in a catalog or, with "", in all.
	Pending(ctx context.Context, catalog string) (pending.Report, error)
	// Review says what is risky about the upgrade to a version. It fetches the bundles that it has to.
	Review(ctx context.Context, question upgrade.Question) (upgrade.Review, error)
	// Images lists the images that a catalog needs.
	Images(ctx context.Context, request mirror.Request) (*mirror.Report, error)
	// Export returns the stream that export.Save takes.
	Export(ctx context.Context, request export.Request) (io.ReadCloser, error)
	// Cargo returns the stream that airgap.ReadCargo takes.
	Cargo(ctx context.Context, catalog string) (io.ReadCloser, error)
	// Plan says what the config in a file would change. The Target must have ForPlan set, and any Config must come from that file.
	Plan(ctx context.Context, configFile string) (diff.Report, error)
	// Prune lists the mirrored images that nothing needs. To delete them, the Target must have Writes set.
	Prune(ctx context.Context, request copier.PruneRequest) (*copier.PruneReport, error)
	Close()
}

// Target says where the catalogs are.
type Target struct {
	// Config, if set, names a store. The daemon is then asked only if it holds that store.
	Config *config.Config
	// Server is the daemon's URL or listen address. It defaults to the config's listen.http.
	Server string
	// TokenFile, if set, has the daemon's webhook token.
	TokenFile string
	// ForPlan leaves the store's catalogs as they were last served, so that Config can be compared with them.
	ForPlan bool
	// WithGraphs has a daemon's plan include what installs are judged by.
	WithGraphs bool
	// Writes lets the backend change the store.
	Writes bool
}

// Open returns the backend of a target. It polls no source, and changes no store unless the target says so.
func Open(ctx context.Context, target Target, log *slog.Logger) (Backend, error) {
	if target.Config == nil {
		return target.client(ctx, target.Server)
	}
	options := daemon.OpenOptions{Dry: !target.Writes, PollsFirst: target.Writes, AsLastServed: target.ForPlan, Lifetime: ctx}
	core, err := daemon.Open(target.Config, log, options)
	if err == nil {
		return local{core}, nil
	} else if !errors.Is(err, store.ErrLocked) {
		return nil, err
	}
	client, err := target.client(ctx, cmp.Or(target.Server, target.Config.Listen.HTTP))
	if err == nil && target.Server == "" {
		client.advice = "a process holds the store, and nothing answers at this config's listen.http; if you have changed that, name the daemon with --server:"
	}
	return client, err
}

func (t Target) client(ctx context.Context, server string) (*Client, error) {
	client, err := NewClient(ctx, server, t.TokenFile)
	if err == nil {
		client.plansWithGraphs = t.WithGraphs
	}
	return client, err
}

// local is the Backend of a store. The core has the code that also answers a daemon's routes, so the two backends agree.
type local struct{ *daemon.Core }

func (l local) Graphs(context.Context) ([]status.Graphs, error) { return l.Core.Graphs(), nil }

func (l local) GraphsToJudgeBy(context.Context) ([]status.Graphs, error) {
	return l.GraphsWithPast(), nil
}

func (l local) Declared(_ context.Context, catalog, pkg, bundle string) (status.Declared, error) {
	return l.Core.Declared(catalog, pkg, bundle)
}

func (l local) Explain(_ context.Context, question explain.Question) (explain.Answer, error) {
	return l.Core.Explain(question)
}

func (l local) Pending(_ context.Context, catalog string) (pending.Report, error) {
	return l.Core.Pending(catalog)
}

func (l local) Review(ctx context.Context, question upgrade.Question) (upgrade.Review, error) {
	return l.FetchAndReview(ctx, question)
}

func (l local) Export(_ context.Context, request export.Request) (io.ReadCloser, error) {
	// An error in the stream would come only after the caller has made its folder.
	if l.Catalog(request.Catalog) == nil && !request.Removed {
		return nil, l.UnknownCatalog(request.Catalog)
	}
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(l.Core.Export(writer, request)) }()
	return reader, nil
}

func (l local) Plan(ctx context.Context, _ string) (diff.Report, error) { return l.PlanStored(ctx) }

// usageError is a mistake in the arguments or the config.
type usageError struct{ error }

// Usage marks an error as a mistake in the arguments or the config. It leaves nil as it is.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// IsUsage reports whether an error is a mistake in the arguments or the config.
func IsUsage(err error) bool {
	_, marked := errors.AsType[usageError](err)
	return marked || errors.Is(err, status.ErrUnknownCatalog) || errors.Is(err, upgrade.ErrUnknownVersion) || errors.Is(err, copier.ErrNoMirror)
}
