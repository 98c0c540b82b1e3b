package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-cleanhttp"

	"catalogsync/internal/output/export"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
)

// daemonClient talks to the daemon at Server, which is a URL or a listen address.
type daemonClient struct {
	Server string
	// Token is the webhook token, if the daemon has one.
	Token string
}

func (c daemonClient) base() string {
	if strings.Contains(c.Server, "://") {
		return strings.TrimRight(c.Server, "/")
	}
	if host, port, err := net.SplitHostPort(c.Server); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return "http://127.0.0.1:" + port
	}
	return "http://" + c.Server
}

func (c daemonClient) do(ctx context.Context, method, route string) (io.ReadCloser, error) {
	return c.send(ctx, method, route, nil, 30*time.Second)
}

// send waits that long for the reply to begin.
func (c daemonClient) send(ctx context.Context, method, route string, body io.Reader, patience time.Duration) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base()+route, body)
	if err != nil {
		return nil, redact.Error(err)
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	transport := cleanhttp.DefaultTransport()
	transport.ResponseHeaderTimeout = patience
	response, err := (&http.Client{Transport: transport}).Do(request)
	if err != nil {
		return nil, redact.Error(fmt.Errorf("cannot reach the daemon; is it running, and is --server right? %w", err))
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		message, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return nil, daemonError{response.StatusCode, response.Status, redact.Line(string(message))}
	}
	return response.Body, nil
}

func getJSON[T any](ctx context.Context, c daemonClient, route string) (reply T, err error) {
	body, err := c.do(ctx, http.MethodGet, route)
	if err != nil {
		return reply, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return reply, fmt.Errorf("the server does not answer as catalogsync does: %w", err)
	}
	return reply, nil
}

// Status returns the daemon's state.
func (c daemonClient) Status(ctx context.Context) (status.Status, error) {
	return getJSON[status.Status](ctx, c, "/api/v1/status")
}

// Graphs returns every catalog's upgrade graphs.
func (c daemonClient) Graphs(ctx context.Context) ([]status.Graphs, error) {
	return getJSON[[]status.Graphs](ctx, c, "/api/v1/graphs")
}

// Trigger has a source polled now.
func (c daemonClient) Trigger(ctx context.Context, source string, allowRemovals bool) error {
	body, err := c.do(ctx, http.MethodPost, fmt.Sprintf("/api/v1/sources/%s/sync?allowRemovals=%t", url.PathEscape(source), allowRemovals))
	if err != nil {
		return err
	}
	return body.Close()
}

// Export streams what export.Save takes.
func (c daemonClient) Export(ctx context.Context, request export.Request) (io.ReadCloser, error) {
	form := "fbc"
	if request.Archives {
		form = fmt.Sprintf("archives?removed=%t", request.Removed)
	}
	return c.do(ctx, http.MethodGet, "/api/v1/catalogs/"+url.PathEscape(request.Catalog)+"/export/"+form)
}

// daemonError is a reply that reports a failure.
type daemonError struct {
	code            int
	status, message string
}

func (e daemonError) Error() string {
	return fmt.Sprintf("the daemon answered %s: %s", e.status, e.message)
}
