package httpserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"catalogsync/internal/output/export"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/redact"
)

// ImagesTimeout bounds a listing of images, which reads every CSV of the catalog before the reply begins.
const ImagesTimeout = 2 * time.Minute

func (r routes) images(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	asked := mirror.Request{Catalog: query.Get("catalog"), To: query.Get("to")}
	if asked.Catalog == "" {
		http.Error(w, "give catalog, and to if you like", http.StatusBadRequest)
		return
	} else if err := asked.Check(); err != nil {
		http.Error(w, "to: "+err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeoutCause(request.Context(), ImagesTimeout, fmt.Errorf("no list within %s; list from a copy of the store", ImagesTimeout))
	defer cancel()
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(ImagesTimeout + writeTimeout)) // It fails only if the client has gone.
	switch report, err := r.daemon.Images(ctx, asked); {
	case errors.Is(err, export.ErrUnknownCatalog):
		http.Error(w, err.Error(), http.StatusNotFound)
	case err != nil:
		http.Error(w, redact.Line(err.Error()), http.StatusUnprocessableEntity)
	default:
		writeJSON(w, report)
	}
}
