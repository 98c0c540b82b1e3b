// Package output has what every output needs: a catalog's Content, its files as FBC, and the evidence that the guard judges by.
// The outputs themselves are the packages under it.
package output

import (
	"context"
	"log/slog"
	"time"

	"catalogsync/internal/build"
	"catalogsync/internal/bundles"
	"catalogsync/internal/copies"
	"catalogsync/internal/redirect"
	"catalogsync/internal/source/credentials"
	"catalogsync/internal/status"
)

// Service is an output that the config asks for, and that follows the catalogs by itself.
type Service interface {
	// Once brings the output up to date, as `sync` does, and reports whether it could. It is for use instead of Run.
	Once(ctx context.Context) bool
	// Run keeps the output up to date until ctx ends.
	Run(ctx context.Context)
	// Wake follows a change to the catalogs, the config or the leadership. It must not block.
	Wake()
	// Recheck has all that was written from a source verified at the next Wake.
	Recheck(source string)
	// Describe adds the output's state to the status.
	Describe(*status.Status)
}

// Env is what the process gives to a Service. None of it starts a build: an output records what it has done, and the next build reads that.
type Env struct {
	// Build returns the build that is being served, and Content one catalog of it, or nil.
	Build   func() *build.Build
	Content func(catalog string) *Content
	// Polls says how each source's polls are going.
	Polls func() []status.Source
	// LeadingSince says when this process became the only one that writes. It is the zero time on a replica that does not lead.
	LeadingSince func() time.Time
	// Damaged is told of a read that met catalog.ErrDamaged.
	Damaged      func()
	BundleImages *redirect.Ledger
	Copies       *copies.Ledger
	Bundles      *bundles.Library
	// Copying, if set, is told how many of the mirrors' images are done with, and how many bytes have been fetched for them.
	Copying     func(done, total int, bytes int64)
	Credentials credentials.Reader
	Log         *slog.Logger
}
