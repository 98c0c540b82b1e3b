package httpclient

import (
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// poll makes a HEAD and a GET for each of 160 manifests, as a source's workers do. It counts those that fail for the quota.
func poll(t *testing.T, transport *Transport) int32 {
	if err := transport.Refresh(); err != nil {
		t.Fatal(err)
	}
	var failed atomic.Int32
	var workers sync.WaitGroup
	for range Parallel {
		workers.Go(func() {
			for range 10 {
				for _, method := range []string{http.MethodHead, http.MethodGet} {
					response, err := transport.RoundTrip(newRequest(t, method, "/v2/a/manifests/1", nil))
					if err == nil {
						response.Body.Close()
					} else if errors.Is(err, ErrQuota) && method == http.MethodGet {
						failed.Add(1)
					}
				}
			}
		})
	}
	workers.Wait()
	return failed.Load()
}

// refusing returns a transport whose server refuses each GET until a time, and counts the refusals.
func refusing(until time.Time, header http.Header, body string, refused *atomic.Int32) *Transport {
	server := RoundTripFunc(func(request *http.Request) (*http.Response, error) {
		time.Sleep(50 * time.Millisecond)
		reply := httptest.NewRecorder()
		if request.Method == http.MethodGet && time.Now().Before(until) {
			refused.Add(1)
			maps.Copy(reply.Header(), header)
			reply.WriteHeader(http.StatusTooManyRequests)
			_, _ = reply.WriteString(body)
		}
		return reply.Result(), nil
	})
	return New(Options{Timeout: time.Minute, Wrap: func(http.RoundTripper) http.RoundTripper { return server }})
}

func TestASpentQuotaEndsTheAsking(t *testing.T) {
	for name, c := range map[string]struct {
		header http.Header
		body   string
		most   int32
	}{
		"a long wait":    {header: http.Header{"Retry-After": {"21600"}}, most: Parallel},
		"none remaining": {header: http.Header{"Ratelimit-Remaining": {"0;w=21600"}}, most: Parallel},
		"in words":       {body: "You have reached your pull rate limit.", most: Parallel},
		"no sign":        {most: 4 * Parallel},
	} {
		synctest.Test(t, func(t *testing.T) {
			var refused atomic.Int32
			transport := refusing(time.Now().Add(6*time.Hour), c.header, c.body, &refused)
			for _, most := range []int32{c.most, 1, 1} {
				if failed := poll(t, transport); failed == 0 || refused.Load() > most {
					t.Errorf("%s: %d failed, and %d were refused; want at most %d refused", name, failed, refused.Load(), most)
				}
				refused.Store(0)
			}
			time.Sleep(6 * time.Hour)
			if failed := poll(t, transport); failed > 0 {
				t.Errorf("%s: %d failed once the quota was back", name, failed)
			}
		})
	}
}

func TestAShortThrottleIsWaitedOut(t *testing.T) {
	for length, header := range map[time.Duration]http.Header{2 * time.Second: nil, 45 * time.Second: {"Retry-After": {"45"}}} {
		synctest.Test(t, func(t *testing.T) {
			var refused atomic.Int32
			if failed := poll(t, refusing(time.Now().Add(length), header, "", &refused)); failed > 0 || refused.Load() == 0 {
				t.Errorf("in a throttle of %s, %d were refused and %d failed", length, refused.Load(), failed)
			}
		})
	}
}
