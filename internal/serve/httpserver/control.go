package httpserver

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"catalogsync/internal/diff"
	"catalogsync/internal/output/copier"
	"catalogsync/sync"
)

// Control is what only a running daemon can answer or do.
type Control interface {
	// Ready returns what the daemon is still waiting for, or nil.
	Ready() error
	Trigger(ctx context.Context, source string, request sync.Request) error
	// PlanReload fails with ErrBadConfig for a config that a reload would refuse.
	PlanReload(ctx context.Context, config io.Reader) (diff.Report, error)
	Prune(ctx context.Context, request copier.PruneRequest) (*copier.PruneReport, error)
}

// ErrBadConfig marks a config that a reload would refuse.
var ErrBadConfig = errors.New("the config is not valid")

type controlRoutes struct{ Control }

func healthy(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

func (r controlRoutes) ready(w http.ResponseWriter, request *http.Request) {
	if err := r.Ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	healthy(w, request)
}

func (r controlRoutes) trigger(w http.ResponseWriter, request *http.Request) {
	allowRemovals, ok := queryFlag(w, request, "allowRemovals")
	if !ok {
		return
	}
	err := r.Trigger(request.Context(), request.PathValue("name"), sync.Request{Recheck: true, AllowRemovals: allowRemovals})
	switch {
	case errors.Is(err, sync.ErrUnknownSource):
		http.Error(w, err.Error(), http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusConflict)
	default:
		w.WriteHeader(http.StatusAccepted)
	}
}

func (r controlRoutes) plan(request *http.Request) (diff.Report, error) {
	report, err := r.PlanReload(request.Context(), request.Body)
	if !request.URL.Query().Has("graphs") {
		report.Graphs = nil
	}
	return report, err
}

// prune only lists, unless it is posted to.
func (r controlRoutes) prune(request *http.Request) (*copier.PruneReport, error) {
	return r.Prune(request.Context(), copier.PruneRequest{Catalog: request.PathValue("name"), Delete: request.Method == http.MethodPost})
}

// pruneSparing has a route of its own, so that a daemon which does not know of clusters refuses the request, and deletes nothing.
func (r controlRoutes) pruneSparing(request *http.Request) (*copier.PruneReport, error) {
	// A name takes some 150 bytes, and each is sent once, however many clusters run it.
	const maxSize = 32 << 20
	asked := copier.PruneRequest{Catalog: request.PathValue("name")}
	if err := json.NewDecoder(io.LimitReader(request.Body, maxSize)).Decode(&asked); err != nil || asked.Running == nil {
		return nil, badRequest("send what the clusters run as JSON, in `running`, and in at most 32 MiB")
	}
	return r.Prune(request.Context(), asked)
}
