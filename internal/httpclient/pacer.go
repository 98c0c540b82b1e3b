package httpclient

import (
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// Quay allows 30 a second and sends no Retry-After, so the first step lands just below that.
	firstRate   = 25
	slowestRate = 2
	// Refusals this close together are the same burst, and slow us only once.
	burstWindow = 500 * time.Millisecond
	forgetAfter = time.Minute
)

// pacer sends at full speed until the server answers 429. Then it spaces requests out,
// halves the rate at each further burst of refusals, and speeds up while they succeed.
type pacer struct {
	mu      sync.Mutex
	limiter *rate.Limiter
	slowed  time.Time
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (p *pacer) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(request *http.Request) (*http.Response, error) {
		if limiter := p.current(); limiter != nil {
			if err := limiter.Wait(request.Context()); err != nil {
				return nil, err
			}
		}
		response, err := next.RoundTrip(request)
		if err == nil {
			p.adjust(response.StatusCode == http.StatusTooManyRequests)
		}
		return response, err
	})
}

func (p *pacer) current() *rate.Limiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.slowed) > forgetAfter {
		p.limiter = nil
	}
	return p.limiter
}

func (p *pacer) adjust(refused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.limiter == nil && refused:
		p.limiter, p.slowed = rate.NewLimiter(firstRate, 1), time.Now()
	case p.limiter == nil:
	case !refused:
		p.limiter.SetLimit(min(p.limiter.Limit()+0.2, firstRate))
	case time.Since(p.slowed) > burstWindow:
		p.limiter.SetLimit(max(p.limiter.Limit()/2, slowestRate))
		p.slowed = time.Now()
	}
}
