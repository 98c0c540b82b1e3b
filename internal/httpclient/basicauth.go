package httpclient

import "net/http"

// ParseBasicAuth reads the value of an Authorization header, if it has the basic scheme.
func ParseBasicAuth(header string) (username, password string, ok bool) {
	return (&http.Request{Header: http.Header{"Authorization": {header}}}).BasicAuth()
}
