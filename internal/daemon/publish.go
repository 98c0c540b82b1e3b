package daemon

import (
	"context"
	"errors"
	"slices"
	stdsync "sync"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/loop"
	"catalogsync/internal/publish"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
)

const (
	firstPublishRetry   = time.Second
	longestPublishRetry = 5 * time.Minute
	// A registry can lose images to a clean-up rule, or a restore.
	verifyImagesEvery = 24 * time.Hour
)

// publishable returns what a source should publish, or nil while an image of it would wipe out a good one.
func (c *Core) publishable(name string) *publish.Content {
	// The status is read first, so that the snapshot is at least as new as what it says.
	sources := c.Engine.Status().Sources
	i := slices.IndexFunc(sources, func(s status.Source) bool { return s.Name == name })
	served := c.Catalog(name)
	// A source is Pending until the findings of its first poll are known.
	if i < 0 || served == nil || sources[i].LastSuccess.IsZero() || sources[i].Phase == status.Pending {
		return nil
	}
	if len(served.Packages()) == 0 && sources[i].Phase != status.Succeeded {
		return nil
	}
	return &publish.Content{Snapshot: served.Snapshot, Findings: sources[i].Findings}
}

// describePublishing adds the state of a source's images to the status.
func (c *Core) describePublishing(s *status.Status, name string, state status.Publish) {
	i := slices.IndexFunc(s.Sources, func(s status.Source) bool { return s.Name == name })
	if served := c.Catalog(name); i >= 0 && served != nil {
		s.Sources[i].Publish = &state
		s.Sources[i].Findings = append(s.Sources[i].Findings, publish.Findings(served.Snapshot)...)
	}
}

// Publish pushes the images of each source that asks for it, once, and adds the outcomes to the status.
func (c *Core) Publish(ctx context.Context, cfg *config.Config, s *status.Status) {
	for _, source := range cfg.Sources {
		if source.Publish.Repository == "" {
			continue
		}
		image, err := "", errors.New("the source has nothing to publish until it has synced")
		if content := c.publishable(source.Name); content != nil {
			image, err = publish.New(source, c.credentials).Publish(ctx, *content)
		}
		c.describePublishing(s, source.Name, afterPush(status.Publish{Repository: source.Publish.Repository}, image, err))
	}
}

func afterPush(state status.Publish, image string, err error) status.Publish {
	if err != nil {
		state.Error = redact.Error(err).Error()
		return state
	}
	return status.Publish{Repository: state.Repository, Image: image, LastSuccess: time.Now().UTC().Truncate(time.Second)}
}

// publishing is the edge that runs a job for each source that publishes, while this replica leads.
type publishing struct {
	daemon *daemon
	wake   chan struct{}

	mu   stdsync.Mutex
	jobs map[string]*publishJob
}

type publishJob struct {
	source config.Source
	wake   chan struct{}
	stop   func()
	// state is guarded by publishing.mu.
	state status.Publish
}

func (d *daemon) newPublishing() edge {
	return &publishing{daemon: d, wake: make(chan struct{}, 1)}
}

func (p *publishing) Wake() { loop.Wake(p.wake) }

func (p *publishing) Run(ctx context.Context) {
	defer p.follow(ctx, nil)
	for {
		if p.daemon.leader.Load() {
			p.follow(ctx, p.daemon.config.Load().Sources)
		} else {
			p.follow(ctx, nil)
		}
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		}
	}
}

// follow leaves one job for each of the sources that publishes. Old jobs end first, so that two never race for a tag.
func (p *publishing) follow(ctx context.Context, sources []config.Source) {
	jobs := map[string]*publishJob{}
	for name, job := range p.jobs {
		if slices.ContainsFunc(sources, func(s config.Source) bool { return s.Name == name && s.Publish == job.source.Publish }) {
			jobs[name] = job
			loop.Wake(job.wake)
		} else {
			job.stop()
		}
	}
	for _, source := range sources {
		if source.Publish.Repository != "" && jobs[source.Name] == nil {
			jobs[source.Name] = p.start(ctx, source)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.jobs = jobs
}

func (p *publishing) start(ctx context.Context, source config.Source) *publishJob {
	ctx, cancel := context.WithCancel(ctx)
	var running stdsync.WaitGroup
	job := &publishJob{
		source: source, wake: make(chan struct{}, 1), state: status.Publish{Repository: source.Publish.Repository},
		stop: func() { cancel(); running.Wait() },
	}
	running.Go(func() { p.keepPublished(ctx, job) })
	return job
}

func (p *publishing) keepPublished(ctx context.Context, job *publishJob) {
	publisher := publish.New(job.source, p.daemon.credentials)
	log := p.daemon.log.With("source", job.source.Name)
	verify := time.NewTicker(verifyImagesEvery)
	defer verify.Stop()
	// tried is the digest of the last catalog that was pushed, or that waits for its retry.
	tried := ""
	backoff := loop.Backoff{First: firstPublishRetry, Longest: longestPublishRetry}
	var retry <-chan time.Time
	for {
		if content := p.daemon.publishable(job.source.Name); content != nil && content.Digest() != tried {
			tried = content.Digest()
			image, err := publisher.Publish(ctx, *content)
			if ctx.Err() != nil {
				return
			}
			p.mu.Lock()
			job.state = afterPush(job.state, image, err)
			p.mu.Unlock()
			if errors.Is(err, catalog.ErrDamaged) {
				p.daemon.Repair()
			}
			if err != nil {
				wait := backoff.Next()
				log.Error("cannot publish; serving is not affected", "error", redact.Error(err), "retryIn", wait)
				retry = time.After(wait)
			} else {
				log.Info("published", "image", image)
				retry = nil
				backoff.Reset()
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-job.wake:
		case <-retry:
			tried = ""
		case <-verify.C:
			tried = ""
			publisher.Forget()
		}
	}
}

func (p *publishing) Describe(s *status.Status) {
	for _, source := range p.daemon.config.Load().Sources {
		if source.Publish.Repository == "" {
			continue
		}
		state := status.Publish{Repository: source.Publish.Repository}
		p.mu.Lock()
		if job := p.jobs[source.Name]; job != nil && job.source.Publish == source.Publish {
			state = job.state
		}
		p.mu.Unlock()
		p.daemon.describePublishing(s, source.Name, state)
	}
}
