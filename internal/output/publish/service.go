package publish

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"catalogsync/catalog"
	"catalogsync/internal/loop"
	"catalogsync/internal/output/export"
	"catalogsync/internal/redirect"
	"catalogsync/internal/source/credentials"
	"catalogsync/internal/status"
)

// Catalogs is where the content to publish comes from.
type Catalogs interface {
	SourceStates() []status.Source
	SourcesOf(catalog string) []string
	// Served and Content return nil if there is no such catalog.
	Served(name string) *catalog.Snapshot
	Content(name string) *export.Content
	// BundleImages is told which images may be served.
	BundleImages() *redirect.Ledger
	// Repair follows a read that met catalog.ErrDamaged.
	Repair()
}

// Service publishes every catalog that asks for it, either once or for as long as it runs.
type Service struct {
	catalogs    Catalogs
	credentials credentials.Reader
	log         *slog.Logger
	wake        chan struct{}

	mu   sync.Mutex
	jobs map[Target]*job
}

// NewService returns a service that has published nothing yet.
func NewService(catalogs Catalogs, reader credentials.Reader, log *slog.Logger) *Service {
	return &Service{catalogs: catalogs, credentials: reader, log: log, wake: make(chan struct{}, 1), jobs: map[Target]*job{}}
}

// PublishOnce pushes each target's images, one after another. It is for use instead of Run.
func (s *Service) PublishOnce(ctx context.Context, targets []Target) {
	s.forgetOtherImages(targets)
	for _, target := range targets {
		j := s.newJob(target)
		result := outcome{guarded: errNothingToPublish}
		if content, ready := j.content(); ready {
			result = j.publisher.Publish(ctx, content)
		}
		j.record(result)
		s.mu.Lock()
		s.jobs[target] = j
		s.mu.Unlock()
	}
}

// Run keeps the images current until ctx ends. After each Wake it asks for the targets again.
func (s *Service) Run(ctx context.Context, targets func() []Target) {
	defer s.follow(ctx, nil)
	for {
		now := targets()
		s.follow(ctx, now)
		s.forgetOtherImages(now)
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		}
	}
}

// Wake follows a change to the catalogs, the config or the leadership.
func (s *Service) Wake() { loop.Wake(s.wake) }

// Recheck has the catalogs of a source ask the registry about all their images at the next Wake, which the end of a poll brings.
func (s *Service) Recheck(source string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for target, j := range s.jobs {
		if slices.Contains(s.catalogs.SourcesOf(target.Catalog), source) {
			j.recheck.Store(true)
		}
	}
}

// follow leaves one job for each target that needs one. Old jobs end first, so that two never race for a tag.
func (s *Service) follow(ctx context.Context, targets []Target) {
	jobs := map[Target]*job{}
	for target, j := range s.jobs {
		if slices.Contains(targets, target) {
			jobs[target] = j
			loop.Wake(j.wake)
		} else {
			j.stop()
		}
	}
	for _, target := range targets {
		if jobs[target] == nil && target.needsJob() {
			jobs[target] = s.newJob(target)
			jobs[target].start(ctx)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = jobs
}

func (s *Service) forgetOtherImages(targets []Target) {
	var served []string
	for _, target := range targets {
		if target.ServeImages {
			served = append(served, target.Repository)
		}
	}
	if err := s.catalogs.BundleImages().KeepOnly(served); err != nil {
		s.log.Warn("cannot forget the bundle images that are no longer served", "error", err)
	}
}

func (s *Service) stateOf(target Target) jobState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[target]; j != nil {
		return *j.state.Load()
	}
	return jobState{Publish: status.Publish{Repository: target.Repository}}
}
