package httpserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"catalogsync/internal/redact"
)

// PlanTimeout bounds a plan, with its wait for those before it.
const PlanTimeout = 2 * time.Minute

// ErrBadConfig marks a config that a reload would refuse.
var ErrBadConfig = errors.New("the config is not valid")

func (r routes) plan(w http.ResponseWriter, request *http.Request) {
	ctx, cancel := context.WithTimeoutCause(request.Context(), PlanTimeout, fmt.Errorf("no plan within %s; plan against a copy of the store", PlanTimeout))
	defer cancel()
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(PlanTimeout + writeTimeout)) // It fails only if the client has gone.
	switch report, err := r.daemon.PlanReload(ctx, request.Body); {
	case errors.Is(err, ErrBadConfig):
		http.Error(w, redact.Line(err.Error()), http.StatusBadRequest)
	case err != nil:
		http.Error(w, redact.Line(err.Error()), http.StatusUnprocessableEntity)
	default:
		writeJSON(w, report)
	}
}
