package app

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/go-cleanhttp"

	"catalogsync/config"
	"catalogsync/internal/diff"
	"catalogsync/internal/output/copier"
	"catalogsync/internal/output/export"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/serve/httpserver"
	"catalogsync/internal/source/credentials"
	"catalogsync/internal/status"
)

// A client waits this long for a reply to begin. For a slow report it outwaits the daemon, which then says why there is none.
const (
	quickReply = 30 * time.Second
	slowReply  = httpserver.ReportTimeout + 10*time.Second
)

var errOtherServer = errors.New("the server does not answer as catalogsync does")

// Client is the Backend of a running daemon. It also has the calls that only a daemon can answer.
type Client struct {
	baseURL string
	token   string
	// advice begins the error when nothing answers.
	advice          string
	plansWithGraphs bool
}

// NewClient takes a URL or a listen address, and the file with the webhook token if the daemon has one.
func NewClient(ctx context.Context, server, tokenFile string) (*Client, error) {
	token, err := credentials.Reader{}.Read(ctx, config.Token{File: tokenFile}, "")
	if err != nil {
		return nil, Usage(err)
	}
	return &Client{baseURL: baseURL(server), token: token, advice: "cannot reach the daemon; is it running, and is --server right?"}, nil
}

func baseURL(server string) string {
	if strings.Contains(server, "://") {
		return strings.TrimRight(server, "/")
	}
	host, port, err := net.SplitHostPort(server)
	if err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return "http://127.0.0.1:" + port
	}
	return "http://" + server
}

// Status returns the daemon's state.
func (c *Client) Status(ctx context.Context) (status.Status, error) {
	return decode[status.Status](c.send(ctx, http.MethodGet, "/api/v1/status", nil, quickReply))
}

// Trigger has a source, or those of a derived catalog, polled now.
func (c *Client) Trigger(ctx context.Context, source string, allowRemovals bool) error {
	route := fmt.Sprintf("/api/v1/sources/%s/sync?allowRemovals=%t", url.PathEscape(source), allowRemovals)
	body, err := c.send(ctx, http.MethodPost, route, nil, quickReply)
	if refused, _ := errors.AsType[refusal](err); refused.code == http.StatusUnauthorized {
		return fmt.Errorf("%w; give it with --token-file", err)
	} else if err != nil {
		return err
	}
	return body.Close()
}

// Graphs implements Backend.
func (c *Client) Graphs(ctx context.Context) ([]status.Graphs, error) {
	return decode[[]status.Graphs](c.send(ctx, http.MethodGet, "/api/v1/graphs", nil, quickReply))
}

// Declared implements Backend.
func (c *Client) Declared(ctx context.Context, catalog, pkg, bundle string) (status.Declared, error) {
	query := url.Values{"catalog": {catalog}, "package": {pkg}, "bundle": {bundle}}
	return decode[status.Declared](c.send(ctx, http.MethodGet, "/api/v1/declared?"+query.Encode(), nil, quickReply))
}

// Explain implements Backend.
func (c *Client) Explain(ctx context.Context, question explain.Question) (explain.Answer, error) {
	query := url.Values{"catalog": {question.Catalog}, "package": {question.Package}, "version": {question.Version}}
	return decode[explain.Answer](c.send(ctx, http.MethodGet, "/api/v1/explain?"+query.Encode(), nil, quickReply))
}

// Pending implements Backend.
func (c *Client) Pending(ctx context.Context, catalog string) (pending.Report, error) {
	report, err := decode[pending.Report](c.send(ctx, http.MethodGet, "/api/v1/pending?catalog="+url.QueryEscape(catalog), nil, quickReply))
	if err == nil && (report.Waiting == nil || report.Retained == nil) {
		// Any JSON object would otherwise pass for a report that nothing is waiting.
		err = errOtherServer
	}
	return report, err
}

// Review has the daemon fetch only if it must, since that needs its token.
func (c *Client) Review(ctx context.Context, question upgrade.Question) (upgrade.Review, error) {
	query := url.Values{"catalog": {question.Catalog}, "package": {question.Package}, "version": {question.Version}, "from": {question.From}}
	route := "/api/v1/review?" + query.Encode()
	report, err := decode[upgrade.Review](c.send(ctx, http.MethodGet, route, nil, slowReply))
	if refused, _ := errors.AsType[refusal](err); refused.code == http.StatusConflict {
		report, err = decode[upgrade.Review](c.send(ctx, http.MethodPost, route, nil, slowReply))
	}
	refused, _ := errors.AsType[refusal](err)
	switch {
	case refused.code == http.StatusUnauthorized:
		err = fmt.Errorf("a bundle has to be fetched, and %w; give it with --token-file", err)
	case refused.code == http.StatusForbidden:
		err = fmt.Errorf("a bundle may have to be fetched, and %w", err)
	case err == nil && (report.Risks == nil || report.Profile == nil):
		// Any JSON object would otherwise pass for a review that found no risks.
		err = errOtherServer
	}
	return report, err
}

