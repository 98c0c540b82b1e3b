package httpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"catalogsync/internal/build"
	"catalogsync/internal/bundles"
	"catalogsync/internal/history"
	"catalogsync/internal/output/copier"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/status"
)

// ReportTimeout bounds the making of a report. A list of images reads every CSV of a catalog, and a plan waits for those before it.
const ReportTimeout = 2 * time.Minute

var errTooSlow = fmt.Errorf("no answer within %s; run the command against a copy of the store", ReportTimeout)

// Reports answers the questions that change nothing, and whose reply is JSON.
type Reports interface {
	Status() status.Status
	Graphs() []status.Graphs
	GraphsWithPast() []status.Graphs
	Declared(catalog, pkg, bundle string) (status.Declared, error)
	Catalog(name string) *build.Catalog
	History() history.State
	Explain(question explain.Question) (explain.Answer, error)
	Pending(catalog string) (pending.Report, error)
	// Review fails with bundles.ErrNotAtHand where FetchAndReview would ask a registry.
	Review(ctx context.Context, question upgrade.Question) (upgrade.Review, error)
	FetchAndReview(ctx context.Context, question upgrade.Question) (upgrade.Review, error)
	Images(ctx context.Context, request mirror.Request) (*mirror.Report, error)
}

type reportRoutes struct {
	Reports
	log *slog.Logger
}

// serveReport makes a route of a function that reads a request and returns a report.
func serveReport[T any](answer func(*http.Request) (T, error)) http.HandlerFunc {
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithTimeoutCause(request.Context(), ReportTimeout, errTooSlow)
		defer cancel()
		// Setting the deadline and writing the reply fail only if the client has gone.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(ReportTimeout + writeTimeout))
		report, err := answer(request.WithContext(ctx))
		if err != nil {
			http.Error(w, redact.Line(err.Error()), codeOf(err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(report)
	}))
}

// badRequest says what is wrong with a request's parameters.
type badRequest string

func (b badRequest) Error() string { return string(b) }

var errHistoryUnreadable = errors.New("cannot read the history; see the daemon's log")

func codeOf(err error) int {
	_, isBad := errors.AsType[badRequest](err)
	switch {
	case isBad, errors.Is(err, ErrBadConfig), errors.Is(err, copier.ErrNoMirror):
		return http.StatusBadRequest
	case errors.Is(err, status.ErrUnknownCatalog), errors.Is(err, upgrade.ErrUnknownVersion):
		return http.StatusNotFound
	case errors.Is(err, bundles.ErrNotAtHand):
		return http.StatusConflict
	case errors.Is(err, errHistoryUnreadable):
		return http.StatusInternalServerError
	}
	return http.StatusUnprocessableEntity
}

func (r reportRoutes) status(*http.Request) (status.Status, error) { return r.Status(), nil }

func (r reportRoutes) graphs(request *http.Request) ([]status.Graphs, error) {
	if request.URL.Query().Get("past") == "true" {
		return r.GraphsWithPast(), nil
	}
	return r.Graphs(), nil
}

func (r reportRoutes) declared(request *http.Request) (status.Declared, error) {
	query := request.URL.Query()
	catalog, pkg, bundle := query.Get("catalog"), query.Get("package"), query.Get("bundle")
	if catalog == "" || pkg == "" || bundle == "" {
		return status.Declared{}, badRequest("give catalog, package and bundle")
	}
	return r.Declared(catalog, pkg, bundle)
}

// explain takes the package from the query, since a path cannot hold every name.
func (r reportRoutes) explain(request *http.Request) (explain.Answer, error) {
	query := request.URL.Query()
	question := explain.Question{Catalog: query.Get("catalog"), Package: query.Get("package"), Version: query.Get("version")}
	if question.Catalog == "" || question.Package == "" {
		return explain.Answer{}, badRequest("give catalog and package, and version if you like")
	}
	return r.Explain(question)
}

func (r reportRoutes) pending(request *http.Request) (pending.Report, error) {
	return r.Pending(request.URL.Query().Get("catalog"))
}

// review fetches only for a POST, which not everybody may send.
func (r reportRoutes) review(request *http.Request) (upgrade.Review, error) {
	query := request.URL.Query()
	question := upgrade.Question{From: query.Get("from")}
	question.Question = explain.Question{Catalog: query.Get("catalog"), Package: query.Get("package"), Version: query.Get("version")}
	if question.Catalog == "" || question.Package == "" || question.Version == "" {
		return upgrade.Review{}, badRequest("give catalog, package and version, and from if you like")
	}
	if request.Method == http.MethodPost {
		return r.FetchAndReview(request.Context(), question)
	}
	return r.Review(request.Context(), question)
}

func (r reportRoutes) images(request *http.Request) (*mirror.Report, error) {
	query := request.URL.Query()
	asked := mirror.Request{Catalog: query.Get("catalog"), To: query.Get("to")}
	if asked.Catalog == "" {
		return nil, badRequest("give catalog, and to if you like")
	} else if err := asked.Check(); err != nil {
		return nil, badRequest("to: " + err.Error())
	}
	return r.Images(request.Context(), asked)
}

type historyReply struct {
	Catalog   string             `json:"catalog"`
	Revisions []history.Revision `json:"revisions"`
	// More counts the older revisions that the limit left out.
	More int `json:"more,omitempty"`
}

func (r reportRoutes) history(request *http.Request) (*historyReply, error) {
	state, parameters := r.History(), request.URL.Query()
	name := parameters.Get("catalog")
	if name == "" {
		return nil, badRequest("add ?catalog=NAME, with one of: " + strings.Join(state.Catalogs(), ", "))
	} else if !slices.Contains(state.Catalogs(), name) && r.Catalog(name) == nil {
		return nil, status.ErrUnknownCatalog
	}
	query := history.Query{Catalogs: []string{name}, Package: parameters.Get("package")}
	if parameters.Has("limit") {
		limit, err := strconv.Atoi(parameters.Get("limit"))
		if err != nil || limit < 1 {
			return nil, badRequest("limit must be a whole number above zero")
		}
		query.Limit = limit
	}
	revisions, more, err := state.Revisions(query)
	if err != nil {
		r.log.Error("cannot read the history", "error", err)
		return nil, errHistoryUnreadable
	}
	return &historyReply{name, revisions, more}, nil
}
