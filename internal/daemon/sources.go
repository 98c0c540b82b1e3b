package daemon

import (
	"net/http"

	"catalogsync/config"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/source"
	"catalogsync/internal/source/cnr"
	"catalogsync/internal/source/directory"
	"catalogsync/internal/source/oci"
)

func (c *Core) newSource(cfg config.Source, limits config.Limits) source.Source {
	if cfg.Type == config.TypeDirectory {
		return directory.New(cfg, limits)
	}
	options := httpclient.Options{CAFile: cfg.CAFile, Timeout: cfg.RequestTimeout}
	if c.instrument != nil {
		options.Wrap = func(next http.RoundTripper) http.RoundTripper { return c.instrument(cfg.Name, next) }
	}
	if cfg.Type == config.TypeOCI {
		return oci.New(cfg, limits, c.credentials, httpclient.New(options))
	}
	return cnr.New(cfg, limits, c.credentials, httpclient.New(options))
}
