package httpclient

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// drip gives some bytes after each pause, until its request ends.
type drip struct {
	request     *http.Request
	each, count int
	pause       time.Duration
}

func (d *drip) Read(p []byte) (int, error) {
	if d.count == 0 {
		return 0, io.EOF
	}
	d.count--
	select {
	case <-d.request.Context().Done():
		return 0, context.Cause(d.request.Context())
	case <-time.After(d.pause):
		return min(d.each, len(p)), nil
	}
}

func newRequest(t *testing.T, method, path string, body io.Reader) *http.Request {
	request, err := http.NewRequestWithContext(t.Context(), method, "https://registry.example.com"+path, body)
	if err != nil {
		t.Fatal(err)
	}
	return request
}

func TestOnlyAStalledBodyIsCut(t *testing.T) {
	for name, c := range map[string]struct {
		body drip
		want error
	}{
		"slow for hours": {drip{each: 512, count: 1000, pause: 20 * time.Second}, nil},
		"silent":         {drip{each: 512, count: 1, pause: time.Minute}, ErrStalled},
		"a byte a time":  {drip{each: 1, count: 1000, pause: 20 * time.Second}, ErrStalled},
	} {
		synctest.Test(t, func(t *testing.T) {
			guard := stallGuard{timeout: 30 * time.Second, next: RoundTripFunc(func(request *http.Request) (*http.Response, error) {
				c.body.request = request
				return &http.Response{Body: io.NopCloser(&c.body)}, nil
			})}
			response, err := guard.RoundTrip(newRequest(t, http.MethodGet, "/", nil))
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if _, err := io.Copy(io.Discard, response.Body); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		})
	}
}

func TestOnlyAStalledUploadIsCut(t *testing.T) {
	for pause, want := range map[time.Duration]error{20 * time.Second: nil, time.Minute: ErrStalled} {
		synctest.Test(t, func(t *testing.T) {
			guard := stallGuard{timeout: 30 * time.Second, next: RoundTripFunc(func(request *http.Request) (*http.Response, error) {
				for err := error(nil); err == nil; _, err = request.Body.Read(make([]byte, 1)) {
					time.Sleep(pause)
				}
				return &http.Response{Body: http.NoBody}, request.Context().Err()
			})}
			response, err := guard.RoundTrip(newRequest(t, http.MethodPut, "/", strings.NewReader(strings.Repeat("x", 100))))
			if err == nil {
				response.Body.Close()
			}
			if !errors.Is(err, want) {
				t.Errorf("with pauses of %s, got %v, want %v", pause, err, want)
			}
		})
	}
}
