package httpserver

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/guard"
	"catalogsync/internal/output/export"
	"catalogsync/internal/recall"
	"catalogsync/internal/status"
)

// Content has the catalogs that are served whole, as streams.
type Content interface {
	Catalog(name string) *build.Catalog
	Status() status.Status
	Archives(w io.Writer, catalog string, removed bool) error
	Export(w io.Writer, request export.Request) error
	Cargo(ctx context.Context, w io.Writer, catalog string) error
	Record(catalog string) (*recall.Record, error)
	// Repair is called when a stored file turns out to be damaged.
	Repair()
}

type contentRoutes struct {
	Content
	log      *slog.Logger
	modified *modifiedTimes
	// recording bounds how many records are made at once, since each is whole in memory.
	recording chan struct{}
}

// fbc serves a catalog as catalogd does.
func (r contentRoutes) fbc(w http.ResponseWriter, request *http.Request) {
	c := r.Catalog(request.PathValue("name"))
	if c == nil {
		http.Error(w, status.ErrUnknownCatalog.Error(), http.StatusNotFound)
		return
	}
	if len(c.Packages()) == 0 && r.awaitsFirstSync(c.Roots) {
		http.Error(w, "the catalog has no content yet, since a source of it has never been synced", http.StatusServiceUnavailable)
		return
	}
	if len(c.Packages()) == 0 && c.AwaitsMemory {
		http.Error(w, "the catalog has no content yet, since this store has not learnt what it served before", http.StatusServiceUnavailable)
		return
	}
	tag := strconv.Quote(c.Digest())
	modified := r.modified.of(c.Name, c.Digest(), time.Now())
	// The tag is weak because it holds with and without gzip.
	w.Header().Set("ETag", "W/"+tag)
	w.Header().Set("Last-Modified", modified.UTC().Format(http.TimeFormat))
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("Content-Type", "application/jsonl")
	switch {
	case changedSince(request.Header.Get("If-Unmodified-Since"), modified):
		w.WriteHeader(http.StatusPreconditionFailed)
	case isCached(request, tag, modified):
		w.WriteHeader(http.StatusNotModified)
	case request.Method != http.MethodHead:
		r.abortOn(export.FBC(w, c.Snapshot), request)
	}
}

// awaitsFirstSync tells a catalog that is not there yet from an empty one, which a client would put in place of its copy.
func (r contentRoutes) awaitsFirstSync(sources []string) bool {
	return slices.ContainsFunc(r.Status().Sources, func(source status.Source) bool {
		return slices.Contains(sources, source.Name) && source.Doubts.Has(status.NeverSynced, "")
	})
}

// isCached goes by the tag if the client sent one, as HTTP demands.
func isCached(request *http.Request, tag string, modified time.Time) bool {
	if known := request.Header.Get("If-None-Match"); known != "" {
		return known == "*" || strings.Contains(known, tag)
	}
	since, err := http.ParseTime(request.Header.Get("If-Modified-Since"))
	return err == nil && !modified.After(since)
}

func changedSince(date string, modified time.Time) bool {
	since, err := http.ParseTime(date)
	return err == nil && modified.After(since)
}

// modifiedTimes records when this process first served each catalog's present content, which is never before that content changed.
type modifiedTimes struct {
	mu        sync.Mutex
	byCatalog map[string]datedContent
}

type datedContent struct {
	digest   string
	modified time.Time
}

// of gives new content a later time than the old, even within one second or after the clock was set back.
// A client would otherwise keep its old copy.
func (m *modifiedTimes) of(catalog, digest string, now time.Time) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := m.byCatalog[catalog]
	if last.digest == digest {
		return last.modified
	}
	modified := now.Truncate(time.Second)
	if !modified.After(last.modified) {
		modified = last.modified.Add(time.Second)
	}
	m.byCatalog[catalog] = datedContent{digest, modified}
	return modified
}

// memory serves what a new replica needs to hold and retain the same as this one.
func (r contentRoutes) memory(w http.ResponseWriter, request *http.Request) {
	select {
	case r.recording <- struct{}{}:
		defer func() { <-r.recording }()
	case <-request.Context().Done():
		return
	}
	record, err := r.Record(request.PathValue("name"))
	if errors.Is(err, status.ErrUnknownCatalog) {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	r.abortOn(err, request)
	w.Header().Set("Content-Type", "application/json")
	r.abortOn(json.NewEncoder(w).Encode(record), request)
}

// tar makes a route of a function that writes a catalog as a tar.
func (r contentRoutes) tar(write func(w io.Writer, catalog string, removed bool) error) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		removed, ok := queryFlag(w, request, "removed")
		if !ok {
			return
		}
		w.Header().Set("Content-Type", "application/x-tar")
		err := write(w, request.PathValue("name"), removed)
		switch {
		case errors.Is(err, status.ErrUnknownCatalog):
			http.Error(w, err.Error(), http.StatusNotFound)
		case errors.Is(err, guard.ErrAwaitsMemory):
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case err != nil:
			_ = http.NewResponseController(w).Flush() // The sound files are still worth having.
			r.abortOn(err, request)
		}
	}
}

// export serves the stream that `catalogsync export` saves.
func (r contentRoutes) export(archives bool) http.HandlerFunc {
	return r.tar(func(w io.Writer, catalog string, removed bool) error {
		return r.Export(w, export.Request{Catalog: catalog, Archives: archives, Removed: archives && removed})
	})
}

// cargo serves the stream that `catalogsync save` reads.
func (r contentRoutes) cargo(w http.ResponseWriter, request *http.Request) {
	r.tar(func(w io.Writer, catalog string, _ bool) error { return r.Cargo(request.Context(), w, catalog) })(w, request)
}

// abortOn breaks the connection, since a stream that ended quietly would pass for the whole.
func (r contentRoutes) abortOn(err error, request *http.Request) {
	if err == nil {
		return
	}
	if errors.Is(err, catalog.ErrDamaged) {
		r.Repair()
	}
	if request.Context().Err() == nil {
		r.log.Error("a reply was cut short", "path", request.URL.Path, "error", err)
	}
	panic(http.ErrAbortHandler)
}
