package httpserver

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"catalogsync/internal/history"
	"catalogsync/internal/output/export"
)

type historyReply struct {
	Catalog   string             `json:"catalog"`
	Revisions []history.Revision `json:"revisions"`
	// More counts the older revisions that the limit left out.
	More int `json:"more,omitempty"`
}

func (r routes) history(w http.ResponseWriter, request *http.Request) {
	state, parameters := r.daemon.History(), request.URL.Query()
	reply := historyReply{Catalog: parameters.Get("catalog")}
	if reply.Catalog == "" {
		http.Error(w, "add ?catalog=NAME, with one of: "+strings.Join(state.Catalogs(), ", "), http.StatusBadRequest)
		return
	} else if !slices.Contains(state.Catalogs(), reply.Catalog) && r.daemon.Catalog(reply.Catalog) == nil {
		http.Error(w, export.ErrUnknownCatalog.Error(), http.StatusNotFound)
		return
	}
	var err error
	query := history.Query{Catalogs: []string{reply.Catalog}}
	if wanted := parameters.Get("package"); wanted != "" {
		query.Wanted = func(name string) bool { return name == wanted }
	}
	if parameters.Has("limit") {
		if query.Limit, err = strconv.Atoi(parameters.Get("limit")); err != nil || query.Limit < 1 {
			http.Error(w, "limit must be a whole number above zero", http.StatusBadRequest)
			return
		}
	}
	if reply.Revisions, reply.More, err = state.Revisions(query); err != nil {
		r.log.Error("cannot read the history", "error", err)
		http.Error(w, "cannot read the history; see the daemon's log", http.StatusInternalServerError)
		return
	}
	writeJSON(w, reply)
}
