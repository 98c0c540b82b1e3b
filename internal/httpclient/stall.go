package httpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// ErrCutOff matches every failure to read a response's body, such as a reset or a stall.
// The transport retries only until the headers arrive, so the caller has to download again.
var ErrCutOff = errors.New("the download was cut off")

// ErrStalled means that a request was ended because the server fell silent.
var ErrStalled = errors.New("timeout: the server sent nothing")

// cutOffError makes an error match ErrCutOff, and leaves its message as it is.
type cutOffError struct{ error }

func (e cutOffError) Unwrap() []error { return []error{e.error, ErrCutOff} }

// A request whose body trickles in is ended after this many times the timeout.
const timeoutsPerRequest = 10

// stallGuard ends a request on which the server falls silent. One fixed timeout
// would be too long for a hung list or too short for a large blob.
type stallGuard struct {
	next    http.RoundTripper
	timeout time.Duration
}

func (g *stallGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	body := &guardedBody{timeout: g.timeout, deadline: time.Now().Add(timeoutsPerRequest * g.timeout), cancel: cancel, watch: watchOf(ctx)}
	body.timer = time.AfterFunc(g.timeout, func() {
		cancel(fmt.Errorf("%w, or too little, within requestTimeout (%s)", ErrStalled, g.timeout))
	})
	answered := body.watch.wait()
	response, err := g.next.RoundTrip(request.WithContext(ctx))
	answered()
	if err != nil {
		if cause := context.Cause(ctx); cause != nil {
			err = cause
		}
		body.stop()
		return nil, err
	}
	body.timer.Stop()
	body.ReadCloser, response.Body = response.Body, body
	return response, nil
}

type guardedBody struct {
	io.ReadCloser
	timeout  time.Duration
	deadline time.Time
	timer    *time.Timer
	cancel   context.CancelCauseFunc
	watch    *Watch
}

func (b *guardedBody) Read(p []byte) (int, error) {
	b.timer.Reset(min(b.timeout, time.Until(b.deadline)))
	defer b.timer.Stop()
	defer b.watch.wait()()
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = cutOffError{err}
	}
	return n, err
}

func (b *guardedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}

func (b *guardedBody) stop() {
	b.timer.Stop()
	b.cancel(nil)
}
