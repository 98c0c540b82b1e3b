package httpserver

import (
	"net/http"

	"catalogsync/internal/report/explain"
)

// explain takes the package from the query, since a path cannot hold every name.
func (r routes) explain(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	question := explain.Question{Catalog: query.Get("catalog"), Package: query.Get("package"), Version: query.Get("version")}
	if question.Catalog == "" || question.Package == "" {
		http.Error(w, "give catalog and package, and version if you like", http.StatusBadRequest)
	} else if answer, err := r.daemon.Explain(question); err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
	} else {
		writeJSON(w, answer)
	}
}
