// Package httpserver serves the daemon's HTTP routes.
package httpserver

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"catalogsync/internal/recall"
	"catalogsync/internal/serve/pages"
)

const (
	// A client gets this long to take each piece of a reply, however long the whole is.
	writeTimeout = 30 * time.Second
	// MaxConnections caps the HTTP port.
	MaxConnections = 512
)

// Options has what each group of routes needs.
type Options struct {
	Reports Reports
	Content Content
	Control Control
	Pages   pages.Daemon
	Metrics http.Handler
	// WebhookToken returns "" if none is configured.
	WebhookToken func(ctx context.Context) (string, error)
	Log          *slog.Logger
}

// NewServer returns the HTTP server, with its timeouts and caps set.
func NewServer(options Options) *http.Server {
	log := options.Log
	access := access{options.WebhookToken, log}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", options.Metrics)
	pages.Register(mux, options.Pages, log)

	reports := reportRoutes{options.Reports, log}
	mux.Handle("GET /api/v1/status", serveReport(reports.status))
	mux.Handle("GET /api/v1/graphs", serveReport(reports.graphs))
	mux.Handle("GET /api/v1/declared", serveReport(reports.declared))
	mux.Handle("GET /api/v1/history", serveReport(reports.history))
	mux.Handle("GET /api/v1/explain", serveReport(reports.explain))
	mux.Handle("GET /api/v1/pending", serveReport(reports.pending))
	mux.Handle("GET /api/v1/review", serveReport(reports.review))
	mux.Handle("POST /api/v1/review", access.privileged(serveReport(reports.review)))
	mux.Handle("GET /api/v1/images", serveReport(reports.images))

	content := contentRoutes{options.Content, log, &modifiedTimes{byCatalog: map[string]datedContent{}}, make(chan struct{}, 2)}
	mux.Handle("GET /catalogs/{name}/api/v1/all", gzhttp.GzipHandler(http.HandlerFunc(content.fbc)))
	mux.Handle("GET /api/v1/catalogs/{name}/archives", access.privileged(content.tar(content.Archives)))
	mux.Handle("GET "+recall.Route, gzhttp.GzipHandler(http.HandlerFunc(content.memory)))
	mux.Handle("GET /api/v1/catalogs/{name}/export/fbc", gzhttp.GzipHandler(content.export(false)))
	mux.Handle("GET /api/v1/catalogs/{name}/export/cargo", access.privileged(http.HandlerFunc(content.cargo)))
	mux.Handle("GET /api/v1/catalogs/{name}/export/archives", access.privileged(content.export(true)))

	control := controlRoutes{options.Control}
	mux.HandleFunc("GET /healthz", healthy)
	mux.HandleFunc("GET /readyz", control.ready)
	mux.Handle("GET /api/v1/catalogs/{name}/prune", serveReport(control.prune))
	mux.Handle("POST /api/v1/catalogs/{name}/prune", access.privileged(serveReport(control.prune)))
	mux.Handle("POST /api/v1/catalogs/{name}/prune/sparing", access.privileged(serveReport(control.pruneSparing)))
	mux.Handle("POST /api/v1/plan", access.privileged(serveReport(control.plan)))
	mux.Handle("POST /api/v1/sources/{name}/sync", access.privileged(control.trigger))

	return &http.Server{
		Handler:           http.NewCrossOriginProtection().Handler(withWriteTimeout(access.refuseRebinding(access.noteAudience(mux)))),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}

func withWriteTimeout(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(deadlineWriter{w}, request)
	})
}

// deadlineWriter renews the write deadline with each write.
type deadlineWriter struct{ http.ResponseWriter }

func (w deadlineWriter) Write(data []byte) (int, error) {
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(data)
}

func (w deadlineWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func queryFlag(w http.ResponseWriter, request *http.Request, name string) (value, ok bool) {
	if !request.URL.Query().Has(name) {
		return false, true
	}
	value, err := strconv.ParseBool(request.URL.Query().Get(name))
	if err != nil {
		http.Error(w, name+" must be true or false", http.StatusBadRequest)
	}
	return value, err == nil
}
