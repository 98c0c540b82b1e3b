package httpclient

import (
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// Rates are in requests a second. Quay allows 30 and sends no Retry-After, so pacing starts just below that.
	firstRate   = 25
	slowestRate = 2
	// Replies of 429 that come this close together count as one burst, and lower the rate only once.
	burstWindow = 500 * time.Millisecond
	// Pacing ends when the rate has not been lowered for this long.
	forgetAfter = time.Minute
)

// pacer sends at full speed until the server answers 429. Then it spaces requests out,
// halves the rate at each further burst of 429s, and speeds up again while requests succeed.
type pacer struct {
	mu         sync.Mutex
	limiter    *rate.Limiter
	lastSlowed time.Time
}

func (p *pacer) wrap(next http.RoundTripper) http.RoundTripper {
	return RoundTripFunc(func(request *http.Request) (*http.Response, error) {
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
	if time.Since(p.lastSlowed) > forgetAfter {
		p.limiter = nil
	}
	return p.limiter
}

func (p *pacer) adjust(throttled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.limiter == nil && throttled:
		p.limiter, p.lastSlowed = rate.NewLimiter(firstRate, 1), time.Now()
	case p.limiter == nil:
	case !throttled:
		p.limiter.SetLimit(min(p.limiter.Limit()+0.2, firstRate))
	case time.Since(p.lastSlowed) > burstWindow:
		p.limiter.SetLimit(max(p.limiter.Limit()/2, slowestRate))
		p.lastSlowed = time.Now()
	}
}
