package publish

import (
	"time"

	"catalogsync/config"
)

// Target is a catalog that has a `publish` section. It may be a source's own catalog, or a derived one.
type Target struct {
	Catalog string
	config.Publish
	// LooksOnly is set on a replica that does not lead. It pushes nothing, and finds out which bundle images it may serve.
	LooksOnly bool
	// Since is when this process became the only one to push. What another process pushed is no newer than that.
	Since   time.Time
	timeout time.Duration
}

// The transport's timeout covers a whole upload, and a catalog's layer can be several megabytes.
const minTimeout = 2 * time.Minute

// Targets returns those of a config, for a replica that has led since that time. With the zero time, it does not lead.
func Targets(cfg *config.Config, leadingSince time.Time) []Target {
	var targets []Target
	add := func(name string, publish config.Publish, timeout time.Duration) {
		if publish.Repository != "" {
			targets = append(targets, Target{name, publish, leadingSince.IsZero(), leadingSince, max(timeout, minTimeout)})
		}
	}
	for _, source := range cfg.Sources {
		add(source.Name, source.Publish, source.RequestTimeout)
	}
	for _, derived := range cfg.Catalogs {
		add(derived.Name, derived.Publish, 0)
	}
	return targets
}

func (t Target) needsJob() bool { return !t.LooksOnly || t.ServeImages }
