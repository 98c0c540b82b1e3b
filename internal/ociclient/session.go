package ociclient

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/sync/singleflight"
)

// session sends the requests of one scope. Like a kubelet, it tries each login that applies until the registry accepts one.
type session struct {
	// host is the registry's. A refusal from blob storage says nothing about a login.
	host       string
	candidates []*candidate
	// accepted is the candidate whose request last succeeded, if any has.
	accepted atomic.Pointer[candidate]
}

// candidate is one login of a session.
type candidate struct {
	login authn.AuthConfig
	logIn func(context.Context) (http.RoundTripper, error)

	inFlight singleflight.Group
	// authorized is guarded by inFlight.
	authorized http.RoundTripper
}

// send logs in first, if need be. Callers that ask at the same time share one attempt.
// Only a success is remembered, so one failure does not spoil the rest of a poll.
func (c *candidate) send(request *http.Request) (*http.Response, error) {
	authorized, err, _ := c.inFlight.Do("", func() (_ any, err error) {
		if c.authorized == nil {
			c.authorized, err = c.logIn(request.Context())
		}
		return c.authorized, err
	})
	if err != nil {
		return nil, err
	}
	return authorized.(http.RoundTripper).RoundTrip(request.Clone(request.Context()))
}

// current returns the candidate whose answers count: the one that was accepted, or else the first.
func (s *session) current() (current *candidate, wasAccepted bool) {
	accepted := s.accepted.Load()
	return cmp.Or(accepted, s.candidates[0]), accepted != nil
}

// RoundTrip returns the current candidate's answer if all are refused. So a login that has
// stopped working is never hidden by another's lack of access, which would look like a deletion.
func (s *session) RoundTrip(request *http.Request) (*http.Response, error) {
	current, wasAccepted := s.current()
	if request.URL.Host != s.host {
		return current.send(request)
	}
	response, err := s.try(current, request)
	canRepeat := request.Body == nil || request.Body == http.NoBody || request.GetBody != nil
	if !canRepeat || !mayBeTheLogin(response, err, wasAccepted) {
		return response, err
	}
	for _, other := range s.candidates {
		if other == current {
			continue
		}
		second, secondErr := s.try(other, request)
		if mayBeTheLogin(second, secondErr, false) {
			closeBody(second)
			continue
		}
		closeBody(response)
		return second, secondErr
	}
	return response, err
}

func (s *session) try(with *candidate, request *http.Request) (*http.Response, error) {
	response, err := with.send(request)
	if err == nil && response.StatusCode < http.StatusBadRequest {
		s.accepted.Store(with)
	}
	return response, err
}

// mayBeTheLogin reports whether another login could get a better answer.
// Some registries hide a repository behind a 404, which a login that has been accepted need not fear.
func mayBeTheLogin(response *http.Response, err error, wasAccepted bool) bool {
	if err != nil {
		return Refused(err)
	}
	code := response.StatusCode
	return code == http.StatusUnauthorized || code == http.StatusForbidden || (code == http.StatusNotFound && !wasAccepted)
}

func closeBody(response *http.Response) {
	if response != nil {
		response.Body.Close()
	}
}
