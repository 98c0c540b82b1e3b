package appregistry

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

var (
	// ErrNotFound means that the registry itself says the repository or release is not there.
	ErrNotFound = errors.New("not found")
	// ErrForbidden is Quay's answer both for a deleted repository and for one we may not read.
	ErrForbidden = errors.New("forbidden")
	// ErrCredentials means that the registry refused the token.
	ErrCredentials = errors.New("the registry refused the credentials; replace the token")
	// ErrNoLogin means that the token cannot be checked: it is not a basic one, or the server has no login route.
	ErrNoLogin = errors.New("the credentials cannot be checked")
)

type statusError struct {
	request string
	code    int
	message string
	// fromCNR is false for the error pages of proxies, which say nothing about a package.
	fromCNR bool
}

func newStatusError(method string, response *http.Response, body []byte) error {
	type detail struct{ Code, Message string }
	var reply struct {
		detail
		Error json.RawMessage // Quay wraps the detail; the standalone server does not.
	}
	var wrapped detail
	// What is not in these shapes is still an error, known by its status alone.
	_ = json.Unmarshal(body, &reply)
	_ = json.Unmarshal(reply.Error, &wrapped)
	return &statusError{
		request: method + " " + response.Request.URL.Redacted(),
		code:    response.StatusCode,
		message: cmp.Or(wrapped.Message, reply.Message),
		fromCNR: cmp.Or(wrapped.Code, reply.Code) != "",
	}
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("%s answered %d %s", e.request, e.code, http.StatusText(e.code))
	if e.message != "" {
		text += ": " + e.message
	}
	if e.code == http.StatusUnauthorized {
		text += " (check the credentials in authorizationToken)"
	}
	return text
}

func (e *statusError) Unwrap() error {
	switch {
	// 405 is Quay's word for a name that an image repository has taken.
	case e.code == http.StatusMethodNotAllowed, e.code == http.StatusNotFound && e.fromCNR:
		return ErrNotFound
	case e.code == http.StatusForbidden && e.fromCNR:
		return ErrForbidden
	}
	return nil
}