// Images implements Backend.
func (c *Client) Images(ctx context.Context, request mirror.Request) (*mirror.Report, error) {
	query := url.Values{"catalog": {request.Catalog}, "to": {request.To}}
	report, err := decode[mirror.Report](c.send(ctx, http.MethodGet, "/api/v1/images?"+query.Encode(), nil, slowReply))
	if err == nil && report.Catalog != request.Catalog {
		// Any JSON object would otherwise pass for a catalog that needs nothing.
		err = fmt.Errorf("%w: its reply is not about that catalog", errOtherServer)
	}
	return &report, err
}

// Export implements Backend.
func (c *Client) Export(ctx context.Context, request export.Request) (io.ReadCloser, error) {
	form := "fbc"
	if request.Archives {
		form = fmt.Sprintf("archives?removed=%t", request.Removed)
	}
	return c.send(ctx, http.MethodGet, "/api/v1/catalogs/"+url.PathEscape(request.Catalog)+"/export/"+form, nil, quickReply)
}

// Plan sends the file as it is, so that the daemon reads it with its own folder and variables, as a reload would.
func (c *Client) Plan(ctx context.Context, configFile string) (diff.Report, error) {
	content, err := os.ReadFile(configFile)
	if err != nil {
		return diff.Report{}, err
	}
	route := "/api/v1/plan"
	if c.plansWithGraphs {
		route += "?graphs=true"
	}
	plan, err := decode[diff.Report](c.send(ctx, http.MethodPost, route, bytes.NewReader(content), slowReply))
	refused, _ := errors.AsType[refusal](err)
	switch {
	case refused.code == http.StatusUnauthorized:
		err = fmt.Errorf("%w; give it with --token-file", err)
	case err == nil && plan.Catalogs == nil:
		// Any JSON object would otherwise pass for a plan with no changes.
		err = errOtherServer
	}
	return plan, err
}

// Prune implements Backend.
func (c *Client) Prune(ctx context.Context, request copier.PruneRequest) (*copier.PruneReport, error) {
	method, route := http.MethodGet, "/api/v1/catalogs/"+url.PathEscape(request.Catalog)+"/prune"
	var body io.Reader
	if request.Running != nil {
		encoded, _ := json.Marshal(request) // Its types cannot make encoding fail.
		method, route, body = http.MethodPost, route+"/sparing", bytes.NewReader(encoded)
	} else if request.Delete {
		method = http.MethodPost
	}
	report, err := decode[copier.PruneReport](c.send(ctx, method, route, body, slowReply))
	refused, _ := errors.AsType[refusal](err)
	switch {
	case refused.code == http.StatusUnauthorized:
		err = fmt.Errorf("%w; give it with --token-file", err)
	case err == nil && report.Catalog != request.Catalog:
		// Any JSON object would otherwise pass for a mirror with nothing to prune.
		err = errOtherServer
	}
	return &report, err
}

// Close does nothing, since a client keeps no connection.
func (c *Client) Close() {}

// send returns the body of a reply that reports success.
func (c *Client) send(ctx context.Context, method, route string, body io.Reader, timeout time.Duration) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.baseURL+route, body)
	if err != nil {
		return nil, redact.Error(err)
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	transport := cleanhttp.DefaultTransport()
	transport.ResponseHeaderTimeout = timeout
	response, err := (&http.Client{Transport: transport}).Do(request)
	if err != nil {
		return nil, redact.Error(fmt.Errorf("%s %w", c.advice, err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	message, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
	refused := refusal{response.StatusCode, response.Status, redact.Line(string(message))}
	// Another server's 404 is not the user's mistake in naming a catalog.
	for _, unknown := range []error{status.ErrUnknownCatalog, upgrade.ErrUnknownVersion} {
		if detail, isOurs := strings.CutPrefix(refused.message, unknown.Error()); isOurs && refused.code == http.StatusNotFound {
			return nil, fmt.Errorf("%w%s", unknown, detail)
		}
	}
	if refused.code == http.StatusBadRequest {
		return nil, Usage(refused)
	}
	return nil, refused
}

// decode reads the result of send as JSON.
func decode[T any](body io.ReadCloser, err error) (T, error) {
	var reply, none T
	if err != nil {
		return none, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return none, fmt.Errorf("%w: %w", errOtherServer, err)
	}
	return reply, nil
}

// refusal is a reply that reports a failure.
type refusal struct {
	code            int
	status, message string
}

func (r refusal) Error() string {
	return fmt.Sprintf("the daemon answered %s: %s", r.status, r.message)
}
