package httpclient

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// ErrQuota means that a host refuses requests for longer than it is worth waiting. It is not asked again until Refresh.
var ErrQuota = errors.New("the registry's quota is spent (429 Too Many Requests)")

const (
	// A server that asks for a longer wait than this has a quota, and not a limit on the rate.
	longestThrottle = time.Minute
	// So has one that names no wait, and refuses every request of a kind for this long although the pacer slows down.
	longestRefusal = 5 * time.Second
	// This much of a refusal's body is searched for Docker Hub's words.
	maxRefusalSize = 1 << 10
)

// noneRemaining matches a RateLimit-Remaining of zero, and captures its window in seconds.
var noneRemaining = regexp.MustCompile(`^0; *w=(\d+)`)

// requestKind groups the requests that a quota counts alike. Docker Hub, for one, counts only the GET of a manifest.
type requestKind struct {
	method             string
	isManifest, isBlob bool
}

func kindOf(request *http.Request) requestKind {
	path := request.URL.Path
	return requestKind{request.Method, strings.Contains(path, "/manifests/"), strings.Contains(path, "/blobs/")}
}

// quotas has a quota for each host, since a push may read its base image from another registry.
type quotas struct {
	mu     sync.Mutex
	byHost map[string]*quota
}

func (q *quotas) of(request *http.Request) *quota {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byHost == nil {
		q.byHost = map[string]*quota{}
	}
	host := request.URL.Host
	if q.byHost[host] == nil {
		q.byHost[host] = newQuota()
	}
	return q.byHost[host]
}

// reopen forgets all but which kind of request each host refused last.
func (q *quotas) reopen() {
	q.mu.Lock()
	defer q.mu.Unlock()
	earlier := q.byHost
	q.byHost = map[string]*quota{}
	for host, old := range earlier {
		if suspect := old.suspected(); suspect != (requestKind{}) {
			q.byHost[host] = newQuota()
			q.byHost[host].suspect = suspect
		}
	}
}

func (q *quotas) wrap(next http.RoundTripper) http.RoundTripper {
	return RoundTripFunc(func(request *http.Request) (*http.Response, error) { return q.of(request).send(next, request) })
}

// quota is what is known of one host's.
type quota struct {
	// probe is held by the one request that finds out whether the quota is back.
	probe chan struct{}

	mu  sync.Mutex
	err error
	// suspect is the kind of request on which the quota ran out, until one of that kind gets through.
	suspect requestKind
	// refusedSince has the start of each run of refusals that is going on.
	refusedSince map[requestKind]time.Time
}

func newQuota() *quota {
	return &quota{probe: make(chan struct{}, 1), refusedSince: map[requestKind]time.Time{}}
}

func (q *quota) spent() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.err
}

func (q *quota) suspected() requestKind {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.suspect
}

func (q *quota) send(next http.RoundTripper, request *http.Request) (*http.Response, error) {
	kind := kindOf(request)
	if kind == q.suspected() {
		select {
		case q.probe <- struct{}{}:
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
		if kind == q.suspected() {
			defer func() { <-q.probe }()
		} else {
			<-q.probe
		}
	}
	if err := q.spent(); err != nil {
		return nil, err
	}
	response, err := next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusTooManyRequests {
		q.notRefused(kind)
		return response, err
	}
	if err := q.refused(kind, retryAfter(response), namesQuota(response)); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

func (q *quota) notRefused(kind requestKind) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.refusedSince, kind)
	if q.err == nil && q.suspect == kind {
		q.suspect = requestKind{}
	}
}

// refused notes a 429, and fails if that shows the quota to be spent.
func (q *quota) refused(kind requestKind, wait time.Duration, isNamed bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.refusedSince[kind].IsZero() {
		q.refusedSince[kind] = time.Now()
	}
	patience := longestRefusal
	if wait > 0 {
		patience = longestThrottle
	}
	switch {
	case q.err != nil:
	case wait > longestThrottle:
		q.suspect = kind
		q.err = fmt.Errorf("%w for another %s, so the rest waits; a login may have a larger one", ErrQuota, wait.Round(time.Second))
	case isNamed, kind == q.suspect && wait == 0, time.Since(q.refusedSince[kind]) > patience:
		q.suspect = kind
		q.err = fmt.Errorf("%w, so the rest waits; a login may have a larger one", ErrQuota)
	}
	return q.err
}

// namesQuota reports whether a 429 says that a quota is spent, in one of Docker Hub's two ways. It leaves the body to be read.
func namesQuota(response *http.Response) bool {
	if match := noneRemaining.FindStringSubmatch(response.Header.Get("RateLimit-Remaining")); match != nil {
		window, _ := strconv.ParseFloat(match[1], 64) // It is all digits.
		return window > longestThrottle.Seconds()
	}
	start, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalSize)) // The next reader meets the same error.
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), response.Body), response.Body}
	return bytes.Contains(start, []byte("pull rate limit"))
}
