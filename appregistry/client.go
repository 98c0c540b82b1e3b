// Package appregistry is a client of CNR, the app registry in Quay.
package appregistry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-resty/resty/v2"

	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
	"catalogsync/internal/manifest"
	"catalogsync/internal/redact"
)

const maxErrorBody = 4096

// Client reads one namespace. No error that it returns holds the token.
type Client struct {
	rest      *resty.Client
	namespace string
	token     string
	limits    limit.Set
}

// New returns an anonymous client for an endpoint such as https://quay.example.com/cnr.
// Retries, timeouts and TLS are the transport's.
func New(endpoint, namespace string, transport http.RoundTripper, limits limit.Set) *Client {
	rest := resty.NewWithClient(httpclient.NewClient(transport)).
		SetBaseURL(strings.TrimRight(endpoint, "/")+"/api/v1").
		SetHeader("User-Agent", "catalogsync").
		SetDoNotParseResponse(true).
		SetDisableWarn(true)
	return &Client{rest: rest, namespace: namespace, limits: limits}
}

// WithToken returns a client that sends token as its Authorization header, as it is ("basic …").
func (c Client) WithToken(token string) *Client {
	c.token = token
	return &c
}

func (c *Client) request(ctx context.Context) *resty.Request {
	request := c.rest.R().SetContext(ctx)
	if c.token != "" {
		request.SetHeader("Authorization", c.token)
	}
	return request
}

// send returns a 200 reply, or a 206 to a request for a range. The caller closes its body.
func (c *Client) send(request *resty.Request, method, route string) (*http.Response, error) {
	response, err := request.Execute(method, route)
	if err != nil {
		return nil, err
	}
	body := response.RawBody()
	last := response.RawResponse.Request
	lostToken := c.token != "" && last.Response != nil && last.Header.Get("Authorization") == ""
	// Storage needs no token. Any other reply would be an anonymous caller's, with the private packages missing.
	if lostToken && !strings.Contains(route, "/blobs/sha256/") {
		body.Close()
		return nil, fmt.Errorf("the registry redirects to %s://%s, where the credentials are not sent; use that in endpoint", last.URL.Scheme, last.URL.Host)
	}
	isPart := response.StatusCode() == http.StatusPartialContent && request.Header.Get("Range") != ""
	if response.StatusCode() == http.StatusOK || isPart {
		return response.RawResponse, nil
	}
	defer body.Close()
	text, _ := io.ReadAll(io.LimitReader(body, maxErrorBody)) // The status alone is enough to report.
	return nil, newStatusError(method, response.RawResponse, text)
}

// sendJSON decodes by hand, since resty would take a proxy's HTML page for an empty result.
func sendJSON[T any](c *Client, request *resty.Request, method, route string) (result T, err error) {
	response, err := c.send(request, method, route)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(limit.Reader(response.Body, "listSize", c.limits.ListSize))
	if err != nil {
		return result, fmt.Errorf("read the reply: %w", err)
	}
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("<")) {
		return result, errors.New("the reply is HTML, not JSON; check that the endpoint ends in /cnr and that no proxy answers in its place")
	}
	if err := json.Unmarshal(data, &result, manifest.AsEncodingJSON); err != nil {
		return result, fmt.Errorf("the reply is not what CNR sends: %w", err)
	}
	return result, nil
}

// fail names the operation and hides the credentials, which a server may echo.
func (c *Client) fail(err error, format string, args ...any) error {
	_, encoded, _ := strings.Cut(c.token, " ")
	_, password, _ := httpclient.ParseBasicAuth(c.token)
	return redact.Error(fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err), c.token, encoded, password)
}

// packageRoute escapes each segment, and refuses those that escaping leaves able to climb the path.
func (c *Client) packageRoute(segments ...string) (string, error) {
	route := "/packages"
	for _, segment := range append([]string{c.namespace}, segments...) {
		if strings.Trim(segment, ".") == "" || strings.ContainsAny(segment, `/\`) {
			return "", fmt.Errorf("%q is not a valid name", segment)
		}
		route += "/" + url.PathEscape(segment)
	}
	return route, nil
}
