package daemon

import (
	"net/http"

	"catalogsync/config"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/source"
	"catalogsync/internal/source/cnr"
)

func (c *Core) newSource(cfg config.Source, limits config.Limits) source.Source {
	options := httpclient.Options{CAFile: cfg.CAFile, Timeout: cfg.RequestTimeout}
	if c.instrument != nil {
		options.Wrap = func(next http.RoundTripper) http.RoundTripper { return c.instrument(cfg.Name, next) }
	}
	return cnr.New(cfg, limits, c.credentials, httpclient.New(options))
}
