package httpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"sync"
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

// A body that brings fewer bytes than leastProgress in this many timeouts has stalled too, since it would never end.
const (
	leastProgress       = 1 << 10
	timeoutsForProgress = 10
)

// A registry may copy a blob within its storage before it answers the upload. It is given time for that at this many bytes a second.
const slowestCommit = 8 << 20

// stallGuard ends a request on which nothing moves. One fixed timeout
// would be too long for a hung list or too short for a large blob.
type stallGuard struct {
	next    http.RoundTripper
	timeout time.Duration
}

func (g *stallGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	body := &guardedBody{timeout: g.timeout, cancel: cancel, watch: watchOf(ctx)}
	body.timer = time.AfterFunc(g.timeout, func() {
		cancel(fmt.Errorf("%w, or too little, within requestTimeout (%s)", ErrStalled, g.timeout))
	})
	request = request.WithContext(ctx)
	upload := &guardedUpload{ReadCloser: request.Body, timeout: g.timeout, size: request.ContentLength, timer: body.timer}
	if hasBody(request) {
		request.Body = upload
	}
	answered := body.watch.wait()
	response, err := g.next.RoundTrip(request)
	answered()
	upload.releaseTimer()
	if err != nil {
		if cause := context.Cause(ctx); cause != nil {
			err = cause
		}
		body.stop()
		return nil, err
	}
	body.ReadCloser, response.Body = response.Body, body
	return response, nil
}

// guardedUpload starts the timeout again whenever the server has taken more of a request's body.
// The time spent in Read does not count, since the body may come from another server.
type guardedUpload struct {
	io.ReadCloser
	timeout time.Duration
	size    int64
	sent    int64

	mu sync.Mutex
	// timer is nil once the server has answered, which it may do before it has read everything.
	timer *time.Timer
}

func (u *guardedUpload) Read(p []byte) (int, error) {
	u.setTimer(math.MaxInt64)
	n, err := u.ReadCloser.Read(p)
	u.sent += int64(n)
	wait := u.timeout
	if u.sent == u.size {
		wait += time.Duration(u.size/slowestCommit) * time.Second
	}
	u.setTimer(wait)
	return n, err
}

func (u *guardedUpload) setTimer(wait time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.timer != nil {
		u.timer.Reset(wait)
	}
}

func (u *guardedUpload) releaseTimer() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.timer.Stop()
	u.timer = nil
}

// guardedBody counts only the time spent in Read, so a slow reader is never taken for a slow server.
type guardedBody struct {
	io.ReadCloser
	timeout time.Duration
	timer   *time.Timer
	cancel  context.CancelCauseFunc
	watch   *Watch
	// waited and received start again each time that leastProgress is reached.
	waited   time.Duration
	received int
}

func (b *guardedBody) Read(p []byte) (int, error) {
	b.timer.Reset(min(b.timeout, timeoutsForProgress*b.timeout-b.waited))
	defer b.timer.Stop()
	defer b.watch.wait()()
	start := time.Now()
	n, err := b.ReadCloser.Read(p)
	b.waited += time.Since(start)
	b.received += n
	if b.received >= leastProgress {
		b.waited, b.received = 0, 0
	}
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
