// Package httpclient builds the one retrying transport that every registry client uses.
package httpclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"time"

	"github.com/hashicorp/go-cleanhttp"
	"github.com/hashicorp/go-retryablehttp"
)

// Parallel is how many requests a source keeps in flight.
const Parallel = 16

// DownloadAttempts is how often a download is started if it is corrupt, or is cut off and cannot be resumed.
// The transport cannot do that, since its retries end once the headers arrive.
const DownloadAttempts = 3

const (
	retries      = 4
	firstWait    = 100 * time.Millisecond
	longestWait  = 10 * time.Second
	maxRedirects = 10
)

// RoundTripFunc is a function that serves as a transport.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip implements http.RoundTripper.
func (f RoundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// Options configures a Transport.
type Options struct {
	// CAFile adds certificates to the system's. It is read by Refresh.
	CAFile string
	// Timeout bounds each wait for the server: to take more of an upload, for the headers, and for more of the body.
	Timeout time.Duration
	// Wrap, if set, wraps the transport below the retries, so that it sees every attempt.
	Wrap func(http.RoundTripper) http.RoundTripper
	// PublicOnly refuses every address that is not on the internet, with ErrNotPublic.
	PublicOnly bool
}

// Transport retries with jitter, slows down when told to, stops at a spent quota, and honours HTTPS_PROXY.
// It leaves redirects to the client above it.
type Transport struct {
	options Options
	pacer   pacer
	quotas  quotas
	caPEM   string
	base    pool
	retry   *retryablehttp.RoundTripper
}

// pool keeps connections.
type pool interface {
	http.RoundTripper
	CloseIdleConnections()
}

// New returns a transport. Call Refresh before each batch of requests.
func New(options Options) *Transport { return &Transport{options: options} }

// Refresh picks up a changed CA file, and lets a host whose quota was spent be asked again. No request may be in flight.
func (t *Transport) Refresh() error {
	t.quotas.reopen()
	var pem []byte
	if t.options.CAFile != "" {
		var err error
		if pem, err = os.ReadFile(t.options.CAFile); err != nil {
			return fmt.Errorf("caFile: %w", err)
		}
	}
	if t.base != nil && string(pem) == t.caPEM {
		return nil
	}
	base := cleanhttp.DefaultPooledTransport()
	// Each image that is being copied has several requests in flight.
	base.MaxIdleConnsPerHost = 4 * Parallel
	if t.options.CAFile != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return err
		}
		if !roots.AppendCertsFromPEM(pem) {
			return fmt.Errorf("caFile: %s holds no PEM certificate", t.options.CAFile)
		}
		base.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	t.Close()
	t.base = pools{usual: t.poolOf(base), streams: t.poolOf(forStreams(base))}
	t.caPEM, t.retry = string(pem), t.retrying(t.base)
	return nil
}

func (t *Transport) poolOf(base *http.Transport) pool {
	if t.options.PublicOnly {
		return newPublicOnly(base)
	}
	return base
}

func (t *Transport) retrying(base http.RoundTripper) *retryablehttp.RoundTripper {
	var attempt http.RoundTripper = &stallGuard{base, t.options.Timeout}
	if t.options.Wrap != nil {
		attempt = t.options.Wrap(attempt)
	}
	return &retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport:     t.pacer.wrap(t.quotas.wrap(attempt)),
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax:     retries,
		RetryWaitMin: firstWait,
		RetryWaitMax: longestWait,
		CheckRetry:   shouldRetry,
		Backoff:      backoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	// This spares the request its turn at the pacer.
	if err := t.quotas.of(request).spent(); err != nil {
		return nil, err
	}
	var send http.RoundTripper = t.retry
	if isStreaming(request) && hasBody(request) {
		send = t.retry.Client.HTTPClient.Transport
	}
	response, err := send.RoundTrip(request)
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		err = fmt.Errorf("%w; set caFile to the certificate of the registry's CA", err)
	}
	return response, err
}

// Close drops idle connections.
func (t *Transport) Close() {
	if t.base != nil {
		t.base.CloseIdleConnections()
	}
}

func shouldRetry(ctx context.Context, response *http.Response, err error) (bool, error) {
	// A server that hangs has already cost a whole timeout, so it is left until the next poll.
	if errors.Is(err, ErrStalled) || errors.Is(err, ErrQuota) || errors.Is(err, ErrNotPublic) {
		return false, nil
	}
	return retryablehttp.DefaultRetryPolicy(ctx, response, err)
}

// backoff keeps the wait within bounds and adds jitter. The library's default
// obeys Retry-After however long or short it is.
func backoff(shortest, longest time.Duration, attempt int, response *http.Response) time.Duration {
	if response != nil && response.StatusCode == http.StatusTooManyRequests {
		// To come back sooner would only be refused again.
		longest = max(longest, min(retryAfter(response), longestThrottle))
	}
	wait := min(max(retryablehttp.DefaultBackoff(shortest, longest, attempt, response), shortest<<attempt), longest)
	return wait + rand.N(wait/2)
}

// NewClient returns a client that follows redirects safely.
func NewClient(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: checkRedirect}
}

// checkRedirect keeps credentials to the origin they were meant for.
// Go alone would pass them to another port, scheme or subdomain.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	if first := via[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
		if next.Method != http.MethodGet && next.Method != http.MethodHead {
			return errors.New("refused to send a request body to another origin")
		}
		next.Header.Del("Authorization")
	}
	return nil
}

// retryAfter returns the wait that a reply of 429 asks for, or zero.
func retryAfter(response *http.Response) time.Duration {
	return retryablehttp.DefaultBackoff(0, 0, 0, response)
}
