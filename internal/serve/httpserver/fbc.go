package httpserver

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"catalogsync/internal/output/export"
	"catalogsync/internal/status"
)

// fbc serves a catalog as catalogd does.
func (r routes) fbc(w http.ResponseWriter, request *http.Request) {
	c := r.daemon.Catalog(request.PathValue("name"))
	if c == nil {
		http.Error(w, export.ErrUnknownCatalog.Error(), http.StatusNotFound)
		return
	}
	if len(c.Packages()) == 0 && r.awaitsFirstSync(c.Config.Sources) {
		http.Error(w, "the catalog has no content yet, since a source of it has never been synced", http.StatusServiceUnavailable)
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
func (r routes) awaitsFirstSync(sources []string) bool {
	return slices.ContainsFunc(r.daemon.Status().Sources, func(source status.Source) bool {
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

// modifiedTimes has when this process first served each catalog's present content. That is never before the content changed.
type modifiedTimes struct {
	mu        sync.Mutex
	byCatalog map[string]datedContent
}

type datedContent struct {
	digest   string
	modified time.Time
}

// of gives other content a later time, even within one second or after the clock was set back. A client would otherwise keep the old.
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
