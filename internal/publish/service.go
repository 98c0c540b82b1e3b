package publish

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/export"
	"catalogsync/internal/loop"
	"catalogsync/internal/source/credentials"
	"catalogsync/internal/status"
)

// Catalogs is where the content to publish comes from.
type Catalogs interface {
	// Source returns a source's status and its snapshot, which is at least as new. The snapshot is nil if there is no such source.
	Source(name string) (status.Source, *catalog.Snapshot)
	// Content returns nil if there is no such catalog.
	Content(name string) *export.Content
	// Repair follows a read that met catalog.ErrDamaged.
	Repair()
}

// Service publishes every source that asks for it, either once or for as long as it runs.
type Service struct {
	catalogs    Catalogs
	credentials credentials.Reader
	log         *slog.Logger
	wake        chan struct{}

	mu sync.Mutex
	// jobs has the job of each source, by name.
	jobs map[string]*job
}

// NewService returns a service that has published nothing yet.
func NewService(catalogs Catalogs, reader credentials.Reader, log *slog.Logger) *Service {
	return &Service{catalogs: catalogs, credentials: reader, log: log, wake: make(chan struct{}, 1), jobs: map[string]*job{}}
}

// PublishOnce pushes each source's images, one source after another. It is for use instead of Run.
// Leave to remove counts if it was given after since.
func (s *Service) PublishOnce(ctx context.Context, sources []config.Source, since time.Time) {
	for _, source := range publishing(sources) {
		j := s.newJob(source, since)
		result := outcome{guarded: errNothingToPublish}
		if content, ready := j.content(); ready {
			result = j.publisher.Publish(ctx, content)
		}
		j.record(result)
		s.mu.Lock()
		s.jobs[source.Name] = j
		s.mu.Unlock()
	}
}

// Run keeps the images current until ctx ends. After each Wake it asks for the sources that this replica is to publish.
func (s *Service) Run(ctx context.Context, sources func() []config.Source) {
	defer s.follow(ctx, nil)
	for {
		s.follow(ctx, publishing(sources()))
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		}
	}
}

// Wake follows a change to the catalogs, the config or the leadership.
func (s *Service) Wake() { loop.Wake(s.wake) }

// follow leaves one job for each of the sources. Old jobs end first, so that two never race for a tag.
func (s *Service) follow(ctx context.Context, sources []config.Source) {
	jobs := map[string]*job{}
	for name, j := range s.jobs {
		if slices.ContainsFunc(sources, j.isFor) {
			jobs[name] = j
			loop.Wake(j.wake)
		} else {
			j.stop()
		}
	}
	for _, source := range sources {
		if jobs[source.Name] == nil {
			jobs[source.Name] = s.newJob(source, time.Now())
			jobs[source.Name].start(ctx)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = jobs
}

// Describe adds the state of each source's images to the status, with the findings that matter only for images.
func (s *Service) Describe(sources []config.Source, into *status.Status) {
	for _, source := range publishing(sources) {
		i := slices.IndexFunc(into.Sources, func(state status.Source) bool { return state.Name == source.Name })
		_, snapshot := s.catalogs.Source(source.Name)
		if i < 0 || snapshot == nil {
			continue
		}
		state := jobState{Publish: status.Publish{Repository: source.Publish.Repository}}
		s.mu.Lock()
		if j := s.jobs[source.Name]; j != nil && j.isFor(source) {
			state = *j.state.Load()
		}
		s.mu.Unlock()
		into.Sources[i].Publish, into.Sources[i].KeptInImage = &state.Publish, state.kept
		into.Sources[i].Findings = append(into.Sources[i].Findings, olmV1Findings(snapshot)...)
	}
}

func publishing(sources []config.Source) []config.Source {
	return slices.DeleteFunc(slices.Clone(sources), func(s config.Source) bool { return s.Publish.Repository == "" })
}
