// Package pages renders the read-only status pages. They hold no script, and load nothing from outside.
package pages

import (
	"context"
	"embed"
	"html/template"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	stdsync "sync"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"catalogsync/internal/build"
	"catalogsync/internal/history"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/status"
	"catalogsync/internal/version"
)

// The templates escape all text. This is the second line: with it, markup that got through could do nothing.
const pagePolicy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

//go:embed templates static
var files embed.FS

// A daemon whose pages nobody opens never pays for them.
var templates = stdsync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(functions()).ParseFS(files, "templates/*.html"))
})

// Daemon is what the pages show.
type Daemon interface {
	Status() status.Status
	Catalogs() []*build.Catalog
	Catalog(name string) *build.Catalog
	History() history.State
	Explain(explain.Question) (explain.Answer, error)
	Pending(catalog string) (pending.Report, error)
	// Review fetches nothing, and works on only a few reviews at a time.
	Review(context.Context, upgrade.Question) (upgrade.Review, error)
	Gaps(c *build.Catalog, inherit bool) []explain.Gap
	// CatalogNamespace returns where a catalog's CatalogSource is, or "" if the daemon does not know.
	CatalogNamespace(c *build.Catalog) string
	// Unannounced reports whether the catalog has no CatalogSource.
	Unannounced(c *build.Catalog) bool
	// Installs takes the context of a request, which says what its caller may see.
	Installs(context.Context) installs.Live
	// Access returns `listen.http`, and `webhookTokenFile` or "".
	Access() (listen, tokenFile string)
}

type site struct {
	daemon Daemon
	log    *slog.Logger
	terms  *termsCache
}

// Register adds the pages to a mux.
func Register(mux *http.ServeMux, daemon Daemon, log *slog.Logger) {
	s := site{daemon, log, new(termsCache)}
	mux.Handle("GET /{$}", gzhttp.GzipHandler(http.HandlerFunc(s.overview)))
	for pattern, handler := range map[string]http.HandlerFunc{
		"/history":                               s.history,
		"/search":                                s.search,
		"/not-served":                            s.notServed,
		"/pending":                               s.pending,
		"/sources":                               s.overview,
		"/sources/{source}":                      s.source,
		"/catalogs":                              s.overview,
		"/catalogs/{catalog}":                    s.catalog,
		"/catalogs/{catalog}/packages":           s.catalog,
		"/catalogs/{catalog}/packages/{package}": s.packagePage,
		"/catalogs/{catalog}/packages/{package}/versions":           s.packagePage,
		"/catalogs/{catalog}/packages/{package}/versions/{version}": s.versionPage,
	} {
		// A reader who cuts the end off an address often leaves the slash.
		mux.Handle("GET "+pattern, gzhttp.GzipHandler(handler))
		mux.Handle("GET "+pattern+"/{$}", gzhttp.GzipHandler(handler))
	}
	mux.HandleFunc("GET /catalogs/{catalog}/{package}", func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, packageURL(request.PathValue("catalog"), request.PathValue("package")), http.StatusFound)
	})
	mux.HandleFunc("GET /{page}", func(w http.ResponseWriter, request *http.Request) { s.notFound(w, request, "page", request.URL.Path) })
	mux.HandleFunc("GET /catalogs/{catalog}/packages/{package}/icon", s.icon)
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
}

// frame is what every page has around its content.
type frame struct {
	Title string
	// Section is the link of the top bar to mark.
	Section string
	// Query fills the top bar's search box.
	Query string
	// Refresh is the number of seconds after which the browser loads the page again, or 0.
	Refresh int
	// RefreshURL is the page's address. Without it, a browser that was sent to a part of the page would only scroll there again.
	RefreshURL string
	// ToggleURL is the same page with the refresh turned off, or on again. It is empty if the page has none.
	ToggleURL string
}

func (frame) Version() string { return version.String() }
func (frame) Now() time.Time  { return time.Now() }

// refreshing has the page load itself again, and sooner while a source is loading.
// The reader can turn that off, since each load takes the keyboard's focus away.
func (f frame) refreshing(request *http.Request, loading bool) frame {
	const usual, whileLoading = 30, 10
	parameters := request.URL.Query()
	switch {
	case parameters.Get("refresh") == "off":
		parameters.Del("refresh")
	case loading:
		f.Refresh = whileLoading
	default:
		f.Refresh = usual
	}
	if f.Refresh > 0 {
		parameters.Set("refresh", "off")
	}
	f.RefreshURL, f.ToggleURL = request.URL.RequestURI(), "?"+parameters.Encode()
	return f
}

// render buffers the page, so that a failure is an error and not half a page.
func (s site) render(w http.ResponseWriter, request *http.Request, code int, name string, view any) {
	var page strings.Builder
	if err := templates().ExecuteTemplate(&page, name+".html", view); err != nil {
		s.log.Error("cannot render a page", "page", name, "error", err)
		http.Error(w, "cannot render the page; see the daemon's log", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", pagePolicy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-cache")
	w.WriteHeader(code)
	_, _ = io.WriteString(w, s.reachFor(request).complete(page.String())) // Only the client's going away can fail this.
}

type notFoundView struct {
	frame
	Kind, Name string
	// HasHistory is set if a source or a catalog of that name has left the config.
	HasHistory bool
}

func (s site) notFound(w http.ResponseWriter, request *http.Request, kind, name string) {
	view := notFoundView{frame{Title: "Not found"}, kind, name, slices.Contains(s.daemon.History().Catalogs(), name)}
	s.render(w, request, http.StatusNotFound, "notfound", view)
}
