package publish

import (
	"context"
	"slices"
	"sync"
	"time"

	"catalogsync/config"
	"catalogsync/internal/guard"
	"catalogsync/internal/lists"
	"catalogsync/internal/loop"
	"catalogsync/internal/output"
	"catalogsync/internal/status"
)

// target is a catalog that has a `publish` section. It may be a source's own catalog, or a derived one.
type target struct {
	catalog string
	config.Publish
	// leadingSince is when this process became the only one to push. What another process pushed is no newer than that.
	leadingSince time.Time
	timeout      time.Duration
}

// looksOnly is true on a replica that does not lead. It pushes nothing, and finds out which bundle images it may serve.
func (t target) looksOnly() bool { return t.leadingSince.IsZero() }

// The transport's timeout covers a whole upload, and a catalog's layer can be several megabytes.
const minTimeout = 2 * time.Minute

// Service is the output.Service that publishes every catalog which asks for it.
type Service struct {
	env  output.Env
	wake chan struct{}

	mu   sync.Mutex
	jobs map[target]*job
}

// NewService returns a service that has published nothing yet.
func NewService(env output.Env) *Service {
	return &Service{env: env, wake: make(chan struct{}, 1), jobs: map[target]*job{}}
}

func (s *Service) targets() []target {
	var targets []target
	served, leadingSince := s.env.Build(), s.env.LeadingSince()
	for _, c := range served.Catalogs {
		if c.Config.Publish.Repository == "" {
			continue
		}
		timeout := minTimeout
		if !c.Derived {
			timeout = max(timeout, served.Source(c.Name).Config.RequestTimeout)
		}
		targets = append(targets, target{c.Name, c.Config.Publish, leadingSince, timeout})
	}
	return targets
}

// Once pushes each catalog's images, one after another.
func (s *Service) Once(ctx context.Context) bool {
	succeeded := true
	targets := s.targets()
	s.forgetOtherImages(targets)
	for _, to := range targets {
		j := newJob(to, s.env)
		result := outcome{guarded: guard.ErrNothingToPublish}
		if content := j.content(); content != nil {
			result = j.publish(ctx, content)
		}
		j.record(result)
		succeeded = succeeded && j.state.Load().Error == ""
		s.mu.Lock()
		s.jobs[to] = j
		s.mu.Unlock()
	}
	return succeeded
}

// Run keeps the images current until ctx ends.
func (s *Service) Run(ctx context.Context) {
	defer s.follow(ctx, nil)
	for ctx.Err() == nil {
		targets := s.targets()
		s.follow(ctx, targets)
		s.forgetOtherImages(targets)
		loop.Wait(ctx, s.wake, nil)
	}
}

// Wake follows a change to the catalogs, the config or the leadership.
func (s *Service) Wake() { loop.Wake(s.wake) }

// Recheck has the catalogs of a source ask the registry about all their images at the next Wake, which the end of a poll brings.
func (s *Service) Recheck(source string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for to, j := range s.jobs {
		if c := s.env.Build().Catalog(to.catalog); c != nil && slices.Contains(c.Roots, source) {
			j.recheckDue.Store(true)
		}
	}
}

// follow leaves one job for each target that needs one. Old jobs end first, so that two never race for a tag.
func (s *Service) follow(ctx context.Context, targets []target) {
	jobs := map[target]*job{}
	for to, j := range s.jobs {
		if slices.Contains(targets, to) {
			jobs[to] = j
			loop.Wake(j.wake)
		} else {
			j.stop()
		}
	}
	for _, to := range targets {
		if jobs[to] == nil && (!to.looksOnly() || to.ServeImages) {
			jobs[to] = newJob(to, s.env)
			jobs[to].stop = loop.Start(ctx, jobs[to].run)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = jobs
}

func (s *Service) forgetOtherImages(targets []target) {
	if s.env.Build().Config == nil {
		return // The first build was cancelled, so the targets are unknown.
	}
	serving := lists.Filter(targets, func(to target) bool { return to.ServeImages })
	served := lists.Map(serving, func(to target) string { return to.Repository })
	if err := s.env.BundleImages.KeepOnly(served); err != nil {
		s.env.Log.Warn("cannot forget the bundle images that are no longer served", "error", err)
	}
}

func (s *Service) stateOf(to target) jobState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[to]; j != nil {
		return *j.state.Load()
	}
	return jobState{Publish: status.Publish{Repository: to.Repository}}
}
