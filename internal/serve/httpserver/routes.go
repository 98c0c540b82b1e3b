// Package httpserver serves the daemon's HTTP routes.
package httpserver

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"catalogsync/catalog"
	"catalogsync/internal/diff"
	"catalogsync/internal/output/export"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/serve/pages"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

const (
	// A client gets this long to take each piece of a reply, however long the whole is.
	writeTimeout = 30 * time.Second
	// MaxConnections caps the HTTP port.
	MaxConnections = 512
)

// Daemon is what the routes show and do.
type Daemon interface {
	pages.Daemon
	Graphs() []status.Graphs
	// Ready returns what the daemon is still waiting for, or nil.
	Ready() error
	Trigger(ctx context.Context, source string, request sync.Request) error
	PlanReload(ctx context.Context, config io.Reader) (diff.Report, error)
	Archives(w io.Writer, catalog string, removed bool) error
	Export(w io.Writer, request export.Request) error
	Images(ctx context.Context, request mirror.Request) (*mirror.Report, error)
	// WebhookToken returns "" if none is configured.
	WebhookToken(ctx context.Context) (string, error)
	Repair()
}

type routes struct {
	daemon   Daemon
	log      *slog.Logger
	modified *modifiedTimes
}

// NewServer returns the HTTP server, with its timeouts and caps set.
func NewServer(daemon Daemon, metrics http.Handler, log *slog.Logger) *http.Server {
	r := routes{daemon, log, &modifiedTimes{byCatalog: map[string]datedContent{}}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", r.ready)
	mux.Handle("GET /metrics", metrics)
	mux.Handle("GET /catalogs/{name}/api/v1/all", gzhttp.GzipHandler(http.HandlerFunc(r.fbc)))
	mux.HandleFunc("GET /api/v1/status", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, daemon.Status()) })
	mux.Handle("GET /api/v1/graphs", gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, daemon.Graphs()) })))
	mux.Handle("GET /api/v1/history", gzhttp.GzipHandler(http.HandlerFunc(r.history)))
	mux.Handle("POST /api/v1/plan", gzhttp.GzipHandler(r.privileged(r.plan)))
	mux.HandleFunc("GET /api/v1/explain", r.explain)
	mux.Handle("GET /api/v1/images", gzhttp.GzipHandler(http.HandlerFunc(r.images)))
	mux.Handle("POST /api/v1/sources/{name}/sync", r.privileged(r.trigger))
	mux.Handle("GET /api/v1/catalogs/{name}/archives", r.privileged(r.archives))
	mux.Handle("GET /api/v1/catalogs/{name}/export/fbc", gzhttp.GzipHandler(r.export(false)))
	mux.Handle("GET /api/v1/catalogs/{name}/export/archives", r.privileged(r.export(true)))
	pages.Register(mux, daemon, log)
	return &http.Server{
		Handler:           http.NewCrossOriginProtection().Handler(withWriteTimeout(r.refuseRebinding(mux))),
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
		next.ServeHTTP(patientWriter{w}, request)
	})
}

// patientWriter moves the deadline on with each write.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(data []byte) (int, error) {
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(data)
}

func (w patientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // Only the client's going away can fail this.
}

func (r routes) ready(w http.ResponseWriter, _ *http.Request) {
	if err := r.daemon.Ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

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

func (r routes) trigger(w http.ResponseWriter, request *http.Request) {
	allowRemovals, ok := queryFlag(w, request, "allowRemovals")
	if !ok {
		return
	}
	switch err := r.daemon.Trigger(request.Context(), request.PathValue("name"), sync.Request{Recheck: true, AllowRemovals: allowRemovals}); {
	case errors.Is(err, sync.ErrUnknownSource):
		http.Error(w, err.Error(), http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusConflict)
	default:
		w.WriteHeader(http.StatusAccepted)
	}
}

func (r routes) archives(w http.ResponseWriter, request *http.Request) {
	removed, ok := queryFlag(w, request, "removed")
	if !ok {
		return
	}
	w.Header().Set("Content-Type", "application/x-tar")
	if err := r.daemon.Archives(w, request.PathValue("name"), removed); errors.Is(err, export.ErrUnknownCatalog) {
		http.Error(w, err.Error(), http.StatusNotFound)
	} else if err != nil {
		_ = http.NewResponseController(w).Flush() // The sound archives are still worth having.
		r.abortOn(err, request)
	}
}

// export serves the stream that `catalogsync export` saves.
func (r routes) export(archives bool) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		removed, ok := queryFlag(w, request, "removed")
		if !ok {
			return
		}
		w.Header().Set("Content-Type", "application/x-tar")
		err := r.daemon.Export(w, export.Request{Catalog: request.PathValue("name"), Archives: archives, Removed: archives && removed})
		if errors.Is(err, export.ErrUnknownCatalog) {
			http.Error(w, err.Error(), http.StatusNotFound)
		} else {
			r.abortOn(err, request)
		}
	}
}

// abortOn breaks the connection, since a stream that ended quietly would pass for the whole.
func (r routes) abortOn(err error, request *http.Request) {
	if err == nil {
		return
	}
	if errors.Is(err, catalog.ErrDamaged) {
		r.daemon.Repair()
	}
	if request.Context().Err() == nil {
		r.log.Error("a reply was cut short", "path", request.URL.Path, "error", err)
	}
	panic(http.ErrAbortHandler)
}
