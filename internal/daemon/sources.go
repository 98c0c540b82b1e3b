package daemon

import (
	"net/http"

	"catalogsync/config"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/source"
	"catalogsync/internal/source/cnr"
	"catalogsync/internal/source/directory"
	"catalogsync/internal/source/filebased"
	"catalogsync/internal/source/oci"
)

// sourceTypes has a line for each value of a source's `type`.
var sourceTypes = map[string]func(source.Settings) source.Source{
	config.TypeAppRegistry: cnr.New,
	config.TypeOCI:         oci.New,
	config.TypeDirectory:   directory.New,
	config.TypeFBC:         filebased.New,
}

func (c *Core) newSource(cfg config.Source, limits config.Limits) source.Source {
	options := httpclient.Options{CAFile: cfg.CAFile, Timeout: cfg.RequestTimeout}
	if c.instrument != nil {
		options.Wrap = func(next http.RoundTripper) http.RoundTripper { return c.instrument(cfg.Name, next) }
	}
	from := sourceTypes[cfg.Type](source.Settings{
		Config: cfg, Limits: limits, Credentials: c.credentials, Transport: httpclient.New(options), Cache: c.store.Cache(cfg.Name),
		Whole: func() *config.Config { return c.engine.Sources().Config },
	})
	if cfg.Verify.IsSet() {
		return cautious{from, func() bool { return c.doubtsKeysOf(cfg.Name) }}
	}
	return from
}
